"""What lies on a source's skin by chance, and gets past Gs and the estimate of its light."""

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, scaled, smoothstep
from rafswap.training.synthesis.augment import smooth_noise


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


def strays(rng: Generator, size: int) -> Array:
    """A change in log colour, on a UV map."""
    change = np.zeros((size, size, 3), np.float32)
    for _ in range(rng.integers(1, 4)):
        shape, lighter = (strands(rng, size), 0.1) if rng.random() < 0.5 else (patch(rng, size), 0.3)
        depth = rng.uniform(0.15, 0.7) * (0.6 if rng.random() < lighter else -1) * np.exp(rng.normal(0, 0.1, 3))
        change += blur(shape.astype(np.float32), rng.uniform(0.3, 0.8))[..., None] * depth
    return change - blur(change, size / 10)  # as the guide takes off all that is broad
