"""Make a swapped face as sharp and as grainy as the photo that it goes into."""

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.face import Face
from rafswap.faces.filters import blur
from rafswap.faces.mesh import eye_span
from rafswap.faces.parts import Part

ALLOWANCE = 1.06  # cutting the crop out and pasting it back each soften it


def match_grain(raw: Array, target: Face, where: Array) -> Array:
    """Skin that is too clean, such as a stretched cheek's, borrows the target's grain. Then all is scaled to match."""
    span, skin = eye_span(target.mesh), target.mask(Part.SKIN, Part.NOSE) * where
    sigma = max(0.01 * span, 0.6)
    ours, theirs = (
        grey - blur(grey, sigma)
        for grey in (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) for pixels in (raw, target.pixels))
    )
    calm = float(np.median(np.append(np.abs(theirs[::4, ::4][skin[::4, ::4] > 0.5]), 0))) + 1e-3
    missing = np.sqrt((1 - np.square(blur(np.abs(ours), 0.04 * span) / (1.3 * calm))).clip(0))
    borrowed = theirs.clip(-2.5 * calm, 2.5 * calm) * missing * skin  # wrinkles and stubble stand out, and stay behind

    has, wants = ((np.abs(band) * where).sum() + 1 for band in (ours + borrowed, theirs))
    gain = float(np.clip((ALLOWANCE * wants / has) ** 1.3, 0.3, 1.6))
    levels = raw + cv2.merge([borrowed] * 3)
    return cv2.addWeighted(levels, gain, blur(levels, sigma), 1 - gain, 0, dtype=cv2.CV_8U)
