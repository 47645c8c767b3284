"""A face's colours and parts on the UV map."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part, mask_of
from rafswap.geometry.mesh import eye_span, head_pose, with_surround
from rafswap.geometry.uv import uv_layout, zones
from rafswap.geometry.warp import render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import smoothstep


@dataclass(frozen=True)
class UVMap:
    colour: Array  # size, size, 3: RGB from 0 to 1
    parts: Array
    facing: Array  # 0 on a side that is turned too far away to be read

    def mask(self, *parts: Part) -> Array:
        return mask_of(self.parts, parts)

    @cached_property
    def complexion(self) -> Array:
        """The forehead's colour, or that of the middle of the face where a fringe covers or shades the forehead."""
        skin, zone = self.mask(Part.SKIN, Part.NOSE) + 1e-4, zones(len(self.parts))
        uncovered = smoothstep((skin * zone.forehead).sum() / zone.forehead.sum(), 0.5, 0.9)
        middle = (zone.x < 0.4) & (zone.y > -0.55) & (zone.y < 0) & (zone.from_eye > 0.12)
        return mean_colour(self.colour, skin * self.facing * (uncovered * zone.forehead + np.float32(0.005) * middle))

    def mirrored(self) -> "UVMap":
        return UVMap(*(cv2.flip(image, 1) for image in (self.colour, self.parts, self.facing)))


def mean_colour(colour: Array, where: Array) -> Array:
    """Not a matrix product: at this size one wakes BLAS's threads, which then spin beside PyTorch's."""
    return np.array([(where * colour[..., channel]).sum() for channel in range(3)]) / (where.sum() + 1e-6)


def to_uv(face: Face, size: int, exposure: float = 1) -> UVMap:
    if (surplus := eye_span(face.mesh) / size) > 1.2:  # sampling alone would alias
        face = face.resized(round(len(face.pixels) / surplus))
    grid = render(with_surround(face.mesh)[:, :2], uv_layout() * size, size)
    yaw = head_pose(face.mesh)[0]
    far_side = smoothstep(np.sign(yaw) * np.linspace(-1, 1, size, dtype=np.float32), 0, 0.15)
    facing = np.tile(1 - 0.95 * smoothstep(abs(yaw), 0.15, 0.5) * far_side, (size, 1)).astype(np.float32)
    colour = np.minimum(warp(face.pixels, grid) / np.float32(255 * exposure), 1)
    return UVMap(colour, warp(face.parts, grid, cv2.INTER_NEAREST), facing)
