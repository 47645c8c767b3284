"""Gc's starting point: the average face, in the shape and the colours of one that is partly hidden."""

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.uv import from_uv
from rafswap.geometry.warp import warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import to_log


def spread(sums: Array) -> Array:
    """Carry square maps smoothly on from where they are known. They come multiplied by that share, the last map."""
    weighted, known = sums[..., :-1], sums[..., -1:]
    if len(sums) == 1:
        return weighted / (known + 1e-6)
    around, doubt = cv2.pyrUp(spread(cv2.pyrDown(sums)), dstsize=sums.shape[:2]), 0.3 * (1 - known) ** 2
    return (weighted + doubt * around) / (known + doubt)


def initial_fill(face: Face, known: Array, average: Array) -> tuple[Array, Array]:
    """A face's log colours with all that is not `known` filled in, and the `average` UV map warped onto its mesh."""
    colour, size, small = to_log(face.pixels), len(known), (len(average) // 2,) * 2
    average = warp(average, from_uv(face.mesh, size) * len(average))
    skin = known * face.mask(Part.SKIN, Part.NOSE)  # the colour of eyes or lips says nothing of what is around them
    sums = cv2.resize(np.dstack([(colour - average) * skin[..., None], skin]), small, interpolation=cv2.INTER_AREA)
    guess = average + cv2.resize(spread(sums), (size, size), interpolation=cv2.INTER_CUBIC)
    return guess + known[..., None] * (colour - guess), average
