"""Give the target the source's jaw and chin. The neck, the hair and the background beside them give way."""

from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.face import Face, resize
from rafswap.analysis.parts import NEIGHBOUR, Part
from rafswap.geometry.mesh import OVAL, eye_span, mean_face, polygon_mask
from rafswap.geometry.warp import centres, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.swap.config import SwapConfig

CELLS = 48  # across the crop: the motion is smooth


class Reshaped(NamedTuple):
    face: Face
    grid: Array  # 2, H, W: where each pixel is from
    moved: Array  # 1 where a pixel has moved by enough to be seen

    def under(self, raw: Array, mask: Array) -> tuple[Array, Array]:
        """A face and its mask, with the moved jaw beneath them, as one picture and one mask."""
        beneath = (1 - mask) * self.moved
        return cv2.blendLinear(raw, self.face.pixels, mask + 1e-3, beneath), mask + beneath


def straight_lines(face: Face, length: float) -> Array:
    """1 on the long, straight edges in the background. Any bend would show in them."""
    background = cv2.erode(face.mask(Part.OTHER), np.ones((5, 5))) > 0
    background[round(face.mesh[:, 1].max()) :] = False  # a collar bends anyway
    edges, pixels = cv2.Canny(face.pixels, 60, 140) * background, round(length * eye_span(face.mesh))
    found = cv2.HoughLinesP(edges, 1, np.pi / 180, max(1, pixels * 3 // 4), minLineLength=pixels, maxLineGap=2)
    lines = np.zeros_like(edges)
    return lines if found is None else cv2.polylines(lines, list(found.reshape(-1, 2, 2)), False, (1,))


def free_to_move(target: Face, alpha: Array | None, config: SwapConfig) -> Array:
    """0 near glasses, another face, what lies over this one, transparency, straight lines and the crop's edge."""
    small = target.resized(2 * CELLS)
    span, edge = eye_span(small.mesh) / 2, np.abs(np.linspace(-1, 1, CELLS, dtype=np.float32))
    covered = small.mask(Part.OTHER) * polygon_mask(small.mesh, 2 * CELLS, OVAL)
    fixed = cv2.erode(covered, np.ones((2, 2))) + small.mask(Part.GLASSES, NEIGHBOUR)  # a sliver is the mesh's error
    fixed += straight_lines(small, config.straight_line)
    if alpha is not None:
        fixed += resize(alpha, 2 * CELLS) < 250
    within = smoothstep(edge, 0.94, 0.78)
    away = cv2.distanceTransform((fixed == 0).view(np.uint8), cv2.DIST_L2, 3)[::2, ::2] / 2
    return smoothstep(away, 0.15 * span, 0.5 * span) * within * within[:, None]


def with_jaw(target: Face, shape: Array, config: SwapConfig, alpha: Array | None = None) -> Reshaped:
    """The target with its outline below the forehead moved to that of `shape`. A cut-out's `alpha` does not move."""
    size, span = len(target.pixels), eye_span(target.mesh)
    steps = (shape - target.mesh)[OVAL, :2] * smoothstep(mean_face()[OVAL, 1:2], -0.75, -0.35)
    steps /= np.maximum(1, np.linalg.norm(steps, axis=1, keepdims=True) / (config.jaw_motion * span))
    offsets = (np.arange(CELLS)[:, None, None] + 0.5) * size / CELLS - (target.mesh[OVAL, :2] + steps)
    across, down = np.exp(-np.square(offsets / (config.jaw_reach * span)) / 2).transpose(2, 0, 1)  # each: cells, points
    near = np.einsum("yp,xp->yx", down, across)[..., None]
    motion = np.einsum("yp,xp,pd->yxd", down, across, steps) / (near + 1e-9) * smoothstep(near, 0.1, 1.3)
    motion = (motion * free_to_move(target, alpha, config)[..., None]).astype(np.float32)

    shifts = np.stack(cv2.split(cv2.resize(motion, (size, size))))
    grid, mesh = centres(size) - shifts, target.mesh.copy()
    for _ in range(3):  # the motion is known where a point ends
        x, y = mesh[:, :2].astype(int).clip(0, size - 1).T
        mesh[:, :2] = target.mesh[:, :2] + shifts[:, y, x].T
    moved = smoothstep(cv2.resize(blur(np.hypot(*motion.T).T, 0.5), (size, size)), 0.0003 * span, 0.005 * span)
    return Reshaped(Face(warp(target.pixels, grid), mesh, warp(target.parts, grid, cv2.INTER_NEAREST)), grid, moved)
