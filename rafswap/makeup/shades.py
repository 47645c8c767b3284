"""The mean colours that a target's lips and lids should take from a reference."""

import cv2
import numpy as np

from rafswap.analysis.parts import FACE, Part
from rafswap.analysis.uv_map import UVMap, mean_colour
from rafswap.geometry.mesh import LIPS, MOUTH, polygon_mask
from rafswap.geometry.uv import uv_layout, zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.makeup.relative_colour import LUMA, sheerness


def lip_colour(uv_map: UVMap) -> Array:
    """The mean where mesh and parser agree, less stray teeth and skin: the parser is unsure of unusual colours."""
    size = len(uv_map.parts)
    meshed = polygon_mask(size * uv_layout(), size, LIPS) * (1 - polygon_mask(size * uv_layout(), size, MOUTH))
    where = blur(uv_map.mask(Part.LIPS) + meshed, 0.008 * size) ** 3 * uv_map.facing
    typical = np.median(uv_map.colour[where > 0.1 * where.max()], 0)
    return mean_colour(uv_map.colour, where * (1e-3 + smoothstep(abs(uv_map.colour - typical).max(-1), 0.55, 0.3)))


def wanted_lips(reference: UVMap, target: UVMap) -> Array:
    """The reference's, a little nearer to the target's brightness. Lips far paler than their face look like chalk."""
    theirs, ours = (uv_map.complexion @ LUMA + 0.05 for uv_map in (reference, target))
    lips = lip_colour(reference) * (ours / theirs) ** 0.15
    return (lips * (1 - 0.5 * (lips @ LUMA - ours).clip(0) / (lips @ LUMA + 0.01))).clip(0, 1)


def lids(uv_map: UVMap) -> Array:
    return zones(len(uv_map.parts)).lids * uv_map.mask(*FACE) * uv_map.facing


def lid_lightness(worn: float, theirs: float, ours: float) -> float:
    """As far from the target's as `worn` is from the reference's, within the room that each skin has."""
    change = worn - theirs
    if change < 0 and ours > theirs:
        change *= min(2, (ours / (theirs + 1)) ** 0.35)
    darkest = 0.4 * min(worn, ours) + 2
    return darkest + 2 * np.logaddexp(0, (ours + change - darkest) / 2)


def lid_hue(worn: Array, theirs: Array, ours: Array, own: Array) -> Array:
    """The same for the hue. The difference alone would turn a brown shadow blue or orange, and a blue one brown."""
    sheer = sheerness(worn[1:], theirs[1:] * min(1, worn[0] / (theirs[0] + 1)) ** 0.3)
    hue = worn[1:] + smoothstep(sheer, 0.1, 0.9) * (ours - theirs)[1:]
    coolest = np.minimum(worn[1:], sheer * np.maximum(ours, 0.3 * ours + 0.7 * own)[1:])
    return hue.clip(coolest - 0.15 * abs(coolest) - 1.5, np.maximum(worn[1:], sheer * ours[1:]) + 10)


def wanted_lids(reference: UVMap, target: UVMap) -> Array:
    """About as far from the target's complexion, in CIELAB, as the reference's lids are from its own."""
    shown = [lids(uv_map) for uv_map in (reference, target)]
    bare = mean_colour(target.colour, shown[1])
    colours = [mean_colour(reference.colour, shown[0]), reference.complexion, target.complexion, bare]
    worn, theirs, ours, own = cv2.cvtColor(np.array([colours], np.float32), cv2.COLOR_RGB2LAB)[0]
    wanted = np.array([[[lid_lightness(worn[0], theirs[0], ours[0]), *lid_hue(worn, theirs, ours, own)]]], np.float32)
    sure = smoothstep(min(mask.mean() for mask in shown) / zones(len(target.parts)).lids.mean(), 0.15, 0.35)
    return (bare + sure * (cv2.cvtColor(wanted, cv2.COLOR_LAB2RGB)[0, 0] - bare)).astype(np.float32)
