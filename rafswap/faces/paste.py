"""Put a finished face back into its photo (eq. 7)."""

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.align import Frame, resample, translation
from rafswap.faces.filters import ramp


def paper_mask(mask: Array, size: int) -> Array:
    """FMP's mask dilated as the authors do, and enlarged. It fades at the crop's edge, which would show in a photo."""
    fade = ramp(np.abs(np.linspace(-1, 1, len(mask), dtype=np.float32)), 1, 0.94)
    return cv2.resize(cv2.dilate(mask, np.ones((3, 3))) * fade * fade[:, None], (size, size))


def paste(photo: Array, frame: Frame, face: Array, mask: Array) -> tuple[Array, Array]:
    """The blended photo and its mask, both uint8. Where that mask is 0, the pixel is the photo's own."""
    rows, columns = frame.bounds(photo.shape)
    part = photo[rows, columns]
    back = translation(-columns.start, -rows.start) @ np.linalg.inv(frame.matrix(len(face)))
    if frame.side < len(face) / 1.4:  # a small face was worked on enlarged
        face = cv2.GaussianBlur(face, (0, 0), 0.3 * len(face) / frame.side)

    levels = np.zeros(photo.shape[:2], np.uint8)
    levels[rows, columns] = np.round(255 * resample(mask, back, part.shape, border=cv2.BORDER_CONSTANT).clip(0, 1))
    share = levels[rows, columns, None] / np.float32(255)
    blended = photo.copy()
    blended[rows, columns] = np.round(share * resample(face, back, part.shape, cv2.INTER_CUBIC) + (1 - share) * part)
    return blended, levels
