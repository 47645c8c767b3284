"""Train FSGAN's generators Gr, Gc and Gb, each on examples that are made backwards from their ground truth."""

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

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import Face, resize
from rafswap.analysis.occlusion import known_part
from rafswap.analysis.parts import FACE
from rafswap.geometry.crop import face_transform
from rafswap.geometry.mesh import OVAL, polygon_mask
from rafswap.imaging.arrays import Array, planes, to_pixels, to_tensor
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.makeup.uv_map import to_uv
from rafswap.runtime import channels_last
from rafswap.swap.config import SwapConfig
from rafswap.swap.initial_fill import spread
from rafswap.swap.inputs import blender_inputs, completer_inputs, reenactor_inputs
from rafswap.swap.reenact import mesh_warp, pasted_area
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.losses.fsgan import Discriminator, Perceptual
from rafswap.training.losses.image import weighted
from rafswap.training.recipe import Batch, Recipe, export_named, stacked
from rafswap.training.synthesis.augment import darken_skin, rephotograph, shake, turned_mesh
from rafswap.training.synthesis.holes import with_holes
from rafswap.training.synthesis.occluders import occlude


class Example(NamedTuple):
    inputs: Batch  # the first is the picture that the generator changes
    ground_truth: Array
    where: Array  # the pixels that count


class GeneratorRecipe(Recipe):
    PART: ClassVar[str]
    learning_rate, adversarial = 2e-3, 0.001

    def __init__(
        self, corpus: Corpus, generator: ModelMixin, analyzer: FaceAnalyzer, perceptual: Perceptual, config: SwapConfig
    ) -> None:
        self.corpus, self.generator, self.perceptual, self.confidence = corpus, generator, perceptual, config.confidence
        self.discriminator, self.size = Discriminator(), generator.config["size"]
        self.model = nn.ModuleDict({"generator": generator, "discriminator": self.discriminator})
        self.faces, self.odds = ParsedFaces(corpus, analyzer, 3 * self.size // 2), corpus.odds(turned=5)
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
        inputs, ground_truth, where = self.example(rng)
        wanted, side = to_tensor(ground_truth), max(3 * self.size // 8, 32)
        need = (next(iter(inputs.values())) - wanted).square().sum(0).numpy().ravel() * where.ravel() + 1e-9
        spot = np.unravel_index(rng.choice(len(need), p=need / need.sum()), where.shape)
        corner = torch.tensor(spot).sub(side // 2).clamp(0, self.size - side)
        return inputs | {"ground_truth": wanted, "where": planes(where), "patch": corner[:, None] + torch.arange(side)}

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.tensors, rngs))

    def result(self, batch: Batch) -> Tensor:
        *inputs, ground_truth, where, _ = batch.values()
        return ground_truth + where * (self.generator(*inputs) - ground_truth)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        result, ground_truth = self.result(batch), batch["ground_truth"]
        ours, theirs = (
            torch.stack(
                [one[:, rows[:, None], columns] for one, (rows, columns) in zip(x, batch["patch"], strict=True)]
            )
            for x in (result, ground_truth)
        )
        fooling, telling = self.discriminator(ours, theirs)
        return {
            "pixels": 0.1 * weighted(result - ground_truth, batch["where"]),
            "perceptual": self.perceptual(ours, theirs),
            "adversarial": self.adversarial * fooling,
            "discriminator": telling,
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        return [list(to_pixels(row)) for row in (next(iter(batch.values())), self.result(batch), batch["ground_truth"])]

    def export(self, folder: Path) -> None:
        export_named(self.generator, folder / self.PART)


class ReenactorRecipe(GeneratorRecipe):
    PART = "reenactor"

    def example(self, rng: Generator) -> Example:
        """The source is the face on another's mesh. Warped back, it lacks what that view hid or squeezed."""
        face, other = self.draw(rng), self.faces.draw(rng, self.odds).mesh
        size, other = len(face.pixels), turned_mesh(rng, other) if rng.random() < 0.3 else other
        warped = mesh_warp(mesh_warp(face, other, size, self.confidence).face, face.mesh, size, self.confidence)
        ground_truth = face.resized(self.size)
        inputs = {
            name: F.interpolate(x[None], self.size, mode="bilinear", antialias=True)[0]
            for name, x in reenactor_inputs(warped).items()
        }
        where = resize(warped.seen * warped.face.mask(*FACE), self.size) * ground_truth.mask(*FACE)
        return Example(inputs, ground_truth.pixels, where)


class CompleterRecipe(GeneratorRecipe):
    PART = "completer"

    def __init__(
        self, corpus: Corpus, generator: ModelMixin, analyzer: FaceAnalyzer, perceptual: Perceptual, config: SwapConfig
    ) -> None:
        super().__init__(corpus, generator, analyzer, perceptual, config)
        if not generator.average.any():
            generator.average.copy_(torch.from_numpy(self.average()))
        self.average_face = generator.average_face.copy()

    def average(self) -> Array:
        """The mean of up to 500 faces where they show."""
        sums, counts = np.zeros((self.size, self.size, 3)), np.zeros((self.size, self.size, 1))
        for index in np.argsort(abs(self.corpus.yaws))[:500].tolist():
            uv_map = to_uv(self.faces.face(index), self.size)
            shown = uv_map.mask(*FACE)[..., None] + 1e-3
            sums, counts = sums + shown * np.log(uv_map.colour + LOG_OFFSET), counts + shown
        return (sums + sums[:, ::-1]) / (counts + counts[:, ::-1])

    def example(self, rng: Generator) -> Example:
        face = self.draw(rng)
        face = face.crop(shake(rng, face_transform(face.mesh), 0.015), len(face.pixels)).resized(self.size)
        misread = face.mesh + rng.normal(0, 0.003 * self.size, 3).astype(np.float32)
        holed = replace(with_holes(rng, face, self.corpus), mesh=misread)
        known, wanted = known_part(holed), polygon_mask(face.mesh, self.size, OVAL)
        inputs = completer_inputs(holed, known, wanted, self.average_face)
        return Example(inputs, face.pixels, wanted * (known_part(face) > 0.99) * (known < 0.99))


class BlenderRecipe(GeneratorRecipe):
    PART, adversarial = "blender", 0.1

    def example(self, rng: Generator) -> Example:
        source, target = self.draw(rng), self.draw(rng)
        target = (occlude(rng, target, self.corpus) if rng.random() < 0.3 else target).resized(self.size)
        warped = mesh_warp(source, target.mesh, self.size, self.confidence)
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
