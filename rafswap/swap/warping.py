"""The guide's geometry: the source and the target bent to one shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.expression import boundary_distance, gaze
from rafswap.geometry.mesh import LEFT_EYE, MOUTH, RIGHT_EYE, eye_span, mean_face, polygon_mask, with_surround
from rafswap.geometry.uv import uv_layout
from rafswap.geometry.warp import centres, render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import to_log
from rafswap.imaging.filters import blur, feather, smoothstep
from rafswap.swap.confidence import clear_part, geometric_confidence, target_eye_weight, whole_brows
from rafswap.swap.config import SwapConfig
from rafswap.swap.priors import Priors

LID_MIDDLES = [160, 159, 158, 144, 145, 153, 387, 386, 385, 373, 374, 380]
LID_ENDS = [161, 157, 163, 154, 388, 384, 390, 381]
MASKS = 128  # pixels across, which are enough for a source's soft masks


@dataclass(frozen=True)
class WarpedFace:
    colour: Array  # log(colour + FLOOR), in which light is a sum
    confidence: Array  # 1 where it shows the face well
    skin: Array
    grid: Array  # 2, H, W: where each pixel is from, in a crop of side 1


class WarpedTarget(NamedTuple):
    """The target, on which the warped sources are laid."""

    base: WarpedFace
    support: Array  # it bounds all change
    eyes: Array  # 1 on their openings
    uv: Array  # 2, H, W: each pixel's place on a UV map of side 1


def lookup(source: Array, target: Array) -> Array:
    """Where each point takes its colour in the source. Sliding along the eyelids gives the target's gaze."""
    points = with_surround(source)[:, :2]
    slide = np.clip(1.3 * (gaze(source) - gaze(target)), -0.04, 0.04) * (source[263] - source[33])[:2]
    points[LID_MIDDLES] += slide
    points[LID_ENDS] += slide / 2
    return points


def warp_source(source: Face, grid: Array, confidence: Array, shading: Array, config: SwapConfig) -> WarpedFace:
    unit_grid, small = grid / len(source.pixels), source.resized(min(len(source.pixels), MASKS))
    masks = cv2.merge([clear_part(small, config.confidence), small.mask(Part.SKIN, Part.NOSE)])
    clear, skin = cv2.split(warp(masks, unit_grid * len(masks), cv2.INTER_LINEAR))
    colour = to_log(warp(source.pixels, grid)) + cv2.merge([shading] * 3)
    return WarpedFace(colour, confidence.clip(0, 1) * clear, skin, unit_grid)


def warp_faces(
    views: Sequence[Face], target: Face, shape: Array, priors: Priors, config: SwapConfig
) -> tuple[list[WarpedFace], WarpedTarget]:
    """Each view of the source, and the target."""
    size, span = len(target.pixels), eye_span(target.mesh)
    views = [view.resized(round(1.3 * size)) if len(view.pixels) > 1.3 * size else view for view in views]
    forehead = smoothstep(with_surround(mean_face())[:, 1], -0.5, -0.8)
    values = [
        np.c_[
            lookup(view.mesh, target.mesh),
            geometric_confidence(view.mesh, target.mesh, config.confidence) * whole_brows(view, config.confidence),
        ]
        for view in views
    ]
    values.append(np.c_[with_surround(target.mesh)[:, :2], boundary_distance() * (1 - 0.5 * forehead)])
    maps = render(np.hstack([uv_layout()[:, :2], *values]), with_surround(shape), size)
    uv, (*grids, own) = maps[:2], maps[2:].reshape(-1, 3, size, size)
    mouth, eyes = (blur(polygon_mask(shape, size, *lines), 0.008 * span) for lines in ([MOUTH], [LEFT_EYE, RIGHT_EYE]))
    warped_sources = []
    for view, grid in zip(views, grids, strict=True):
        kept = target_eye_weight(view.mesh, target.mesh, config.eyes)
        shading = priors.reshading(view.mesh, target.mesh, config.expression_shading)
        shading = warp(shading, len(shading) * uv, cv2.INTER_LINEAR)
        warped_sources.append(
            warp_source(view, grid[:2], grid[2] * smoothstep(mouth + kept * eyes, 0.8, 0.1), shading, config)
        )

    visible = feather(target.mask(*FACE), 0.04 * span)
    support = visible * smoothstep(blur(own[2], 0.025 * span), 0.0, 0.05)
    still, bent = to_log(target.pixels), to_log(warp(target.pixels, own[:2]))
    movable = visible * warp(visible, own[:2], cv2.INTER_LINEAR)  # what occludes the face stays where it is
    skin = warp(target.mask(Part.SKIN, Part.NOSE), own[:2], cv2.INTER_LINEAR)
    grid = np.where(movable > 0.5, own[:2], centres(size)) / size
    base = WarpedFace(cv2.blendLinear(bent, still, movable, 1 - movable), visible * (own[2] > 0), skin, grid)
    return warped_sources, WarpedTarget(base, support, eyes, uv)
