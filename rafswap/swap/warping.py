"""The guide's geometry: the source and the target bent to one shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.expression import boundary_distance
from rafswap.geometry.mesh import LEFT_EYE, LIPS, MOUTH, RIGHT_EYE, eye_span, mean_face, polygon_mask, with_surround
from rafswap.geometry.uv import uv_layout
from rafswap.geometry.warp import centres, render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import to_log
from rafswap.imaging.filters import blur, feather, smoothstep
from rafswap.swap.confidence import clear_part, geometric_confidence, lid_alpha
from rafswap.swap.config import SwapConfig

MASKS = 128  # pixels across, which are enough for a source's soft masks


@dataclass(frozen=True)
class WarpedFace:
    colour: Array  # log(colour + LOG_OFFSET), in which light is a sum
    confidence: Array  # 1 where it shows the face well
    skin: Array
    grid: Array  # 2, H, W: where each pixel is from, in a crop of side 1


class WarpedTarget(NamedTuple):
    """The target, on which the warped sources are laid."""

    base: WarpedFace
    support: Array  # it bounds all change
    eyes: Array  # 1 on their openings
    kept: Array  # 1 where the target must stay: its eyes and teeth, and perhaps its lids
    allowed: Array  # 1 where the source's pixels may show: neither there, nor where either face has a beard
    uv: Array  # 2, H, W: each pixel's place on a UV map of side 1


def warp_source(source: Face, grid: Array, confidence: Array) -> WarpedFace:
    unit_grid, small = grid / len(source.pixels), source.resized(min(len(source.pixels), MASKS))
    masks = cv2.merge([clear_part(small), small.mask(Part.SKIN, Part.NOSE)])
    clear, skin = cv2.split(warp(masks, unit_grid * len(masks), cv2.INTER_LINEAR))
    return WarpedFace(to_log(warp(source.pixels, grid)), confidence.clip(0, 1) * clear, skin, unit_grid)


def warp_faces(
    views: Sequence[Face], target: Face, shape: Array, beard: Array, config: SwapConfig
) -> tuple[list[WarpedFace], WarpedTarget]:
    """Each view of the source, and the target. The eyes, the inside of the mouth and `beard` are the target's."""
    size, span, limits = len(target.pixels), eye_span(target.mesh), config.confidence
    lids = lid_alpha(views[0].mesh, target.mesh, config.eyes)
    views = [view.resized(round(1.3 * size)) if len(view.pixels) > 1.3 * size else view for view in views]
    forehead = smoothstep(with_surround(mean_face())[:, 1], -0.5, -0.8)
    values = [
        np.c_[with_surround(view.mesh)[:, :2], geometric_confidence(view.mesh, target.mesh, limits)] for view in views
    ]
    values.append(np.c_[with_surround(target.mesh)[:, :2], boundary_distance() * (1 - 0.5 * forehead)])
    maps = render(np.column_stack([uv_layout()[:, :2], lids, beard, *values]), with_surround(shape), size)
    uv, (lids, beard), (*grids, own) = maps[:2], maps[2:4], maps[4:].reshape(-1, 3, size, size)
    mouth, eyes, lips = (
        blur(polygon_mask(shape, size, *lines), 0.008 * span) for lines in ([MOUTH], [LEFT_EYE, RIGHT_EYE], [LIPS])
    )
    free = smoothstep(mouth + eyes, 0.8, 0.1) * (1 - lids)
    allowed = free * (1 - beard * smoothstep(blur(lips, 0.012 * span), 0.95, 0.5))
    warped_sources = [warp_source(view, grid[:2], grid[2] * allowed) for view, grid in zip(views, grids, strict=True)]

    visible = feather(target.mask(*FACE), 0.04 * span)
    support = visible * smoothstep(blur(own[2], 0.025 * span), 0.0, 0.05)
    still, bent = to_log(target.pixels), to_log(warp(target.pixels, own[:2]))
    movable = visible * warp(visible, own[:2], cv2.INTER_LINEAR)  # what occludes the face stays where it is
    skin = warp(target.mask(Part.SKIN, Part.NOSE), own[:2], cv2.INTER_LINEAR)
    grid = np.where(movable > 0.5, own[:2], centres(size)) / size
    base = WarpedFace(cv2.blendLinear(bent, still, movable, 1 - movable), visible * (own[2] > 0), skin, grid)
    return warped_sources, WarpedTarget(base, support, eyes, 1 - free, allowed, uv)
