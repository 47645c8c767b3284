"""The skin and the eyes behind clear glasses, which the parser counts as glasses."""

from dataclasses import replace

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.glasses import UNDER_EYE, both
from rafswap.analysis.occlusion import lenses_are_clear
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import LEFT_EYE, OVAL, RIGHT_EYE, eye_span, polygon_mask
from rafswap.imaging.colour import to_log
from rafswap.makeup.config import MakeupConfig


def through_lenses(face: Face, config: MakeupConfig) -> Face:
    """Only the frames stay glasses. They are what is not of the skin's colour, except close to the eyes."""
    glasses, size = face.parts == Part.GLASSES, len(face.parts)
    if not (glasses.any() and lenses_are_clear(face, config.lenses)):
        return face
    eyes, colour = polygon_mask(face.mesh, size, LEFT_EYE, RIGHT_EYE) > 0, to_log(face.pixels)
    change = colour - np.median(colour[::2, ::2][both(face.mesh, size, UNDER_EYE)[::2, ::2] > 0], 0)
    brighter = change.mean(-1)
    from_eye = cv2.distanceTransform((~eyes).view(np.uint8), cv2.DIST_L2, 3) / eye_span(face.mesh)
    frame = (abs(brighter) > config.frame_brightness) | (np.ptp(change, axis=-1) > config.frame_hue)
    skin = glasses & (polygon_mask(face.mesh, size, OVAL) > 0) & (~frame | (from_eye < config.frame_distance))
    return replace(face, parts=np.where(skin, np.where(eyes, Part.EYES, Part.SKIN), face.parts).astype(np.uint8))
