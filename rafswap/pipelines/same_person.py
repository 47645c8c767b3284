"""Tell whether the photos of one source show one person."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.warnings import sentence
from rafswap.errors import OptionError
from rafswap.geometry.crop import face_transform
from rafswap.hub.folders import BUNDLED
from rafswap.hub.parts import load_part
from rafswap.imaging.arrays import to_tensor
from rafswap.networks.rafswap.encoder import HierarchicalEncoder

LEAST_COSINE = 0.25  # for the bundled encoder, which therefore judges for every model
ADVICE = (
    "All photos of a source must show one person. To give each face its own, write {0: ann, 1: bo} in Python or "
    "--face 0=ann.jpg --face 1=bo.jpg on the command line. To swap onto several targets, give a folder as -o."
)


@cache
def recogniser() -> HierarchicalEncoder:
    return load_part(HierarchicalEncoder, BUNDLED / "encoder")


@torch.inference_mode()
def identity_cosine(first: Face, second: Face) -> float:
    size = recogniser().config["size"]
    crops = np.stack([face_transform(face.mesh).crop(face.pixels, size) for face in (first, second)])
    identities = F.normalize(recogniser()(to_tensor(crops))[-1].mean((2, 3)))
    return float(identities[0] @ identities[1])


def check_same_person(first: Portrait, other: Portrait) -> None:
    if identity_cosine(first.face, other.face) < LEAST_COSINE:
        raise OptionError(sentence(other, f"seems to show another person than {first.photo.name}. {ADVICE}"))
