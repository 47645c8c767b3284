"""Refuse pictures that show nudity."""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from nudenet import NudeDetector

from rafswap.arrays import Array
from rafswap.errors import NudityError
from rafswap.faces.align import Frame
from rafswap.faces.filters import scaled
from rafswap.photos import Photo
from rafswap.runtime import onnx_session

EXPOSED = {
    "ANUS_EXPOSED",
    "BUTTOCKS_EXPOSED",
    "FEMALE_BREAST_EXPOSED",
    "FEMALE_GENITALIA_EXPOSED",
    "MALE_GENITALIA_EXPOSED",
}
THRESHOLD = 0.5
SIZE = 320  # what the classifier sees


class SiftedSession:
    """Hands nudenet only the boxes that can matter. It would go through all 2,100 in Python, to the same end."""

    def __init__(self) -> None:
        self.session = onnx_session(files("nudenet").joinpath("320n.onnx").read_bytes())

    def run(self, names: None, inputs: dict[str, Array]) -> list[Array]:
        (boxes,) = self.session.run(names, inputs)  # 1, the box and each class's score, boxes
        scores = boxes[0, 4:].max(0)
        return [boxes[..., scores >= min(THRESHOLD, np.sort(scores)[-2])]]  # nudenet squeezes a single box away


@cache
def classifier() -> NudeDetector:
    detector = NudeDetector()
    detector.onnx_session = SiftedSession()
    return detector


def check(pixels: Array, name: str) -> None:
    extent = np.array(pixels.shape[1::-1])
    small = scaled(pixels, np.ceil(extent * SIZE / extent.max()))
    findings = classifier().detect(cv2.cvtColor(small, cv2.COLOR_RGB2BGR))
    if any(found["class"] in EXPOSED and found["score"] >= THRESHOLD for found in findings):
        raise NudityError(f"Refused {name}: it seems to show nudity. Use a photo in which everyone is dressed.")


def screen(photo: Photo) -> None:
    check(photo.pixels, photo.name)


def screen_body(photo: Photo, face: Frame) -> None:
    """Look again at a person who is too small in the whole photo for the classifier, or is not upright."""
    body = Frame(face.centre + 4 * face.down, 6 * face.axis)
    if body.side < 0.7 * max(photo.pixels.shape) or face.axis[0] < abs(face.axis[1]):
        check(body.crop(photo.pixels, SIZE), photo.name)
