"""Log colour, in which light and pigment are sums."""

import cv2
import numpy as np
from torch import Tensor

from rafswap.imaging.arrays import Array

LOG_OFFSET = 0.08  # added to colours before the logarithm, so that black's noise stays small


LOG = np.log(np.arange(256, dtype=np.float32) / 255 + np.float32(LOG_OFFSET))


def to_log(pixels: Array) -> Array:
    return cv2.LUT(pixels, LOG)


def from_log(colour: Tensor) -> Tensor:
    return (colour.exp() - LOG_OFFSET) * 2 - 1
