"""What the face parser tells apart."""

from enum import IntEnum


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


FACE = [Part.SKIN, Part.NOSE, Part.EYES, Part.BROWS, Part.LIPS, Part.MOUTH]
REGIONS = [Part.LIPS, Part.NOSE, Part.BROWS, Part.EYES]  # FRA's, in the paper's order
