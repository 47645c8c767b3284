"""What is measured on each picture, and on each pair."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.overlaps import distance, largest
from rafswap.errors import NoFaceError
from rafswap.evaluation.frechet import Dino
from rafswap.evaluation.recogniser import OnnxRecogniser
from rafswap.geometry.crop import CropTransform
from rafswap.geometry.expression import feature_gaps
from rafswap.geometry.mesh import SURFACE, eye_span, fit, mean_face
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import read_photo
from rafswap.pipelines.screening import screened


class Measured(NamedTuple):
    """One picture's face. It holds no pixels, so that a long table fits in memory."""

    file: Path
    shape: tuple[int, ...]
    transform: CropTransform
    mesh: Array
    identity: Array | None
    features: Array | None


@dataclass(frozen=True)
class Judges:
    analyzer: FaceAnalyzer
    recogniser: OnnxRecogniser | None
    dino: Dino | None

    def measure(self, file: Path, role: str, target: Measured | None = None) -> Measured:
        """The largest face. In a result of its `target`'s size, it is the one in that face's place."""
        photo = screened(read_photo(file, role), self.analyzer, closely=False)
        face = largest(photo.faces)
        if target and target.shape == photo.pixels.shape:
            face = min(photo.faces, key=lambda one: distance(one.transform, target.transform))
            if distance(face.transform, target.transform) > target.transform.side / 2:
                raise NoFaceError(f"No face found in {photo.name} where its target has one.")
        identity = self.recogniser(photo.pixels, face.mesh) if self.recogniser else None
        features = self.dino(photo.pixels, face.transform) if self.dino and role != "gallery photo" else None
        return Measured(file, photo.pixels.shape, face.transform, face.mesh, identity, features)


def rotation_of(mesh: Array) -> Array:
    return fit(mesh[:SURFACE], mean_face()[:SURFACE])[1]


def pose_error(first: Array, second: Array) -> float:
    """The degrees between two meshes' rotations."""
    return float(np.degrees(Rotation.from_matrix(rotation_of(first).T @ rotation_of(second)).magnitude()))


def expression_error(first: Array, second: Array) -> float:
    """The distance in mouth gap, smile, eye gaps and gaze, in % of the eye span."""

    def expression(mesh: Array) -> Array:
        gap, smile, _, *eyes = feature_gaps(*(mesh @ rotation_of(mesh) * 100 / eye_span(mesh)).T[:2])
        return np.array([gap, smile, *eyes])

    return float(np.linalg.norm(expression(first) - expression(second)))


def pair_measures(result: Measured, source: Measured, target: Measured) -> dict[str, float]:
    """All but retrieval, which needs the other pairs."""
    measures = {}
    if result.identity is not None and source.identity is not None and target.identity is not None:
        measures = {
            "id_source": float(result.identity @ source.identity),
            "id_target": float(result.identity @ target.identity),
        }
    return measures | {
        "pose": pose_error(result.mesh, target.mesh),
        "expression": expression_error(result.mesh, target.mesh),
    }
