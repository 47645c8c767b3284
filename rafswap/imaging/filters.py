"""Smooth steps, blurs and changes of size."""

from collections.abc import Callable

import cv2
import numpy as np

from rafswap.imaging.arrays import Array

BROAD = 64  # cells across a crop, which hold all of its broad light


def smoothstep(value: Array | float, start: Array | float, end: float) -> Array:
    """Go smoothly from 0 at `start` to 1 at `end`."""
    t = np.clip((value - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def blur(image: Array, sigma: float) -> Array:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = scaled(image, np.maximum(1, np.round(2 * np.array(image.shape[1::-1]) / sigma)))
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), 2), image.shape[1::-1])


def weighted_blur(image: Array, weight: Array, smooth: Callable[[Array], Array], floor: float) -> tuple[Array, Array]:
    """The mean of the pixels with weight under the filter `smooth`, and the weight that it found (H, W, 1).

    The mean fades to 0 where that weight falls to about `floor`.
    """
    sums = smooth(cv2.merge([*(channel * weight for channel in cv2.split(image)), weight]))
    return sums[..., :-1] / (sums[..., -1:] + floor), sums[..., -1:]


def broad(image: Array, weight: Array, sigma: float) -> Array:
    """A wide weighted blur of a square. Far from any weight it gives the overall mean."""

    def smooth(sums: Array) -> Array:
        small = scaled(sums, (BROAD, BROAD))
        return cv2.GaussianBlur(small, (0, 0), sigma * BROAD / len(image)) + 0.01 * small.mean((0, 1))

    return cv2.resize(weighted_blur(image, weight, smooth, 1e-8)[0], weight.shape)


def feather(mask: Array, width: float) -> Array:
    """Fade a mask out inside its own edge, over about `width` pixels."""
    return smoothstep(blur(mask, width / 2), 0.5, 0.98)


def scaled(image: Array, extent: Array | tuple[int, int]) -> Array:
    """A picture at another width and height. At most 64 pixels make one, so a huge photo costs no more than a large.

    It shrinks by halves, which OpenCV averages several times as fast as other ratios.
    """
    width, height = map(int, extent)
    ratio = max(image.shape[1] / width, image.shape[0] / height)
    for factor in (4, 2, 1) if ratio > 3.2 else (2, 1) if ratio > 1.2 else (1,):
        image = cv2.resize(image, (factor * width, factor * height))
    return image
