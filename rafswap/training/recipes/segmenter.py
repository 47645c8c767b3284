"""Train Gs to tell the visible face from hair, and from whatever else occludes it."""

from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.crop import face_transform
from rafswap.geometry.mesh import OVAL, polygon_mask
from rafswap.imaging.arrays import Array, planes, to_pixels, to_tensor
from rafswap.networks.analysis.segmenter import Segment, Segmenter
from rafswap.runtime import channels_last
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.recipe import Batch, Recipe, export_named, stacked
from rafswap.training.synthesis.augment import darken_skin, rephotograph, shade_lids, shake
from rafswap.training.synthesis.conditions import in_hard_conditions
from rafswap.training.synthesis.glasses import wear_glasses
from rafswap.training.synthesis.occluders import occlude


class SegmenterRecipe(Recipe):
    model: Segmenter
    learning_rate = 1e-3

    def __init__(self, corpus: Corpus, model: Segmenter, analyzer: FaceAnalyzer) -> None:
        self.corpus, self.model = corpus, model
        self.size: int = model.config["size"]
        self.faces, self.odds = ParsedFaces(corpus, analyzer, 3 * self.size // 2, zoom=1.35), corpus.odds(turned=8)
        channels_last(model)

    def occluded_face(self, rng: Generator) -> Face:
        face = self.faces.draw(rng, self.odds)
        if rng.random() < 0.2:
            face = darken_skin(rng, face)
        if rng.random() < 0.05:
            face = shade_lids(rng, face)
        if Part.GLASSES not in face.parts and rng.random() < 0.1:
            face = wear_glasses(rng, face)
        for _ in range(rng.choice(3, p=[0.12, 0.58, 0.3])):
            face = occlude(rng, face, self.corpus)
        face = face.crop(shake(rng, face_transform(face.mesh), 0.02), self.size)
        return replace(face, pixels=in_hard_conditions(rng, rephotograph(rng, face.pixels)))

    def example(self, rng: Generator) -> Batch:
        face = self.occluded_face(rng)
        segments = Segment.FACE * face.mask(*FACE) + Segment.HAIR * face.mask(Part.HAIR)
        inside = polygon_mask(face.mesh, self.size, OVAL)  # only here can a mistake show in a swap
        weights = 0.3 + inside * (1 + face.mask(Part.OTHER))
        return {"crops": to_tensor(face.pixels), "segments": torch.tensor(segments).long(), "weights": planes(weights)}

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def scores(self, batch: Batch) -> Tensor:
        return self.model(batch["crops"].contiguous(memory_format=torch.channels_last))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        errors = F.cross_entropy(self.scores(batch), batch["segments"], reduction="none")
        return {"segments": (errors * batch["weights"][:, 0]).mean()}

    def sheet(self, batch: Batch) -> list[list[Array]]:
        truth = F.one_hot(batch["segments"], len(Segment)).movedim(-1, 1)
        tinted = [
            0.7 * batch["crops"] + 0.6 * probabilities - 0.3 for probabilities in (truth, self.scores(batch).softmax(1))
        ]
        return [list(to_pixels(row)) for row in (batch["crops"], *tinted)]

    def export(self, folder: Path) -> None:
        export_named(self.model, folder / "segmenter")
