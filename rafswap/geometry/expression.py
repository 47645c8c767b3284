"""The shape of the swapped face: the source's features, in the target's pose, expression and outline."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from rafswap.geometry.mesh import OVAL, SURFACE, align, eye_span, head_pose, mean_face
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import smoothstep


class Expression(NamedTuple):
    """What a mesh shows besides identity. Lengths are in eye spans."""

    gap: float  # between the lips
    smile: float
    smirk: float
    left_eye: float
    right_eye: float
    yaw: float  # sines of the head's angles: a mesh that is read from one view leans towards that view
    pitch: float


# A mesh leans towards the average face, so the pictures' eyelids differ by more than their meshes'.
UNDERSTATED = Expression(gap=1, smile=1, smirk=1, left_eye=1.25, right_eye=1.25, yaw=1, pitch=1)


def frontal(mesh: Array) -> Array:
    """A mesh laid on the mean face by its upper half, which an expression hardly moves."""
    return align(mesh, mean_face(), 1.05 - smoothstep(mean_face()[:, 1], 0, 0.3))


def feature_gaps(x: Any, y: Any) -> list[Any]:
    """`Expression`'s five lengths and the gaze, from a frontal mesh's coordinates: arrays or tensors, points first."""
    smile = (y[13] + y[14] - y[61] - y[291]) / 2
    aside = x[[468, 473]].mean(0) - x[[33, 133, 362, 263]].mean(0)
    return [y[14] - y[13], smile, y[61] - y[291], y[145] - y[159], y[374] - y[386], aside]


@lru_cache(maxsize=16)  # a swap asks some twenty times, about four meshes
def measured(points: bytes) -> tuple[Expression, float]:
    mesh = np.frombuffer(points, np.float32).reshape(-1, 3)
    *lengths, aside = feature_gaps(*frontal(mesh).T[:2])
    return Expression(*lengths, *head_pose(mesh)), float(aside)


def expression_of(mesh: Array) -> Expression:
    return measured(mesh.astype(np.float32).tobytes())[0]


def gaze(mesh: Array) -> float:
    """How far the irises are to the right of the eyes' middles, in eye spans."""
    return measured(mesh.astype(np.float32).tobytes())[1]


def hull_distance(points: Array) -> Array:
    """How far each point of a mesh is from the mesh's outline in the picture, in eye spans."""
    hull = cv2.convexHull(points[:, :2].astype(np.float32))[:, 0]
    sides = np.roll(hull, -1, 0) - hull
    inward = sides[:, ::-1] * (-1, 1) / np.linalg.norm(sides, axis=1, keepdims=True)
    return np.abs(points[:, :2] @ inward.T - (hull * inward).sum(1)).min(1) / eye_span(points)


def retargeted_shape(source: Array, target: Array, blendshapes: Array) -> Array:
    """The source's mesh in the target's place, pose and expression. `blendshapes` are `Priors.blendshapes`."""
    change = np.subtract(expression_of(target), expression_of(source)) * UNDERSTATED
    return align(frontal(source) + blendshapes @ change, target)


def within_outline(shape: Array, target: Array) -> Array:
    """A shape that gives way to the target's mesh near its outline, which only `with_jaw` moves."""
    return (target + smoothstep(hull_distance(target), 0.01, 0.16)[:, None] * (shape - target)).astype(np.float32)


@cache
def boundary_distance() -> Array:
    """How far each point `with_surround` is inside the mean face's outline."""
    return np.pad(hull_distance(mean_face())[:SURFACE], (0, 2 * len(OVAL)))
