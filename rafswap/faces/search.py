"""Which faces a photo shows, and whose each pixel is where two of them meet."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.special import softmax

from rafswap.arrays import Array
from rafswap.faces.align import Frame, resample
from rafswap.faces.analyse import SURE, Reading, read_face
from rafswap.faces.detect import Detector
from rafswap.faces.face import Face
from rafswap.faces.parts import FACE, NEIGHBOUR
from rafswap.networks.reader import FaceReader
from rafswap.photos import Photo


def find_faces(detector: Detector, reader: FaceReader, photo: Photo, everyone: bool) -> list[Reading]:
    """Faces from left to right. Without `everyone`, the search ends once the largest and its neighbours are known."""
    found: list[Reading] = []
    tried: list[Frame] = []
    for scale, heads in detector.search(photo.pixels):
        for head in heads:
            if any(same_face(head, one) for one in tried) or any(explains(known, head) for known in found):
                continue
            if found and not everyone and not rivals(head, largest(found).head):
                continue
            tried.append(head)
            reading = read_face(reader, photo.pixels, head)
            if reading and photo.shows(reading.mesh) and not any(repeats(reading, known) for known in found):
                found.append(reading)
        if found and not everyone and largest(found).frame.side * scale > 28:  # a larger one was not too small to see
            break
    return sorted(found, key=lambda reading: (sum(reading.box[::2]), reading.box[1]))


def largest(readings: list[Reading]) -> Reading:
    return max(readings, key=lambda reading: reading.frame.side)


def distance(first: Frame, second: Frame) -> float:
    return float(np.hypot(*(first.centre - second.centre)))


def same_face(first: Frame, second: Frame) -> bool:
    small, large = sorted([first.side, second.side])
    return distance(first, second) < 0.14 * large and small > 0.5 * large


def explains(known: Reading, head: Frame) -> bool:
    """Whether a detection is of a known face, or of a patch of it: seen too closely, an eye or a cheek can pass."""
    inside = head.side < 0.7 * known.head.side and claim(known, Frame(head.centre, head.axis / 6), 8).mean() > 0.4
    return bool(inside) or same_face(head, known.head)


def repeats(reading: Reading, known: Reading) -> bool:
    """Whether a reading is of a face that is known, or takes a part of one for a face of its own."""
    if same_face(reading.head, known.head):
        return True
    small, large = sorted([reading, known], key=lambda one: one.frame.side)
    if distance(small.frame, large.frame) > 0.4 * large.frame.side:
        return False
    first, second = (one.mesh[[468, 473, 4, 13], :2] for one in (small, large))  # irises, nose and mouth
    shares = np.linalg.norm(first[:, None] - second, axis=-1).min() < 0.06 * large.frame.side
    return bool(shares or reading.agreement < SURE)


def touch(first: Frame, second: Frame) -> bool:
    return distance(first, second) < (first.side + second.side) / 2


def rivals(head: Frame, best: Frame) -> bool:
    return head.side > 0.75 * best.side or touch(head, best)


def claim(reading: Reading, frame: Frame, size: int) -> Array:
    """How strongly a face claims each pixel of a crop: as far as its parse is sure, and more towards its middle."""
    sure = softmax(reading.scores, -1)[..., FACE].sum(-1)
    middle = reading.frame.to_crop(reading.mesh, len(sure)).mean(0)[1::-1, None, None]
    inside = 1 - np.linalg.norm(np.indices(sure.shape) - middle, axis=0) / len(sure)
    across = frame.matrix(size) @ np.linalg.inv(reading.frame.matrix(len(sure)))
    return resample((sure * inside).astype(np.float32), across, (size, size), border=cv2.BORDER_CONSTANT)


def without_neighbours(face: Face, frame: Frame, own: Reading, everyone: list[Reading]) -> Face:
    """Mark the other faces in a crop, so that an edit of one face never paints over another."""
    size = len(face.parts)
    others = [claim(other, frame, size) for other in everyone if other is not own and touch(other.head, own.head)]
    if not others:
        return face
    theirs = np.maximum.reduce(others) > np.maximum(claim(own, frame, size), 0.25)
    return replace(face, parts=np.where(theirs, np.uint8(NEIGHBOUR), face.parts))
