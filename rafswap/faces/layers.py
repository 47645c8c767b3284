"""The guide's geometry: the source and the target bent to one shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.chart import layout
from rafswap.faces.face import Face
from rafswap.faces.filters import blur, feather, ramp
from rafswap.faces.mesh import (
    LEFT_EYE,
    MOUTH,
    RIGHT_EYE,
    area,
    eye_span,
    mean_face,
    with_surround,
)
from rafswap.faces.parts import FACE, Part
from rafswap.faces.shading import CHART, reshading
from rafswap.faces.shape import gaze
from rafswap.faces.usable import clear_part, eyes_to_keep, inland, trust, whole_brows
from rafswap.faces.warp import centres, render, warp
from rafswap.networks.retouch import FLOOR

LID_MIDDLES = [160, 159, 158, 144, 145, 153, 387, 386, 385, 373, 374, 380]
LID_ENDS = [161, 157, 163, 154, 388, 384, 390, 381]
MASKS = 128  # pixels across, which are enough for a source's soft masks
LOG = np.log(np.arange(256, dtype=np.float32) / 255 + np.float32(FLOOR))


def to_log(pixels: Array) -> Array:
    return cv2.LUT(pixels, LOG)


@dataclass(frozen=True)
class Layer:
    colour: Array  # log(colour + FLOOR), in which light is a sum
    usable: Array  # 1 where it shows the face well
    skin: Array
    places: Array  # 2, H, W: where each pixel is from, in a crop of side 1


class Ground(NamedTuple):
    """What the source's layers are laid on."""

    base: Layer  # the target
    support: Array  # it bounds all change
    eyes: Array  # 1 on their openings
    chart: Array  # 2, H, W: each pixel's place on a chart of side 1


def lookup(source: Array, target: Array) -> Array:
    """Where each point takes its colour in the source. Sliding along the eyelids gives the target's gaze."""
    points = with_surround(source)[:, :2]
    slide = np.clip(1.3 * (gaze(source) - gaze(target)), -0.04, 0.04) * (source[263] - source[33])[:2]
    points[LID_MIDDLES] += slide
    points[LID_ENDS] += slide / 2
    return points


def source_layer(source: Face, field: Array, trusted: Array, shading: Array) -> Layer:
    places, small = field / len(source.pixels), source.resized(min(len(source.pixels), MASKS))
    masks = cv2.merge([clear_part(small), small.mask(Part.SKIN, Part.NOSE)])
    clear, skin = cv2.split(warp(masks, places * len(masks), cv2.INTER_LINEAR))
    colour = to_log(warp(source.pixels, field)) + cv2.merge([shading] * 3)
    return Layer(colour, trusted.clip(0, 1) * clear, skin, places)


def warp_layers(
    views: Sequence[Face], target: Face, shape: Array, completed: Face | None = None
) -> tuple[list[Layer], Ground]:
    """Each view of the source, with the completed one last, and the target."""
    size, span = len(target.pixels), eye_span(target.mesh)
    views = [*views, completed] if completed else views
    views = [view.resized(round(1.3 * size)) if len(view.pixels) > 1.3 * size else view for view in views]
    forehead = ramp(with_surround(mean_face())[:, 1], -0.5, -0.8)
    values = [
        np.c_[lookup(view.mesh, target.mesh), trust(view.mesh, target.mesh) * whole_brows(view)] for view in views
    ]
    values.append(np.c_[with_surround(target.mesh)[:, :2], inland() * (1 - 0.5 * forehead)])
    maps = render(np.hstack([layout()[:, :2], *values]), with_surround(shape), size)
    chart, (*fields, own) = maps[:2], maps[2:].reshape(-1, 3, size, size)
    mouth, eyes = (blur(area(shape, size, *lines), 0.008 * span) for lines in ([MOUTH], [LEFT_EYE, RIGHT_EYE]))
    layers = []
    for view, field in zip(views, fields, strict=True):
        kept = eyes_to_keep(view.mesh, target.mesh)
        shading = warp(reshading(view.mesh, target.mesh), CHART * chart, cv2.INTER_LINEAR)
        layers.append(source_layer(view, field[:2], field[2] * ramp(mouth + kept * eyes, 0.8, 0.1), shading))

    visible = feather(target.mask(*FACE), 0.04 * span)
    support = visible * ramp(blur(own[2], 0.025 * span), 0.0, 0.05)
    still, bent = to_log(target.pixels), to_log(warp(target.pixels, own[:2]))
    movable = visible * warp(visible, own[:2], cv2.INTER_LINEAR)  # what covers the face stays where it is
    skin = warp(target.mask(Part.SKIN, Part.NOSE), own[:2], cv2.INTER_LINEAR)
    places = np.where(movable > 0.5, own[:2], centres(size)) / size
    base = Layer(cv2.blendLinear(bent, still, movable, 1 - movable), visible * (own[2] > 0), skin, places)
    return layers, Ground(base, support, eyes, chart)
