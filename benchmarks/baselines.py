"""Swaps without the network, to measure it against."""

import cv2
import numpy as np

from rafswap import RAFSwap
from rafswap.arrays import Array, planes, to_pixels
from rafswap.faces.face import Face, Portrait
from rafswap.faces.guide import Guide
from rafswap.faces.mesh import MOUTH, OVAL, area
from rafswap.faces.paste import paste
from rafswap.faces.reenact import mesh_warp
from rafswap.faces.warp import centres
from rafswap.networks.fusion import Identity
from rafswap.networks.retouch import from_log


class GuideAlone(RAFSwap):
    def generate(
        self, identity: Identity, target: Face, guide: Guide, strength: float = 1
    ) -> tuple[Array, Array, Array]:
        return to_pixels(from_log(planes(guide.face))), guide.support, centres(len(guide.support))


def warp_and_clone(source: Portrait, target: Portrait) -> Array:
    """The classic swap: a warp to the target's mesh, and Poisson blending. The target keeps its mouth's inside."""
    face, size = target.face, len(target.face.pixels)
    warped, oval = mesh_warp(source.face, face.mesh, size).face.pixels, area(face.mesh, size, OVAL)
    inside = (255 * oval).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(inside)
    cloned = cv2.seamlessClone(warped, face.pixels, inside, (left + width // 2, top + height // 2), cv2.NORMAL_CLONE)
    pixels = target.photo.pixels.copy()
    paste(pixels, np.zeros(pixels.shape[:2], np.uint8), target.frame, cloned, oval - area(face.mesh, size, MOUTH))
    return pixels
