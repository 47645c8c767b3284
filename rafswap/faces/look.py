"""A *look*: a chart's colours as they differ from its complexion, so that they suit any skin tone."""

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.chart import Chart
from rafswap.faces.face import Face
from rafswap.faces.filters import blur, ramp
from rafswap.faces.parts import FACE, Part
from rafswap.networks.retouch import FLOOR

LUMA = np.array([[0.3], [0.59], [0.11]], np.float32)
BLACK, BRIGHTER = 0.15, 0.7  # darkening is a ratio above -BLACK; brightening is a difference, in units of BRIGHTER


def tint(skin: Array, luma: Array) -> Array:
    """The hue that bare skin has at a brightness."""
    return (skin - skin @ LUMA) * np.minimum(1, (luma + 0.01) / (skin @ LUMA + 0.01))


def to_look(colour: Array, skin: Array) -> Array:
    """0 for bare skin. Its luma is the change in brightness, and the rest is the change in hue."""
    luma, own = colour @ LUMA, skin @ LUMA
    return (luma - own) / np.where(luma < own, own + BLACK, BRIGHTER) + colour - luma - tint(skin, luma)


def from_look(look: Array, skin: Array) -> Array:
    """The colours of a look on this skin."""
    change, own = look @ LUMA, skin @ LUMA
    luma = (own + change * np.where(change < 0, own + BLACK, BRIGHTER)).clip(0, 1)
    return (luma + tint(skin, luma) + look - change).clip(0, 1)


def sheerness(hue: Array, skin_hue: Array) -> Array:
    """How much of the skin's own hue shows in a colour: 1 if it is bare or blushes, 0 if it is grey, green or blue."""
    shared, own = ((one * skin_hue).sum(-1, keepdims=True) + 1e-4 for one in (hue, skin_hue))
    return (shared / own).clip(0, 1)


def carried(look: Array, theirs: Array, skin: Array) -> Array:
    """Another's look on this skin. Only as far as it is sheer does it take on this skin's hue."""
    room = np.minimum(1, (1.05 - skin @ LUMA) / (1.05 - theirs @ LUMA))  # on pale skin, a shimmer would be white
    worn, luma = from_look(look, theirs), from_look(look - (1 - room) * (look @ LUMA).clip(0), skin) @ LUMA
    hue, their_tint = worn - worn @ LUMA, tint(theirs, worn @ LUMA)
    return (luma + hue + sheerness(hue, their_tint) * (tint(skin, luma) - their_tint)).clip(0, 1)


def change_between(before: Array, after: Array) -> Array:
    """The change in log colour, in which pigment is a sum."""
    return np.log((after + FLOOR) / (before + FLOOR))


def local_looks(chart: Chart, where: Array, *sigmas: float) -> list[tuple[Array, Array]]:
    """For each blur, given in sides: the look near each pixel, and how sure that is.

    It is the mean of both halves of the face, since makeup is symmetric and light and hair are not.
    """
    weight = (where * chart.facing)[..., None]
    weighted = np.dstack([to_look(chart.colour, chart.complexion) * weight, weight])
    nearby = (blur(weighted + weighted[:, ::-1], sigma * len(where)) for sigma in sigmas)
    return [(near[..., :3] / (near[..., 3:] + 1e-4), ramp(near[..., 3:], 0.02, 0.2)) for near in nearby]


def better_half(chart: Chart) -> Array:
    """Weights that prefer the half that is nearer and better lit. A thin line does not survive a mean of both."""
    left, right = np.hsplit(chart.colour[..., 1] * chart.facing * chart.mask(Part.SKIN), 2)
    return np.repeat(np.array([1, 0.1] if left.sum() > right.sum() else [0.1, 1], np.float32), len(left) // 2)


def readable(chart: Chart) -> Array:
    """Where at least one half of the face is uncovered."""
    shown = ramp(blur(chart.mask(*FACE), 0.012 * len(chart.parts)), 0.5, 0.95)
    return np.maximum(shown, shown[:, ::-1])


def exposure(face: Face) -> float:
    """Below 1 for a photo in which not even the eyes or the background are bright. Lipstick would glow there."""
    return float(np.clip(np.quantile(np.maximum.reduce(cv2.split(face.pixels[::3, ::3])), 0.998) / 170, 0.15, 1))


def is_colourless(chart: Chart) -> bool:
    """Whether a photo is grey or toned: the face's hue then follows from its brightness alone."""
    colours = chart.colour[::4, ::4].reshape(-1, 3)
    curves = np.vander((colours @ LUMA)[:, 0], 4)
    return bool((colours - curves @ np.linalg.lstsq(curves, colours, rcond=None)[0]).std() < 0.008)
