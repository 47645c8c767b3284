"""Moustaches and beards, which the parser takes for skin."""

from functools import cache, partial

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import mean_face, with_surround
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import to_log
from rafswap.imaging.filters import blur, smoothstep, weighted_blur

SIZE = 128  # pixels across the crop in which they are measured
BARE = [9, 151, 6, 197, 117, 118, 101, 346, 347, 330]  # the forehead, the nose's bridge and the upper cheeks
MOUSTACHE = [165, 167, 92, 391, 393, 322]
CHIN = [199, 208, 428, 175, 32, 262, 171, 396]
# What each sign of hair counts and the most of it that does: darkness, greyness and roughness, all in log colour.
SIGN_WEIGHTS, SIGN_LIMITS = (1, 5, 5), ((0, -0.03, 0), (0.6, 0.12, 0.06))


def facial_hair(face: Face) -> tuple[float, float]:
    """How unlike its bare skin a face's upper lip and chin are. The face should be in flat light."""
    small = face.resized(SIZE)
    colour, skin = to_log(small.pixels), small.mask(Part.SKIN, Part.NOSE)
    brightness = colour.mean(-1)
    signs = np.dstack([-brightness, colour[..., 1] - colour[..., 0], abs(brightness - blur(brightness, 0.8))])
    signs, found = weighted_blur(signs, cv2.erode(skin, np.ones((3, 3))), partial(blur, sigma=1.2), 1e-4)
    x, y = small.mesh[:, :2].astype(int).clip(0, SIZE - 1).T
    signs, shown = signs[y, x], found[y, x, 0] > 0.1

    def score(points: list[int]) -> float:
        if shown[points].sum() < 2 or not shown[BARE].any():
            return 0
        hairy = np.median(signs[points][shown[points]], 0)
        bare = np.quantile(signs[BARE][shown[BARE]], 0.75, 0)  # its darker spots, since dark skin shines much
        return float(np.clip(hairy - bare, *SIGN_LIMITS) @ SIGN_WEIGHTS)

    return score(MOUSTACHE), score(CHIN)


@cache
def hair_zones() -> tuple[Array, Array]:
    """For each point `with_surround`, how far a moustache can reach it, and how far a full beard can."""
    x, y, _ = (with_surround(mean_face()) - mean_face()[2]).T  # from the base of the nose
    lower_face = smoothstep(y + 0.35 * (abs(x) - 0.25).clip(0), -0.07, 0.01)
    return lower_face * smoothstep(abs(x), 0.66, 0.52) * smoothstep(y, 0.36, 0.24), lower_face
