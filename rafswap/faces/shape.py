"""The shape of the swapped face: the source's features, in the target's pose, expression and outline."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.filters import ramp
from rafswap.faces.mesh import align, eye_span, fit, mean_face


class Measures(NamedTuple):
    """What a mesh shows besides identity. Lengths are in eye spans."""

    gap: float  # between the lips
    smile: float
    smirk: float
    left_eye: float
    right_eye: float
    turn: float  # sines of the head's angles: a mesh that is read from one view leans towards that view
    nod: float


# A mesh leans towards the average face, so the pictures' eyelids differ by more than their meshes'.
UNDERSTATED = Measures(gap=1, smile=1, smirk=1, left_eye=1.25, right_eye=1.25, turn=1, nod=1)


@cache
def expressions() -> Array:
    """How a frontal mesh changes with each of the `measures`: points, 3, measures."""
    return np.loadtxt(Path(__file__).with_name("expressions.txt"), dtype=np.float32).reshape(len(mean_face()), 3, -1)


def frontal(mesh: Array) -> Array:
    """A mesh laid on the mean face by its upper half, which an expression hardly moves."""
    return align(mesh, mean_face(), 1.05 - ramp(mean_face()[:, 1], 0, 0.3))


@lru_cache(maxsize=16)  # a swap asks some twenty times, about four meshes
def measured(points: bytes) -> tuple[Measures, float]:
    mesh = np.frombuffer(points, np.float32).reshape(-1, 3)
    x, y, _ = frontal(mesh).T
    smile = (y[13] + y[14] - y[61] - y[291]) / 2
    turn, nod = fit(mean_face(), mesh)[1][:2, 2]
    aside = float(x[[468, 473]].mean() - x[[33, 133, 362, 263]].mean())
    return Measures(y[14] - y[13], smile, y[61] - y[291], y[145] - y[159], y[374] - y[386], turn, nod), aside


def measures(mesh: Array) -> Measures:
    return measured(mesh.astype(np.float32).tobytes())[0]


def gaze(mesh: Array) -> float:
    """How far the irises are to the right of the eyes' middles, in eye spans."""
    return measured(mesh.astype(np.float32).tobytes())[1]


def inset(points: Array) -> Array:
    """How far each point of a mesh is from the mesh's outline in the picture, in eye spans."""
    hull = cv2.convexHull(points[:, :2].astype(np.float32))[:, 0]
    sides = np.roll(hull, -1, 0) - hull
    inward = sides[:, ::-1] * (-1, 1) / np.linalg.norm(sides, axis=1, keepdims=True)
    return np.abs(points[:, :2] @ inward.T - (hull * inward).sum(1)).min(1) / eye_span(points)


def acted_shape(source: Array, target: Array) -> Array:
    """The source's mesh in the target's place, pose and expression."""
    change = np.subtract(measures(target), measures(source)) * UNDERSTATED
    return align(frontal(source) + expressions() @ change, target)


def within_outline(shape: Array, target: Array) -> Array:
    """A shape that gives way to the target's mesh near its outline, which only `with_jaw` moves."""
    return (target + ramp(inset(target), 0.01, 0.16)[:, None] * (shape - target)).astype(np.float32)


def swapped_shape(source: Array, target: Array) -> Array:
    return within_outline(acted_shape(source, target), target)
