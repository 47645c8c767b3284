"""What lies on a source's skin by chance, and gets past Gs, the estimate of its light and the rule for beards."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, scaled, smoothstep
from rafswap.training.synthesis.augment import smooth_noise

# Where facial hair grows: each ellipse's middle and radii, in eye spans from the middle of the face.
WHISKERS = {
    "moustache": ((0.1, 0.25), (0.22, 0.06)),
    "under the lip": ((0, 0.62), (0.08, 0.07)),
    "beside the lips": ((0.36, 0.5), (0.06, 0.22)),
    "chin": ((0, 0.82), (0.28, 0.15)),
    "jaw": ((0.55, 0.55), (0.16, 0.3)),
}


class Strays(NamedTuple):
    """Changes in log colour, on a UV map."""

    pixels: Array
    appearance: Array  # what the estimator would take for the person's own


def strands(rng: Generator, size: int) -> Array:
    """A few hairs or a lock, which hang down from the brow or along a cheek."""
    marks, start = np.zeros((4 * size, 4 * size), np.uint8), rng.uniform((0.05, 0), (0.95, 0.3))
    if rng.random() < 0.6:
        start = np.array([0.5 + rng.choice([-1, 1]) * rng.uniform(0.22, 0.45), rng.uniform(0.1, 0.6)])
    angles = rng.normal(0, 0.5) + (rng.normal(0, 0.15) + rng.normal(0, 0.15, rng.integers(4, 14))).cumsum()
    for _ in range(rng.integers(1, 5)):
        bent = angles + rng.normal(0, 0.12)
        path = start + rng.normal(0, 0.015, 2) + 0.035 * np.c_[np.sin(bent), np.cos(bent)].cumsum(0)
        cv2.polylines(marks, [(4 * size * path).astype(np.int32)], False, (255,), int(rng.integers(1, 6)))
    return scaled(marks, (size, size)) / np.float32(255)


def patch(rng: Generator, size: int) -> Array:
    """A ragged piece of shadow or of sunlight. It is larger than a mole, which belongs to the person."""
    offsets, angle = np.indices((size, size)).T / size - rng.uniform(0.08, 0.92, 2), rng.uniform(0, np.pi)
    turned = offsets @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    distance = np.linalg.norm(turned / rng.uniform((0.07, 0.015), (0.2, 0.07)), axis=-1)
    return smoothstep(distance + 0.25 * smooth_noise(rng, size, 12)[..., 0], 1.1, rng.uniform(0.3, 0.95))


def whiskers(rng: Generator, size: int) -> Array:
    """Patches of a thin beard. Unlike other strays, they are much alike on both sides."""
    zone, hair = zones(size), np.zeros((size, size))
    for middle, radii in rng.permutation(list(WHISKERS.values()))[: rng.integers(1, 5)]:
        (x, y), (across, down) = middle + rng.normal(0, 0.015, 2), radii * rng.uniform(0.7, 1.3, 2)
        distance = np.hypot((zone.x - x) / across, (zone.y - y) / down) + 0.2 * smooth_noise(rng, size, 16)[..., 0]
        hair = np.maximum(hair, smoothstep(distance, 1.25, rng.uniform(0.3, 0.8)))
    return (
        hair * smoothstep(zone.from_lips, 0, 0.02) * (1 + rng.uniform(0.15, 0.5) * rng.normal(size=hair.shape))
    ).astype(np.float32)


def strays(rng: Generator, size: int) -> Strays:
    change, beard = np.zeros((2, size, size, 3), np.float32)
    if rng.random() < 0.4:
        beard -= blur(whiskers(rng, size), 0.5)[..., None] * rng.uniform(0.15, 0.6) * np.array([1.12, 1, 0.88])
    for _ in range(rng.integers(1, 4)):
        shape, lighter = (strands(rng, size), 0.1) if rng.random() < 0.5 else (patch(rng, size), 0.3)
        depth = rng.uniform(0.15, 0.7) * (0.6 if rng.random() < lighter else -1) * np.exp(rng.normal(0, 0.1, 3))
        change += blur(shape.astype(np.float32), rng.uniform(0.3, 0.8))[..., None] * depth
    change += beard
    own = blur(beard + beard[:, ::-1], 1) * rng.uniform(0.1, 0.4)
    return Strays(*(x - blur(x, size / 10) for x in (change, own)))  # as the guide takes off all that is broad
