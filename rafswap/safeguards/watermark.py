"""An invisible pattern in a swapped face's brightness, and its detection.

The pattern lies on the mean face, so the landmarks find it again after a crop, a turn or a resize. Its grid, its seed
and its band are a released format: another pattern needs another version, and this one must still be found.
"""

import hashlib
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import logsumexp

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE
from rafswap.geometry.mesh import (
    LEFT_EYE,
    MOUTH,
    OVAL,
    RIGHT_EYE,
    eye_span,
    mean_face,
    polygon_mask,
    with_surround,
    yaw_degrees,
)
from rafswap.geometry.warp import render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, feather, scaled

VERSION = 1
CELLS, DENSITY = 144, 80  # across the pattern, and in an eye span
BAND = (0.9, 2.0)  # the two blurs, in cells, whose difference keeps the pattern's frequencies

TEXTURE_SHARE = 0.5  # the pattern's deviation over that of the skin's own texture in the band
LEVELS = (0.45, 2.1)  # the least and the most of that deviation
ROOM = 0.9  # how much of the skin's own texture in the band gives way, so that the two together are no rougher
FEATURE = 3.5  # deviations of the pattern, beyond which a line or a freckle is no texture, and stays
TURNED_GAIN = 0.006  # for each degree of yaw, since a turned head shows less skin and its landmarks are less sure

WHITENING = (0.5, 1.0)  # as `BAND`. Skin has less texture in finer bands, so detection favours those
PATCHES = 6  # across the pattern
REACH, PATCH_REACH = 2, 4  # the cells by which the landmarks may be off: all together, and in each patch beyond that
PATCH_ERROR = 0.8  # the usual one, in cells
EXPECTED = 2.0  # a faintly marked patch's correlation, in deviations of an unmarked one's
THRESHOLD = 11.0  # the score from which a face counts as marked


def layout() -> Array:
    """Where each point `with_surround` lies on the pattern."""
    return (with_surround(mean_face()) * DENSITY + (CELLS / 2, CELLS / 2, 0)).astype(np.float32)


def band(image: Array) -> Array:
    return blur(image, BAND[0]) - blur(image, BAND[1])


@cache
def skin() -> Array:
    """1 on the face, and 0 in the eyes and the mouth."""
    return feather(polygon_mask(layout(), CELLS, OVAL) - polygon_mask(layout(), CELLS, LEFT_EYE, RIGHT_EYE, MOUTH), 3)


@cache
def pattern(version: int = VERSION) -> Array:
    """Noise of deviation 1 on the `skin`. A hash never changes, as a generator may."""
    noise = np.frombuffer(hashlib.shake_128(f"RAFSwap watermark {version}".encode()).digest(CELLS**2), np.uint8)
    noise = band(noise.reshape(CELLS, CELLS).astype(np.float32))
    return 1.25 * np.tanh(noise / noise.std()) / 0.785 * skin()  # without peaks, which would be seen first


def watermark(pixels: Array, mesh: Array) -> Array:
    """The levels to add to each channel of a square crop. Skin with more texture of its own hides more."""
    size = round(len(pixels) * DENSITY / eye_span(mesh))
    own = band(scaled(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (size, size)))
    texture = blur(cv2.erode(blur(abs(own), 2), np.ones((7, 7))), 2)  # an edge hides nothing beside it
    grid = render(layout()[:, :2], with_surround(mesh * (size / len(pixels))), size)
    deviation = np.clip(2.5 * TEXTURE_SHARE * texture, *LEVELS) * np.float32(1 + TURNED_GAIN * abs(yaw_degrees(mesh)))
    displaced = ROOM * own / (1 + (own / (FEATURE * deviation)) ** 2)
    levels = warp(pattern(), grid) * deviation - warp(skin(), grid, cv2.INTER_LINEAR) * displaced
    if size > len(pixels):
        return scaled(levels, pixels.shape[:2])
    return cv2.resize(levels, pixels.shape[:2], interpolation=cv2.INTER_CUBIC)


def with_watermark(pixels: Array, levels: Array) -> Array:
    return cv2.add(pixels, cv2.merge([levels] * 3), dtype=cv2.CV_8U)


def residual(face: Face) -> Array:
    """A face's fine brightness on the pattern's grid, with more weight where its skin is calm."""
    size = round(1.5 * len(face.pixels) * DENSITY / eye_span(face.mesh))
    grey = cv2.cvtColor(face.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grid = render(with_surround(face.mesh)[:, :2], layout(), CELLS)
    grey = warp(scaled(grey, (size, size)), grid * (size / len(grey))) if size < len(grey) else warp(grey, grid)
    fine = blur(grey, WHITENING[0]) - blur(grey, WHITENING[1])
    spread = blur(abs(fine), 2) + 0.1
    return (
        np.tanh(fine / (1.5 * spread))
        * np.minimum(1, 1 / spread) ** 0.5
        * warp(face.mask(*FACE), grid, cv2.INTER_LINEAR)
    )


def score(fine: Array, version: int = VERSION) -> float:
    """How strongly a `residual` holds the pattern or its mirror image.

    It is the log of a likelihood ratio over all the ways in which the landmarks may be off: the whole face by up to
    `REACH` cells, and each patch by one more.
    """
    wanted, far, patches = pattern(version), REACH + PATCH_REACH, (PATCHES, CELLS // PATCHES) * 2
    wanted = (wanted - blur(wanted, WHITENING[1])).reshape(patches)
    prior = np.exp(-np.hypot(*np.ogrid[(slice(-PATCH_REACH, PATCH_REACH + 1),) * 2]) / PATCH_ERROR)
    evidence = []
    for seen in (fine, fine[:, ::-1]):
        shifted = sliding_window_view(np.pad(seen, far), (CELLS, CELLS))
        sums = np.einsum("yxaibj,aibj->abyx", shifted.reshape(*shifted.shape[:2], *patches), wanted)
        variances = np.square(sums).mean((2, 3), keepdims=True)  # nearly all shifts are wrong ones
        gain = EXPECTED / np.sqrt(np.quantile(variances, 0.8) + 1e-3)
        ratios = sliding_window_view(gain * sums - gain**2 * variances / 2, prior.shape, (2, 3))
        evidence.append(logsumexp(ratios, (4, 5), prior / prior.sum()).sum((0, 1)))
    return float(logsumexp(evidence) - np.log(np.size(evidence)))
