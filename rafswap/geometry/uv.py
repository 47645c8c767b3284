"""The UV map: any face unwrapped onto the mean face, with the eyes and the lips enlarged.

A pixel of a UV map is the same spot on every face, whatever its pose and expression.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.sparse import csr_array

from rafswap.geometry.mesh import LEFT_EYE, LIPS, MOUTH, mean_face, with_surround
from rafswap.geometry.warp import render
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import smoothstep

# Places on the mean face, in eye spans, and the share of the UV map's side at which each is drawn.
COLUMNS = (-5, -0.8, -0.68, 0.68, 0.8, 5), (-1, 0, 0.035, 0.965, 1, 2)


ROWS = (-5, -0.96, -0.72, -0.2, 0.24, 0.6, 0.93, 5), (-1, 0, 0.05, 0.5, 0.7, 0.955, 1, 2)


@dataclass(frozen=True)
class Zones:
    """Fixed maps on the UV map. Lengths are in eye spans."""

    x: Array  # from the middle of the face, to either side
    y: Array  # downwards; the eyes are at -0.35
    from_eye: Array  # the distance from the eye's opening, negative inside it
    from_lips: Array  # the same for the lips' outline
    from_mouth: Array  # and for the mouth's opening
    lips: Array  # the furthest that lipstick may reach
    eyes: Array  # lids, brows and the skin around them
    cheeks: Array
    forehead: Array  # its middle, which makeup leaves alone
    middle: Array  # the nose's bridge, and the skin between the brows


@cache
def uv_layout() -> Array:
    """Where each point `with_surround` lies on a UV map of side 1."""
    x, y, depth = with_surround(mean_face()).T
    return np.stack([np.interp(x, *COLUMNS), np.interp(y, *ROWS), depth], 1).astype(np.float32)


@cache
def uv_interpolation(size: int) -> csr_array:
    """The matrix that spreads the values of the points `with_surround` over a UV map's pixels, as `render` does."""
    points = np.eye(len(uv_layout()), dtype=np.float32)
    return csr_array(render(points, uv_layout() * size, size).reshape(len(points), -1).T)


@cache
def zones(size: int) -> Zones:
    x, y = render(with_surround(mean_face())[:, :2], uv_layout() * size, size)
    x, y = (abs(x) + abs(x[:, ::-1])) / 2, (y + y[:, ::-1]) / 2
    points = np.stack([-x, y], -1).reshape(-1, 2).tolist()

    def distance(outline: list[int]) -> Array:
        corners = mean_face()[outline, :2]
        return -np.array([cv2.pointPolygonTest(corners, at, True) for at in points], np.float32).reshape(size, size)

    eyes = smoothstep(np.hypot((x - 0.41) / 0.4, (y + 0.43) / 0.33), 1, 0.75)
    cheeks = (
        (1 - eyes) * smoothstep(y, -0.4, -0.25) * smoothstep(y, 0.5, 0.25) * smoothstep(x - 0.4 * y.clip(0), 0.1, 0.25)
    )
    forehead = smoothstep(x, 0.17, 0.13) * smoothstep(abs(y + 0.69), 0.11, 0.07)
    middle = smoothstep(x, 0.13, 0.09) * smoothstep(abs(y + 0.28), 0.28, 0.22)
    from_eye, from_lips, from_mouth = map(distance, (LEFT_EYE, LIPS, MOUTH))
    return Zones(
        x, y, from_eye, from_lips, from_mouth, smoothstep(from_lips, 0.09, 0.06), eyes, cheeks, forehead, middle
    )


def from_uv(mesh: Array, size: int) -> Array:
    """For each pixel of a square crop, its place on a UV map of side 1: 2, size, size."""
    return render(uv_layout()[:, :2], with_surround(mesh), size)
