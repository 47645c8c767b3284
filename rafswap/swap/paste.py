"""Put a finished face back into its photo (eq. 7)."""

from itertools import product

import cv2
import numpy as np

from rafswap.geometry.crop import CropTransform, resample, translation
from rafswap.imaging.arrays import Array
from rafswap.swap.detail import Detail

TILE = 256  # blended at a time, which bounds the memory that a huge face takes


def paste(
    photo: Array, levels: Array, transform: CropTransform, face: Array, mask: Array, detail: Detail | None = None
) -> None:
    """Blend a face into a photo, and its mask into `levels`, both uint8. Where that is 0, the pixel is untouched."""
    rows, columns = transform.bounds(photo.shape)
    rng, to_photo = np.random.default_rng(0), np.linalg.inv(transform.matrix(len(face)))
    if transform.side < len(face) / 1.4:  # a small face was worked on enlarged
        face = cv2.GaussianBlur(face, (0, 0), 0.3 * len(face) / transform.side)

    for top, left in product(range(rows.start, rows.stop, TILE), range(columns.start, columns.stop, TILE)):
        tile = np.s_[top : min(top + TILE, rows.stop), left : min(left + TILE, columns.stop)]
        back = translation(-left, -top) @ to_photo
        own = cv2.convertScaleAbs(resample(mask, back, photo[tile].shape, border=cv2.BORDER_CONSTANT), alpha=255)
        if not own.any():
            continue
        alpha = own / np.float32(255)
        blended = cv2.blendLinear(resample(face, back, own.shape, cv2.INTER_CUBIC), photo[tile], alpha, 1 - alpha)
        if detail:
            blended = cv2.add(blended, detail.at(back, alpha, rng), dtype=cv2.CV_8U)
        photo[tile], levels[tile] = blended, np.maximum(levels[tile], own)
