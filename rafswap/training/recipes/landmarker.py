"""Train the landmark and parsing network: the teacher's meshes on every portrait, parsing where there are labels."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.crop import CropTransform, face_transform, head_transform
from rafswap.geometry.mesh import LEFT_EYE, LIPS, MOUTH, POINTS, RIGHT_EYE, SURFACE, five_points, mirror
from rafswap.imaging.arrays import Array, to_pixels, to_tensor
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.runtime import channels_last
from rafswap.swap.priors import Priors
from rafswap.training.data.corpus import UNLABELLED, Corpus
from rafswap.training.recipe import Batch, Recipe, export_half
from rafswap.training.synthesis.augment import (
    crowd,
    cut_off,
    darken_skin,
    rephotograph,
    reshape,
    shade_lids,
    shake,
    turned_mesh,
)
from rafswap.training.synthesis.conditions import in_hard_conditions
from rafswap.training.synthesis.expressions import blink, fitted_to_labels, gape, rarity
from rafswap.training.synthesis.glasses import wear_glasses
from rafswap.training.synthesis.occluders import occlude

BLINKING, GAPING, TURNED = 0.1, 0.06, 0.3  # the shares of portraits that are made so
EXPRESSIVE = [*MOUTH, *LIPS, *LEFT_EYE, *RIGHT_EYE, *range(SURFACE, POINTS)]


def random_transform(rng: Generator, mesh: Array) -> CropTransform:
    """A crop as loose as a detector's, or as tight as a face crop."""
    if rng.random() < 0.2:
        return shake(rng, head_transform(five_points(mesh)), 0.05)
    return shake(rng, face_transform(mesh), 0.025)


class ReaderRecipe(Recipe):
    model: FaceReader
    learning_rate = 1.5e-3

    def __init__(self, corpus: Corpus, model: FaceReader, priors: Priors) -> None:
        self.corpus, self.model = corpus, model
        self.fitted, self.gape = (partial(change, priors=priors) for change in (fitted_to_labels, gape))
        self.size: int = model.config["size"]
        glasses = np.array([Part.GLASSES in corpus.parts(index, (32, 32)) for index in range(len(corpus.paths))])
        self.odds = corpus.odds(turned=25) * (1 + 2 * glasses) * list(map(rarity, corpus.meshes))  # all are rare
        self.odds /= self.odds.sum()
        if not model.mesher.basis.any():
            self.fit_basis()
        channels_last(model)

    def fit_basis(self) -> None:
        """Give a new model the principal components of the meshes as its crops will hold them."""
        rng, rows = np.random.default_rng(0), []
        for mesh in self.corpus.meshes[rng.choice(len(self.odds), 6000, p=self.odds)]:
            mesh = mirror(mesh, 0) if rng.random() < 0.5 else mesh
            mesh = turned_mesh(rng, mesh) if rng.random() < TURNED else mesh
            rows.append(self.normalise(random_transform(rng, mesh).to_crop(mesh, self.size)))
        meshes, head = torch.tensor(np.array(rows)), self.model.mesher
        variance, directions = torch.linalg.eigh(meshes.flatten(1).double().T.cov())
        head.mean.copy_(meshes.mean(0))
        head.basis.copy_(directions.T.flip(0)[: len(head.basis)])
        head.spread.copy_(variance.flip(0)[: len(head.basis)].clamp_min(0).sqrt())

    def normalise(self, mesh: Array) -> Array:
        return ((mesh - (self.size / 2, self.size / 2, mesh[:, 2].mean())) * 2 / self.size).astype(np.float32)

    def example(self, rng: Generator) -> Face:
        portrait = self.corpus.draw(rng, self.odds)
        labelled = portrait.parts[0, 0] != UNLABELLED
        portrait = self.fitted(portrait) if labelled else portrait
        blinks, gapes, turns = rng.random(3) < (BLINKING, GAPING, TURNED)
        if blinks or gapes or turns:
            portrait = portrait.crop(face_transform(portrait.mesh, 1.8), 2 * self.size)
        if blinks:
            portrait = blink(rng, portrait)
        if gapes:
            portrait = self.gape(rng, portrait)
        if turns:
            portrait = reshape(portrait, turned_mesh(rng, portrait.mesh))
        if rng.random() < 0.25:
            portrait = darken_skin(rng, portrait)
        if labelled and rng.random() < 0.08:
            portrait = shade_lids(rng, portrait)
        if labelled and Part.GLASSES not in portrait.parts and rng.random() < 0.14:
            portrait = wear_glasses(rng, portrait)
        portrait = portrait.crop(random_transform(rng, portrait.mesh), self.size)
        if labelled and rng.random() < 0.12:
            portrait = crowd(rng, portrait, self.corpus[int(rng.choice(np.flatnonzero(self.corpus.parsed)))])
        if rng.random() < 0.25:
            portrait = occlude(rng, portrait, self.corpus)
        if rng.random() < 0.1:
            portrait = cut_off(rng, portrait)
        return replace(portrait, pixels=in_hard_conditions(rng, rephotograph(rng, portrait.pixels)))

    def batch(self, rngs: list[Generator]) -> Batch:
        """Faces, and last one scene: a parser that sees no face there can overrule the detector."""
        faces = [self.example(rng) for rng in rngs[:-1]]
        nothing = np.full((self.size, self.size), Part.OTHER, np.uint8)
        scene = in_hard_conditions(rngs[-1], self.corpus.scene(rngs[-1], self.size))
        return {
            "crops": to_tensor(np.stack([face.pixels for face in faces] + [scene])),
            "parts": torch.tensor(np.stack([face.parts for face in faces] + [nothing])).long(),
            "meshes": torch.tensor(np.stack([self.normalise(face.mesh) for face in faces])),
        }

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        meshes, scores = self.model(batch["crops"])
        truth = batch["meshes"][:, None]
        span = (truth[:, :, 33] - truth[:, :, 263]).norm(dim=-1, keepdim=True)
        error = ((meshes[:-1] - truth) * truth.new_tensor([1, 1, 0.5])).norm(dim=-1) / span  # B, stages, points

        labelled = batch["parts"][:, 0, 0] != UNLABELLED
        probabilities, parts = scores[labelled].log_softmax(1), batch["parts"][labelled]
        wanted = torch.zeros_like(probabilities).scatter_(1, parts[:, None], 1)
        given = probabilities.exp()
        dice = (2 * (given * wanted).sum((0, 2, 3)) + 50) / ((given + wanted).sum((0, 2, 3)) + 50)
        return {
            "mesh": 40 * error[:, -1].mean(),
            "lids_and_lips": 20 * error[:, -1, EXPRESSIVE].mean(),
            "early_meshes": 15 * error[:, :-1].mean(),
            "parse": F.nll_loss(probabilities, parts),
            "overlap": 1.5 * (1 - dice[Part.SKIN : Part.GLASSES + 1].mean()),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        meshes, scores = self.model(batch["crops"])
        crops = to_pixels(batch["crops"])
        dotted = crops.copy()
        points = ((meshes[:, -1, :, :2] + 1) * self.size / 2).long().clamp(0, self.size - 1).cpu().numpy()
        dotted[np.arange(len(crops))[:, None], points[..., 1], points[..., 0]] = (0, 255, 0)
        palette = np.random.default_rng(3).integers(0, 256, (len(Part), 3), np.uint8)
        return [list(crops), list(dotted), list(palette[scores.argmax(1).cpu().numpy()])]

    def export(self, folder: Path) -> None:
        export_half(self.model, folder / "reader")
