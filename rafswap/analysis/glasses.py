"""Glasses are worn or not. The parser sees faint ones in patches, and takes patches of eye shadow for them."""

import cv2
import numpy as np

from rafswap.analysis.config import AnalysisConfig
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import eye_span, polygon_mask, twins
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur

UNDER_EYE = [110, 24, 23, 22, 26, 233, 120, 119, 118, 31]
LENS = [168, 221, 222, 223, 224, 225, 124, 35, 117, 118, 119, 120, 47, 114, 188, 197]  # the least one, and the bridge


def both(mesh: Array, size: int, outline: list[int]) -> Array:
    return polygon_mask(mesh, size, outline, twins()[outline].tolist())


def with_whole_glasses(scores: Array, mesh: Array, config: AnalysisConfig) -> Array:
    """A parser's scores, in which glasses cover both eyes and their bridge, or nothing near the eyes."""
    odds = np.exp(scores.clip(max=80))
    seen = odds[..., Part.GLASSES] / (np.einsum("yxc->yx", odds) + 1e-30)  # a softmax takes several times as long
    size, span = len(scores), eye_span(mesh)
    below, lenses, scores = both(mesh, size, UNDER_EYE), both(mesh, size, LENS), scores.copy()
    if (seen * below).sum() > config.glasses_probability * max(below.sum(), 1):
        scores[..., Part.GLASSES] += (
            40 * blur(cv2.max(lenses, (seen > config.glasses_extent).astype(np.float32)), 0.008 * span) ** 2
        )
    else:
        scores[..., Part.GLASSES] -= 40 * blur(lenses, 0.06 * span)
    return scores
