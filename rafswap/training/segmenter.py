"""Train Gs to tell the visible face from hair, and from whatever else covers it."""

from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.arrays import Array, planes, to_pixels, to_tensor
from rafswap.faces.align import face_frame
from rafswap.faces.face import Face
from rafswap.faces.mesh import OVAL, area
from rafswap.faces.parts import FACE, Part
from rafswap.networks.reader import FaceReader
from rafswap.networks.segmenter import Segment, Segmenter
from rafswap.runtime import channels_last
from rafswap.training.augment import darken_skin, rephotograph, shade_lids, shake
from rafswap.training.conditions import in_hard_conditions
from rafswap.training.data import Corpus
from rafswap.training.glasses import wear_glasses
from rafswap.training.occluders import occlude
from rafswap.training.parsed import ParsedFaces
from rafswap.training.recipe import Batch, Recipe, export_named, stacked


class SegmenterRecipe(Recipe):
    model: Segmenter
    learning_rate = 1e-3

    def __init__(self, corpus: Corpus, model: Segmenter, reader: FaceReader) -> None:
        self.corpus, self.model, self.reader = corpus, model, reader
        self.size: int = model.config["size"]
        self.faces, self.odds = ParsedFaces(corpus, reader, 3 * self.size // 2, zoom=1.35), corpus.odds(turned=8)
        channels_last(model)

    def covered_face(self, rng: Generator) -> Face:
        face = self.faces.draw(rng, self.odds)
        if rng.random() < 0.2:
            face = darken_skin(rng, face)
        if rng.random() < 0.05:
            face = shade_lids(rng, face)
        if Part.GLASSES not in face.parts and rng.random() < 0.1:
            face = wear_glasses(rng, face)
        for _ in range(rng.choice(3, p=[0.12, 0.58, 0.3])):
            face = occlude(rng, face, self.corpus)
        face = face.crop(shake(rng, face_frame(face.mesh), 0.02), self.size)
        return replace(face, pixels=in_hard_conditions(rng, rephotograph(rng, face.pixels)))

    def example(self, rng: Generator) -> Batch:
        face = self.covered_face(rng)
        segments = Segment.FACE * face.mask(*FACE) + Segment.HAIR * face.mask(Part.HAIR)
        inside = area(face.mesh, self.size, OVAL)  # only here can a mistake show in a swap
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
        tinted = [0.7 * batch["crops"] + 0.6 * shares - 0.3 for shares in (truth, self.scores(batch).softmax(1))]
        return [list(to_pixels(row)) for row in (batch["crops"], *tinted)]

    def export(self, folder: Path) -> None:
        export_named(self.model, folder / "segmenter")
