"""Teach `lite`'s encoder to recognise faces, as the paper's starts from a recogniser's weights.

It learns a teacher's identity vector and two of its feature maps. A few thousand people are too few for that, so
most examples are of people who are made up on the spot.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import Face
from rafswap.geometry.crop import resample
from rafswap.geometry.mesh import fit, five_points
from rafswap.geometry.warp import centres, warp
from rafswap.imaging.arrays import Array, to_pixels, to_tensor
from rafswap.imaging.filters import blur, smoothstep
from rafswap.networks.rafswap.encoder import HierarchicalEncoder
from rafswap.runtime import channels_last
from rafswap.training.data.caches import preload
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.losses.recogniser import LENGTH, Recogniser, recogniser_crop
from rafswap.training.muon import muon_groups
from rafswap.training.recipe import Batch, MuonRecipe, export_half, stacked
from rafswap.training.synthesis.augment import rephotograph, smooth_noise


def crossed(rng: Generator, face: Face, other: Face) -> Face:
    """A face with soft patches of another, in its own light."""
    scale, rotation, shift = fit(five_points(other.mesh), five_points(face.mesh))
    placed = resample(other.pixels, np.vstack([np.c_[scale * rotation.T, shift], [0, 0, 1]]), face.pixels.shape)
    change, size = placed.astype(np.float32) - face.pixels, len(placed)
    alpha = smoothstep(smooth_noise(rng, size, 5) + rng.normal(-0.2, 0.4), -0.8, 0.8)
    pixels = face.pixels + alpha * (change - blur(change, size / 8))
    return Face(pixels.clip(0, 255).astype(np.uint8), face.mesh, face.parts)


def bent(rng: Generator, face: Face) -> Face:
    """A face with other proportions, most often on both sides alike."""
    size = len(face.pixels)
    flow = smooth_noise(rng, size, int(rng.integers(4, 10)), 2).transpose(2, 0, 1) * rng.uniform(0, 0.012)
    if rng.random() < 0.6:
        flow = flow + flow[..., ::-1] * [[[-1]], [[1]]]
    flow = (size * (flow + rng.normal(0, 0.008, (2, 1, 1)))).astype(np.float32)
    x, y = face.mesh[:, :2].astype(int).clip(0, size - 1).T
    mesh = face.mesh - np.pad(flow[:, y, x].T, ((0, 0), (0, 1)))
    return Face(
        warp(face.pixels, centres(size) + flow), mesh, warp(face.parts, centres(size) + flow, cv2.INTER_NEAREST)
    )


def unlike(ours: Tensor, theirs: Tensor, crops: Tensor) -> Tensor:
    """The squared error of features of the whole picture against the teacher's of its `crops`, over their variance."""
    grid = F.affine_grid(crops, list(theirs.shape), align_corners=False)
    ours = F.grid_sample(ours.float(), grid, padding_mode="border", align_corners=False)
    theirs = theirs.float() - theirs.float().mean((0, 2, 3), keepdim=True)
    return F.mse_loss(ours, theirs / theirs.std().clamp_min(1e-6))


class EncoderRecipe(MuonRecipe):
    model: HierarchicalEncoder
    auxiliary: nn.ModuleList
    learning_rate = 5e-3
    weight_decay = 0.03

    def __init__(self, corpus: Corpus, model: HierarchicalEncoder, analyzer: FaceAnalyzer, teacher: Recogniser) -> None:
        self.model, self.teacher, self.odds = model, teacher, corpus.odds(turned=10)
        self.faces = ParsedFaces(corpus, analyzer, model.config["size"])
        # Its layers turn the encoder's features into the teacher's.
        self.auxiliary = nn.ModuleList(nn.Conv2d(width, LENGTH, 1) for width in model.config["widths"][-2:])
        for network in (model, teacher, self.auxiliary):
            channels_last(network)

    def groups(self) -> list[dict[str, Any]]:
        return muon_groups(self.model.stages.parameters(), [*self.model.parameters(), *self.auxiliary.parameters()])

    def preload(self, workers: int) -> None:
        preload([self.faces.face], len(self.odds), workers)

    def example(self, rng: Generator) -> Batch:
        face = self.faces.draw(rng, self.odds)
        face = bent(rng, crossed(rng, face, self.faces.draw(rng, self.odds)) if rng.random() < 0.7 else face)
        pixels = rephotograph(rng, face.pixels) if rng.random() < 0.4 else face.pixels
        return {"face": to_tensor(pixels), "crop": torch.tensor(recogniser_crop(face.mesh, len(pixels)))}

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        faces, crops = batch["face"].contiguous(memory_format=torch.channels_last), batch["crop"]
        wanted, hints = self.teacher.with_features(faces, crops)
        _, *features = self.model.features(faces)
        identity = self.model.head(features[-1]).float().mean((2, 3))
        errors = [
            unlike(fitted(x), hint, crops) for fitted, x, hint in zip(self.auxiliary, features, hints, strict=True)
        ]
        return {
            "identity": (1 - F.cosine_similarity(identity, wanted.float())).mean(),
            "features": errors[0] + errors[1],
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of the examples, and of the example that the encoder finds most like each."""
        identities = F.normalize(self.model(batch["face"])[-1].mean((2, 3)))
        nearest = (identities @ identities.T).fill_diagonal_(-1).argmax(1)
        return [list(to_pixels(faces)) for faces in (batch["face"], batch["face"][nearest])]

    def export(self, folder: Path) -> None:
        export_half(self.model, folder / "encoder")
