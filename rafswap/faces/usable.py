"""Where a source's own pixels can stand in for the target's."""

from functools import cache

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.face import Face
from rafswap.faces.filters import blur, broad, feather, ramp
from rafswap.faces.mesh import BROWS, OVAL, SURFACE, area, eye_span, mean_face, with_surround
from rafswap.faces.parts import FACE, REGIONS, Part
from rafswap.faces.shape import gaze, inset, measures
from rafswap.faces.warp import facing
from rafswap.networks.retouch import FLOOR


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


def eyes_to_keep(source: Array, target: Array) -> float:
    """1 where only the target's eyes will do: they look far elsewhere, or are much wider open.

    The answer holds for the source's mirror image too, so that the two views never give different eyes.
    """
    has, wants = measures(source), measures(target)
    wider = max(wants.left_eye, wants.right_eye) / max(min(has.left_eye, has.right_eye), 1e-3)
    aside = abs(gaze(source)) + abs(gaze(target)) + 0.1 * wants.turn**2  # an iris slides worse on a turned head
    return float(max(ramp(aside, 0.045, 0.055), ramp(wider, 1.5, 1.65)))


def shadows(source: Face) -> Array:
    """1 on skin that is dark beside hair or a hand. On the target, such a shadow would look like a bruise."""
    span = eye_span(source.mesh)
    grey = np.log(cv2.cvtColor(source.pixels, cv2.COLOR_RGB2GRAY) / np.float32(255) + np.float32(FLOOR))
    covers = np.maximum(source.mask(Part.HAIR), (1 - source.mask(*FACE)) * area(source.mesh, len(grey), OVAL))
    near = ramp(blur(covers, 0.08 * span), 0.01, 0.1)
    darker = broad(grey, source.mask(Part.SKIN) * (1 - near), 0.15 * span) - blur(grey, 0.02 * span)
    return near * ramp(darker, 0.1, 0.3)


def clear_part(source: Face) -> Array:
    """1 on the bare face, less the inside of the mouth. Skin keeps further from what covers it than features do."""
    span, bare = eye_span(source.mesh), source.mask(*FACE)
    features = ramp(blur(source.mask(*REGIONS), 0.03 * span), 0.02, 0.35)
    unshaded = ramp(blur(bare, 0.03 * span), 0.65, 0.97) * (1 - shadows(source))
    clear = np.maximum(feather(bare, 0.05 * span) * features, unshaded)
    return clear * ramp(blur(source.mask(Part.MOUTH), 0.008 * span), 0.4, 0.05)
