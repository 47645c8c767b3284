"""Gr's starting point: the source warped to the target's mesh, and that mesh as heatmaps."""

from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE
from rafswap.geometry.expression import boundary_distance, gaze, hull_distance
from rafswap.geometry.mesh import (
    BROWS,
    IRISES,
    LEFT_EYE,
    LIPS,
    MOUTH,
    NOSE,
    OVAL,
    RIGHT_EYE,
    SURFACE,
    eye_span,
    polygon_mask,
    with_surround,
)
from rafswap.geometry.warp import render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.swap.confidence import stretch
from rafswap.swap.config import ConfidenceConfig

LID_MIDDLES = [160, 159, 158, 144, 145, 153, 387, 386, 385, 373, 374, 380]
LID_ENDS = [161, 157, 163, 154, 388, 384, 390, 381]
OUTLINES = [[OVAL], BROWS, [LEFT_EYE, RIGHT_EYE], IRISES, [NOSE], [LIPS], [MOUTH]]  # one heatmap each


class Reenactment(NamedTuple):
    face: Face
    grid: Array  # 2, H, W: where each pixel is from, in a crop of side 1
    stretch: Array  # the logarithm of its area's growth
    seen: Array  # 0 where the source turns out of sight, and inside the mouth, where nothing of it is worth mending


def outside_mouth(mesh: Array, size: int) -> Array:
    """0 between the lips. What is there belongs to the expression, so the target keeps it."""
    return smoothstep(blur(polygon_mask(mesh, size, MOUTH), 0.008 * eye_span(mesh)), 0.8, 0.1)


def mesh_warp(source: Face, mesh: Array, size: int, config: ConfidenceConfig) -> Reenactment:
    if len(source.pixels) > 1.3 * size:  # sampling alone would alias
        source = source.resized(round(1.3 * size))
    growth = stretch(source.mesh, mesh)
    seen = np.pad(smoothstep(hull_distance(source.mesh)[:SURFACE], 0, 0.06), (0, 2 * len(OVAL)))
    seen = seen * (1 - smoothstep(boundary_distance(), *config.rim) * smoothstep(growth, *config.reenactment_stretch))
    grid = render(np.c_[lookup(source.mesh, mesh), np.log(growth), seen], with_surround(mesh), size)
    face = Face(warp(source.pixels, grid), mesh, warp(source.parts, grid, cv2.INTER_NEAREST))
    return Reenactment(face, grid[:2] / len(source.pixels), grid[2], grid[3].clip(0, 1) * outside_mouth(mesh, size))


def heatmaps(mesh: Array, size: int) -> list[Array]:
    maps, span = np.zeros((len(OUTLINES), size, size), np.uint8), eye_span(mesh)
    for canvas, outlines in zip(maps, OUTLINES, strict=True):
        lines = [np.round((mesh[outline, :2] - 0.5) * 16).astype(np.int32) for outline in outlines]
        cv2.polylines(canvas, lines, True, (1,), 1, shift=4)
    return [0.04 * span * blur(canvas.astype(np.float32), 0.015 * span) for canvas in maps]


def pasted_area(target: Face) -> Array:
    """1 where FSGAN pastes: the visible face within the mesh, a little short of both edges."""
    shown = polygon_mask(target.mesh, len(target.parts), OVAL) * target.mask(*FACE)
    return (blur(shown, 0.015 * eye_span(target.mesh)) > 0.85).astype(np.float32)


def lookup(source: Array, target: Array) -> Array:
    """Where each point takes its colour in the source. Sliding along the eyelids gives the target's gaze."""
    points = with_surround(source)[:, :2]
    slide = np.clip(1.3 * (gaze(source) - gaze(target)), -0.04, 0.04) * (source[263] - source[33])[:2]
    points[LID_MIDDLES] += slide
    points[LID_ENDS] += slide / 2
    return points
