"""Smooth steps, blurs and changes of size."""

import cv2
import numpy as np

from rafswap.arrays import Array


def ramp(value: Array | float, start: float, end: float) -> Array:
    """Go smoothly from 0 at `start` to 1 at `end`."""
    share = np.clip((value - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def blur(image: Array, sigma: float) -> Array:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = max(1, round(2 * len(image) / sigma))
    shrunk = cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(shrunk, (0, 0), 2), image.shape[:2])


def feather(mask: Array, width: float) -> Array:
    """Fade a mask out inside its own edge, over about `width` pixels."""
    return ramp(blur(mask, width / 2), 0.5, 0.98)


def scaled(image: Array, extent: Array) -> Array:
    """A picture at another width and height. At most 64 pixels make one, so a huge photo costs no more than a large."""
    width, height = map(int, extent)
    if width >= image.shape[1] and height >= image.shape[0]:
        return cv2.resize(image, (width, height))
    if image.shape[1] > 5 * width and image.shape[0] > 5 * height:
        image = cv2.resize(image, (4 * width, 4 * height))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
