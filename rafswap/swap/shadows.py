"""The edges of a source's hard shadows. When its light is taken off, they stay behind as thin lines."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import eye_span
from rafswap.imaging.filters import blur, smoothstep, weighted_blur
from rafswap.networks.analysis.conditions import Conditions

REACH = 0.035  # eye spans from which the skin beside an edge fills it


def without_shadow_edges(flat: Face, conditions: Conditions, steepness: tuple[float, float]) -> Face:
    """A face in flat light, whose skin is smoothed wherever the light that it was in changes steeply."""
    span, skin = eye_span(flat.mesh), flat.mask(Part.SKIN)
    light = blur(conditions.light[0].mean(0).numpy(), 0.01 * span)
    edges = smoothstep(np.hypot(*np.gradient(light)) * np.float32(span), *steepness) * skin
    if not edges.any():
        return flat
    lids = smoothstep(blur(flat.mask(Part.EYES, Part.BROWS, Part.LIPS), 0.025 * span), 0.02, 0.15)
    alpha = np.minimum(2 * blur(edges, 0.012 * span), 1) * blur(skin, 0.006 * span) * (1 - lids)
    beside, _ = weighted_blur(flat.pixels, skin * (1.1 - alpha) + 1e-3, partial(blur, sigma=REACH * span), 0)
    return replace(flat, pixels=cv2.blendLinear(cv2.convertScaleAbs(beside), flat.pixels, alpha, 1 - alpha))
