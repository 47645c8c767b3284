"""Move a picture's pixels along with its mesh."""

from functools import cache

import cv2
import numpy as np

from rafswap.geometry.mesh import eye_span, mean_face, triangles, with_surround
from rafswap.imaging.arrays import Array


def render(values: Array, points: Array, size: int) -> Array:
    """Spread each point's values (points, C) over its triangles, giving C, size, size.

    `points` is a mesh `with_surround`. Near triangles hide far ones, and a pixel that none covers is 0.
    """
    corners = np.dstack([points[triangles(), :2] - 0.5, np.ones(triangles().shape)])  # triangles, 3, 3
    visible = np.linalg.det(corners) > 1e-3  # neither collapsed nor seen from behind
    corners, members = corners[visible], triangles()[visible]

    owner = np.zeros((size, size), np.int32)
    outlines = np.round(corners[..., :2] * 16).astype(np.int32)
    for index in np.argsort(-points[members, 2].mean(1)).tolist():
        cv2.fillConvexPoly(owner, outlines[index], (index + 1,), shift=4)

    planes = np.pad(np.linalg.solve(corners, values[members]), ((1, 0), (0, 0), (0, 0))).astype(np.float32)
    starts = np.flatnonzero(np.diff(owner, prepend=np.int32(-1)) != 0)  # of each triangle's runs of pixels in a row
    (across, down, at), lengths = planes[owner.flat[starts]].transpose(1, 2, 0), np.diff(starts, append=size * size)
    maps = across.repeat(lengths, 1).reshape(-1, size, size)
    maps *= np.arange(size, dtype=np.float32)
    maps += (down * (starts // size).astype(np.float32) + at).repeat(lengths, 1).reshape(maps.shape)
    return maps


def warp(image: Array, grid: Array, interpolation: int = cv2.INTER_CUBIC) -> Array:
    """Look each pixel up at the x and y that `grid` (2, H, W) gives for it."""
    return cv2.remap(image, grid[0] - 0.5, grid[1] - 0.5, interpolation, borderMode=cv2.BORDER_REPLICATE)


def centres(size: int) -> Array:
    """The sampling grid that moves nothing."""
    return np.indices((size, size), np.float32)[::-1] + np.float32(0.5)


def chained(first: Array, second: Array) -> Array:
    """The sampling grid that warps as `first` and then `second` do."""
    return np.stack([warp(plane, second, cv2.INTER_LINEAR) for plane in first])


def facing(points: Array) -> Array:
    """Each point's normal, pointing at the camera when its z is positive, as long as its triangles are large."""
    a, b, c = points[triangles()].swapaxes(0, 1)
    normals = np.cross(b - a, c - a).repeat(3, axis=0)
    return np.stack([np.bincount(triangles().ravel(), axis) for axis in normals.T], 1)


@cache
def frontal_areas() -> Array:
    return facing(with_surround(mean_face()))[:, 2]


def foreshortening(mesh: Array) -> Array:
    """For each point `with_surround`, the area around it in the picture, over what it has on the mean face."""
    return facing(with_surround(mesh))[:, 2].clip(0) / (eye_span(mesh) ** 2 * frontal_areas())
