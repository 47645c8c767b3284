"""Train the makeup network on charts: real faces matched to one another, and painted alike."""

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

from rafswap.arrays import Array, planes, to_pixels
from rafswap.faces.align import face_frame
from rafswap.faces.analyse import cut_out, look
from rafswap.faces.chart import Chart, fold, unfold, zones
from rafswap.faces.filters import blur
from rafswap.faces.look import readable
from rafswap.faces.mesh import mean_face
from rafswap.faces.parts import FACE, Part
from rafswap.faces.shades import lip_colour
from rafswap.faces.warp import warp
from rafswap.networks.coat import coat
from rafswap.networks.makeup import MakeupNetwork, MakeupOutput, opponent
from rafswap.networks.reader import FaceReader
from rafswap.pipelines.inputs import makeup_inputs
from rafswap.runtime import channels_last
from rafswap.training import losses
from rafswap.training.augment import smooth_noise
from rafswap.training.cosmetics import lips_of, paint, random_cosmetics
from rafswap.training.data import Corpus
from rafswap.training.matching import with_lids, with_lips, with_powder
from rafswap.training.recipe import Batch, Recipe, export_half, stacked
from rafswap.training.recogniser import Recogniser, recogniser_crop

INPUTS = ("reference", "target", "reference_regions", "target_regions", "guide", "shades", "places")


class Unfolded(NamedTuple):
    chart: Chart  # with the labelled parts, if there are any
    parsed: Array  # the parts as the reader sees them, which is all that the network gets
    labelled: bool


def other_skin(rng: Generator, chart: Chart) -> Chart:
    """Another exposure and white balance, and often a darker complexion."""
    gain = np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.025, 3))
    if rng.random() < 0.25:
        skin = blur(1 - chart.mask(Part.EYES, Part.MOUTH), 0.7)[..., None]
        gain = gain * rng.uniform(0.4, 0.85) ** (skin * np.array([0.85, 1.05, 1.15]))
    return replace(chart, colour=(chart.colour * gain).clip(0, 1).astype(np.float32))


def misread(rng: Generator, size: int) -> Array:
    """Shifts of about half the reader's error in the mesh: 2, size, size."""
    return 0.003 * size * smooth_noise(rng, size, 6, 2).transpose(2, 0, 1)


def as_read(chart: Chart, parsed: Array, field: Array) -> Chart:
    return Chart(warp(chart.colour, field).clip(0, 1), warp(parsed, field, cv2.INTER_NEAREST), chart.facing)


class MakeupRecipe(Recipe):
    model: MakeupNetwork
    learning_rate = 1e-3

    def __init__(self, corpus: Corpus, model: MakeupNetwork, reader: FaceReader, recogniser: Recogniser) -> None:
        self.corpus, self.model, self.reader, self.recogniser = corpus, model, reader, recogniser
        self.size: int = model.config["size"]
        self.odds = corpus.odds(turned=1)
        self.portrait = lru_cache(maxsize=10_000 * 128**2 // self.size**2)(self.read_portrait)
        frontal = (mean_face() * 0.45 + (0.5, 0.5, 0)) * 128
        self.refolding = 2 * planes(*fold(frontal, 128)).permute(1, 2, 0) - 1
        self.crop = torch.tensor(recogniser_crop(frontal, 128))
        channels_last(model)
        channels_last(recogniser)

    def read_portrait(self, index: int) -> Unfolded:
        whole, labelled = self.corpus[index], bool(self.corpus.parsed[index])
        frame, side = face_frame(whole.mesh), 2 * self.size
        face = cut_out(whole.pixels, frame, whole.mesh, look(self.reader, whole.pixels, frame)[1], side)
        parsed = unfold(face, self.size)
        chart = replace(parsed, parts=unfold(whole, self.size).parts) if labelled else parsed
        return Unfolded(replace(chart, colour=chart.colour.astype(np.float16)), parsed.parts, labelled)

    def draw(self, rng: Generator) -> Unfolded:
        chart, parsed, labelled = self.portrait(int(rng.choice(len(self.odds), p=self.odds)))
        chart = other_skin(rng, chart)
        if rng.random() < 0.5:
            chart, parsed = chart.mirrored(), cv2.flip(parsed, 1)
        return Unfolded(chart, parsed, labelled)

    def example(self, rng: Generator) -> Batch:
        giver = self.draw(rng)
        taker = giver if rng.random() < 0.04 else self.draw(rng)  # PSGAN's identity loss
        reference, target = giver.chart, taker.chart
        answer, accents = with_powder(reference, target), np.zeros((self.size, self.size, 2), np.float32)
        if rng.random() < 0.6:
            cosmetics = random_cosmetics(rng, self.size)
            answer, reference = paint(answer, replace(cosmetics, lipstick=None), reference), paint(reference, cosmetics)
            accents[:] = np.dstack([cosmetics.liner, 10 * abs(cosmetics.powder).max(-1) * zones(self.size).cheeks ** 4])
        if rng.random() < 0.15:  # old makeup comes off, as in PSGAN's cycle
            target = paint(target, replace(random_cosmetics(rng, self.size), brows=0))
        answer = with_lips(reference, with_lids(reference, answer))

        field = (np.mgrid[: self.size, : self.size][::-1] + 0.5 + misread(rng, self.size)).astype(np.float32)
        reference = as_read(reference, giver.parsed, field + misread(rng, self.size))
        target = as_read(target, taker.parsed, field)
        lips = warp(lips_of(answer), field, cv2.INTER_LINEAR)
        counts = blur(target.mask(*FACE), 1) * readable(reference)
        return makeup_inputs(reference, target) | {
            "answer": planes(warp(answer.colour, field).clip(0, 1)),
            "bare": planes(warp(taker.chart.colour, field).clip(0, 1)),
            "lips": planes(lips),
            "accents": planes(warp(accents, field, cv2.INTER_LINEAR)),
            "counts": planes(counts),
            "bare_lips": planes(*lip_colour(target)),
            "sure": torch.tensor(1 if taker.labelled else 0.1).view(1, 1, 1),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def run(self, batch: Batch) -> MakeupOutput:
        return self.model(**{name: batch[name] for name in INPUTS})

    def identity(self, charts: Tensor) -> Tensor:
        """Who the first half of a batch of charts look like, folded back into frontal faces."""
        charts = charts[: len(charts) // 2]
        grid, crop = (x.to(charts.device).expand(len(charts), *x.shape) for x in (self.refolding, self.crop))
        faces = F.grid_sample(charts, grid, padding_mode="border", align_corners=False)
        return self.recogniser(2 * faces - 1, crop)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        powder, lipstick, outline = self.run(batch)
        zone, lips, counts = zones(self.size), batch["lips"], batch["counts"]
        eyes, cheeks, mouth = planes(zone.eyes, zone.cheeks, zone.lips).to(powder.device)
        made_up = coat(batch["target"][:, :3], powder * (eyes + cheeks) * counts, lipstick, lips, batch["bare_lips"])
        result, answer = opponent(made_up), opponent(batch["answer"])
        liner, blush = (counts * batch["accents"]).split(1, 1)  # too thin or too faint to count by their area
        astray = F.binary_cross_entropy_with_logits(outline, lips, reduction="none")
        return {
            "lips": 7 * losses.pyramid(result, answer, counts * lips),
            "eyes": 16 * losses.pyramid(result, answer, counts * eyes),
            "liner": 4 * losses.weighted(result - answer, liner * (batch["places"][:, 2:] > 0)),
            "blush": 4 * losses.weighted(result - answer, blush),
            "lid_shade": 6 * losses.mean_colour(result, answer, batch["guide"][:, -1:]),
            "lip_shade": 6 * losses.mean_colour(result, answer, lips),
            "identity": 2.5 * (1 - F.cosine_similarity(self.identity(made_up), self.identity(batch["bare"]))).mean(),
            "skin": 12 * losses.pyramid(result, answer, counts * cheeks * (1 - lips)),
            "outline": 1.5 * losses.weighted(astray, batch["sure"] * mouth),
            "even_lips": losses.weighted(losses.edges(lipstick), mouth.expand_as(lips)),
        }

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of charts: the reference, the target, the result and the answer."""
        powder, lipstick, outline = self.run(batch)
        zone = zones(self.size)
        reach, mouth = planes(zone.eyes + zone.cheeks, zone.lips).to(powder.device)
        result = coat(batch["target"][:, :3], reach * powder, lipstick, mouth * outline.sigmoid(), batch["bare_lips"])
        rows = (batch["reference"][:, :3], batch["target"][:, :3], result, batch["answer"])
        return [list(to_pixels(2 * row - 1)) for row in rows]

    def export(self, folder: Path) -> None:
        export_half(self.model, folder / "makeup")
