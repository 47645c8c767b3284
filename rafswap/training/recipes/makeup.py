"""Train the makeup network on UV maps: real faces matched to one another, and painted alike."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.parts import FACE, Part
from rafswap.analysis.uv_map import UVMap, to_uv
from rafswap.geometry.crop import face_transform
from rafswap.geometry.mesh import mean_face
from rafswap.geometry.uv import from_uv, zones
from rafswap.geometry.warp import warp
from rafswap.imaging.arrays import Array, planes, to_pixels
from rafswap.imaging.filters import blur
from rafswap.makeup.inputs import makeup_inputs
from rafswap.makeup.relative_colour import readable
from rafswap.makeup.shades import lip_colour
from rafswap.networks.makeup.compositing import apply_makeup
from rafswap.networks.makeup.network import MakeupNetwork, MakeupOutput, opponent
from rafswap.runtime import channels_last
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import parsed_crop
from rafswap.training.losses import image as losses
from rafswap.training.losses.recogniser import Recogniser, recogniser_crop
from rafswap.training.recipe import Batch, Recipe, export_half, stacked
from rafswap.training.synthesis.augment import smooth_noise
from rafswap.training.synthesis.cosmetics import lips_of, paint, random_cosmetics
from rafswap.training.synthesis.matching import with_lids, with_lips, with_powder

INPUTS = ("reference", "target", "reference_regions", "target_regions", "guide", "shades", "coordinates")


class UVPortrait(NamedTuple):
    uv_map: UVMap  # with the labelled parts, if there are any
    parsed: Array  # the parts as the parser sees them, which is all that the network gets
    labelled: bool


def other_skin(rng: Generator, uv_map: UVMap) -> UVMap:
    """Another exposure and white balance, and often a darker complexion."""
    gain = np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.025, 3))
    if rng.random() < 0.25:
        skin = blur(1 - uv_map.mask(Part.EYES, Part.MOUTH), 0.7)[..., None]
        gain = gain * rng.uniform(0.4, 0.85) ** (skin * np.array([0.85, 1.05, 1.15]))
    return replace(uv_map, colour=(uv_map.colour * gain).clip(0, 1).astype(np.float32))


def misread(rng: Generator, size: int) -> Array:
    """Shifts of about half the landmarks' error: 2, size, size."""
    return 0.003 * size * smooth_noise(rng, size, 6, 2).transpose(2, 0, 1)


def as_read(uv_map: UVMap, parsed: Array, grid: Array) -> UVMap:
    return UVMap(warp(uv_map.colour, grid).clip(0, 1), warp(parsed, grid, cv2.INTER_NEAREST), uv_map.facing)


class MakeupRecipe(Recipe):
    model: MakeupNetwork
    learning_rate = 1e-3

    def __init__(self, corpus: Corpus, model: MakeupNetwork, analyzer: FaceAnalyzer, recogniser: Recogniser) -> None:
        self.corpus, self.model, self.analyzer, self.recogniser = corpus, model, analyzer, recogniser
        self.size: int = model.config["size"]
        self.odds = corpus.odds(turned=1)
        self.portrait = lru_cache(maxsize=10_000 * 128**2 // self.size**2)(self.read_portrait)
        frontal = (mean_face() * 0.45 + (0.5, 0.5, 0)) * 128
        self.frontal_grid = 2 * planes(*from_uv(frontal, 128)).permute(1, 2, 0) - 1
        self.crop = torch.tensor(recogniser_crop(frontal, 128))
        channels_last(model)
        channels_last(recogniser)

    def read_portrait(self, index: int) -> UVPortrait:
        whole, labelled = self.corpus[index], bool(self.corpus.parsed[index])
        face = parsed_crop(self.analyzer, whole, face_transform(whole.mesh), 2 * self.size)
        parsed = to_uv(face, self.size)
        uv_map = replace(parsed, parts=to_uv(whole, self.size).parts) if labelled else parsed
        return UVPortrait(replace(uv_map, colour=uv_map.colour.astype(np.float16)), parsed.parts, labelled)

    def draw(self, rng: Generator) -> UVPortrait:
        uv_map, parsed, labelled = self.portrait(int(rng.choice(len(self.odds), p=self.odds)))
        uv_map = other_skin(rng, uv_map)
        if rng.random() < 0.5:
            uv_map, parsed = uv_map.mirrored(), cv2.flip(parsed, 1)
        return UVPortrait(uv_map, parsed, labelled)

    def example(self, rng: Generator) -> Batch:
        first = self.draw(rng)
        second = first if rng.random() < 0.04 else self.draw(rng)  # PSGAN's identity loss
        reference, target = first.uv_map, second.uv_map
        ground_truth, accents = with_powder(reference, target), np.zeros((self.size, self.size, 2), np.float32)
        if rng.random() < 0.6:
            cosmetics = random_cosmetics(rng, self.size)
            ground_truth = paint(ground_truth, replace(cosmetics, lipstick=None), reference)
            reference = paint(reference, cosmetics)
            accents[:] = np.dstack([cosmetics.liner, 10 * abs(cosmetics.powder).max(-1) * zones(self.size).cheeks ** 4])
        if rng.random() < 0.15:  # old makeup comes off, as in PSGAN's cycle
            target = paint(target, replace(random_cosmetics(rng, self.size), brows=0))
        ground_truth = with_lips(reference, with_lids(reference, ground_truth))

        grid = (np.mgrid[: self.size, : self.size][::-1] + 0.5 + misread(rng, self.size)).astype(np.float32)
        reference = as_read(reference, first.parsed, grid + misread(rng, self.size))
        target = as_read(target, second.parsed, grid)
        lips = warp(lips_of(ground_truth), grid, cv2.INTER_LINEAR)
        counts = blur(target.mask(*FACE), 1) * readable(reference)
        return makeup_inputs(reference, target) | {
            "ground_truth": planes(warp(ground_truth.colour, grid).clip(0, 1)),
            "bare": planes(warp(second.uv_map.colour, grid).clip(0, 1)),
            "lips": planes(lips),
            "accents": planes(warp(accents, grid, cv2.INTER_LINEAR)),
            "counts": planes(counts),
            "bare_lips": planes(*lip_colour(target)),
            "sure": torch.tensor(1 if second.labelled else 0.1).view(1, 1, 1),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def run(self, batch: Batch) -> MakeupOutput:
        return self.model(**{name: batch[name] for name in INPUTS})

    def identity(self, uv_maps: Tensor) -> Tensor:
        """Who the first half of a batch of UV maps look like, warped back into frontal faces."""
        uv_maps = uv_maps[: len(uv_maps) // 2]
        grid, crop = (x.to(uv_maps.device).expand(len(uv_maps), *x.shape) for x in (self.frontal_grid, self.crop))
        faces = F.grid_sample(uv_maps, grid, padding_mode="border", align_corners=False)
        return self.recogniser(2 * faces - 1, crop)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        powder, lipstick, outline = self.run(batch)
        zone, lips, counts = zones(self.size), batch["lips"], batch["counts"]
        eyes, cheeks, mouth = planes(zone.eyes, zone.cheeks, zone.lips).to(powder.device)
        made_up = apply_makeup(
            batch["target"][:, :3], powder * (eyes + cheeks) * counts, lipstick, lips, batch["bare_lips"]
        )
        result, ground_truth = opponent(made_up), opponent(batch["ground_truth"])
        liner, blush = (counts * batch["accents"]).split(1, 1)  # too thin or too faint to count by their area
        astray = F.binary_cross_entropy_with_logits(outline, lips, reduction="none")
        return {
            "lips": 7 * losses.pyramid(result, ground_truth, counts * lips),
            "eyes": 16 * losses.pyramid(result, ground_truth, counts * eyes),
            "liner": 4 * losses.weighted(result - ground_truth, liner * (batch["coordinates"][:, 2:] > 0)),
            "blush": 4 * losses.weighted(result - ground_truth, blush),
            "lid_shade": 6 * losses.mean_colour(result, ground_truth, batch["guide"][:, -1:]),
            "lip_shade": 6 * losses.mean_colour(result, ground_truth, lips),
            "identity": 2.5 * (1 - F.cosine_similarity(self.identity(made_up), self.identity(batch["bare"]))).mean(),
            "skin": 12 * losses.pyramid(result, ground_truth, counts * cheeks * (1 - lips)),
            "outline": 1.5 * losses.weighted(astray, batch["sure"] * mouth),
            "even_lips": losses.weighted(losses.edges(lipstick), mouth.expand_as(lips)),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of UV maps: the reference, the target, the result and the ground truth."""
        powder, lipstick, outline = self.run(batch)
        zone = zones(self.size)
        reach, mouth = planes(zone.eyes + zone.cheeks, zone.lips).to(powder.device)
        result = apply_makeup(
            batch["target"][:, :3], reach * powder, lipstick, mouth * outline.sigmoid(), batch["bare_lips"]
        )
        rows = (batch["reference"][:, :3], batch["target"][:, :3], result, batch["ground_truth"])
        return [list(to_pixels(2 * row - 1)) for row in rows]

    def export(self, folder: Path) -> None:
        export_half(self.model, folder / "makeup")
