"""What occludes a face, and what is known of it all the same."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from rafswap.analysis.face import Face, resize
from rafswap.analysis.glasses import UNDER_EYE
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.mesh import BROWS, IRISES, LEFT_EYE, LIPS, NOSE, OVAL, RIGHT_EYE, eye_span, polygon_mask, twins
from rafswap.imaging.arrays import Array, to_tensor
from rafswap.imaging.filters import blur, feather, smoothstep
from rafswap.networks.analysis.segmenter import Segment, Segmenter
from rafswap.runtime import beside, in_bfloat16


@dataclass(frozen=True)
class OcclusionConfig:
    """What counts as hidden on a source."""

    hidden_feature: float = 0.2  # the occluded share of an eye, a brow, the nose or the lips from which Gc is used
    clear_lens_brightness: tuple[float, float] = (0.7, 1.3)  # of the skin behind a lens, over the bare skin's
    iris_brightness: float = 0.8  # the most, over that of the skin behind the lens


@torch.inference_mode()
def segment(segmenter: Segmenter, pixels: Array) -> Array:
    """The probability of each `Segment` in a face's crop: H, W, 3."""
    with in_bfloat16(crop := beside(segmenter, to_tensor(resize(pixels, segmenter.config["size"])[None]))):
        scores = segmenter(crop)
    probabilities = scores[0].float().softmax(0).permute(1, 2, 0).contiguous().cpu().numpy()
    return cv2.resize(probabilities, pixels.shape[:2])


def with_occlusion(face: Face, probabilities: Array, in_photo: Array, least: float) -> Face:
    """Let Gs say how far the face shows, as the parser takes fingers for skin. Either can see hair or glasses."""
    parsed, parts = face.mask(*FACE) > 0, face.parts.copy()
    may_show = ~parsed & (polygon_mask(face.mesh, len(parts), OVAL) * in_photo > face.mask(Part.HAIR, Part.GLASSES))
    parts[parsed & (probabilities[..., Segment.OTHER] > least)] = Part.OTHER
    parts[parsed & (probabilities[..., Segment.HAIR] > least)] = Part.HAIR
    parts[may_show & (probabilities[..., Segment.FACE] > max(least, 1 - least))] = Part.SKIN
    return replace(face, parts=parts)


def eye_openings(face: Face) -> Array:
    """1 on the eyes and the roots of their lashes."""
    eyes = polygon_mask(face.mesh, len(face.parts), LEFT_EYE, RIGHT_EYE)
    return (blur(eyes, 0.012 * eye_span(face.mesh)) > 0.1).astype(np.float32)


def lenses_are_clear(face: Face, config: OcclusionConfig) -> bool:
    """Whether the skin under each eye has about the brightness of the bare skin, and the iris is darker."""
    grey = cv2.cvtColor(face.pixels, cv2.COLOR_RGB2GRAY)

    def level(where: Array) -> float:
        return cv2.mean(grey, (where > 0).view(np.uint8))[0] + 10

    skin = level(face.mask(Part.SKIN, Part.NOSE))
    below, irises = (
        np.array([level(polygon_mask(face.mesh, len(grey), outline)) for outline in pair])
        for pair in ([UNDER_EYE, twins()[UNDER_EYE].tolist()], IRISES)
    )
    darkest, brightest = config.clear_lens_brightness
    return bool(darkest < below.mean() / skin < brightest and (irises < config.iris_brightness * below).all())


def seen_through_lenses(face: Face, config: OcclusionConfig) -> Face:
    """A source whose eyes count as shown, if only clear glasses are in front of them."""
    behind = eye_openings(face) * face.mask(Part.GLASSES) > 0
    if not (behind.any() and lenses_are_clear(face, config)):
        return face
    return replace(face, parts=np.where(behind, np.uint8(Part.EYES), face.parts))


def occluded_shares(face: Face, features: Iterable[list[int]]) -> list[float]:
    """How much of each feature, given by its landmarks, is occluded."""
    hidden = blur(1 - face.mask(*FACE), 0.025 * eye_span(face.mesh))
    x, y = face.mesh[:, :2].astype(int).clip(0, len(hidden) - 1).T
    return [hidden[y[points], x[points]].mean() for points in features]


def hides_features(face: Face, config: OcclusionConfig) -> bool:
    return max(occluded_shares(face, (*BROWS, LEFT_EYE, RIGHT_EYE, NOSE, LIPS))) > config.hidden_feature


def known_part(face: Face) -> Array:
    """The visible face, less a margin in which hair strays and shadows fall."""
    span = eye_span(face.mesh)
    unshaded = feather(face.mask(*FACE), 0.04 * span) * smoothstep(blur(face.mask(Part.HAIR), 0.04 * span), 0.15, 0.03)
    return np.maximum(unshaded, feather(face.mask(Part.EYES), 0.015 * span))
