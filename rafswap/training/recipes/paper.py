"""Train the paper's model as the paper does (sections 3.4 and 4.1): all but the generator."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from rafswap.imaging.arrays import Array, to_pixels
from rafswap.networks.rafswap.network import PARTS, SwapNetwork
from rafswap.runtime import channels_last
from rafswap.swap.inputs import PAPER_REGION_STRIDE, face_inputs
from rafswap.training.data.crops import read_crop
from rafswap.training.recipe import Batch, Recipe, stacked

SAME_FACE = 0.2  # the share of pairs that are a face with itself


class PaperRecipe(Recipe):
    model: SwapNetwork
    learning_rate, largest_gradient, smallest_batch = 1e-4, math.inf, 1

    def __init__(self, crops: list[Path], model: SwapNetwork, recogniser: nn.Module, perceptual: nn.Module) -> None:
        self.crops, self.model, self.recogniser, self.perceptual = crops, model, recogniser, perceptual
        model.generator.requires_grad_(False)
        channels_last(model)

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.groups(), betas=(0.9, 0.999), fused=True)

    def schedule(self, step: int, steps: int) -> float:
        return 1

    def example(self, rng: Generator) -> Batch:
        same, (source, target) = rng.random() < SAME_FACE, rng.choice(len(self.crops), 2, replace=False)
        example = {"same": torch.tensor(float(same))}
        for role, index in (("source", target if same else source), ("target", target)):
            example[role], example[f"{role}_regions"] = face_inputs(*read_crop(self.crops[index]), PAPER_REGION_STRIDE)
        return example

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def run(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The raw face, the mask and their blend (eq. 7), at the size of the crops."""
        output = self.model(batch["source"], batch["target"], batch["source_regions"], batch["target_regions"])
        raw, mask = (F.adaptive_avg_pool2d(x, self.model.size) for x in (output.raw, output.mask))
        return raw, mask, torch.lerp(batch["target"], raw, mask)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        *_, blended = self.run(batch)
        likeness = F.cosine_similarity(self.recogniser(blended), self.recogniser(batch["source"]))
        return {
            "identity": 0.15 * (1 - likeness).mean(),
            "reconstruction": (batch["same"] * (blended - batch["target"]).square().mean((1, 2, 3))).mean(),
            "perceptual": 0.8 * self.perceptual(blended, batch["target"]).mean(),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of source, target, the raw face, the mask and the result."""
        raw, mask, blended = self.run(batch)
        return [
            list(to_pixels(row))
            for row in (batch["source"], batch["target"], raw, 2 * mask.expand_as(raw) - 1, blended)
        ]

    def export(self, folder: Path) -> None:
        for name in PARTS:
            getattr(self.model, name).save_pretrained(folder / name)
