"""Blurs."""

import cv2
import numpy as np
import pytest

from rafswap.imaging.filters import blur


@pytest.mark.parametrize("shape", [(60, 150), (150, 60, 3)])
def test_a_wide_blur_keeps_a_pictures_shape_and_is_round(shape):
    image = np.zeros(shape, np.float32)
    image[20:40, 20:40] = 1
    assert np.abs(blur(image, 6) - cv2.GaussianBlur(image, (0, 0), 6)).max() < 0.04
