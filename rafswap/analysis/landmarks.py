"""From a detected head, or from earlier landmarks, to a face's mesh and parse."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from scipy.special import softmax

from rafswap.analysis.config import AnalysisConfig
from rafswap.analysis.face import Face
from rafswap.analysis.glasses import with_whole_glasses
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.crop import CropTransform, face_transform, head_transform, resample
from rafswap.geometry.mesh import BROWS, LEFT_EYE, LIPS, OVAL, RIGHT_EYE, five_points, mirror, polygon_mask
from rafswap.imaging.arrays import Array, to_tensor
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.runtime import beside, in_bfloat16


@dataclass(frozen=True, eq=False)
class FaceAnalysis:
    transform: CropTransform
    mesh: Array  # in the photo
    scores: Array  # each part's, in the crop
    agreement: float
    steady: bool  # whether the landmarks converged in one pass on a face crop

    @cached_property
    def head(self) -> CropTransform:
        return head_transform(five_points(self.mesh))

    @cached_property
    def face_probability(self) -> Array:
        return softmax(self.scores, -1)[..., FACE].sum(-1)

    @property
    def box(self) -> list[float]:
        """Left, top, right and bottom."""
        return [*self.mesh[:, :2].min(0), *self.mesh[:, :2].max(0)]


@torch.inference_mode()
def predict_landmarks(
    landmarker: FaceReader, pixels: Array, transform: CropTransform, mirrored: bool = False
) -> tuple[Array, Array]:
    """The mesh in the photo, and each part's score in the crop. A mirrored crop gives them other errors."""
    size = landmarker.config["size"]
    crop = transform.crop(pixels, size)
    with in_bfloat16(crops := beside(landmarker, to_tensor(crop[None, :, ::-1] if mirrored else crop[None]))):
        stages, scores = landmarker(crops)
    mesh, score = (stages[0, -1].float().cpu().numpy() + np.array([1, 1, 0])) * size / 2, scores[0]
    if mirrored:
        mesh, score = mirror(mesh, size), score.flip(-1)
    return transform.to_photo(mesh, size), score.float().permute(1, 2, 0).contiguous().cpu().numpy()


def parts_at(scores: Array, size: int) -> Array:
    """Each pixel's part, with smooth borders at any size."""
    fine = min(size, 512)
    parts, best = np.zeros((fine, fine), np.uint8), np.full((fine, fine), -np.inf, np.float32)
    for part in np.flatnonzero(np.bincount(scores.argmax(-1).ravel())):  # `argmax` is slow over so few
        score = cv2.resize(scores[..., part], (fine, fine))
        parts, best = np.maximum(parts, (score > best) * np.uint8(part)), np.maximum(best, score)
    return cv2.resize(parts, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)


def within_photo(pixels: Array, transform: CropTransform, size: int) -> Array:
    """1 where a crop lies within its photo, else 0."""
    height, width = pixels.shape[:2]
    corners = transform.to_crop(np.array([[0, 0], [width, 0], [width, height], [0, height]]), size)
    return polygon_mask(corners, size, [0, 1, 2, 3]).astype(np.uint8)


def cut_out(
    pixels: Array, transform: CropTransform, mesh: Array, scores: Array, size: int, config: AnalysisConfig
) -> Face:
    """The face in a crop. What the crop repeats beyond the photo's edge does not count as face."""
    parts = parts_at(with_whole_glasses(scores, transform.to_crop(mesh, len(scores)), config), size) * within_photo(
        pixels, transform, size
    )
    return Face(transform.crop(pixels, size, cv2.INTER_CUBIC), transform.to_crop(mesh, size), parts)


def whole_head(pixels: Array, transform: CropTransform, face: Face, size: int) -> tuple[CropTransform, Face]:
    """A face cropped again as FFHQ's and CelebA-HQ's are, with a blurred mirror image beyond the photo's edge."""
    mesh = transform.to_photo(face.mesh, len(face.parts))
    head = head_transform(five_points(mesh))
    across = transform.onto(len(face.parts), head, size)
    parts = resample(face.parts, across, (size, size), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    crop = head.crop(pixels, size, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    crop = np.where(within_photo(pixels, head, size)[..., None], crop, cv2.GaussianBlur(crop, (0, 0), 0.02 * size))
    return head, Face(crop, head.to_crop(mesh, size), parts)


def agreement(mesh: Array, parts: Array, config: AnalysisConfig) -> float:
    """How far the parser sees eyes or brows, and lips, where the mesh has them; 0 if it sees little face at all."""

    def share(outlines: list[list[int]], seen: list[Part]) -> float:
        inside = polygon_mask(mesh, len(parts), *outlines) > 0
        return float(np.isin(parts[inside], seen).mean()) if inside.any() else 0

    eyes, lips = share([LEFT_EYE, RIGHT_EYE], [Part.EYES, Part.GLASSES]), share([LIPS], [Part.LIPS, Part.MOUTH])
    brows = share([brow[:5] + brow[:4:-1] for brow in BROWS], [Part.BROWS])  # shut eyes are parsed as skin
    return (max(eyes, brows) + lips) / 2 * (share([OVAL], FACE) > config.least_face_share)


def refine(landmarker: FaceReader, pixels: Array, mesh: Array, config: AnalysisConfig) -> FaceAnalysis:
    """Refine landmarks on face crops until they converge, which usually takes one pass.

    Every second crop is mirrored, and the last two meshes are averaged if they agree.
    """
    for passes in range(1, config.most_passes + 1):
        transform, before = face_transform(mesh), mesh
        mesh, scores = predict_landmarks(landmarker, pixels, transform, mirrored=passes % 2 == 0)
        agreed = agreement(transform.to_crop(mesh, len(scores)), scores.argmax(-1), config)
        converged = np.linalg.norm((mesh - before)[:, :2], axis=1).mean() < config.converged_motion * transform.side
        if converged or agreed < config.hopeless_agreement:
            break
    mesh = 0.7 * mesh + 0.3 * before if converged else mesh
    return FaceAnalysis(transform, mesh, scores, agreed, passes == 1 and converged)


def analyse_head(
    landmarker: FaceReader, pixels: Array, head: CropTransform, config: AnalysisConfig
) -> FaceAnalysis | None:
    """The face where a detector saw one, from landmarks on a mirrored head crop. None for a false alarm."""

    best: FaceAnalysis | None = None
    for axis in (head.axis, -head.axis, head.down, -head.down):  # a detector may mistake which way is up
        if best and best.agreement >= (config.plausible_agreement if best.steady else config.sure_agreement):
            break
        mesh, scores = predict_landmarks(landmarker, pixels, CropTransform(head.centre, axis), mirrored=True)
        middle = scores[(slice(len(scores) // 4, -len(scores) // 4, 4),) * 2]
        if np.isin(middle.argmax(-1), FACE).mean() >= config.least_head_share:
            found = refine(landmarker, pixels, mesh, config)
            best = found if best is None or found.agreement > best.agreement else best
    return best if best and best.agreement >= config.plausible_agreement else None
