"""The eyes are the target's, with their gaze, blink and catchlights. Their irises take the source's colour."""

from typing import NamedTuple

import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import IRISES, LEFT_EYE, RIGHT_EYE, polygon_mask
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import LOG
from rafswap.imaging.filters import smoothstep
from rafswap.swap.config import EyeConfig
from rafswap.swap.guide import Guide


class Iris(NamedTuple):
    colour: Array  # its median log colour
    confidence: float  # 0 if too little of it shows


def pixels_in(mask: Array) -> tuple[Array, Array]:
    """As `np.nonzero`, which is some twenty times as slow on a sparse mask."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def iris_distance(mesh: Array, grid: Array) -> Array:
    """How far the places of a sampling grid are from the nearer iris's middle, in its radii."""
    x, y = grid
    return np.minimum(
        *(
            np.hypot(x - mesh[middle, 0], y - mesh[middle, 1]) / iris_radius(mesh, ring)
            for middle, ring in zip((468, 473), IRISES, strict=True)
        )
    )


def iris_radius(mesh: Array, ring: list[int]) -> float:
    return float(np.linalg.norm(mesh[ring, :2] - mesh[ring, :2].mean(0), axis=1).mean()) + 1e-3


def iris_of(face: Face, config: EyeConfig) -> Iris:
    y, x = pixels_in((polygon_mask(face.mesh, len(face.pixels), LEFT_EYE, RIGHT_EYE) > 0) & (face.parts == Part.EYES))
    distance, colours = iris_distance(face.mesh, np.stack([x, y]) + 0.5), LOG[face.pixels[y, x]]
    ring = (distance > 0.35) & (distance < 0.85)
    shown = ring.sum() / (2 * np.pi * (0.85**2 - 0.35**2) * iris_radius(face.mesh, IRISES[0]) ** 2)
    if not ring.any():
        return Iris(np.zeros(3, np.float32), 0)
    return Iris(np.median(colours[ring], 0), float(smoothstep(shown, *config.visible_iris)))


def iris_change(difference: Array, config: EyeConfig) -> Array:
    """As much of a difference in log colour as is not the two photos' own. A large one stays nearly whole."""
    parts = (difference.mean(), config.brightness_noise), (difference - difference.mean(), config.hue_noise)
    brightness, hue = (part * (1 - noise**2 / max(np.square(part).sum(), noise**2, 1e-9)) for part, noise in parts)
    return hue + np.clip(brightness, *config.iris_brightening)


def recolour_irises(guide: Guide, source: Face, target: Face, config: EyeConfig) -> None:
    """Change a guide's `face` in place. The pupils and the catchlights stay."""
    wanted, own, face, eyes = iris_of(source, config), iris_of(target, config), guide.face, guide.eyes
    y, x = pixels_in(eyes > 0.05)
    distance, colours = iris_distance(target.mesh, guide.grid[:, y, x] * len(face)), guide.base[y, x]
    brighter = (colours - own.colour).mean(-1)
    alpha = (
        eyes[y, x] * smoothstep(distance, 1.0, 0.7) * smoothstep(distance, 0.15, 0.45) * smoothstep(brighter, 0.8, 0.3)
    )
    change = iris_change(wanted.colour - own.colour, config)
    face[y, x] += (wanted.confidence * own.confidence * alpha)[:, None] * change
