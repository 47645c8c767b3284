"""Whether two detections are one face, and whose each pixel is where two faces meet."""

from dataclasses import replace

import cv2
import numpy as np

from rafswap.analysis.config import AnalysisConfig
from rafswap.analysis.face import Face
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.parts import NEIGHBOUR
from rafswap.geometry.crop import CropTransform, resample
from rafswap.imaging.arrays import Array


def largest(analyses: list[FaceAnalysis]) -> FaceAnalysis:
    return max(analyses, key=lambda analysis: analysis.transform.side)


def distance(first: CropTransform, second: CropTransform) -> float:
    return float(np.hypot(*(first.centre - second.centre)))


def same_face(first: CropTransform, second: CropTransform, config: AnalysisConfig) -> bool:
    small, large = sorted([first.side, second.side])
    return distance(first, second) < config.same_face_distance * large and small > config.same_face_size * large


def explains(known: FaceAnalysis, head: CropTransform, config: AnalysisConfig) -> bool:
    """Whether a detection is of a known face, or of a patch of it: seen too closely, an eye or a cheek can pass."""
    inside = (
        head.side < config.patch_size * known.head.side
        and claim(known, CropTransform(head.centre, head.axis / 6), 8).mean() > config.patch_claim
    )
    return bool(inside) or same_face(head, known.head, config)


def repeats(analysis: FaceAnalysis, known: FaceAnalysis, config: AnalysisConfig) -> bool:
    """Whether an analysis is of a face that is known, or takes a part of one for a face of its own."""
    if same_face(analysis.head, known.head, config):
        return True
    small, large = sorted([analysis, known], key=lambda one: one.transform.side)
    if distance(small.transform, large.transform) > config.overlap_distance * large.transform.side:
        return False
    first, second = (one.mesh[[468, 473, 4, 13], :2] for one in (small, large))  # irises, nose and mouth
    shares = (
        np.linalg.norm(first[:, None] - second, axis=-1).min() < config.shared_feature_distance * large.transform.side
    )
    return bool(shares or analysis.agreement < config.sure_agreement)


def touch(first: CropTransform, second: CropTransform) -> bool:
    return distance(first, second) < (first.side + second.side) / 2


def claim(analysis: FaceAnalysis, transform: CropTransform, size: int) -> Array:
    """How strongly a face claims each pixel of a crop: as far as its parse is sure, and more towards its middle."""
    sure = analysis.face_probability
    middle = analysis.transform.to_crop(analysis.mesh, len(sure)).mean(0)[1::-1, None, None]
    inside = 1 - np.linalg.norm(np.indices(sure.shape) - middle, axis=0) / len(sure)
    across = analysis.transform.onto(len(sure), transform, size)
    return resample((sure * inside).astype(np.float32), across, (size, size), border=cv2.BORDER_CONSTANT)


def without_neighbours(
    face: Face, transform: CropTransform, own: FaceAnalysis, everyone: list[FaceAnalysis], config: AnalysisConfig
) -> Face:
    """Mark the other faces in a crop, so that an edit of one face never paints over another."""
    size = len(face.parts)
    others = [claim(other, transform, size) for other in everyone if other is not own and touch(other.head, own.head)]
    if not others:
        return face
    theirs = np.maximum.reduce(others) > np.maximum(claim(own, transform, size), config.neighbour_claim)
    return replace(face, parts=np.where(theirs, np.uint8(NEIGHBOUR), face.parts))
