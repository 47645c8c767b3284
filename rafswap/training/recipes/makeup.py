"""Train the makeup network to fit an estimated look to a face, on pairs of UV maps that are painted alike."""

from pathlib import Path

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.parts import FACE
from rafswap.geometry.uv import zones
from rafswap.geometry.warp import warp
from rafswap.imaging.arrays import Array, planes, to_pixels
from rafswap.imaging.filters import blur
from rafswap.makeup.config import MakeupConfig
from rafswap.makeup.inputs import makeup_inputs
from rafswap.makeup.light import in_white_light
from rafswap.makeup.reading import read_look, readable
from rafswap.networks.makeup.colours import to_opponent
from rafswap.networks.makeup.compositing import apply_makeup
from rafswap.networks.makeup.network import MakeupNetwork, MakeupOutput
from rafswap.networks.makeup.pigments import PigmentEstimator
from rafswap.runtime import channels_last
from rafswap.training.data.looks import Looks
from rafswap.training.losses import image as losses
from rafswap.training.recipe import Batch, Recipe, export_half, stacked
from rafswap.training.synthesis import sittings
from rafswap.training.synthesis.cosmetics import bare_skin, lips_of, paint

INPUTS = ("reference", "target", "reference_regions", "target_regions", "guide", "lipstick", "coordinates")


class MakeupRecipe(Recipe):
    model: MakeupNetwork
    learning_rate, smallest_batch = 1e-3, 1

    def __init__(self, looks: Looks, model: MakeupNetwork, estimator: PigmentEstimator, config: MakeupConfig) -> None:
        self.looks, self.model, self.size = looks, model, looks.size
        self.read = lambda uv_map: read_look(estimator, uv_map, config)  # the estimator stays on the CPU
        self.unlit = lambda uv_map: in_white_light(estimator, uv_map, config)
        channels_last(model)
        channels_last(estimator)

    def example(self, rng: Generator) -> Batch:
        """The ground truth is in the light that the target is estimated to be in, as the network's inputs are."""
        reference, (bare, parsed, labelled) = self.looks.reference(rng), self.looks.draw(rng)
        light, grid, look = (
            sittings.random_light(rng, self.size),
            sittings.misread(rng, self.size),
            self.read(reference.uv_map),
        )
        target = self.unlit(sittings.as_read(sittings.in_light(bare, *light), parsed, grid))
        ground_truth = sittings.in_light(paint(bare, reference.makeup), *light).under(1 / target.white)
        lips, skin = (warp(mask(bare), grid).clip(0, 1) for mask in (lips_of, bare_skin))
        return makeup_inputs(look.face.uv_map, look.makeup, target) | {
            "ground_truth": planes(warp(ground_truth.colour, grid)),
            "lips": planes(lips),
            "skin": planes(skin),
            "counts": planes(blur(target.uv_map.mask(*FACE), 1) * readable(reference.uv_map)),
            "sure": torch.tensor(1 if labelled else 0.1).view(1, 1, 1),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def run(self, batch: Batch) -> MakeupOutput:
        return self.model(**{name: batch[name] for name in INPUTS})

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        (powder, lipstick, outline), zone, lips, counts = (
            self.run(batch),
            zones(self.size),
            batch["lips"],
            batch["counts"],
        )
        eyes, cheeks, mouth = planes(zone.eyes, zone.cheeks, zone.lips).to(powder.device)
        result = to_opponent(apply_makeup(batch["target"][:, :3], powder * batch["skin"], lipstick, lips))
        ground_truth, guide = to_opponent(batch["ground_truth"]), batch["guide"][:, :12].unflatten(1, (4, 3)).sum(1)
        astray = F.binary_cross_entropy_with_logits(outline, lips, reduction="none")
        correction = (lipstick - batch["lipstick"])[:, :5]
        return {
            "lips": 5 * losses.pyramid(result, ground_truth, counts * lips),
            "eyes": 25 * losses.pyramid(result, ground_truth, counts * eyes),
            "skin": 25 * losses.pyramid(result, ground_truth, counts * cheeks * (1 - lips)),
            "outline": 3 * losses.weighted(astray, batch["sure"] * mouth),
            "even_lips": 4 * losses.weighted(losses.edges(correction), mouth.expand_as(lips)),
            "restraint": 4 * losses.weighted(powder - guide, counts) + 2 * losses.weighted(correction, lips),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of UV maps: the reference, the target, the result and the ground truth."""
        powder, lipstick, outline = self.run(batch)
        lips = planes(zones(self.size).lips).to(powder.device) * outline.sigmoid()
        result = apply_makeup(batch["target"][:, :3], batch["skin"] * powder, lipstick, lips)
        rows = (batch["reference"][:, :3], batch["target"][:, :3], result, batch["ground_truth"])
        return [list(to_pixels(2 * row - 1)) for row in rows]

    def export(self, folder: Path) -> None:
        export_half(self.model, folder / "makeup")
