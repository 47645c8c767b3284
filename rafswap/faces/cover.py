"""What covers a face, and what is known of it all the same."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from rafswap.arrays import Array, to_tensor
from rafswap.faces.face import Face, resize
from rafswap.faces.filters import blur, feather, ramp
from rafswap.faces.glasses import UNDER_EYE
from rafswap.faces.mesh import BROWS, IRISES, LEFT_EYE, LIPS, OVAL, RIGHT_EYE, area, eye_span, twins
from rafswap.faces.parts import FACE, Part
from rafswap.faces.regions import NOSE
from rafswap.networks.segmenter import Segment, Segmenter
from rafswap.runtime import beside


@torch.inference_mode()
def segment(segmenter: Segmenter, pixels: Array) -> Array:
    """The chance of each `Segment` in a face's crop: H, W, 3."""
    crop = to_tensor(resize(pixels, segmenter.config["size"])[None])
    chances = segmenter(beside(segmenter, crop))[0].softmax(0).permute(1, 2, 0).contiguous().cpu().numpy()
    return cv2.resize(chances, pixels.shape[:2])


def with_cover(face: Face, chances: Array, in_photo: Array) -> Face:
    """Let Gs say how far the face shows, as the parser takes fingers for skin. Either can see hair or glasses."""
    parsed, parts = face.mask(*FACE) > 0, face.parts.copy()
    may_show = ~parsed & (area(face.mesh, len(parts), OVAL) * in_photo > face.mask(Part.HAIR, Part.GLASSES))
    parts[parsed & (chances[..., Segment.OTHER] > 0.5)] = Part.OTHER
    parts[parsed & (chances[..., Segment.HAIR] > 0.5)] = Part.HAIR
    parts[may_show & (chances[..., Segment.FACE] > 0.5)] = Part.SKIN
    return replace(face, parts=parts)


def eye_openings(face: Face) -> Array:
    """1 on the eyes and the roots of their lashes."""
    eyes = area(face.mesh, len(face.parts), LEFT_EYE, RIGHT_EYE)
    return (blur(eyes, 0.012 * eye_span(face.mesh)) > 0.1).astype(np.float32)


def lenses_are_clear(face: Face) -> bool:
    """Whether the skin under each eye has about the brightness of the bare skin, and the iris is darker."""
    grey = cv2.cvtColor(face.pixels, cv2.COLOR_RGB2GRAY)

    def level(where: Array) -> float:
        return cv2.mean(grey, (where > 0).view(np.uint8))[0] + 10

    skin = level(face.mask(Part.SKIN, Part.NOSE))
    below, irises = (
        np.array([level(area(face.mesh, len(grey), outline)) for outline in pair])
        for pair in ([UNDER_EYE, twins()[UNDER_EYE].tolist()], IRISES)
    )
    return bool(0.7 < below.mean() / skin < 1.3 and (irises < 0.8 * below).all())


def seen_through_lenses(face: Face) -> Face:
    """A source whose eyes count as shown, if only clear glasses are in front of them."""
    behind = eye_openings(face) * face.mask(Part.GLASSES) > 0
    if not (behind.any() and lenses_are_clear(face)):
        return face
    return replace(face, parts=np.where(behind, np.uint8(Part.EYES), face.parts))


def hides_features(face: Face) -> bool:
    """Whether a fair part of an eye, a brow, the nose or the lips is covered."""
    hidden = blur(1 - face.mask(*FACE), 0.025 * eye_span(face.mesh))
    x, y = face.mesh[:, :2].astype(int).clip(0, len(hidden) - 1).T
    return any(hidden[y[points], x[points]].mean() > 0.2 for points in (*BROWS, LEFT_EYE, RIGHT_EYE, NOSE, LIPS))


def known_part(face: Face) -> Array:
    """The visible face, less a margin in which hair strays and shadows fall."""
    span = eye_span(face.mesh)
    unshaded = feather(face.mask(*FACE), 0.04 * span) * ramp(blur(face.mask(Part.HAIR), 0.04 * span), 0.15, 0.03)
    return np.maximum(unshaded, feather(face.mask(Part.EYES), 0.015 * span))
