"""The 478-point face mesh: what its points mean, its triangles, and rigid fits between meshes.

The numbering is MediaPipe's. Depth grows away from the camera.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import Delaunay

from rafswap.imaging.arrays import Array

POINTS = 478
SURFACE = 468  # the points after these are the irises

# fmt: off
OVAL = [10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377,
        152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109]
MOUTH = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95]
LIPS = [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146]
LEFT_EYE = [33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7]
RIGHT_EYE = [263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249]
BROWS = [[70, 63, 105, 66, 107, 46, 53, 52, 65, 55], [300, 293, 334, 296, 336, 276, 283, 282, 295, 285]]
NOSE = [168, 193, 129, 98, 2, 327, 358, 417]
IRISES = [[469, 470, 471, 472], [474, 475, 476, 477]]
# fmt: on


@cache
def mean_face() -> Array:
    """A frontal, symmetric mean of meshes, with the outer eye corners 1 apart.

    It defines the triangles and the UV map on which every model's weights and priors lie, so it never changes.
    """
    return np.loadtxt(Path(__file__).with_name("mean_face.txt"), dtype=np.float32)


@cache
def twins() -> Array:
    """For each point, the index of its twin on the face's other side."""
    return np.square(mean_face()[:, None] - mean_face() * (-1, 1, 1)).sum(-1).argmin(1)


def mirror(mesh: Array, width: float) -> Array:
    """The mesh of the same face in the mirror image of a picture `width` pixels wide."""
    return (mesh[twins()] * (-1, 1, 1) + (width, 0, 0)).astype(np.float32)


def five_points(mesh: Array) -> Array:
    """Eyes, tip of the nose and corners of the mouth, as a detector gives them."""
    return np.stack([mesh[LEFT_EYE].mean(0), mesh[RIGHT_EYE].mean(0), mesh[4], mesh[61], mesh[291]])[:, :2]


def eye_span(mesh: Array) -> float:
    """The distance in space between the outer eye corners."""
    return float(np.linalg.norm(mesh[33] - mesh[263]))


def fit(moving: Array, fixed: Array, weights: Array | None = None) -> tuple[float, Array, Array]:
    """Scale, rotation and shift such that `scale * moving @ rotation + shift` comes nearest to `fixed`."""
    share = (np.full(len(moving), 1 / len(moving)) if weights is None else weights / weights.sum())[:, None]
    moving_centre, fixed_centre = (share * moving).sum(0), (share * fixed).sum(0)
    moving, fixed = moving - moving_centre, fixed - fixed_centre
    u, _, vt = np.linalg.svd((share * moving).T @ fixed)
    u[:, -1] *= np.sign(np.linalg.det(u @ vt))  # a rotation, never a reflection
    rotation = u @ vt
    scale = float(np.sqrt((share * fixed**2).sum() / (share * moving**2).sum()))
    return scale, rotation, fixed_centre - scale * moving_centre @ rotation


def align(moving: Array, fixed: Array, weights: Array | None = None) -> Array:
    """Scale, rotate and shift `moving` onto `fixed`."""
    scale, rotation, shift = fit(moving, fixed, weights)
    return scale * moving @ rotation + shift


def head_pose(mesh: Array) -> Array:
    """The sines of a head's yaw, towards its picture's right, and of its pitch."""
    return fit(mean_face(), mesh)[1][:2, 2]


def yaw_degrees(mesh: Array) -> float:
    return float(np.degrees(np.arcsin(head_pose(mesh)[0])))


def with_surround(mesh: Array) -> Array:
    """The surface and two rings around it, so that a warp also reaches hair and background."""
    oval = mesh[OVAL]
    outward = (oval - oval.mean(0)) * (1, 1, 0)
    behind = np.array([0, 0, eye_span(mesh)])
    far = oval.mean(0) + 4 * outward + behind
    return np.concatenate([mesh[:SURFACE], oval + 0.25 * outward + 0.2 * behind, far]).astype(np.float32)


@cache
def triangles() -> Array:
    """Triples of indices into `with_surround(mesh)`."""
    return Delaunay(with_surround(mean_face())[:, :2]).simplices


def polygon_mask(mesh: Array, size: int, *outlines: list[int]) -> Array:
    """A square mask that is 1 inside the outlines."""
    mask = np.zeros((size, size), np.uint8)
    for outline in outlines:
        corners = np.round((mesh[outline, :2] - 0.5) * 16).astype(np.int32)
        cv2.fillPoly(mask, [corners], (1,), shift=4)
    return mask.astype(np.float32)
