"""Train `lite`: all of its parts together, to correct the guide."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.arrays import Array, to_pixels, to_tensor
from rafswap.networks.reader import FaceReader
from rafswap.networks.retouch import from_log
from rafswap.networks.stylegan2 import Equalised
from rafswap.networks.swap import SwapNetwork, SwapOutput
from rafswap.pipelines.inputs import network_inputs
from rafswap.runtime import channels_last
from rafswap.training import losses
from rafswap.training.data import Corpus
from rafswap.training.pairs import answered_pair, true_swap
from rafswap.training.parsed import ParsedFaces
from rafswap.training.recipe import Batch, Recipe, export_half, stacked
from rafswap.training.recogniser import Recogniser, recogniser_crop

INPUTS = ("source", "target", "source_regions", "target_regions", "guide")


def true_swaps(batch_size: int) -> int:
    return max(1, round(3 / 8 * batch_size))


class SwapRecipe(Recipe):
    model: SwapNetwork
    learning_rate = 1e-3

    def __init__(self, corpus: Corpus, model: SwapNetwork, reader: FaceReader, recogniser: Recogniser) -> None:
        self.corpus, self.model, self.reader, self.recogniser = corpus, model, reader, recogniser
        self.source_odds, self.target_odds = corpus.odds(turned=0), corpus.odds(turned=8)
        self.faces = ParsedFaces(corpus, reader, model.size)
        channels_last(model)
        channels_last(recogniser)

    def groups(self) -> list[dict[str, Any]]:
        """An equalised weight is stored some twenty times as large as it acts, and needs steps to match."""
        large = [layer.weight for layer in self.model.modules() if isinstance(layer, Equalised)]
        rest = [p for p in self.model.parameters() if not any(p is weight for weight in large)]
        return [
            {"params": rest, "lr": self.learning_rate},
            {"params": large, "lr": 15 * self.learning_rate, "weight_decay": 0},
        ]

    def example(self, rng: Generator, answered: bool) -> Batch:
        source, target = self.faces.draw(rng, self.source_odds), self.faces.draw(rng, self.target_odds)
        pair = answered_pair(rng, target, source) if answered else true_swap(source, target)
        size = self.model.size
        shaken = pair.target.mesh + rng.normal(0, 0.006 * size, 3)
        return network_inputs(pair.source, pair.target, pair.guide, size) | {
            "answer": to_tensor(pair.answer),
            "source_crop": torch.tensor(recogniser_crop(pair.source.mesh, size)),
            "target_crop": torch.tensor(recogniser_crop(shaken, size)),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        """True swaps first, then the pairs that have an answer."""
        return stacked(self.example(rng, answered=index >= true_swaps(len(rngs))) for index, rng in enumerate(rngs))

    def run(self, batch: Batch) -> tuple[SwapOutput, Tensor]:
        output = self.model(*(batch[name].contiguous(memory_format=torch.channels_last) for name in INPUTS))
        return output, torch.lerp(batch["target"], output.raw, output.mask)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        output, blended = self.run(batch)
        count = true_swaps(len(blended))
        swaps, answered = slice(count), slice(count, None)
        share, support = batch["guide"][:, 6:7], batch["guide"][:, 7:]
        with torch.no_grad():
            faces = torch.cat([batch["source"][swaps], batch["target"][swaps]])
            source, target = self.recogniser(
                faces, torch.cat([batch["source_crop"][swaps], batch["target_crop"][swaps]])
            ).chunk(2)
        identity = self.recogniser(blended[swaps], batch["target_crop"][swaps])
        known = support * (0.3 + 0.7 * share)  # where the source has a hole, the answer cannot be known
        return {
            "answer": 10 * losses.pyramid(blended[answered], batch["answer"][answered], known[answered]),
            "detail": 12 * losses.detail(blended, batch["answer"], support),
            "identity": 1.2 * (1 - F.cosine_similarity(identity, source)).mean(),
            "not_target": 0.7 * F.relu(((identity - source) * target).sum(1)).mean(),
            "light": 7 * losses.light(blended[swaps], batch["target"][swaps], support[swaps]),
            "ghosts": 15 * losses.ghosts(output.raw, batch["target"], output.mask, support, batch["target_regions"]),
            "mask_area": 0.16 * output.mask.sum() / support.sum().clamp_min(1),  # change only what gains by it
            "restraint": 2 * losses.restraint(output.maps[swaps]),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of source, target, the guide alone, the result, the answer and the mask."""
        output, blended = self.run(batch)
        guided = torch.lerp(batch["target"], from_log(batch["guide"][:, :3]), batch["guide"][:, 7:])
        rows = (
            batch["source"],
            batch["target"],
            guided,
            blended,
            batch["answer"],
            2 * output.mask.expand_as(blended) - 1,
        )
        return [list(to_pixels(row)) for row in rows]

    def export(self, folder: Path) -> None:
        for name, part in self.model.named_children():
            export_half(part, folder / name)
