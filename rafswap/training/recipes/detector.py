"""Train the detector on portraits pasted into scenes. Boxes and points come from the teacher's meshes."""

from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.geometry.crop import CropTransform, face_transform
from rafswap.geometry.mesh import five_points
from rafswap.hub.folders import DETECTOR
from rafswap.imaging.arrays import Array, to_pixels, to_tensor
from rafswap.networks.analysis.detector import STRIDES, DetectorNetwork
from rafswap.runtime import channels_last
from rafswap.training.data.corpus import Corpus
from rafswap.training.quantisation import export_detector
from rafswap.training.recipe import Batch, Recipe, export_half
from rafswap.training.synthesis.augment import darken_skin, rephotograph, shake, spin
from rafswap.training.synthesis.conditions import in_hard_conditions
from rafswap.training.synthesis.occluders import occlude

TILE = 128
SPUN = 0.5  # the share of faces that lie at any angle
# Each cell's x, y and stride, in the order of the network's outputs.
CELLS = np.array([(x, y, s) for s in STRIDES for y in range(0, TILE, s) for x in range(0, TILE, s)], np.float32)


def targets(meshes: list[Array]) -> tuple[Array, Array]:
    """What each cell should give, and whether it counts: those that nearly suit a face may say either."""
    wanted, counts = np.zeros((len(CELLS), 15), np.float32), np.ones(len(CELLS), np.float32)
    position, stride = CELLS[:, :2], CELLS[:, 2:]
    for mesh in meshes:
        low, high = mesh[:, :2].min(0), mesh[:, :2].max(0)
        height = (high - low).max() / stride[:, 0]
        offset = np.abs(position + stride / 2 - (low + high) / 2).max(1) / stride[:, 0]
        suits = ((height > 2.2) | (stride[:, 0] == STRIDES[0])) & (height < 5.5)
        hit = suits & (offset < np.maximum(0.6, 0.22 * height))
        counts[(height > 1.9) & (height < 6.2) & (offset < np.maximum(1, 0.4 * height))] = 0
        points = (five_points(mesh) - position[:, None]).reshape(-1, 10)
        wanted[hit] = np.c_[stride, position - low, high - position, points][hit] / stride[hit]
    return wanted, np.maximum(counts, wanted[:, 0])


def placements(rng: Generator) -> list[tuple[Array, float, float]]:
    """Each face's centre and height, and how much of its portrait comes with it."""
    kind = rng.choice(["none", "one", "pair", "several"], p=[0.08, 0.4, 0.12, 0.4])
    if kind == "one":
        height = float(np.exp(rng.uniform(*np.log([30, 165]))))
        slack = max(TILE / 2 - rng.choice([0.7, 0.15], p=[0.7, 0.3]) * height, 0.12 * TILE)
        return [(TILE / 2 + rng.uniform(-slack, slack, 2), height, rng.uniform(1.4, 2.4))]
    if kind == "pair":  # cheek to cheek, or one partly behind the other
        height, angle = rng.uniform(20, 75), rng.normal(0, 0.4) + np.pi * rng.integers(2)
        apart = rng.uniform(0.3, 0.5) * height * np.array([np.cos(angle), np.sin(angle)])
        return [(TILE / 2 - apart, height * rng.uniform(0.8, 1.1), 1.9), (TILE / 2 + apart, height, 1.15)]
    heights = {corner: np.exp(rng.uniform(*np.log([13, 44]))) for corner in np.ndindex(2, 2) if rng.random() < 0.7}
    return [
        (
            (np.array(corner) + 0.5) * TILE / 2 + rng.uniform(-1, 1, 2) * max(TILE / 4 - 0.7 * height, 0.06 * TILE),
            height,
            rng.uniform(1.4, 1.7),
        )
        for corner, height in heights.items()
        if kind == "several"
    ]


class DetectorRecipe(Recipe):
    model: DetectorNetwork
    learning_rate = 2e-3

    def __init__(self, corpus: Corpus, model: DetectorNetwork) -> None:
        self.corpus, self.model = corpus, model
        self.odds = corpus.odds(turned=15)
        for early in (model.backbone.conv1, model.backbone.bn1, model.backbone.get_submodule("layer1")):
            early.requires_grad_(False)  # ImageNet's first layers serve as they are, and a step takes half as long
        channels_last(model)

    def example(self, rng: Generator) -> tuple[Array, list[Array]]:
        tile, meshes = self.corpus.scene(rng, TILE).astype(np.float32), []
        for centre, height, zoom in placements(rng):
            portrait, size = self.corpus.draw(rng, self.odds), round(zoom * height)
            transform = shake(rng, face_transform(portrait.mesh, zoom), rng.choice([0.04, 0.1], p=[0.8, 0.2]))
            if rng.random() < SPUN:
                transform = CropTransform(transform.centre, spin(rng.uniform(0, 2 * np.pi))[:2, :2] @ transform.axis)
            portrait = portrait.crop(transform, size)
            if rng.random() < 0.3:
                portrait = darken_skin(rng, portrait)
            if rng.random() < 0.3:
                portrait = occlude(rng, portrait, self.corpus)
            shift: Array = (centre - size / 2).round()
            self.paste(rng, tile, portrait.pixels, shift)
            meshes.append(portrait.mesh + np.append(shift, [0]))
        if not meshes or rng.random() < 0.2:  # a pasted patch alone must not pass for a face
            patch = self.corpus.scene(rng, int(rng.integers(20, 90)))
            shift = rng.integers(0, TILE - len(patch), 2)
            if all(np.abs(mesh[:, :2] - shift - len(patch) / 2).max(1).min() > len(patch) / 2 for mesh in meshes):
                self.paste(rng, tile, patch, shift)
        pixels, axis = in_hard_conditions(rng, rephotograph(rng, tile)), rng.integers(2)
        if rng.random() < 0.2:  # a photo is padded with black, and its edge may cut a face
            reach = [mesh[:, axis].max() - 0.4 * np.ptp(mesh[:, axis]) for mesh in meshes]
            pixels.swapaxes(0, 1 - axis)[round(max([rng.uniform(0.6, 1) * TILE, *reach])) :] = 0
        return pixels, meshes

    @staticmethod
    def paste(rng: Generator, tile: Array, patch: Array, shift: Array) -> None:
        """Lay a square on the tile, through a soft outline between a circle and the whole square."""
        reach = np.abs(np.linspace(-1, 1, len(patch), dtype=np.float32)) ** rng.uniform(2, 8)
        alpha = ((1 - reach - reach[:, None]) * rng.uniform(2, 8)).clip(0, 1)
        placed = cv2.warpAffine(np.dstack([patch.astype(np.float32), alpha]), np.c_[np.eye(2), shift], (TILE, TILE))
        tile += placed[..., 3:] * (placed[..., :3] - tile)

    def batch(self, rngs: list[Generator]) -> Batch:
        tiles, meshes = zip(*map(self.example, rngs), strict=True)
        wanted, counts = map(np.stack, zip(*map(targets, meshes), strict=True))
        return {"tiles": to_tensor(np.stack(tiles)), "wanted": torch.tensor(wanted), "counts": torch.tensor(counts)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        given, wanted = torch.cat(self.model(batch["tiles"]), 1), batch["wanted"]
        logit, face = given[..., 0], wanted[..., 0]
        focus = (logit.sigmoid() - face).abs() * batch["counts"]  # the easy cells are many, and count little
        error = (given - wanted)[face > 0].abs() * 3 / (wanted[face > 0][:, [2]] + wanted[face > 0][:, [4]])
        hits = face.sum().clamp_min(1)
        return {
            "score": 2 * (focus * F.binary_cross_entropy_with_logits(logit, face, reduction="none")).sum() / hits,
            "box": error[:, 1:5].mean(1).sum() / hits,
            "points": 3 * error[:, 5:].mean(1).sum() / hits,
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        tiles = to_pixels(batch["tiles"])
        for tile, cells in zip(tiles, torch.cat(self.model(batch["tiles"]), 1).cpu().numpy(), strict=True):
            for (x, y, stride), cell in zip(CELLS[cells[:, 0] > 0], cells[cells[:, 0] > 0], strict=True):
                for point in cell[5:].reshape(5, 2) * stride + (x, y):
                    cv2.circle(tile, point.astype(int).tolist(), 1, (0, 255, 0))
        return [list(tiles)]

    def export(self, folder: Path) -> None:
        export_half(self.model, folder / "detector")  # for training on; swaps use the ONNX file
        export_detector(self.model, self.batch(np.random.default_rng(0).spawn(48))["tiles"], folder / DETECTOR)
