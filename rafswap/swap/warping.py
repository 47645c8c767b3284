"""The guide's geometry: the source and the target bent to one shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.facial_hair import beard_zone
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.expression import boundary_distance
from rafswap.geometry.mesh import LEFT_EYE, LIPS, MOUTH, RIGHT_EYE, eye_span, mean_face, polygon_mask, with_surround
from rafswap.geometry.uv import uv_layout
from rafswap.geometry.warp import centres, render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import to_log
from rafswap.imaging.filters import blur, feather, smoothstep
from rafswap.swap.confidence import Beards, beard_alphas, clear_part, geometric_confidence, lid_alpha, plain_rim
from rafswap.swap.config import SwapConfig

MASKS = 128  # pixels across, which are enough for a source's soft masks


@dataclass(frozen=True)
class WarpedFace:
    colour: Array  # log(colour + LOG_OFFSET), in which light is a sum
    confidence: Array  # 1 where it shows the face well
    skin: Array
    grid: Array  # 2, H, W: where each pixel is from, in a crop of side 1


@dataclass(frozen=True)
class WarpedTarget:
    """Square arrays in the target's crop, on which the warped sources are laid."""

    base: Array  # the target, bent to the swapped face's shape, in log colour
    grid: Array  # the base's
    visible: Array  # 1 where the base shows the face
    skin: Array
    support: Array  # the most that the mask may be
    eyes: Array  # 1 on their openings
    kept: Array  # 1 where the target must stay: its eyes and teeth, and perhaps its lids
    beard: Array  # 1 on the target's own, if it is full
    allowed: Array  # 1 where the source's pixels may show: not on what is kept, nor where either face has a beard
    rim: Array  # 1 on the plain skin near the outline
    uv: Array  # 2, H, W: each pixel's place on a UV map of side 1


def warp_source(source: Face, grid: Array, confidence: Array) -> WarpedFace:
    unit_grid, small = grid / len(source.pixels), source.resized(min(len(source.pixels), MASKS))
    masks = cv2.merge([clear_part(small), small.mask(Part.SKIN, Part.NOSE)])
    clear, skin = cv2.split(warp(masks, unit_grid * len(masks), cv2.INTER_LINEAR))
    return WarpedFace(to_log(warp(source.pixels, grid)), confidence.clip(0, 1) * clear, skin, unit_grid)


def warp_faces(
    views: Sequence[Face], target: Face, shape: Array, beards: Beards, config: SwapConfig
) -> tuple[list[WarpedFace], WarpedTarget]:
    """Each view of the source, and the target. The eyes and the inside of the mouth are the target's.

    So is the lower face if either has a beard: the target's stays whole, and the source's stays behind.
    """
    size, span, limits = len(target.pixels), eye_span(target.mesh), config.confidence
    lids = lid_alpha(views[0].mesh, target.mesh, config.eyes)
    views = [view.resized(round(1.3 * size)) if len(view.pixels) > 1.3 * size else view for view in views]
    forehead = smoothstep(with_surround(mean_face())[:, 1], -0.5, -0.8)
    values = [
        np.c_[with_surround(view.mesh)[:, :2], geometric_confidence(view.mesh, target.mesh, limits)] for view in views
    ]
    values.append(np.c_[with_surround(target.mesh)[:, :2], boundary_distance() * (1 - 0.5 * forehead)])
    maps = render(
        np.column_stack([uv_layout()[:, :2], lids, beard_zone(), plain_rim(limits), *values]),
        with_surround(shape),
        size,
    )
    uv, (lids, zone, rim), (*grids, own) = maps[:2], maps[2:5], maps[5:].reshape(-1, 3, size, size)
    mouth, eyes, lips = (
        blur(polygon_mask(shape, size, *lines), 0.008 * span) for lines in ([MOUTH], [LEFT_EYE, RIGHT_EYE], [LIPS])
    )
    free = smoothstep(mouth + eyes, 0.8, 0.1) * (1 - lids)
    either, full = beard_alphas(beards, limits)
    if full:  # a moustache may hang over the lips
        lips = lips * (1 - full * (1 - warp(target.mask(Part.LIPS, Part.MOUTH), own[:2], cv2.INTER_LINEAR)))
    hairy = zone * smoothstep(blur(lips, 0.012 * span), 0.95, 0.5)
    allowed = free * (1 - either * hairy)
    warped_sources = [warp_source(view, grid[:2], grid[2] * allowed) for view, grid in zip(views, grids, strict=True)]

    visible = feather(target.mask(*FACE), 0.04 * span)
    support = visible * smoothstep(blur(own[2], 0.025 * span), 0.0, 0.05)
    still, bent = to_log(target.pixels), to_log(warp(target.pixels, own[:2]))
    movable = visible * warp(visible, own[:2], cv2.INTER_LINEAR)  # what occludes the face stays where it is
    skin = warp(target.mask(Part.SKIN, Part.NOSE), own[:2], cv2.INTER_LINEAR)
    grid = np.where(movable > 0.5, own[:2], centres(size)) / size
    base, shown = cv2.blendLinear(bent, still, movable, 1 - movable), visible * (own[2] > 0)
    return warped_sources, WarpedTarget(
        base, grid, shown, skin, support, eyes, 1 - free, full * hairy, allowed, rim, uv
    )
