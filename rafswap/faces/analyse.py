"""From a detected head to its face: align, mesh and parse."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch

from rafswap.arrays import Array, to_tensor
from rafswap.faces.align import Frame, face_frame, head_frame, resample
from rafswap.faces.face import Face
from rafswap.faces.glasses import with_whole_glasses
from rafswap.faces.mesh import LEFT_EYE, LIPS, OVAL, RIGHT_EYE, area, five_points, mirror
from rafswap.faces.parts import FACE, Part
from rafswap.networks.reader import FaceReader
from rafswap.runtime import beside

SMALLEST_CROP, LARGEST_CROP = 256, 640
HOPELESS, PLAUSIBLE, SURE = 0.05, 0.3, 0.75  # levels of `agreement`


@dataclass(frozen=True, eq=False)
class Reading:
    frame: Frame
    mesh: Array  # in the photo
    scores: Array  # in the frame
    agreement: float
    steady: bool  # whether the first close look confirmed the wide one

    @cached_property
    def head(self) -> Frame:
        return head_frame(five_points(self.mesh))

    @property
    def box(self) -> list[float]:
        """Left, top, right and bottom."""
        return [*self.mesh[:, :2].min(0), *self.mesh[:, :2].max(0)]

    def face(self, pixels: Array, size: int | None = None) -> Face:
        """Its crop, by default at about the photo's own resolution."""
        size = size or int(np.clip(round(self.frame.side), SMALLEST_CROP, LARGEST_CROP))
        return cut_out(pixels, self.frame, self.mesh, self.scores, size)


@torch.inference_mode()
def look(reader: FaceReader, pixels: Array, frame: Frame, mirrored: bool = False) -> tuple[Array, Array]:
    """The mesh in the photo, and each part's score in the frame. Read from the mirror image, they have other errors."""
    size = reader.config["size"]
    crop = frame.crop(pixels, size)
    stages, scores = reader(beside(reader, to_tensor(crop[None, :, ::-1] if mirrored else crop[None])))
    mesh, score = (stages[0, -1].float().cpu().numpy() + np.array([1, 1, 0])) * size / 2, scores[0]
    if mirrored:
        mesh, score = mirror(mesh, size), score.flip(-1)
    return frame.to_photo(mesh, size), score.float().permute(1, 2, 0).contiguous().cpu().numpy()


def parts_at(scores: Array, size: int) -> Array:
    """Each pixel's part, with smooth borders at any size."""
    fine = min(size, 512)
    parts = cv2.resize(scores, (fine, fine)).argmax(-1).astype(np.uint8)
    return cv2.resize(parts, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)


def reach(pixels: Array, frame: Frame, size: int) -> Array:
    """1 where a crop lies within its photo, else 0."""
    height, width = pixels.shape[:2]
    corners = frame.to_crop(np.array([[0, 0], [width, 0], [width, height], [0, height]]), size)
    return area(corners, size, [0, 1, 2, 3]).astype(np.uint8)


def cut_out(pixels: Array, frame: Frame, mesh: Array, scores: Array, size: int) -> Face:
    """The face in a frame. What the crop repeats beyond the photo's edge does not count as face."""
    parts = parts_at(with_whole_glasses(scores, frame.to_crop(mesh, len(scores))), size) * reach(pixels, frame, size)
    return Face(frame.crop(pixels, size, cv2.INTER_CUBIC), frame.to_crop(mesh, size), parts)


def whole_head(pixels: Array, frame: Frame, face: Face, size: int) -> tuple[Frame, Face]:
    """A face that was read in `frame`, framed again as FFHQ's and CelebA-HQ's are: a blurred mirror beyond the edge."""
    mesh = frame.to_photo(face.mesh, len(face.parts))
    head = head_frame(five_points(mesh))
    across = head.matrix(size) @ np.linalg.inv(frame.matrix(len(face.parts)))
    parts = resample(face.parts, across, (size, size), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    crop = head.crop(pixels, size, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    crop = np.where(reach(pixels, head, size)[..., None], crop, cv2.GaussianBlur(crop, (0, 0), 0.02 * size))
    return head, Face(crop, head.to_crop(mesh, size), parts)


def agreement(mesh: Array, parts: Array) -> float:
    """How far the parser sees eyes and lips where the mesh has them, from 0 to 1; 0 if it sees little face at all."""

    def share(outlines: list[list[int]], seen: list[Part]) -> float:
        inside = area(mesh, len(parts), *outlines) > 0
        return float(np.isin(parts[inside], seen).sum() / max(inside.sum(), 1))

    eyes, lips = share([LEFT_EYE, RIGHT_EYE], [Part.EYES, Part.GLASSES]), share([LIPS], [Part.LIPS, Part.MOUTH])
    return (eyes + lips) / 2 * (share([OVAL], FACE) > 0.3)


def settle(reader: FaceReader, pixels: Array, head: Frame) -> Reading:
    """Look at the head, then closely at the face until the mesh stays put. One close look is usually enough.

    Every second look is in a mirror, and the last two are averaged if they agree.
    """
    mesh, _ = look(reader, pixels, head, mirrored=True)
    looks = 0
    while looks < 4:
        looks += 1
        frame, before = face_frame(mesh), mesh
        mesh, scores = look(reader, pixels, frame, mirrored=looks % 2 == 0)
        agreed = agreement(frame.to_crop(mesh, len(scores)), scores.argmax(-1))
        still = np.linalg.norm((mesh - before)[:, :2], axis=1).mean() < 0.01 * frame.side
        if still or agreed < HOPELESS:
            break
    return Reading(frame, 0.7 * mesh + 0.3 * before if still else mesh, scores, agreed, looks == 1 and still)


def read_face(reader: FaceReader, pixels: Array, head: Frame) -> Reading | None:
    """The face where a detector saw one; None for a false alarm."""
    best = settle(reader, pixels, head)
    for axis in (-head.axis, head.down, -head.down):  # a detector may mistake which way is up
        if best.agreement < (PLAUSIBLE if best.steady else SURE):
            best = max(best, settle(reader, pixels, Frame(head.centre, axis)), key=lambda one: one.agreement)
    return best if best.agreement >= PLAUSIBLE else None
