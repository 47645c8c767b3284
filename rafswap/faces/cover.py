"""What covers a face, and what is known of it all the same."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from rafswap.arrays import Array, to_tensor
from rafswap.faces.face import Face, resize
from rafswap.faces.filters import blur, feather
from rafswap.faces.glasses import UNDER_EYE
from rafswap.faces.mesh import BROWS, IRISES, LEFT_EYE, LIPS, RIGHT_EYE, area, eye_span, twins
from rafswap.faces.parts import FACE, Part
from rafswap.faces.regions import NOSE
from rafswap.networks.segmenter import Segmenter

CONVINCED = 0.5  # the least chance at which Gs leaves a pixel to the face


@torch.inference_mode()
def segment(segmenter: Segmenter, pixels: Array) -> Array:
    """The chance of each `Segment` in a face's crop: H, W, 3, at Gs's size."""
    crop = to_tensor(resize(pixels, segmenter.config["size"])[None])
    return segmenter(crop.to(segmenter.device))[0].softmax(0).permute(1, 2, 0).contiguous().cpu().numpy()


def with_cover(face: Face, chances: Array) -> Face:
    """A face whose parse keeps only what Gs also takes for face. The parser alone takes fingers for skin."""
    other, shown, hair = cv2.split(cv2.resize(chances, face.parts.shape))
    cover = np.where(hair > other, np.uint8(Part.HAIR), np.uint8(Part.OTHER))
    return replace(face, parts=np.where((shown < CONVINCED) & (face.mask(*FACE) > 0), cover, face.parts))


def eye_openings(face: Face) -> Array:
    """1 on the eyes and their lashes."""
    eyes = area(face.mesh, len(face.parts), LEFT_EYE, RIGHT_EYE)
    return (blur(eyes, 0.03 * eye_span(face.mesh)) > 0.06).astype(np.float32)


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
    return feather(face.mask(*FACE), 0.04 * eye_span(face.mesh))
