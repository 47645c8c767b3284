"""Where a source's own pixels can stand in for the target's."""

from functools import cache

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.facial_hair import facial_hair, hair_zones
from rafswap.analysis.occlusion import occluded_shares
from rafswap.analysis.parts import FACE, REGIONS, Part
from rafswap.geometry.expression import boundary_distance, expression_of, hull_distance
from rafswap.geometry.mesh import (
    BROWS,
    LEFT_EYE,
    OVAL,
    RIGHT_EYE,
    SURFACE,
    eye_span,
    mean_face,
    polygon_mask,
    with_surround,
)
from rafswap.geometry.warp import facing
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.imaging.filters import blur, broad, feather, smoothstep
from rafswap.swap.config import ConfidenceConfig, EyeConfig


@cache
def frontal_areas() -> Array:
    return facing(with_surround(mean_face()))[:, 2]


def nearness(points: list[int], far: float, close: float) -> Array:
    """For each point `with_surround`, 1 within `close` eye spans of these and 0 beyond `far`."""
    flat = with_surround(mean_face())[:, :2]
    return smoothstep(np.linalg.norm(flat[:, None] - flat[points], axis=-1).min(1), far, close)


@cache
def near_brows() -> list[Array]:
    return [nearness(brow, 0.1, 0.05) for brow in BROWS]


def stretch(source: Array, target: Array) -> Array:
    """For each point `with_surround`, by how much the area around it grows from one mesh to the other."""
    before, after = (facing(with_surround(mesh))[:, 2].clip(0) / eye_span(mesh) ** 2 for mesh in (source, target))
    return (after + 0.05 * frontal_areas()) / (before + 0.05 * frontal_areas())


def geometric_confidence(source: Array, target: Array, config: ConfidenceConfig) -> Array:
    """For each point `with_surround`, how well the source's picture can stand in for the target's there."""
    streaks = smoothstep(stretch(source, target), *config.stretch)
    confidence = 1 - smoothstep(boundary_distance(), *config.rim) * streaks
    # A face darkens where it turns out of sight.
    confidence[:SURFACE] *= smoothstep(hull_distance(source)[:SURFACE], 0, 0.05)
    confidence[SURFACE:] = 0

    has, wants = expression_of(source), expression_of(target)
    side = np.sign(has.yaw)
    turned_away = smoothstep(min(abs(has.yaw), side * (has.yaw - wants.yaw)), *config.turned_away)
    confidence *= 1 - turned_away * smoothstep(side * with_surround(mean_face())[:, 0], -0.04, 0.12)
    return confidence


def whole_brows(source: Face, config: ConfidenceConfig) -> Array:
    """For each point `with_surround`, 0 at a brow that is partly occluded: half of one would show beside another."""
    shown = np.ones(len(boundary_distance()))
    for hidden, brow in zip(occluded_shares(source, BROWS), near_brows(), strict=True):
        shown *= 1 - brow * smoothstep(hidden, *config.hidden_brow)
    return shown


@cache
def near_eyes() -> list[Array]:
    """For each eye, how much each point `with_surround` belongs to its lids."""
    return [nearness(eye, 0.15, 0.08) for eye in (LEFT_EYE, RIGHT_EYE)]


def lid_alpha(source: Array, target: Array, config: EyeConfig) -> Array:
    """For each point `with_surround`, 1 at lids that would have to open or shut: a warp cannot do that."""
    has, wants = expression_of(source), expression_of(target)
    narrow, wide = np.sort([(has.left_eye, wants.left_eye), (has.right_eye, wants.right_eye)]).clip(1e-3).T
    return (
        smoothstep(narrow, *config.shut_opening)
        * smoothstep(wide / narrow, *config.opening_ratio)
        @ np.array(near_eyes())
    )


def beard_alpha(face: Face, config: ConfidenceConfig, excess: float = 0) -> Array:
    """For each point `with_surround`, 1 on a moustache or a beard. A target's stays whole, and a source's behind."""
    (moustache, chin), (upper_lip, lower_face) = np.subtract(facial_hair(face), excess), hair_zones()
    beard = min(chin, moustache + 0.15)  # a dark chin alone is more often a shadow
    return np.maximum(
        upper_lip * smoothstep(moustache, *config.moustache), lower_face * smoothstep(beard, *config.beard)
    )


def shadows(source: Face, config: ConfidenceConfig) -> Array:
    """1 on skin that is dark beside hair or a hand. On the target, such a shadow would look like a bruise."""
    span = eye_span(source.mesh)
    grey = np.log(cv2.cvtColor(source.pixels, cv2.COLOR_RGB2GRAY) / np.float32(255) + np.float32(LOG_OFFSET))
    occluders = np.maximum(
        source.mask(Part.HAIR), (1 - source.mask(*FACE)) * polygon_mask(source.mesh, len(grey), OVAL)
    )
    near = smoothstep(blur(occluders, 0.08 * span), 0.01, 0.1)
    darker = broad(grey, source.mask(Part.SKIN) * (1 - near), 0.15 * span) - blur(grey, 0.02 * span)
    return near * smoothstep(darker, *config.shadow_depth)


def clear_part(source: Face, config: ConfidenceConfig) -> Array:
    """1 on the bare face, less the inside of the mouth. Skin keeps further from what occludes it than features do."""
    span, bare = eye_span(source.mesh), source.mask(*FACE)
    features = smoothstep(blur(source.mask(*REGIONS), 0.03 * span), 0.02, 0.35)
    unshaded = smoothstep(blur(bare, 0.03 * span), 0.65, 0.97) * (1 - shadows(source, config))
    clear = np.maximum(feather(bare, 0.05 * span) * features, unshaded)
    return clear * smoothstep(blur(source.mask(Part.MOUTH), 0.008 * span), 0.4, 0.05)
