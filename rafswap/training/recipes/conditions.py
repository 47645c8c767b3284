"""Train the condition estimator on known changes of light and grade.

What it finds on one face must also hold for another face under the same change. So it gains nothing by taking a
person's own features for light.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.conditions import condition_inputs
from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.imaging.arrays import Array, planes, to_pixels, to_tensor
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.imaging.filters import smoothstep
from rafswap.makeup.uv_map import to_uv
from rafswap.networks.analysis.conditions import ConditionEstimator
from rafswap.runtime import channels_last
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.losses import image as losses
from rafswap.training.muon import muon_groups
from rafswap.training.recipe import Batch, MuonRecipe, export_named, stacked
from rafswap.training.synthesis.augment import darken_skin
from rafswap.training.synthesis.lighting import in_other_conditions

ASYMMETRY = (0.17, 0.07)  # in log brightness: from never to always chosen as a face in flat light


def log_error(result: Tensor, ground_truth: Tensor, where: Tensor) -> Tensor:
    """Exposure and tint can hardly be told from complexion, so the mean error counts for little."""
    error = ((result + 1).clamp_min(-0.2) / 2 + 0.2).log() - ((ground_truth + 1) / 2 + 0.2).log()
    mean = (error * where).mean((2, 3), keepdim=True) / where.mean((2, 3), keepdim=True).clamp_min(0.01)
    return losses.pyramid(error, 0.8 * mean, where)


class ConditionsRecipe(MuonRecipe):
    model: ConditionEstimator
    learning_rate, smallest_batch = 3e-3, 1

    def __init__(self, corpus: Corpus, model: ConditionEstimator, analyzer: FaceAnalyzer) -> None:
        self.corpus, self.model, self.odds = corpus, model, corpus.odds(turned=8)
        self.faces, self.asymmetry = ParsedFaces(corpus, analyzer, model.config["size"]), cache(self.measure)
        channels_last(model)

    def groups(self) -> list[dict[str, Any]]:
        return muon_groups(self.model.unet.inner_parameters(), self.model.parameters())

    def measure(self, index: int) -> float:
        uv_map = to_uv(self.faces.face(index), 32)
        brightness, skin = np.log(uv_map.colour.clip(0).mean(-1) + LOG_OFFSET), uv_map.mask(Part.SKIN, Part.NOSE)
        both = skin * skin[:, ::-1]
        return float((abs(brightness - brightness[:, ::-1]) * both).sum() / (both.sum() + 1))

    def flat_face(self, rng: Generator) -> Face:
        """A portrait's own light would pass for no change, so evenly lit ones are preferred."""
        for _ in range(10):
            index = self.faces.choose_evenly(rng, self.odds)
            if rng.random() < smoothstep(self.asymmetry(index), *ASYMMETRY):
                break
        face = self.faces.face(index)
        face = darken_skin(rng, face) if rng.random() < 0.12 else face
        return face.mirrored() if rng.random() < 0.5 else face

    def example(self, rng: Generator) -> Batch:
        face, other = self.flat_face(rng), self.faces.draw(rng, self.odds)
        lit, other_lit = in_other_conditions(rng, face, [face.pixels, other.pixels])
        return condition_inputs(replace(face, pixels=lit)) | {
            "flat": to_tensor(face.pixels),
            "other_flat": to_tensor(other.pixels),
            "other_lit": to_tensor(other_lit),
            "where": planes(0.05 + face.mask(*FACE)),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        conditions, where = self.model(batch["crops"], batch["masks"]), batch["where"]
        return {
            "removed": 10 * log_error(conditions.removed_from(batch["crops"]), batch["flat"], where),
            "transferred": 10
            * log_error(conditions.applied_to(batch["other_flat"]).clamp(-1, 1), batch["other_lit"], where),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of the face as it is lit, flattened and truly flat, and of another face as it is and should be lit."""
        conditions = self.model(batch["crops"], batch["masks"])
        flat, other = conditions.removed_from(batch["crops"]), conditions.applied_to(batch["other_flat"])
        return [list(to_pixels(row)) for row in (batch["crops"], flat, batch["flat"], other, batch["other_lit"])]

    def export(self, folder: Path) -> None:
        export_named(self.model, folder / "conditions")
