"""Make a swapped face as sharp and as grainy as the photo that it goes into."""

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import eye_span
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur

PATCHES = 16  # across a crop, in the search for calm skin


def top_up(variance: Array) -> Array:
    """The gain of the grain that is to be added where a picture has only this share of the variance that it needs."""
    return np.sqrt((1 - variance).clip(0))


def match_grain(raw: Array, target: Face, where: Array, sharpness: float) -> Array:
    """Skin that is too clean, such as a stretched cheek's, borrows the target's grain. Then all is scaled to match."""
    span, skin = eye_span(target.mesh), target.mask(Part.SKIN, Part.NOSE) * where
    sigma = max(0.01 * span, 0.6)
    ours, theirs = (
        grey - blur(grey, sigma)
        for grey in (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) for pixels in (raw, target.pixels))
    )
    calm = float(np.median(np.append(np.abs(theirs[::4, ::4][skin[::4, ::4] > 0.5]), [0]))) + 1e-3
    missing = top_up(np.square(blur(np.abs(ours), 0.04 * span) / (1.3 * calm)))
    borrowed = theirs.clip(-2.5 * calm, 2.5 * calm) * missing * skin  # wrinkles and stubble stand out, and stay behind

    has, wants = ((np.abs(band) * where).sum() + 1 for band in (ours + borrowed, theirs))
    gain = float(np.clip((sharpness * wants / has) ** 1.3, 0.3, 1.6))
    levels = raw + cv2.merge([borrowed] * 3)
    return cv2.addWeighted(levels, gain, blur(levels, sigma), 1 - gain, 0, dtype=cv2.CV_8U)


def scatter(squares: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Fill planes with copies of their squares, each shifted, so that no pattern shows."""
    side, doubled = squares.shape[-1], np.tile(squares, (2, 2))
    shifts = rng.integers(side, size=(-(-shape[0] // side), -(-shape[1] // side), 2))
    filled = np.block([[doubled[:, y : y + side, x : x + side] for y, x in row] for row in shifts])
    return filled[:, : shape[0], : shape[1]]


def calm_patches(face: Face) -> Array:
    """The middles of patches that are all skin, or as much as any is."""
    skin = cv2.resize(face.mask(Part.SKIN), (PATCHES, PATCHES), interpolation=cv2.INTER_AREA)
    return (np.argwhere(skin >= skin.max() - 0.01)[:, ::-1] + 0.5) / PATCHES
