"""Smooth steps, blurs and changes of size."""

import cv2
import numpy as np

from rafswap.arrays import Array

BROAD = 64  # cells across a crop, which hold all of its broad light


def ramp(value: Array | float, start: float, end: float) -> Array:
    """Go smoothly from 0 at `start` to 1 at `end`."""
    share = np.clip((value - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def blur(image: Array, sigma: float) -> Array:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = max(1, round(2 * len(image) / sigma))
    return cv2.resize(cv2.GaussianBlur(scaled(image, (small, small)), (0, 0), 2), image.shape[:2])


def broad(image: Array, weight: Array, sigma: float) -> Array:
    """A wide blur that heeds only the pixels with weight."""
    weighted = cv2.merge([*(channel * weight for channel in cv2.split(image)), weight])
    small = scaled(weighted, (BROAD, BROAD))
    near = cv2.GaussianBlur(small, (0, 0), sigma * BROAD / len(image)) + 0.01 * small.mean((0, 1))
    return cv2.resize(near[..., :-1] / (near[..., -1:] + 1e-8), weight.shape)


def feather(mask: Array, width: float) -> Array:
    """Fade a mask out inside its own edge, over about `width` pixels."""
    return ramp(blur(mask, width / 2), 0.5, 0.98)


def scaled(image: Array, extent: Array | tuple[int, int]) -> Array:
    """A picture at another width and height. At most 64 pixels make one, so a huge photo costs no more than a large.

    It shrinks by halves, which OpenCV averages several times as fast as other ratios.
    """
    width, height = map(int, extent)
    ratio = max(image.shape[1] / width, image.shape[0] / height)
    for factor in (4, 2, 1) if ratio > 3.2 else (2, 1) if ratio > 1.2 else (1,):
        image = cv2.resize(image, (factor * width, factor * height))
    return image
