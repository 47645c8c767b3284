"""The training portraits on the UV map: which are bare, what the others wear, and references with a known look.

Both the choice and the real looks are model-labelled.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from scipy.stats import rankdata
from torch import Tensor
from tqdm import tqdm

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.parts import POWDERED, Part
from rafswap.geometry.crop import face_transform
from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.imaging.filters import blur, smoothstep
from rafswap.makeup.config import MakeupConfig
from rafswap.makeup.inputs import lip_colours
from rafswap.makeup.layers import Makeup, change_between, grey
from rafswap.makeup.lenses import through_lenses
from rafswap.makeup.uv_map import UVMap, to_uv
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import parsed_crop
from rafswap.training.synthesis import sittings
from rafswap.training.synthesis.augment import smooth_noise
from rafswap.training.synthesis.cosmetics import paint, random_makeup

BARE, MADE_UP = 0.4, 0.2  # the shares of the portraits, by their scores for makeup, that count as each
USUAL_HUE, BRIGHT_SKIN = np.array([0.19, -0.04, -0.15]), 0.66  # of a complexion in white light
BARE_LIPS = np.array([0.88, 0.72, 0.8])  # over the complexion
KINDS = {"bare": 0.17, "painted": 0.6, "copied": 0.08, "real": 0.15}  # a reference's probabilities


class UVPortrait(NamedTuple):
    uv_map: UVMap  # with the labelled parts, if there are any
    parsed: Array  # the parts as the parser sees them
    labelled: bool


class Reference(NamedTuple):
    uv_map: UVMap  # as it is read from a photo
    makeup: Makeup
    light: Array  # as `PigmentEstimator.light` gives it
    exact: bool  # whether the makeup was painted on, or estimated by `real_look`


def balanced(uv_map: UVMap) -> UVMap:
    """Nearer to white light. Skin that is very bright, or far from the usual hue, is partly so by its light."""
    tone = np.log(uv_map.complexion + LOG_OFFSET)
    cast = tone - tone.mean() - USUAL_HUE
    return uv_map.under(np.exp(-0.4 * cast - 0.7 * max(tone.mean() - np.log(BRIGHT_SKIN + LOG_OFFSET), 0)))


def relative_colour(uv_map: UVMap) -> Array:
    return change_between(uv_map.complexion.astype(np.float32), uv_map.colour)


def signs_of_makeup(uv_map: UVMap) -> list[float]:
    """The lash line's darkness and the lips' redness, and the complexion on which both depend."""
    lashes = abs(zones(len(uv_map.parts)).from_eye - 0.015) < 0.02
    red, green, _ = change_between(uv_map.complexion, lip_colours(uv_map)[1])
    return [-relative_colour(uv_map)[lashes].mean(), red - green, uv_map.complexion.mean()]


def makeup_scores(signs: Array, identities: Array) -> Array:
    """Mostly how much makeup people who look like this one wear, which leaves a bare face its own dark or red marks."""
    tones = np.vander(signs[:, 2], 3)
    own = signs[:, :2] - tones @ np.linalg.lstsq(tones, signs[:, :2], rcond=None)[0]
    own = (own / (own.std(0) + 1e-6)).sum(1)
    identities = identities - identities.mean(0)
    usual = identities @ np.linalg.solve(identities.T @ identities + np.eye(identities.shape[1]), identities.T @ own)
    return usual + 0.25 * own


class Looks:
    def __init__(self, corpus: Corpus, analyzer: FaceAnalyzer, identity: Callable[[int], Tensor], size: int) -> None:
        self.corpus, self.analyzer, self.size = corpus, analyzer, size
        self.stored = lru_cache(maxsize=10_000 * 128**2 // size**2)(self.read)
        numbers = range(len(corpus.paths))
        signs = np.array([signs_of_makeup(self[n].uv_map) for n in tqdm(numbers, unit="face", disable=None)])
        ranks = rankdata(makeup_scores(signs, np.array([identity(n).numpy() for n in numbers])), "ordinal") - 1
        bare, made_up = ranks <= BARE * ranks.max(), ranks >= (1 - MADE_UP) * ranks.max()
        odds = corpus.odds(turned=1, labelled=1.5) * (1 + 2 * smoothstep(signs[:, 2], 0.5, 0.3))  # dark skin is rare
        self.bare_odds, self.made_up_odds = (odds * chosen / (odds * chosen).sum() for chosen in (bare, made_up))

        sample = np.random.default_rng(0).choice(len(odds), min(400, 4 * len(odds)), p=self.bare_odds)
        colours = np.stack([blur(relative_colour(self[n].uv_map), size / 128) for n in sample.tolist()])
        colours = np.concatenate([colours, colours[:, :, ::-1]])
        self.typical, self.typical_lips = np.median(colours, 0), np.quantile(signs[bare, 1], [0.8, 0.98])

    def read(self, index: int) -> UVPortrait:
        whole, labelled = self.corpus[index], bool(self.corpus.parsed[index])
        face = parsed_crop(self.analyzer, whole, face_transform(whole.mesh), 2 * self.size)
        parsed = to_uv(through_lenses(face, MakeupConfig()), self.size)
        parts = to_uv(through_lenses(whole, MakeupConfig()), self.size).parts if labelled else parsed.parts
        return UVPortrait(replace(parsed, colour=parsed.colour.astype(np.float16), parts=parts), parsed.parts, labelled)

    def __getitem__(self, index: int) -> UVPortrait:
        stored = self.stored(index)
        return stored._replace(uv_map=balanced(replace(stored.uv_map, colour=stored.uv_map.colour.astype(np.float32))))

    def draw(self, rng: Generator, bare: bool = True) -> UVPortrait:
        uv_map, parsed, labelled = self[
            int(rng.choice(len(self.bare_odds), p=self.bare_odds if bare else self.made_up_odds))
        ]
        uv_map = sittings.other_complexion(rng, uv_map) if bare else uv_map
        if rng.random() < 0.5:
            uv_map, parsed = uv_map.mirrored(), cv2.flip(parsed, 1)
        return UVPortrait(uv_map, parsed, labelled)

    def real_look(self, uv_map: UVMap) -> Makeup:
        """What both sides of a made-up face have beyond the typical bare one, less what a bare one may have too."""
        zone, size, skin = zones(self.size), self.size, uv_map.complexion.astype(np.float32)
        shown = blur(uv_map.mask(*POWDERED) - uv_map.mask(Part.BROWS), size / 128) ** 3
        excess = (relative_colour(uv_map) - self.typical) * (shown * smoothstep(zone.from_eye, -0.015, 0))[..., None]

        def agreed(values: Array) -> Array:
            twin = values[:, ::-1]
            return 0.6 * values.clip(np.minimum(twin, 0), np.maximum(twin, 0)) + 0.2 * (values + twin)

        lashes = smoothstep(zone.from_eye, 0.05 + 0.08 * smoothstep(zone.x, 0.48, 0.55), 0.015)
        liner = 0.9 * lashes * smoothstep(-agreed(grey(excess)), 0.1, 0.7)
        broad = agreed(blur(excess, 0.014 * size))
        shade, hue = grey(broad), broad - grey(broad)[..., None]
        hue = hue * smoothstep(np.ptp(hue, axis=-1), 0.03, 0.14)[..., None]
        rosy = smoothstep(hue[..., 0] - hue[..., 1], 0, 0.06)
        near = smoothstep(zone.from_eye, 0.08 + 0.12 * smoothstep(zone.y, -0.3, -0.42), 0.04)
        shade = near * (shade + 0.06).clip(max=0) * (1 - liner) - 0.6 * (1 - near) * rosy * np.ptp(hue, axis=-1)
        change = hue * np.maximum(near, rosy)[..., None] + shade[..., None]
        change = (skin + LOG_OFFSET) * np.expm1(change * smoothstep(zone.x, 0.74, 0.62)[..., None])
        coverage = (1.35 * (-change / (skin + 0.02)).max(-1, keepdims=True)).clip(0, 0.95)
        powder = np.dstack([(change + coverage * skin).clip(0, coverage), coverage]).astype(np.float32)

        lips, bare = lip_colours(uv_map).mean(0).clip(0, 1), skin * BARE_LIPS
        opacity = np.clip(1.8 * (1 - lips / (bare + 0.01)).max(), 0.4, 0.95)
        lipstick = np.append((lips - (1 - opacity) * bare).clip(0, opacity), [opacity])
        worn = smoothstep(signs_of_makeup(uv_map)[1], self.typical_lips[0], self.typical_lips[1] + 1e-3)
        lipstick = np.tile(worn * lipstick, (2, 1)).astype(np.float32)
        return Makeup(powder, liner.astype(np.float32), lipstick).scaled(1, 1, 1)

    def reference(self, rng: Generator) -> Reference:
        kind = list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))]
        uv_map, parsed, _ = self.draw(rng, bare=kind != "real")
        if kind == "painted":
            makeup = random_makeup(rng, self.size)
        elif kind == "bare":
            makeup = Makeup.none(self.size)
        else:
            makeup = self.real_look(uv_map if kind == "real" else self.draw(rng, bare=False).uv_map)
        if kind in ("painted", "copied"):
            uneven = 1 + rng.uniform(0, 0.15) * smooth_noise(rng, self.size, int(rng.integers(8, 48)))
            uv_map = paint(uv_map, replace(makeup, powder=makeup.powder * uneven), rng.uniform(0.5, 1))
        gain, shade = sittings.random_light(rng, self.size)
        uv_map = sittings.through_camera(rng, sittings.in_light(uv_map, gain, shade))
        light = np.log([*gain, shade[zones(self.size).from_lips < 0].mean()]).astype(np.float32)
        return Reference(
            sittings.as_read(uv_map, parsed, sittings.misread(rng, self.size)), makeup, light, kind != "real"
        )
