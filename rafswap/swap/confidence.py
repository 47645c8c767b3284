"""Where a source's own pixels can stand in for the target's."""

from functools import cache
from typing import NamedTuple

import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, REGIONS, Part
from rafswap.geometry.expression import boundary_distance, expression_of, hull_distance
from rafswap.geometry.mesh import BROWS, LEFT_EYE, RIGHT_EYE, SURFACE, eye_span, mean_face, with_surround
from rafswap.geometry.warp import foreshortening
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, feather, smoothstep
from rafswap.swap.config import ConfidenceConfig, EyeConfig


class Beards(NamedTuple):
    """The probabilities of facial hair."""

    source: float
    target: float


def nearness(points: list[int], far: float, close: float) -> Array:
    """For each point `with_surround`, 1 within `close` eye spans of these and 0 beyond `far`."""
    flat = with_surround(mean_face())[:, :2]
    return smoothstep(np.linalg.norm(flat[:, None] - flat[points], axis=-1).min(1), far, close)


def stretch(source: Array, target: Array) -> Array:
    """For each point `with_surround`, by how much the area around it grows from one mesh to the other."""
    return (foreshortening(target) + 0.05) / (foreshortening(source) + 0.05)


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


@cache
def near_eyes() -> list[Array]:
    """For each eye, how much each point `with_surround` belongs to its lids."""
    return [nearness(eye, 0.15, 0.08) for eye in (LEFT_EYE, RIGHT_EYE)]


@cache
def plain_rim(config: ConfidenceConfig) -> Array:
    """For each point `with_surround`, 1 near the outline, but for the brows and the eyes."""
    features = nearness([*BROWS[0], *BROWS[1], *LEFT_EYE, *RIGHT_EYE], 0.14, 0.06)
    return smoothstep(boundary_distance(), *config.plain_rim) * (1 - features)


def lid_alpha(source: Array, target: Array, config: EyeConfig) -> Array:
    """For each point `with_surround`, 1 at lids that would have to open or shut: a warp cannot do that."""
    has, wants = expression_of(source), expression_of(target)
    narrow, wide = np.sort([(has.left_eye, wants.left_eye), (has.right_eye, wants.right_eye)]).clip(1e-3).T
    return (
        smoothstep(narrow, *config.shut_opening)
        * smoothstep(wide / narrow, *config.opening_ratio)
        @ np.array(near_eyes())
    )


def beard_alphas(beards: Beards, config: ConfidenceConfig) -> tuple[float, float]:
    """How far the lower face is the target's, and how far that has a full beard.

    Stubble suits stubble. On a bare face it would lie in patches, and under a bare face it would leave a ring.
    """
    unlike = smoothstep(abs(beards.source - beards.target), *config.stubble)
    return float(max(smoothstep(max(beards), *config.beard), unlike)), float(smoothstep(beards.target, *config.beard))


def clear_part(source: Face) -> Array:
    """1 on the bare face, less the inside of the mouth. Skin keeps further from what occludes it than features do."""
    span, bare = eye_span(source.mesh), source.mask(*FACE)
    features = smoothstep(blur(source.mask(*REGIONS), 0.03 * span), 0.02, 0.35)
    unshaded = smoothstep(blur(bare, 0.03 * span), 0.65, 0.97)
    clear = np.maximum(feather(bare, 0.05 * span) * features, unshaded)
    return clear * smoothstep(blur(source.mask(Part.MOUTH), 0.008 * span), 0.4, 0.05)
