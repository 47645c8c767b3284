"""Refuse pictures that show nudity. These thresholds are no part of a model's config."""

from ast import literal_eval
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.landmarks import FaceAnalysis, predict_landmarks, within_photo
from rafswap.analysis.occlusion import segment
from rafswap.analysis.parts import FACE, Part
from rafswap.errors import ModelError, NudityError
from rafswap.geometry.crop import CropTransform
from rafswap.geometry.mesh import BROWS, OVAL, polygon_mask
from rafswap.geometry.warp import centres
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import scaled
from rafswap.imaging.photos import Photo
from rafswap.networks.analysis.segmenter import Segment
from rafswap.runtime import onnx_session

EXPOSED = {
    "ANUS_EXPOSED",
    "BUTTOCKS_EXPOSED",
    "FEMALE_BREAST_EXPOSED",
    "FEMALE_GENITALIA_EXPOSED",
    "MALE_GENITALIA_EXPOSED",
}
THRESHOLD = 0.5
SIZE = 320  # pixels across what the network sees
CLOSER_LOOK = 0.7  # a body under this share of the photo's longer side is screened again

# A finding is discounted only on a head that is confirmed and bare.
CONFIRMED = 0.6  # the least agreement between its landmarks and its parse
SKULL_WIDTH = 1.7  # the most, with the ears, in widths of the face
HEAD_MARGIN = 0.1  # of the head's size, by which a box may pass the head's own bounding box
ON_HEAD = 0.85  # the least share of the box's inscribed ellipse that is head
OCCLUDED = 0.02  # the most of the face, or of the head within the box, that something may cover


@cache
def classifier() -> tuple[onnxruntime.InferenceSession, list[int]]:
    """nudenet's network, and the rows of its output that score the exposed classes.

    nudenet's own code is not used: it keeps only each box's best class, and suppresses boxes across classes.
    """
    package = find_spec("nudenet")
    if not package or not package.origin:
        raise ModelError("The nudity check needs the nudenet package. Install it.")
    session = onnx_session(Path(package.origin).with_name("320n.onnx").read_bytes())
    numbers = {
        name: number for number, name in literal_eval(session.get_modelmeta().custom_metadata_map["names"]).items()
    }
    return session, [4 + numbers[name] for name in EXPOSED]


def findings(pixels: Array) -> list[Array]:
    """The four corners of each box in which any exposed class reaches the threshold."""
    session, exposed = classifier()
    extent = np.array(pixels.shape[1::-1])
    small = scaled(pixels, np.ceil(extent * SIZE / extent.max()))
    square = np.zeros((1, 3, SIZE, SIZE), np.float32)  # RGB, as it was trained
    square[0, :, : small.shape[0], : small.shape[1]] = small.transpose(2, 0, 1) / np.float32(255)
    boxes = session.run(None, {"images": square})[0][0]  # the middle, the size and each class's score, for each box
    boxes = boxes[:4, boxes[exposed].max(0) >= THRESHOLD].T * extent.max() / SIZE
    return [(box[:2] + box[2:] * [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]).clip(0, extent) for box in boxes]


def head_masks(pixels: Array, mesh: Array, crop: CropTransform, analyzer: FaceAnalyzer) -> tuple[Array, Array]:
    """Where a crop shows the head itself, without its neck or hanging hair, and where something may lie over it."""
    parts = predict_landmarks(analyzer.landmarker, pixels, crop)[1].argmax(-1)
    size, segments = len(parts), segment(analyzer.segmenter, crop.crop(pixels, len(parts)))
    points, (x, y) = crop.to_crop(mesh, size), centres(size)
    (left, _, _), (right, chin, _) = points.min(0), points.max(0)
    within_skull = (abs(x - (left + right) / 2) < SKULL_WIDTH / 2 * (right - left)) & (y < chin + 2)
    scalp = (parts == Part.HAIR) & (y < points[BROWS, 1].min())
    head = np.isin(parts, [*FACE, Part.EARS, Part.GLASSES]) | (segments[..., Segment.FACE] > 0.5) | scalp
    occluded = (segments[..., Segment.OTHER] > 0.5) & ~np.isin(parts, [Part.GLASSES, Part.EARS])
    shown = within_photo(pixels, crop, size) > 0
    return head & within_skull & shown, occluded & shown


def on_bare_head(corners: Array, pixels: Array, analysis: FaceAnalysis, analyzer: FaceAnalyzer) -> bool:
    """Whether a box holds nothing but a head, or a part of one. A bald head can score as nudity."""
    face = analysis.transform
    crop = CropTransform(face.centre - 0.25 * face.down, 1.35 * face.axis)  # with the skull and the ears
    if analysis.agreement < CONFIRMED or np.abs(crop.to_crop(corners.mean(0, keepdims=True), 2) - 1).max() > 1:
        return False
    head, occluded = head_masks(pixels, analysis.mesh, crop, analyzer)
    if not head.any():
        return False

    size, to_box = len(head), np.linalg.pinv((corners[[1, 3]] - corners[0]) / 2)
    in_box = (crop.to_photo(centres(size).reshape(2, -1).T, size) - corners.mean(0)) @ to_box  # it spans [-1, 1]
    low, high = in_box[head.ravel()].min(0), in_box[head.ravel()].max(0)
    ellipse = (np.hypot(*in_box.T) < 1).reshape(size, size)
    hull = cv2.fillConvexPoly(
        np.zeros((size, size), np.uint8), cv2.convexHull(cv2.findNonZero(head.view(np.uint8))), (1,)
    )
    # Gs is unsure of a head's rim.
    inner_face = cv2.erode(polygon_mask(crop.to_crop(analysis.mesh, size), size, OVAL), np.ones((5, 5))) > 0
    inner_head = (cv2.erode(hull, np.ones((11, 11))) > 0) & ellipse
    return bool(
        (np.maximum(low + 1, 1 - high) <= HEAD_MARGIN * (high - low)).all()
        and (head & ellipse).sum() > ON_HEAD * ellipse.sum()
        and all((where & occluded).sum() <= OCCLUDED * where.sum() for where in (inner_face, inner_head))
    )


def is_found(pixels: Array, analyzer: FaceAnalyzer, faces: list[FaceAnalysis]) -> bool:
    """Check the whole photo, and an upright crop of each person who is small in it or tilted by over 45°.

    `faces` are all the faces that the photo shows.
    """
    boxes = findings(pixels)
    for face in (analysis.transform for analysis in faces):
        body = CropTransform(face.centre + 4 * face.down, 6 * face.axis)
        if body.side < CLOSER_LOOK * max(pixels.shape) or face.axis[0] < abs(face.axis[1]):
            boxes += [body.to_photo(box, SIZE) for box in findings(body.crop(pixels, SIZE))]
    return not all(any(on_bare_head(box, pixels, face, analyzer) for face in faces) for box in boxes)


def refusal(name: str, kind: str = "photo") -> str:
    return (
        f"Refused {name}: it seems to show nudity. The check can be wrong, as it sometimes is about a hand or an arm. "
        f"Use a {kind} in which everyone is dressed."
    )


def screen(photo: Photo, analyzer: FaceAnalyzer, faces: list[FaceAnalysis]) -> None:
    if is_found(photo.pixels, analyzer, faces):
        raise NudityError(refusal(photo.name))
