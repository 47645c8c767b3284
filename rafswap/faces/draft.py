"""Gc's starting point: the average face, in the shape and the colours of one that is partly hidden."""

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.chart import fold
from rafswap.faces.face import Face
from rafswap.faces.layers import to_log
from rafswap.faces.parts import Part
from rafswap.faces.warp import warp


def spread(sums: Array) -> Array:
    """Carry square maps smoothly on from where they are known. They come multiplied by that share, the last map."""
    weighted, known = sums[..., :-1], sums[..., -1:]
    if len(sums) == 1:
        return weighted / (known + 1e-6)
    around, doubt = cv2.pyrUp(spread(cv2.pyrDown(sums)), dstsize=sums.shape[:2]), 0.3 * (1 - known) ** 2
    return (weighted + doubt * around) / (known + doubt)


def make_draft(face: Face, known: Array, average: Array) -> tuple[Array, Array]:
    """A face's log colours with all that is not `known` filled in, and the `average` chart folded onto its mesh."""
    colour, size, small = to_log(face.pixels), len(known), (len(average) // 2,) * 2
    folded = warp(average, fold(face.mesh, size) * len(average))
    skin = known * face.mask(Part.SKIN, Part.NOSE)  # the colour of eyes or lips says nothing of what is around them
    sums = cv2.resize(np.dstack([(colour - folded) * skin[..., None], skin]), small, interpolation=cv2.INTER_AREA)
    guess = folded + cv2.resize(spread(sums), (size, size), interpolation=cv2.INTER_CUBIC)
    return guess + known[..., None] * (colour - guess), folded
