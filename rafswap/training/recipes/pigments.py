"""Train the pigment estimator on references whose makeup and light are known."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array, planes, to_pixels
from rafswap.makeup.inputs import estimator_inputs
from rafswap.makeup.layers import LINER, inner_lips
from rafswap.makeup.light import light_measures
from rafswap.makeup.reading import readable
from rafswap.networks.makeup.pigments import Estimate, PigmentEstimator
from rafswap.runtime import channels_last
from rafswap.training.data.looks import Looks
from rafswap.training.losses import image as losses
from rafswap.training.muon import muon_groups
from rafswap.training.recipe import Batch, MuonRecipe, export_named, stacked

INPUTS = ("colour", "masks", "regions", "skin", "lips")
# Pigment and coverage cannot be told apart on one face, so a layer is judged by how it looks on these.
SKINS = [[0.82, 0.66, 0.58], [0.32, 0.22, 0.18]]
LIPS = [[0.7, 0.44, 0.43], [0.3, 0.2, 0.2]]
NOTICEABLE = (0.04, 0.07, 0.05)  # the greatest coverages from which lips, eyes and cheeks count as made up


def on_colours(layer: Tensor, colours: list[list[float]]) -> Tensor:
    """A layer (B, 4, H, W) on each of some plain colours: B, colours, 3, H, W."""
    return layer[:, None, :3] + (1 - layer[:, None, 3:]) * layer.new_tensor(colours)[..., None, None]


def with_liner(powder: Tensor, liner: Tensor) -> Tensor:
    return torch.lerp(powder, powder.new_tensor([LINER, LINER, LINER, 1])[:, None, None], liner)


def distance(ours: Tensor, theirs: Tensor, colours: list[list[float]]) -> Tensor:
    """Between two layers, in about CIELAB's units: B, 1, H, W."""
    error = torch.einsum(
        "bkchw,lc->bklhw", on_colours(ours, colours) - on_colours(theirs, colours), ours.new_tensor(losses.LAB)
    )
    return (4 * error.float().square().sum(2) + 0.04).sqrt().mean(1, keepdim=True)


class PigmentRecipe(MuonRecipe):
    model: PigmentEstimator
    learning_rate = 3e-3

    def __init__(self, looks: Looks, model: PigmentEstimator) -> None:
        self.looks, self.model, self.size = looks, model, looks.size
        channels_last(model)

    def groups(self) -> list[dict[str, Any]]:
        return muon_groups(self.model.unet.inner_parameters(), self.model.parameters())

    def example(self, rng: Generator) -> Batch:
        """The makeup is read in the true light, give or take the error that its estimate will have."""
        uv_map, makeup, light, exact = self.looks.reference(rng)
        error = np.r_[rng.normal(0, 0.09) + rng.normal(0, 0.035) * np.array([1, 0, -1]) + rng.normal(0, 0.01, 3), 0]
        assumed, zone = np.exp(light + error), zones(self.size)
        powder, lipstick = (x * np.exp(-error).astype(np.float32) for x in (makeup.powder, makeup.lipstick))
        coverage = makeup.powder[..., 3]
        most = (
            lipstick[:, 3].max(),
            ((coverage + makeup.liner) * (zone.from_eye < 0.1)).max(),
            (coverage * zone.cheeks).max(),
        )
        return estimator_inputs(uv_map.under(1 / assumed[:3]), assumed[3]) | {
            "measures": torch.from_numpy(light_measures(uv_map)),
            "light": torch.from_numpy(light),
            "powder": planes(powder),
            "liner": planes(makeup.liner),
            "lipstick": torch.from_numpy(lipstick),
            "amounts": torch.tensor([makeup.gloss, makeup.brows], dtype=torch.float32),
            "presence": torch.tensor(np.greater(most, NOTICEABLE), dtype=torch.float32),
            "shown": planes(readable(uv_map)),
            "weight": torch.tensor(1 if exact else 0.5, dtype=torch.float32),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def run(self, batch: Batch) -> Estimate:
        return self.model(*(batch[name] for name in INPUTS))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        estimate, zone, weight = self.run(batch), zones(self.size), batch["weight"]
        half = np.s_[..., : self.size // 2]
        lids = np.exp(-zone.from_eye.clip(0) / 0.08) * (zone.from_eye > -0.012)
        lids, reach = planes(lids * zone.eyes, zone.eyes + zone.cheeks).to(weight.device)[half]
        shown = batch["shown"][half] * weight[:, None, None, None]
        ours, theirs = (
            with_liner(powder[half] * gain, liner[half] * gain)
            for powder, liner, gain in ((estimate.powder, estimate.liner, reach), (batch["powder"], batch["liner"], 1))
        )
        error = distance(ours, theirs, SKINS)
        lips = distance(estimate.lipstick.mT[..., None], batch["lipstick"].mT[..., None], LIPS).mean((1, 2, 3))
        lines = F.binary_cross_entropy_with_logits(
            estimate.liner[half].logit(1e-6), batch["liner"][half], reduction="none"
        )
        presence = F.binary_cross_entropy_with_logits(estimate.presence, batch["presence"], reduction="none")
        amounts = (
            torch.stack([estimate.gloss, 3 * estimate.brows], 1) - batch["amounts"] * weight.new_tensor([1, 3])
        ).square()
        light = self.model.light(batch["measures"]) - batch["light"]
        return {
            "lids": 0.25 * losses.weighted(error, shown * lids),
            "skin": 0.4 * losses.weighted(error, shown * reach),
            "liner": 3 * losses.weighted(lines, shown * lids),
            "lips": 0.1 * (weight * lips).mean(),
            "presence": (weight[:, None] * presence).mean(),
            "amounts": 0.3 * ((weight == 1)[:, None] * amounts).mean(),
            "light": 3 * (light.abs().mean() + (light[:, :3] - light[:, :3].mean(1, True)).abs().mean()),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of references, and of the estimate and the ground truth on a light and on a dark complexion."""
        zone, estimate = zones(self.size), self.run(batch)
        inner, lips = planes(inner_lips(self.size), zone.from_lips < 0).to(estimate.liner.device)

        def worn(powder: Tensor, liner: Tensor, lipstick: Tensor) -> Tensor:
            inside, outside = lipstick[..., None, None].unbind(1)
            on_lips = on_colours(torch.lerp(outside, inside, inner), LIPS)
            return torch.lerp(on_colours(with_liner(powder, liner), SKINS), on_lips, lips)

        ours, theirs = worn(*estimate[:3]), worn(batch["powder"], batch["liner"], batch["lipstick"])
        rows = batch["colour"], ours[:, 0], theirs[:, 0], ours[:, 1], theirs[:, 1]
        return [list(to_pixels(2 * row - 1)) for row in rows]

    def export(self, folder: Path) -> None:
        export_named(self.model, folder / "pigments")
