"""A face's colours and parts on the UV map, and the colours that are measured there."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part, mask_of
from rafswap.geometry.mesh import eye_span, head_pose, with_surround
from rafswap.geometry.uv import uv_layout, zones
from rafswap.geometry.warp import render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, scaled, smoothstep

SURROUND = 40  # samples across a crop


@dataclass(frozen=True)
class UVMap:
    colour: Array  # size, size, 3: RGB, in which white is 1
    parts: Array
    facing: Array  # 1, size: 0 on a side that is turned too far away to be read
    surround: Array  # samples, 3: the colours around the face, which tell of its light

    def mask(self, *parts: Part) -> Array:
        return mask_of(self.parts, parts)

    @cached_property
    def complexion(self) -> Array:
        """The colour of the forehead and the nose's bridge, where there is no makeup. A fringe shades the forehead."""
        skin, zone = self.mask(Part.SKIN, Part.NOSE) + 1e-4, zones(len(self.parts))
        uncovered = smoothstep((skin * zone.forehead).sum() / zone.forehead.sum(), 0.5, 0.9)
        return mean_colour(self.colour, skin * self.facing * (uncovered * zone.forehead + 0.3 * zone.middle))

    @cached_property
    def lips(self) -> Array:
        """Weights for the lips' colour, where mesh and parser agree. The parser is unsure of unusual colours."""
        zone = zones(len(self.parts))
        meshed = ((zone.from_lips < 0) & (zone.from_mouth > 0)).astype(np.float32)
        return blur(self.mask(Part.LIPS) + meshed * (1 - self.mask(Part.MOUTH)), 0.008 * len(meshed)) ** 4 / 16

    def under(self, gain: Array) -> "UVMap":
        """In other light, with this gain for each channel."""
        gain = gain.astype(np.float32)
        return replace(self, colour=cv2.transform(self.colour, np.diag(gain)), surround=self.surround * gain)

    def resized(self, size: int) -> "UVMap":
        if size == len(self.parts):
            return self
        parts = cv2.resize(self.parts, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
        return UVMap(scaled(self.colour, (size, size)), parts, cv2.resize(self.facing, (size, 1)), self.surround)

    def mirrored(self) -> "UVMap":
        colour, parts, facing = (cv2.flip(image, 1) for image in (self.colour, self.parts, self.facing))
        return UVMap(colour, parts, facing, self.surround)


def mean_colour(colour: Array, where: Array) -> Array:
    """Not a matrix product: at this size one wakes BLAS's threads, which then spin beside PyTorch's."""
    return np.array([(where * colour[..., channel]).sum() for channel in range(3)]) / (where.sum() + 1e-6)


def to_uv(face: Face, size: int) -> UVMap:
    if (surplus := eye_span(face.mesh) / size) > 1.2:  # sampling alone would alias
        face = face.resized(round(len(face.pixels) / surplus))
    grid = render(with_surround(face.mesh)[:, :2], uv_layout() * size, size)
    yaw = head_pose(face.mesh)[0]
    far_side = smoothstep(np.sign(yaw) * np.linspace(-1, 1, size, dtype=np.float32), 0, 0.15)
    facing = (1 - 0.95 * smoothstep(abs(yaw), 0.15, 0.5) * far_side)[None].astype(np.float32)
    outside = scaled(face.mask(*FACE), (SURROUND, SURROUND))
    surround = scaled(face.pixels, (SURROUND, SURROUND))[outside <= outside.min() + 0.1] / np.float32(255)
    return UVMap(warp(face.pixels, grid) / np.float32(255), warp(face.parts, grid, cv2.INTER_NEAREST), facing, surround)
