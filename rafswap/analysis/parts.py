"""What the face parser tells apart."""

from collections.abc import Iterable
from enum import IntEnum

import cv2
import numpy as np

from rafswap.imaging.arrays import Array


class Part(IntEnum):
    OTHER = 0
    SKIN = 1
    NOSE = 2
    EYES = 3
    BROWS = 4
    LIPS = 5
    MOUTH = 6  # its inside
    HAIR = 7
    GLASSES = 8
    EARS = 9
    NECK = 10


NEIGHBOUR = len(Part)  # in a parse, but not from the parser: another face
FACE = [Part.SKIN, Part.NOSE, Part.EYES, Part.BROWS, Part.LIPS, Part.MOUTH]
POWDERED = [Part.SKIN, Part.NOSE, Part.EYES, Part.BROWS]  # the face without its lips and mouth
REGIONS = [Part.LIPS, Part.NOSE, Part.BROWS, Part.EYES]  # FRA's, in the paper's order
REGION_COLOURS = dict(zip(REGIONS, [(220, 38, 127), (255, 176, 0), (0, 158, 115), (60, 130, 255)], strict=True))


def regions_of(parse: Array) -> Array:
    """FRA's masks: 4, H, W."""
    return np.stack([mask_of(parse, [region]) for region in REGIONS])


def mask_of(parse: Array, parts: Iterable[int]) -> Array:
    table = np.zeros(256, np.float32)
    table[list(parts)] = 1
    return cv2.LUT(parse, table)
