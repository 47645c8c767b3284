"""Train `lite` to correct the guide: all of its parts together, but for an encoder that is a recogniser."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.arrays import Array, planes, to_pixels, to_tensor
from rafswap.faces.align import resample, translation
from rafswap.faces.face import Face
from rafswap.faces.mesh import MOUTH, area
from rafswap.networks.reader import FaceReader
from rafswap.networks.retouch import flow_from, from_log
from rafswap.networks.stylegan2 import Equalised
from rafswap.networks.swap import SwapNetwork, SwapOutput
from rafswap.pipelines.inputs import network_inputs
from rafswap.runtime import beside, channels_last
from rafswap.training import losses
from rafswap.training.critic import Critic, Observer, acting
from rafswap.training.data import Corpus
from rafswap.training.pairs import answered_pair, in_hard_light, true_swap
from rafswap.training.parsed import ParsedFaces
from rafswap.training.recipe import Batch, Recipe, export_half, stacked
from rafswap.training.recogniser import Recogniser, recogniser_crop

INPUTS = ("source", "target", "source_regions", "target_regions", "guide")
WEIGHTS = {
    "answer": 7,
    "teeth": 8,
    "detail": 12,
    "identity": 34,
    "not_target": 24,
    "light": 0.5,
    "pose": 30,
    "expression": 1800,
    "realism": 1,
    "critic": 1,
    "ghosts": 15,
    "mask_area": 0.16,  # change only what gains by it
    "restraint": 2,
    "lack": 3,
    "ink": 5,
}


def true_swaps(batch_size: int) -> int:
    return min(round(3 / 4 * batch_size), batch_size - 1)


def follow(images: Tensor, flow: Tensor) -> Tensor:
    """As `faces.warp.warp`, with gradients."""
    steps = (torch.arange(images.shape[-1], device=flow.device) + 0.5) / images.shape[-1]
    places = flow.permute(0, 2, 3, 1) + torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    return F.grid_sample(images, 2 * places - 1, "bicubic", "border", align_corners=False)


class SwapRecipe(Recipe):
    model: SwapNetwork
    learning_rate = 1e-3

    def __init__(self, corpus: Corpus, model: SwapNetwork, reader: FaceReader, recogniser: Recogniser) -> None:
        self.corpus, self.model, self.reader, self.recogniser = corpus, model, reader, recogniser
        self.observer, self.critic = Observer(reader), Critic(reader.config["width"])
        self.source_odds, self.target_odds = corpus.odds(turned=0), corpus.odds(turned=10)
        self.faces, self.identity = ParsedFaces(corpus, reader, model.size), lru_cache(20_000)(self.recognise)
        for network in (model, recogniser, self.observer, self.critic):
            channels_last(network)

    def groups(self) -> list[dict[str, Any]]:
        """An equalised weight is stored some twenty times as large as it acts, and needs steps to match."""
        large = [layer.weight for layer in self.model.modules() if isinstance(layer, Equalised)]
        rest = [p for p in self.model.parameters() if p.requires_grad and not any(p is weight for weight in large)]
        return [
            {"params": rest, "lr": self.learning_rate},
            {"params": large, "lr": 15 * self.learning_rate, "weight_decay": 0},
            {"params": list(self.critic.parameters()), "lr": self.learning_rate, "betas": (0.5, 0.99)},
        ]

    @torch.no_grad()
    def recognise(self, index: int) -> Tensor:
        both = [self.faces.face(index), self.faces.face(index).mirrored()]
        pixels = to_tensor(np.stack([face.pixels for face in both]))
        crops = torch.tensor(np.stack([recogniser_crop(face.mesh, self.model.size) for face in both]))
        return F.normalize(self.recogniser(*(beside(self.recogniser, x) for x in (pixels, crops))).sum(0), dim=0).cpu()

    def draw(self, rng: Generator, odds: Array) -> tuple[Face, Tensor]:
        """A face and its identity."""
        face = self.faces.face(index := self.faces.choose_evenly(rng, odds))
        face = in_hard_light(rng, face) if rng.random() < 0.3 else face
        return face.mirrored() if rng.random() < 0.5 else face, self.identity(index)

    def example(self, rng: Generator, answered: bool) -> Batch:
        (source, wanted), (target, unwanted) = self.draw(rng, self.source_odds), self.draw(rng, self.target_odds)
        pair, size = answered_pair(rng, target, source) if answered else true_swap(source, target), self.model.size
        shift = translation(*rng.uniform(-0.5, 0.5, 2))  # or the critic would tell a swap by its resampling
        return network_inputs(pair.source, pair.target, pair.guide, size) | {
            "answer": to_tensor(pair.answer),
            "real": to_tensor(resample(target.pixels, shift, (size, size), cv2.INTER_CUBIC)),
            "crop": torch.tensor(recogniser_crop(pair.shape + rng.normal(0, 0.006 * size, pair.shape.shape), size)),
            "mouth": planes(area(pair.shape, size, MOUTH)),
            "wanted": wanted,
            "unwanted": unwanted,
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        """True swaps first, then the pairs that have an answer."""
        return stacked(self.example(rng, answered=index >= true_swaps(len(rngs))) for index, rng in enumerate(rngs))

    def run(self, batch: Batch) -> tuple[SwapOutput, Tensor]:
        if not next(self.model.encoder.parameters()).requires_grad:
            self.model.encoder.eval()  # its batch norms are frozen too
        output = self.model(*(batch[name].contiguous(memory_format=torch.channels_last) for name in INPUTS))
        output = output._replace(raw=follow(output.raw, flow_from(output.maps, batch["guide"][:, 7:8])))
        return output, torch.lerp(batch["target"], output.raw, output.mask)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        output, blended = self.run(batch)
        count = true_swaps(len(blended))
        swaps, answered = slice(count), slice(count, None)
        share, support = batch["guide"][:, 6:7], batch["guide"][:, 7:8]
        known = support * (0.3 + 0.7 * share)  # where the source has a hole, the answer cannot be known
        identity = self.recogniser(blended[swaps], batch["crop"][swaps]).float()
        wanted, unwanted = batch["wanted"][swaps], batch["unwanted"][swaps]
        (meshes, made), (real_meshes, real) = self.observer(blended[swaps]), self.observer(batch["real"][swaps])
        terms = {
            "answer": losses.pyramid(blended[answered], batch["answer"][answered], known[answered]),
            "teeth": losses.mean_colour(output.raw, from_log(batch["guide"][:, 3:6]), batch["mouth"]),
            "detail": losses.detail(blended, batch["answer"], support),
            "identity": (1 - (identity * wanted).sum(1)).mean(),
            "not_target": F.relu(((identity - wanted) * unwanted).sum(1)).mean(),
            "light": losses.light(blended[swaps], batch["target"][swaps], support[swaps]),
            "ghosts": losses.ghosts(output.raw, batch["target"], output.mask, support, batch["target_regions"]),
            "mask_area": output.mask.sum() / support.sum().clamp_min(1),
            "restraint": losses.restraint(output.maps[swaps]),
        }
        terms["lack"], terms["ink"] = losses.sketching(output.drawings, identity.detach(), wanted, support)
        pose, expression = acting(meshes, real_meshes)
        terms["pose"], terms["expression"] = pose.mean(), expression.square().mean()  # a slight change is not seen
        terms["realism"], terms["critic"] = self.critic(made, real, support[swaps])
        return {name: weight * terms[name] for name, weight in WEIGHTS.items()}

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of source, target, the guide alone, the result, the answer and the mask."""
        output, blended = self.run(batch)
        guided = torch.lerp(batch["target"], from_log(batch["guide"][:, :3]), batch["guide"][:, 7:8])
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
