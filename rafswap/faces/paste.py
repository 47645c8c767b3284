"""Put a finished face back into its photo (eq. 7)."""

from itertools import product

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.align import Frame, resample, translation
from rafswap.faces.detail import Detail
from rafswap.faces.filters import ramp

TILE = 256  # blended at a time, which bounds the memory that a huge face takes


def paper_mask(mask: Array, size: int) -> Array:
    """FMP's mask dilated as the authors do, and enlarged. It fades at the crop's edge, which would show in a photo."""
    fade = ramp(np.abs(np.linspace(-1, 1, len(mask), dtype=np.float32)), 1, 0.94)
    return cv2.resize(cv2.dilate(mask, np.ones((3, 3))) * fade * fade[:, None], (size, size))


def paste(photo: Array, levels: Array, frame: Frame, face: Array, mask: Array, detail: Detail | None = None) -> None:
    """Blend a face into a photo, and its mask into `levels`, both uint8. Where that is 0, the pixel is untouched."""
    rows, columns = frame.bounds(photo.shape)
    rng, to_photo = np.random.default_rng(0), np.linalg.inv(frame.matrix(len(face)))
    if frame.side < len(face) / 1.4:  # a small face was worked on enlarged
        face = cv2.GaussianBlur(face, (0, 0), 0.3 * len(face) / frame.side)

    for top, left in product(range(rows.start, rows.stop, TILE), range(columns.start, columns.stop, TILE)):
        tile = np.s_[top : min(top + TILE, rows.stop), left : min(left + TILE, columns.stop)]
        back = translation(-left, -top) @ to_photo
        own = cv2.convertScaleAbs(resample(mask, back, photo[tile].shape, border=cv2.BORDER_CONSTANT), alpha=255)
        if not own.any():
            continue
        share = own / np.float32(255)
        blended = cv2.blendLinear(resample(face, back, own.shape, cv2.INTER_CUBIC), photo[tile], share, 1 - share)
        if detail:
            blended = cv2.add(blended, detail.at(back, share, rng), dtype=cv2.CV_8U)
        photo[tile], levels[tile] = blended, np.maximum(levels[tile], own)
