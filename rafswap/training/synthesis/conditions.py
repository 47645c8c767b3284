"""Light and wear that change how a face was photographed, and hide none of it."""

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import smoothstep
from rafswap.training.synthesis.augment import smooth_noise


def slope(rng: Generator, size: int) -> Array:
    """The distance from the middle of a square of side 1, in a random direction and along a slightly bent path."""
    angle, (y, x) = rng.uniform(0, 2 * np.pi), np.indices((size, size), np.float32) / size - 0.5
    bend = rng.uniform(0, 0.03) * smooth_noise(rng, size, 4)[..., 0]
    return (x * np.cos(angle) + y * np.sin(angle) + bend).astype(np.float32)


def cast_shadow(rng: Generator, image: Array) -> Array:
    """The shadow of slats, of leaves, or of one edge."""
    size, kind = len(image), rng.integers(3)
    if kind == 0:
        pattern = np.sin(slope(rng, size) * rng.uniform(15, 80) + rng.uniform(0, 2 * np.pi)) + rng.normal(0, 0.3)
    elif kind == 1:
        pattern = smooth_noise(rng, size, int(rng.integers(3, 12)))[..., 0] + rng.normal(0, 0.4)
    else:
        pattern = 10 * slope(rng, size) + rng.normal(0, 1.5)
    softness = np.exp(rng.uniform(-2.5, 0))
    shade = rng.uniform(0.2, 0.7) * np.exp(rng.normal(0, 0.07, 3))
    return image * (shade + (rng.uniform(0.95, 1.35) - shade) * smoothstep(pattern, -softness, softness)[..., None])


def coloured_lamps(rng: Generator, image: Array) -> Array:
    first, second = (colour / colour.max() * rng.uniform(0.8, 1.4) for colour in rng.uniform(0.15, 1, (2, 3)))
    width = rng.uniform(0.05, 0.5)
    between = smoothstep(slope(rng, len(image)) + rng.normal(0, 0.1), -width, width)[..., None]
    grey = image.mean(-1, keepdims=True)
    return (image + rng.uniform(0, 0.6) * (grey - image)) * (first + between * (second - first))


def faded(rng: Generator, image: Array) -> Array:
    """An old print, whose blacks are grey and whose dyes have turned."""
    grey = image.mean(-1, keepdims=True)
    black, white = rng.uniform(0.05, 0.4) + rng.normal(0, 0.03, 3), rng.uniform(0.7, 1) + rng.normal(0, 0.06, 3)
    return black + (white - black) * (grey + max(rng.uniform(-0.4, 0.8), 0) * (image - grey))


def badly_exposed(rng: Generator, image: Array) -> Array:
    if rng.random() < 0.5:
        return (image - rng.uniform(0.3, 0.55)) * rng.uniform(1.3, 2.2) + 0.5
    return image * rng.uniform(0.18, 0.5) + rng.uniform(0, 0.02) * rng.standard_normal(image.shape, np.float32)


def scratched(rng: Generator, image: Array) -> Array:
    """Creases and dust, as thin as a hair and mostly paler than the picture."""
    size = len(image)
    marks = np.zeros((2 * size, 2 * size), np.uint8)
    for _ in range(rng.integers(2, 16)):
        steps = rng.normal(0, 0.15, 2) + rng.normal(0, 0.03, (rng.integers(2, 9), 2))
        path = 2 * size * (rng.uniform(0, 1, 2) + steps.cumsum(0) - steps.sum(0) / 2)
        cv2.polylines(marks, [path.astype(np.int32)], False, (int(rng.integers(90, 256)),), int(rng.integers(1, 4)))
    for speck in rng.integers(2 * size, size=(rng.integers(80), 2)).tolist():
        cv2.circle(marks, speck, int(rng.integers(1, 4)), (int(rng.integers(90, 256)),), -1)
    alpha = cv2.resize(marks, (size, size), interpolation=cv2.INTER_AREA)[..., None] / np.float32(255)
    return image + alpha * ((0.95 if rng.random() < 0.8 else 0.1) - image)


PROBABILITIES = {cast_shadow: 0.25, coloured_lamps: 0.08, badly_exposed: 0.08, faded: 0.1, scratched: 0.08}


def in_hard_conditions(rng: Generator, pixels: Array) -> Array:
    """A square picture with any of these. About half stay as they are."""
    image = pixels / np.float32(255)
    for change, probability in PROBABILITIES.items():
        if rng.random() < probability:
            image = change(rng, image).clip(0, 1)
    return (image * 255).round().astype(np.uint8)
