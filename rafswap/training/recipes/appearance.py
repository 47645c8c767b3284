"""Train the appearance estimator to predict a person's other photos. What it cannot predict is not the person's."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.appearance import appearance_inputs
from rafswap.imaging.arrays import Array, to_pixels
from rafswap.imaging.colour import from_log
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.networks.resampling import smooth
from rafswap.runtime import channels_last
from rafswap.swap.priors import Priors
from rafswap.training.data.people import People
from rafswap.training.data.statistics import fit_shape_filter
from rafswap.training.losses import image as losses
from rafswap.training.muon import muon_groups
from rafswap.training.recipe import Batch, MuonRecipe, export_named, stacked

ALONE = 0.15  # the share of examples whose ground truth is the portrait itself, before it was relit


class AppearanceRecipe(MuonRecipe):
    model: AppearanceEstimator
    learning_rate, smallest_batch = 3e-3, 1
    weight_decay = 0.1

    def __init__(self, people: People, model: AppearanceEstimator, priors: Priors) -> None:
        self.people, self.model, self.others = people, model, people.other_photos()
        corpus = people.faces.corpus
        self.recurring_odds = np.isin(range(len(corpus.paths)), list(self.others)) / max(len(self.others), 1)
        self.alone_odds = corpus.odds(turned=0, labelled=0.001)  # generated portraits are evenly lit
        if self.others and not model.to_components.any():
            fit_shape_filter(model, people, self.others, priors)
        self.maps = lru_cache(20_000)(lambda index: appearance_inputs(people.flat_face(index), self.size)["maps"])
        self.size = model.config["size"]
        channels_last(model)

    def groups(self) -> list[dict[str, Any]]:
        return muon_groups(self.model.unet.inner_parameters(), self.model.parameters())

    def example(self, rng: Generator) -> Batch:
        """Those who recur are mostly light-skinned, so the rest of the portraits take part as well."""
        if rng.random() < ALONE or not self.others:
            others, relit = [index := self.people.faces.choose_evenly(rng, self.alone_odds)], 0.85
        else:
            others, relit = (
                self.others[index := self.people.faces.choose_evenly(rng, self.recurring_odds)].tolist(),
                0.15,
            )
        maps = torch.stack([self.maps(other) for other in others])
        colour, shown, facing = torch.cat([maps, maps.flip(3)]).split([3, 1, 1], 1)
        weight = (shown * facing).sum(0)
        return appearance_inputs(self.people.seen(rng, index, relit), self.size) | {
            "ground_truth": (colour * facing).sum(0) / (weight + 1e-3),
            "where": (weight / 2).clamp_max(1),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The broadest error is mostly the other photos' light, and counts for little."""
        error, where = self.model(batch["maps"], batch["measures"]) - batch["ground_truth"], batch["where"]
        broad = smooth(error * where, 5) / (smooth(where, 5) + 0.01)
        return {"ground_truth": 10 * losses.pyramid(error, 0.8 * broad, where)}

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of the photo, the estimate and the ground truth, all on one complexion."""
        rows = batch["maps"][:, :3], self.model(batch["maps"], batch["measures"]), batch["ground_truth"]
        complexion = rows[0].new_tensor([-0.2, -0.42, -0.55])[:, None, None]
        return [list(to_pixels(from_log(row + complexion))) for row in rows]

    def export(self, folder: Path) -> None:
        export_named(self.model, folder / "appearance")
