"""Skin-relative colour: how a UV map's colours differ from its complexion, so that they suit any skin tone."""

from functools import partial

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.analysis.uv_map import UVMap
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.imaging.filters import blur, smoothstep, weighted_blur
from rafswap.makeup.config import MakeupConfig

LUMA = np.array([[0.3], [0.59], [0.11]], np.float32)
BLACK, BRIGHTER = 0.15, 0.7  # darkening is a ratio above -BLACK; brightening is a difference, in units of BRIGHTER


def tint(skin: Array, luma: Array) -> Array:
    """The hue that bare skin has at a brightness."""
    return (skin - skin @ LUMA) * np.minimum(1, (luma + 0.01) / (skin @ LUMA + 0.01))


def to_relative(colour: Array, skin: Array) -> Array:
    """0 for bare skin. Its luma is the change in brightness, and the rest is the change in hue."""
    luma, own = colour @ LUMA, skin @ LUMA
    return (luma - own) / np.where(luma < own, own + BLACK, BRIGHTER) + colour - luma - tint(skin, luma)


def from_relative(relative: Array, skin: Array) -> Array:
    """The colours that a skin-relative colour has on this skin."""
    change, own = relative @ LUMA, skin @ LUMA
    luma = (own + change * np.where(change < 0, own + BLACK, BRIGHTER)).clip(0, 1)
    return (luma + tint(skin, luma) + relative - change).clip(0, 1)


def sheerness(hue: Array, skin_hue: Array) -> Array:
    """How much of the skin's own hue shows in a colour: 1 if it is bare or blushes, 0 if it is grey, green or blue."""
    shared, own = ((one * skin_hue).sum(-1, keepdims=True) + 1e-4 for one in (hue, skin_hue))
    return (shared / own).clip(0, 1)


def carried(relative: Array, theirs: Array, skin: Array) -> Array:
    """Another face's skin-relative colour, on this skin. Only as far as it is sheer does it take on this skin's hue."""
    room = np.minimum(1, (1.05 - skin @ LUMA) / (1.05 - theirs @ LUMA))  # on pale skin, a shimmer would be white
    worn = from_relative(relative, theirs)
    luma = from_relative(relative - (1 - room) * (relative @ LUMA).clip(0), skin) @ LUMA
    hue, their_tint = worn - worn @ LUMA, tint(theirs, worn @ LUMA)
    return (luma + hue + sheerness(hue, their_tint) * (tint(skin, luma) - their_tint)).clip(0, 1)


def change_between(before: Array, after: Array) -> Array:
    """The change in log colour, in which pigment is a sum."""
    return np.log((after + LOG_OFFSET) / (before + LOG_OFFSET))


def local_relative_colours(uv_map: UVMap, where: Array, *sigmas: float) -> list[tuple[Array, Array]]:
    """For each blur, given in sides: the skin-relative colour near each pixel, and how sure that is.

    It is the mean of both halves of the face, since makeup is symmetric and light and hair are not.
    """
    relative = to_relative(uv_map.colour, uv_map.complexion).astype(np.float32)
    weight = (where * uv_map.facing).astype(np.float32)

    def both_halves(sigma: float, sums: Array) -> Array:
        return blur(sums + sums[:, ::-1], sigma * len(where))

    nearby = (weighted_blur(relative, weight, partial(both_halves, sigma), 1e-4) for sigma in sigmas)
    return [(mean, smoothstep(found, 0.02, 0.2)) for mean, found in nearby]


def better_half(uv_map: UVMap) -> Array:
    """Weights that prefer the half that is nearer and better lit. A thin line does not survive a mean of both."""
    left, right = np.hsplit(uv_map.colour[..., 1] * uv_map.facing * uv_map.mask(Part.SKIN), 2)
    return np.repeat(np.array([1, 0.1] if left.sum() > right.sum() else [0.1, 1], np.float32), len(left) // 2)


def readable(uv_map: UVMap) -> Array:
    """Where at least one half of the face is uncovered."""
    shown = smoothstep(blur(uv_map.mask(*FACE), 0.012 * len(uv_map.parts)), 0.5, 0.95)
    return np.maximum(shown, shown[:, ::-1])


def exposure(face: Face, config: MakeupConfig) -> float:
    """Below 1 for a photo in which not even the eyes or the background are bright. Lipstick would glow there."""
    return float(
        np.clip(np.quantile(np.maximum.reduce(cv2.split(face.pixels[::3, ::3])), 0.998) / config.dim_level, 0.15, 1)
    )


def is_colourless(uv_map: UVMap, config: MakeupConfig) -> bool:
    """Whether a photo is grey or toned: the face's hue then follows from its brightness alone."""
    colours = uv_map.colour[::4, ::4].reshape(-1, 3)
    curves = np.vander((colours @ LUMA)[:, 0], 4)
    return bool((colours - curves @ np.linalg.lstsq(curves, colours, rcond=None)[0]).std() < config.colourless_spread)
