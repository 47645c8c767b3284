"""Makeup apart from any face, and the change that it makes to one."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.parts import Part
from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.imaging.filters import blur, smoothstep, weighted_blur
from rafswap.makeup.uv_map import UVMap, mean_colour

GREY = np.full((1, 3), 1 / 3, np.float32)
LINER = 0.05  # its pigment's level
LIP_SHADING = 0.8  # the power of the lips' broad differences in brightness that shows through. The rest is their colour
UNDERTONE = 0.16  # the power of their overall brightness that does: a lipstick is deeper on dark lips
LIGHT_LIPS = 0.52  # the brightness of those on which it has its own colour


@dataclass(frozen=True)
class Makeup:
    """A layer has four channels: its pigment in white light times its coverage, and that coverage."""

    powder: Array  # size, size, 4: eye shadow and blush
    liner: Array  # size, size: the coverage of black liner and mascara
    lipstick: Array  # 2, 4: at the mouth's opening, and further out
    gloss: float = 0  # what it adds to the lips' highlights, from -0.8, which leaves none
    brows: float = 0  # how much darker they are, in log brightness

    @classmethod
    def none(cls, size: int) -> "Makeup":
        return cls(np.zeros((size, size, 4), np.float32), np.zeros((size, size), np.float32), np.zeros((2, 4), "f4"))

    def scaled(self, lips: float, eyes: float, skin: float) -> "Makeup":
        zone = zones(len(self.liner))
        powder = self.powder * (np.float32(eyes) * zone.eyes + np.float32(skin) * zone.cheeks)[..., None]
        liner = self.liner * np.float32(eyes) * zone.eyes
        return Makeup(powder, liner, self.lipstick * np.float32(lips), self.gloss * lips, self.brows * eyes)

    def resized(self, size: int) -> "Makeup":
        return replace(self, powder=cv2.resize(self.powder, (size, size)), liner=cv2.resize(self.liner, (size, size)))


class Worn(NamedTuple):
    """On one face's UV map. The first three are changes in log colour."""

    powder: Array
    liner: Array
    brows: Array
    lipstick: Array  # size, size, 6, as `apply_lipstick` takes it


def layer(pigment: Array, coverage: Array | float) -> Array:
    return (np.asarray(coverage)[..., None] * np.append(pigment, [1])).astype(np.float32)


def over(top: Array, bottom: Array) -> Array:
    return top + bottom * (1 - top[..., 3:])


@cache
def inner_lips(size: int) -> Array:
    """1 in the middle of the mouth's opening, and 0 at the lips' outline."""
    zone = zones(size)
    inward = -zone.from_lips.clip(max=0) / (zone.from_mouth.clip(0) - zone.from_lips.clip(max=0) + 1e-3)
    return blur(smoothstep(inward, 0.15, 0.75) * smoothstep(zone.x, 0.3, 0.12), 0.01 * size)


def grey(colour: Array) -> Array:
    return cv2.transform(colour, GREY)


def change_between(before: Array, after: Array) -> Array:
    return np.log((after.clip(0) + LOG_OFFSET) / (before + LOG_OFFSET))


def wear(makeup: Makeup, uv_map: UVMap, mouth_light: float = 1, lip_shading: float = LIP_SHADING) -> Worn:
    """Each pigment takes the shading of the face under it. The UV map is in white light."""
    size = len(uv_map.parts)
    colour = blur(uv_map.colour.clip(0), size / 200)
    level, skin = grey(colour), np.float32(uv_map.complexion.mean() + 0.01)
    shading = np.minimum(level / skin, 1) + 0.3 * np.tanh(2 * (level / skin - 1).clip(0))  # shine is not the pigment's
    brows = blur(uv_map.mask(Part.BROWS), size / 100)
    pigment, coverage = np.split(makeup.powder * (1 - 0.7 * brows)[..., None], [3], -1)
    powdered = ((1 - coverage) * colour + pigment * shading[..., None]).clip(0)
    lined = powdered + makeup.liner[..., None] * (np.minimum(powdered, LINER) - powdered)
    darker = np.float32(-makeup.brows) * brows * smoothstep(level / skin, 1.1, 0.6)

    lips = uv_map.lips + 1e-5
    mean = np.float32((lips * level).sum() / lips.sum() + 0.02)
    bare = weighted_blur(level[..., None], lips, partial(blur, sigma=0.025 * size), 1e-9)[0]
    inner, outer = makeup.lipstick
    lipstick = outer + inner_lips(size)[..., None] * (inner - outer)
    lit = mouth_light * min(1.0, float(mean) / mouth_light / LIGHT_LIPS) ** UNDERTONE
    lipstick[..., :3] *= np.float32(lit) * np.minimum(((bare + 0.02) / mean) ** np.float32(lip_shading), 1.15)
    return Worn(
        change_between(colour, powdered),
        change_between(powdered, lined),
        cv2.merge([darker] * 3),
        np.dstack([lipstick, np.full_like(level, makeup.gloss), bare]),
    )


def in_greys(powder: Array, lipstick: Array, target: UVMap) -> tuple[Array, Array]:
    """Only the brightness of a powder's and a lipstick's maps. The lips keep their own hue."""
    own = mean_colour(target.colour, target.lips) + 1e-3
    pigment = lipstick[..., :3].mean(-1, keepdims=True) * (own / own.mean()).astype(np.float32)
    return cv2.merge([grey(powder)] * 3), np.dstack([pigment, lipstick[..., 3:]])
