"""Hide parts of a face, for Gc to fill in."""

import numpy as np
from numpy.random import Generator

from rafswap.analysis.face import Face
from rafswap.analysis.glasses import LENS, both
from rafswap.analysis.occlusion import eye_openings
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import eye_span
from rafswap.imaging.arrays import Array
from rafswap.training.data.corpus import Corpus
from rafswap.training.synthesis.augment import smooth_noise
from rafswap.training.synthesis.glasses import wear_glasses
from rafswap.training.synthesis.occluders import place, random_cutout


def beyond(rng: Generator, face: Face, point: Array, angle: float, roughness: float) -> Array:
    """All on one side of a ragged line."""
    size = len(face.pixels)
    y, x = np.indices((size, size)) - point[1::-1, None, None]
    ragged = roughness * eye_span(face.mesh) * smooth_noise(rng, size, int(rng.integers(4, 14)))[..., 0]
    return x * np.cos(angle) + y * np.sin(angle) + ragged > 0


def fringe(rng: Generator, face: Face) -> Array:
    lowest = face.mesh[168] + (0, rng.uniform(-0.2, 0.08) * eye_span(face.mesh), 0)
    return beyond(rng, face, lowest, rng.normal(-np.pi / 2, 0.2), 0.04)


def far_cheek(rng: Generator, face: Face) -> Array:
    point, angle = [(33, np.pi), (263, 0)][rng.integers(2)]
    return beyond(rng, face, face.mesh[point], rng.normal(angle, 0.15), 0.03)


def glasses(rng: Generator, face: Face) -> Array:
    """Most lenses are clear, and show the eyes."""
    worn = np.maximum(wear_glasses(rng, face).mask(Part.GLASSES), both(face.mesh, len(face.pixels), LENS)) > 0
    return worn & (eye_openings(face) == 0) if rng.random() < 0.6 else worn


def with_holes(rng: Generator, face: Face, corpus: Corpus) -> Face:
    """One or two holes in the parse."""

    def occluder(rng: Generator, face: Face) -> Array:
        return place(rng, random_cutout(rng, corpus), face)[..., 3] > 0.2

    kinds = [fringe, glasses, far_cheek, occluder]
    chosen = rng.choice(len(kinds), rng.integers(1, 3), p=[0.25, 0.35, 0.1, 0.3])
    holes = np.logical_or.reduce([kinds[kind](rng, face) for kind in chosen])
    return Face(face.pixels, face.mesh, np.where(holes, np.uint8(Part.OTHER), face.parts))
