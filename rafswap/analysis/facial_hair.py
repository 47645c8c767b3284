"""Moustaches and beards, which the parser takes for skin."""

from functools import cache

import torch

from rafswap.analysis.appearance import appearance_inputs
from rafswap.analysis.face import Face
from rafswap.geometry.mesh import mean_face, with_surround
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import smoothstep
from rafswap.networks.analysis.facial_hair import FacialHairClassifier
from rafswap.runtime import run_one


@torch.inference_mode()
def facial_hair(classifier: FacialHairClassifier, face: Face) -> float:
    """The probability of a beard or a moustache, on a face in flat light."""
    maps = appearance_inputs(face, classifier.config["size"])["maps"]
    return run_one(classifier, {"maps": maps}).sigmoid().item()


@cache
def beard_zone() -> Array:
    """For each point `with_surround`, how far a full beard can reach it."""
    x, y, _ = (with_surround(mean_face()) - mean_face()[2]).T  # from the base of the nose
    return smoothstep(y + 0.35 * (abs(x) - 0.25).clip(0), -0.07, 0.01)
