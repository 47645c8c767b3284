"""Swaps without the network, to measure it against."""

import cv2
import numpy as np

from rafswap import RAFSwap
from rafswap.analysis.face import Face, Portrait
from rafswap.geometry.mesh import MOUTH, OVAL, polygon_mask
from rafswap.geometry.warp import centres
from rafswap.imaging.arrays import Array, planes, to_pixels
from rafswap.imaging.colour import from_log
from rafswap.networks.rafswap.fusion import Identity
from rafswap.swap.config import ConfidenceConfig
from rafswap.swap.guide import Guide
from rafswap.swap.paste import paste
from rafswap.swap.reenact import mesh_warp
from rafswap.swap.renderers.guided import GuidedRenderer


class GuideAloneRenderer(GuidedRenderer):
    def generate(
        self, identity: Identity, target: Face, guide: Guide, strength: float = 1
    ) -> tuple[Array, Array, Array]:
        return to_pixels(from_log(planes(guide.face))), guide.support, centres(len(guide.support))


class GuideAlone(RAFSwap):
    @property
    def renderer(self) -> GuidedRenderer:
        return GuideAloneRenderer(self.thresholds.swap, self.thresholds.warnings, self.network, **self.helpers)


def warp_and_clone(source: Portrait, target: Portrait) -> Array:
    """The classic swap: a warp to the target's mesh, and Poisson blending. The target keeps its mouth's inside."""
    face, size = target.face, len(target.face.pixels)
    warped = mesh_warp(source.face, face.mesh, size, ConfidenceConfig()).face.pixels
    oval = polygon_mask(face.mesh, size, OVAL)
    inside = (255 * oval).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(inside)
    cloned = cv2.seamlessClone(warped, face.pixels, inside, (left + width // 2, top + height // 2), cv2.NORMAL_CLONE)
    pixels = target.photo.pixels.copy()
    paste(
        pixels,
        np.zeros(pixels.shape[:2], np.uint8),
        target.transform,
        cloned,
        oval - polygon_mask(face.mesh, size, MOUTH),
    )
    return pixels
