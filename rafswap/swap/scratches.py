"""Scratches on a print, and pale hairs across a face. They are taken off the target, and show over the swap."""

from dataclasses import replace

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import eye_span
from rafswap.geometry.warp import warp
from rafswap.imaging.arrays import Array
from rafswap.swap.config import ScratchConfig
from rafswap.swap.detail import DetailSource


def scratches(face: Face, config: ScratchConfig) -> Array:
    """A uint8 mask of the long, thin and pale lines that cross a face's skin."""
    span, skin = eye_span(face.mesh), np.isin(face.parts[::4, ::4], [Part.SKIN, Part.NOSE])
    kernel = np.ones([2 * max(1, round(config.width * span / 2)) + 1] * 2, np.uint8)
    ridges = cv2.morphologyEx(cv2.cvtColor(face.pixels, cv2.COLOR_RGB2GRAY), cv2.MORPH_TOPHAT, kernel)
    texture = np.quantile(np.append(ridges[::4, ::4][skin], [0]), 0.75)
    pale = (ridges > max(config.contrast * texture, config.least_levels)).view(np.uint8)
    count, lines, boxes, _ = cv2.connectedComponentsWithStats(pale)
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    inner = cv2.erode((face.parts == Part.SKIN).view(np.uint8), kernel, iterations=4)  # a rim of light is no scratch
    crossing = np.bincount(lines[pale & inner > 0], minlength=count)
    chosen = (lengths > config.length * span) & (crossing > config.length * span / 2)
    return cv2.dilate(chosen.view(np.uint8)[lines], np.ones((3, 3))) if chosen.any() else 0 * pale


def without(face: Face, marks: Array) -> Face:
    return replace(face, pixels=cv2.inpaint(face.pixels, marks, 3, cv2.INPAINT_TELEA)) if marks.any() else face


def detail_without(source: DetailSource, marks: Array) -> DetailSource:
    """The finest detail is read from the photo itself, which still has its scratches."""
    if not marks.any():
        return source
    near = warp(cv2.dilate(marks, np.ones((5, 5))).astype(np.float32), source.grid * len(marks), cv2.INTER_LINEAR)
    return source._replace(weight=source.weight * (1 - near))
