"""Train FSGAN's generators Gr, Gc and Gb, each on examples that are made backwards from an answer."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from diffusers import ModelMixin
from numpy.random import Generator
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor, nn

from rafswap.arrays import Array, planes, to_pixels, to_tensor
from rafswap.faces.align import face_frame
from rafswap.faces.chart import unfold
from rafswap.faces.cover import known_part
from rafswap.faces.draft import spread
from rafswap.faces.face import Face, resize
from rafswap.faces.mesh import OVAL, area
from rafswap.faces.parts import FACE
from rafswap.faces.reenact import mesh_warp, pasted_area
from rafswap.networks.reader import FaceReader
from rafswap.networks.retouch import FLOOR
from rafswap.pipelines.inputs import blender_inputs, completer_inputs, reenactor_inputs
from rafswap.runtime import channels_last
from rafswap.training.augment import darken_skin, rephotograph, shake, turned_mesh
from rafswap.training.data import Corpus
from rafswap.training.fsgan_losses import Discriminator, Perceptual
from rafswap.training.holes import with_holes
from rafswap.training.losses import weighted
from rafswap.training.occluders import occlude
from rafswap.training.parsed import ParsedFaces
from rafswap.training.recipe import Batch, Recipe, export_named, stacked


class Example(NamedTuple):
    inputs: Batch  # the first is the picture that the generator changes
    answer: Array
    where: Array  # the pixels that count


class GeneratorRecipe(Recipe):
    PART: ClassVar[str]
    learning_rate, adversarial = 2e-3, 0.001

    def __init__(self, corpus: Corpus, generator: ModelMixin, reader: FaceReader, perceptual: Perceptual) -> None:
        self.corpus, self.generator, self.reader, self.perceptual = corpus, generator, reader, perceptual
        self.discriminator, self.size = Discriminator(), generator.config["size"]
        self.model = nn.ModuleDict({"generator": generator, "discriminator": self.discriminator})
        self.faces, self.odds = ParsedFaces(corpus, reader, 3 * self.size // 2), corpus.odds(turned=5)
        channels_last(self.model)
        channels_last(perceptual)

    @abstractmethod
    def example(self, rng: Generator) -> Example: ...

    def draw(self, rng: Generator) -> Face:
        """A face at one and a half times the generator's size, since a warp at its own would blur."""
        face = self.faces.draw(rng, self.odds)
        face = darken_skin(rng, face) if rng.random() < 0.15 else face
        return replace(face, pixels=rephotograph(rng, face.pixels)) if rng.random() < 0.5 else face

    def tensors(self, rng: Generator) -> Batch:
        """VGG costs more than the generator, so it sees one patch, at a spot that needs work."""
        inputs, answer, where = self.example(rng)
        wanted, side = to_tensor(answer), max(3 * self.size // 8, 32)
        need = (next(iter(inputs.values())) - wanted).square().sum(0).numpy().ravel() * where.ravel() + 1e-9
        spot = np.unravel_index(rng.choice(len(need), p=need / need.sum()), where.shape)
        corner = torch.tensor(spot).sub(side // 2).clamp(0, self.size - side)
        return inputs | {"answer": wanted, "where": planes(where), "patch": corner[:, None] + torch.arange(side)}

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.tensors, rngs))

    def result(self, batch: Batch) -> Tensor:
        *inputs, answer, where, _ = batch.values()
        return answer + where * (self.generator(*inputs) - answer)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        result, answer = self.result(batch), batch["answer"]
        ours, theirs = (
            torch.stack(
                [one[:, rows[:, None], columns] for one, (rows, columns) in zip(x, batch["patch"], strict=True)]
            )
            for x in (result, answer)
        )
        fooling, telling = self.discriminator(ours, theirs)
        return {
            "pixels": 0.1 * weighted(result - answer, batch["where"]),
            "perceptual": self.perceptual(ours, theirs),
            "adversarial": self.adversarial * fooling,
            "discriminator": telling,
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        return [list(to_pixels(row)) for row in (next(iter(batch.values())), self.result(batch), batch["answer"])]

    def export(self, folder: Path) -> None:
        export_named(self.generator, folder / self.PART)


class ReenactorRecipe(GeneratorRecipe):
    PART = "reenactor"

    def example(self, rng: Generator) -> Example:
        """The source is the face on another's mesh. Warped back, it lacks what that view hid or squeezed."""
        face, other = self.draw(rng), self.faces.draw(rng, self.odds).mesh
        size, other = len(face.pixels), turned_mesh(rng, other) if rng.random() < 0.3 else other
        warped, answer = mesh_warp(mesh_warp(face, other, size).face, face.mesh, size), face.resized(self.size)
        inputs = {
            name: F.interpolate(x[None], self.size, mode="bilinear", antialias=True)[0]
            for name, x in reenactor_inputs(warped).items()
        }
        where = resize(warped.seen * warped.face.mask(*FACE), self.size) * answer.mask(*FACE)
        return Example(inputs, answer.pixels, where)


class CompleterRecipe(GeneratorRecipe):
    PART = "completer"

    def __init__(self, corpus: Corpus, generator: ModelMixin, reader: FaceReader, perceptual: Perceptual) -> None:
        super().__init__(corpus, generator, reader, perceptual)
        if not generator.average.any():
            generator.average.copy_(torch.from_numpy(self.average()))

    def average(self) -> Array:
        """The mean of up to 500 faces where they show."""
        sums, counts = np.zeros((self.size, self.size, 3)), np.zeros((self.size, self.size, 1))
        for index in np.argsort(abs(self.corpus.yaws))[:500].tolist():
            chart = unfold(self.faces.face(index), self.size)
            shown = chart.mask(*FACE)[..., None] + 1e-3
            sums, counts = sums + shown * np.log(chart.colour + FLOOR), counts + shown
        return (sums + sums[:, ::-1]) / (counts + counts[:, ::-1])

    def example(self, rng: Generator) -> Example:
        face = self.draw(rng)
        face = face.crop(shake(rng, face_frame(face.mesh), 0.015), len(face.pixels)).resized(self.size)
        misread = face.mesh + rng.normal(0, 0.003 * self.size, 3).astype(np.float32)
        holed = replace(with_holes(rng, face, self.corpus), mesh=misread)
        known, wanted = known_part(holed), area(face.mesh, self.size, OVAL)
        inputs = completer_inputs(holed, known, wanted, self.generator)
        return Example(inputs, face.pixels, wanted * (known_part(face) > 0.99) * (known < 0.99))


class BlenderRecipe(GeneratorRecipe):
    PART, adversarial = "blender", 0.1

    def example(self, rng: Generator) -> Example:
        source, target = self.draw(rng), self.draw(rng)
        target = (occlude(rng, target, self.corpus) if rng.random() < 0.3 else target).resized(self.size)
        warped = mesh_warp(source, target.mesh, self.size)
        known = known_part(warped.face) * warped.seen  # the rest is filled smoothly, which stands in for Gc
        face = spread(np.dstack([warped.face.pixels * known[..., None], known])).round().clip(0, 255).astype(np.uint8)
        mask = pasted_area(target)
        return Example(blender_inputs(face, target.pixels, mask), poisson(face, target.pixels, mask), mask)


GENERATORS: dict[str, type[GeneratorRecipe]] = {
    "reenactor": ReenactorRecipe,
    "completer": CompleterRecipe,
    "blender": BlenderRecipe,
}


def poisson(face: Array, target: Array, mask: Array) -> Array:
    """The face with the smoothest change that makes it meet the target at the mask's edge (Pérez et al. 2003)."""
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=mask.shape)
    laplacian = sparse.kronsum(line, line, "csr")
    inside = cv2.erode(mask, np.ones((3, 3)), borderValue=0).ravel() > 0
    change = (target.astype(float) - face).reshape(-1, 3)
    if inside.any():
        rows = laplacian[inside]
        change[inside] = splu(rows[:, inside].tocsc()).solve(-rows[:, ~inside] @ change[~inside])
    return (face + change.reshape(face.shape)).round().clip(0, 255).astype(np.uint8)
