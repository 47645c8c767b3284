"""The chart: any face unfolded onto the mean face, with the eyes and the lips enlarged.

A pixel of a chart is the same spot on every face, whatever its pose and expression.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.face import Face
from rafswap.faces.filters import ramp
from rafswap.faces.mesh import LEFT_EYE, LIPS, eye_span, fit, mean_face, with_surround
from rafswap.faces.parts import Part, mask_of
from rafswap.faces.warp import render, warp

# Places on the mean face, in eye spans, and the share of the chart's side at which each is drawn.
COLUMNS = (-5, -0.8, -0.68, 0.68, 0.8, 5), (-1, 0, 0.035, 0.965, 1, 2)
ROWS = (-5, -0.96, -0.72, -0.2, 0.24, 0.6, 0.93, 5), (-1, 0, 0.05, 0.5, 0.7, 0.955, 1, 2)


@dataclass(frozen=True)
class Chart:
    colour: Array  # size, size, 3: RGB from 0 to 1
    parts: Array
    facing: Array  # 0 on a side that is turned too far away to be read

    def mask(self, *parts: Part) -> Array:
        return mask_of(self.parts, parts)

    @cached_property
    def complexion(self) -> Array:
        """The forehead's colour, or that of the middle of the face where a fringe covers or shades the forehead."""
        skin, zone = self.mask(Part.SKIN, Part.NOSE) + 1e-4, zones(len(self.parts))
        uncovered = ramp((skin * zone.forehead).sum() / zone.forehead.sum(), 0.5, 0.9)
        middle = (zone.x < 0.4) & (zone.y > -0.55) & (zone.y < 0) & (zone.from_eye > 0.12)
        return mean_colour(self.colour, skin * self.facing * (uncovered * zone.forehead + np.float32(0.005) * middle))

    def mirrored(self) -> "Chart":
        return Chart(*(cv2.flip(image, 1) for image in (self.colour, self.parts, self.facing)))


@dataclass(frozen=True)
class Zones:
    """Fixed maps on the chart. Lengths are in eye spans."""

    x: Array  # from the middle of the face, to either side
    y: Array  # downwards; the eyes are at -0.35
    from_eye: Array  # the distance from the eye's opening, negative inside it
    lips: Array  # the furthest that lipstick may reach
    lids: Array
    eyes: Array  # lids, brows and the skin around them
    cheeks: Array
    forehead: Array  # its middle, which makeup leaves alone


def mean_colour(colour: Array, where: Array) -> Array:
    """Not a matrix product: at this size one wakes BLAS's threads, which then spin beside PyTorch's."""
    return np.array([(where * colour[..., channel]).sum() for channel in range(3)]) / (where.sum() + 1e-6)


@cache
def layout() -> Array:
    """Where each point `with_surround` lies on a chart of side 1."""
    x, y, depth = with_surround(mean_face()).T
    return np.stack([np.interp(x, *COLUMNS), np.interp(y, *ROWS), depth], 1).astype(np.float32)


@cache
def zones(size: int) -> Zones:
    x, y = render(with_surround(mean_face())[:, :2], layout() * size, size)
    x, y = (abs(x) + abs(x[:, ::-1])) / 2, (y + y[:, ::-1]) / 2
    places = np.stack([-x, y], -1).reshape(-1, 2).tolist()

    def distance(outline: list[int]) -> Array:
        corners = mean_face()[outline, :2]
        return -np.array([cv2.pointPolygonTest(corners, at, True) for at in places], np.float32).reshape(size, size)

    eyes = ramp(np.hypot((x - 0.41) / 0.4, (y + 0.43) / 0.33), 1, 0.75)
    cheeks = (1 - eyes) * ramp(y, -0.4, -0.25) * ramp(y, 0.5, 0.25) * ramp(x - 0.4 * y.clip(0), 0.1, 0.25)
    forehead = ramp(x, 0.17, 0.13) * ramp(abs(y + 0.69), 0.11, 0.07)
    from_eye = distance(LEFT_EYE)
    lids = ramp(from_eye, -0.007, 0.001) * ramp(from_eye, 0.11, 0.085) * ramp(y, -0.33, -0.37) * ramp(x, 0.59, 0.55)
    return Zones(x, y, from_eye, ramp(distance(LIPS), 0.09, 0.06), lids * ramp(x, 0.12, 0.16), eyes, cheeks, forehead)


def unfold(face: Face, size: int, exposure: float = 1) -> Chart:
    if (surplus := eye_span(face.mesh) / size) > 1.2:  # sampling alone would alias
        face = face.resized(round(len(face.pixels) / surplus))
    field = render(with_surround(face.mesh)[:, :2], layout() * size, size)
    turn = fit(mean_face(), face.mesh)[1][0, 2]
    far_side = ramp(np.sign(turn) * np.linspace(-1, 1, size, dtype=np.float32), 0, 0.15)
    facing = np.tile(1 - 0.95 * ramp(abs(turn), 0.15, 0.5) * far_side, (size, 1)).astype(np.float32)
    colour = np.minimum(warp(face.pixels, field) / np.float32(255 * exposure), 1)
    return Chart(colour, warp(face.parts, field, cv2.INTER_NEAREST), facing)


def fold(mesh: Array, size: int) -> Array:
    """For each pixel of a square crop, its place on a chart of side 1: 2, size, size."""
    return render(layout()[:, :2], with_surround(mesh), size)
