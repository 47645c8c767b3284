"""The regions to which a swap can be limited."""

from collections.abc import Collection
from functools import cache

import cv2
import numpy as np

from rafswap.geometry.mesh import BROWS, LEFT_EYE, LIPS, NOSE, RIGHT_EYE, SURFACE, eye_span, mean_face, with_surround
from rafswap.geometry.warp import render
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep

# Each feature's outlines, and how far around them it reaches, in eye spans. The skin is all the rest.
FEATURES = {
    "eyes": ([LEFT_EYE, RIGHT_EYE], 0.06),
    "lips": ([LIPS], 0.06),
    "brows": (BROWS, 0.04),
    "nose": ([NOSE], 0.04),
}
SWAP_REGIONS = ("eyes", "brows", "nose", "lips", "skin")


@cache
def memberships() -> dict[str, Array]:
    """How much each point of a mesh belongs to each region. They sum to 1."""
    flat, shares, left = mean_face()[:, :2].copy(), {}, np.ones(len(mean_face()), np.float32)
    for name, (outlines, reach) in FEATURES.items():
        hulls = [cv2.convexHull(flat[outline]) for outline in outlines]
        outside = np.array([min(-cv2.pointPolygonTest(hull, at, True) for hull in hulls) for at in flat.tolist()])
        shares[name] = np.minimum(left, smoothstep(outside, reach + 0.08, reach))
        left = left - shares[name]
    return shares | {"skin": left}


def point_weights(regions: Collection[str]) -> Array:
    shares = [share * (name in regions) for name, share in memberships().items()]
    return np.stack(shares, 1).sum(1, keepdims=True).astype(np.float32)


def partial_shape(shape: Array, target: Array, strength: float, regions: Collection[str]) -> Array:
    """A mesh part of the way from the target's to `shape`, since a weaker or partial swap also moves less."""
    moves = strength * (point_weights(regions) if len(regions) < len(SWAP_REGIONS) else 1)
    return target + np.float32(moves) * (shape - target)


def region_mask(regions: Collection[str], size: int, *meshes: Array) -> Array:
    """A soft mask over the regions, wherever any of the meshes has them."""
    weights = np.full((len(with_surround(meshes[0])), 1), "skin" in regions, np.float32)
    weights[:SURFACE] = point_weights(regions)[:SURFACE]
    covered = np.maximum.reduce([render(weights, with_surround(mesh), size)[0] for mesh in meshes])
    return smoothstep(blur(covered, 0.012 * eye_span(meshes[0])), 0.03, 0.9)
