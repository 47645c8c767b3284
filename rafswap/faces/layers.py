"""The guide's geometry: the source and the target bent to one shape, and where each can be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.chart import layout
from rafswap.faces.face import Face
from rafswap.faces.filters import blur, feather, ramp
from rafswap.faces.mesh import (
    BROWS,
    LEFT_EYE,
    MOUTH,
    OVAL,
    RIGHT_EYE,
    SURFACE,
    area,
    eye_span,
    mean_face,
    with_surround,
)
from rafswap.faces.parts import FACE, REGIONS, Part
from rafswap.faces.shading import CHART, reshading
from rafswap.faces.shape import gaze, inset, measures
from rafswap.faces.warp import centres, facing, render, warp
from rafswap.networks.retouch import FLOOR

LID_MIDDLES = [160, 159, 158, 144, 145, 153, 387, 386, 385, 373, 374, 380]
LID_ENDS = [161, 157, 163, 154, 388, 384, 390, 381]
LOG = np.log(np.arange(256, dtype=np.float32) / 255 + np.float32(FLOOR))


def to_log(pixels: Array) -> Array:
    return cv2.LUT(pixels, LOG)


@dataclass(frozen=True)
class Layer:
    colour: Array  # log(colour + FLOOR), in which light is a sum
    usable: Array  # 1 where it shows the face well
    skin: Array
    places: Array  # 2, H, W: where each pixel is from, in a crop of side 1


@cache
def inland() -> Array:
    """How far each point `with_surround` is inside the mean face's outline."""
    return np.pad(inset(mean_face())[:SURFACE], (0, 2 * len(OVAL)))


@cache
def frontal_areas() -> Array:
    return facing(with_surround(mean_face()))[:, 2]


@cache
def near_brows() -> list[Array]:
    """For each brow, how much each point `with_surround` belongs to it."""
    flat = with_surround(mean_face())[:, :2]
    return [ramp(np.linalg.norm(flat[:, None] - flat[brow], axis=-1).min(1), 0.1, 0.05) for brow in BROWS]


def stretch(source: Array, target: Array) -> Array:
    """For each point `with_surround`, by how much the area around it grows from one mesh to the other."""
    before, after = (facing(with_surround(mesh))[:, 2].clip(0) / eye_span(mesh) ** 2 for mesh in (source, target))
    return (after + 0.05 * frontal_areas()) / (before + 0.05 * frontal_areas())


def trust(source: Array, target: Array) -> Array:
    """For each point `with_surround`, how well the source's picture can stand in for the target's there."""
    streaks = ramp(stretch(source, target), 2, 4)  # of a cheek that is seen edge-on
    trusted = 1 - ramp(inland(), 0.3, 0.15) * streaks
    trusted[:SURFACE] *= ramp(inset(source)[:SURFACE], 0, 0.05)  # a face darkens where it turns out of sight
    trusted[SURFACE:] = 0

    has, wants = measures(source), measures(target)
    side = np.sign(has.turn)
    turned_away = ramp(min(abs(has.turn), side * (has.turn - wants.turn)), 0.25, 0.42)
    trusted *= 1 - turned_away * ramp(side * with_surround(mean_face())[:, 0], -0.04, 0.12)
    return trusted


def whole_brows(source: Face) -> Array:
    """For each point `with_surround`, 0 at a brow that is partly covered: half of one would show beside another."""
    hidden = blur(1 - source.mask(*FACE), 0.025 * eye_span(source.mesh))
    x, y = source.mesh[:, :2].astype(int).clip(0, len(hidden) - 1).T
    shown = np.ones(len(inland()))
    for brow, near in zip(BROWS, near_brows(), strict=True):
        shown *= 1 - near * ramp(hidden[y[brow], x[brow]].mean(), 0.2, 0.3)
    return shown


def lookup(source: Array, target: Array) -> Array:
    """Where each point takes its colour in the source. Sliding along the eyelids gives the target's gaze."""
    points = with_surround(source)[:, :2]
    slide = np.clip(1.3 * (gaze(source) - gaze(target)), -0.04, 0.04) * (source[263] - source[33])[:2]
    points[LID_MIDDLES] += slide
    points[LID_ENDS] += slide / 2
    return points


def eyes_to_keep(source: Array, target: Array) -> float:
    """1 where only the target's eyes will do: they look far elsewhere, or are much wider open.

    The answer holds for the source's mirror image too, so that the two views never give different eyes.
    """
    has, wants = measures(source), measures(target)
    wider = max(wants.left_eye, wants.right_eye) / max(min(has.left_eye, has.right_eye), 1e-3)
    return float(max(ramp(abs(gaze(source)) + abs(gaze(target)), 0.04, 0.05), ramp(wider, 1.5, 1.65)))


def shadows(source: Face) -> Array:
    """1 on skin that is dark beside hair or a hand. On the target, such a shadow would look like a bruise."""
    size = len(source.pixels)
    small = Face(source.pixels[::4, ::4], source.mesh / 4, source.parts[::4, ::4])
    span, grey = eye_span(small.mesh), to_log(cv2.cvtColor(small.pixels, cv2.COLOR_RGB2GRAY))
    covers = np.maximum(small.mask(Part.HAIR), (1 - small.mask(*FACE)) * area(small.mesh, len(grey), OVAL))
    near = ramp(blur(covers, 0.08 * span), 0.01, 0.1)
    lit = small.mask(Part.SKIN) * (1 - near) + 1e-4
    darker = blur(grey * lit, 0.15 * span) / blur(lit, 0.15 * span) - blur(grey, 0.02 * span)
    return cv2.resize(near * ramp(darker, 0.1, 0.3), (size, size))


def source_layer(source: Face, field: Array, trusted: Array, shading: Array) -> Layer:
    span = eye_span(source.mesh)
    bare = source.mask(*FACE)
    features = ramp(blur(source.mask(*REGIONS), 0.03 * span), 0.02, 0.35)
    unshaded = ramp(blur(bare, 0.03 * span), 0.65, 0.97) * (1 - shadows(source))
    clear = np.maximum(feather(bare, 0.05 * span) * features, unshaded)
    clear *= ramp(blur(source.mask(Part.MOUTH), 0.008 * span), 0.4, 0.05)
    usable = trusted.clip(0, 1) * warp(clear, field, cv2.INTER_LINEAR)
    skin = warp(source.mask(Part.SKIN, Part.NOSE), field, cv2.INTER_LINEAR)
    return Layer(
        to_log(warp(source.pixels, field)) + cv2.merge([shading] * 3), usable, skin, field / len(source.pixels)
    )


def warp_layers(
    views: Sequence[Face], target: Face, shape: Array, completed: Face | None = None
) -> tuple[list[Layer], Layer, Array]:
    """Each view of the source, with the completed one last; the target; and the support, which bounds all change."""
    size, span = len(target.pixels), eye_span(target.mesh)
    views = [*views, completed] if completed else views
    views = [view.resized(round(1.3 * size)) if len(view.pixels) > 1.3 * size else view for view in views]
    forehead = ramp(with_surround(mean_face())[:, 1], -0.5, -0.8)
    values = [
        np.c_[lookup(view.mesh, target.mesh), trust(view.mesh, target.mesh) * whole_brows(view)] for view in views
    ]
    values.append(np.c_[with_surround(target.mesh)[:, :2], inland() * (1 - 0.5 * forehead)])
    maps = render(np.hstack([CHART * layout()[:, :2], *values]), with_surround(shape), size)
    chart, (*fields, own) = maps[:2], maps[2:].reshape(-1, 3, size, size)
    mouth, eyes = (blur(area(shape, size, *lines), 0.008 * span) for lines in ([MOUTH], [LEFT_EYE, RIGHT_EYE]))
    layers = []
    for view, field in zip(views, fields, strict=True):
        kept = eyes_to_keep(view.mesh, target.mesh)
        shading = warp(reshading(view.mesh, target.mesh), chart, cv2.INTER_LINEAR)
        layers.append(source_layer(view, field[:2], field[2] * ramp(mouth + kept * eyes, 0.8, 0.1), shading))

    visible = feather(target.mask(*FACE), 0.04 * span)
    support = visible * ramp(blur(own[2], 0.025 * span), 0.0, 0.05)
    still, bent = to_log(target.pixels), to_log(warp(target.pixels, own[:2]))
    movable = visible * warp(visible, own[:2], cv2.INTER_LINEAR)  # what covers the face stays where it is
    skin = warp(target.mask(Part.SKIN, Part.NOSE), own[:2], cv2.INTER_LINEAR)
    places = np.where(movable > 0.5, own[:2], centres(size)) / size
    return (
        layers,
        Layer(cv2.blendLinear(bent, still, movable, 1 - movable), visible * (own[2] > 0), skin, places),
        support,
    )
