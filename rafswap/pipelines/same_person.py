"""Tell whether the photos of one source show one person."""

from functools import cache

import torch
import torch.nn.functional as F

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.warnings import sentence
from rafswap.errors import OptionError
from rafswap.geometry.crop import face_transform
from rafswap.hub.folders import BUNDLED
from rafswap.hub.parts import load_part
from rafswap.imaging.arrays import Array, to_tensor
from rafswap.networks.rafswap.encoder import HierarchicalEncoder
from rafswap.runtime import channels_last

LEAST_COSINE = 0.25  # for the bundled encoder, which therefore judges for every model
ADVICE = (
    "All photos of a source must show one person. To give each face its own, write {0: ann, 1: bo} in Python or "
    "--face 0=ann.jpg --face 1=bo.jpg on the command line. To swap onto several targets, give a folder as -o."
)


@cache
def recogniser() -> HierarchicalEncoder:
    channels_last(encoder := load_part(HierarchicalEncoder, BUNDLED / "encoder"))
    return encoder


@torch.inference_mode()
def identity_of(pixels: Array, mesh: Array) -> Array:
    """The unit identity vector of a face in a picture."""
    crop = face_transform(mesh).crop(pixels, recogniser().config["size"])
    return F.normalize(recogniser()(to_tensor(crop[None]))[-1].mean((2, 3)))[0].numpy()


def identity_cosine(first: Face, second: Face) -> float:
    return float(identity_of(first.pixels, first.mesh) @ identity_of(second.pixels, second.mesh))


def check_same_person(first: Portrait, other: Portrait) -> None:
    if identity_cosine(first.face, other.face) < LEAST_COSINE:
        raise OptionError(sentence(other, f"seems to show another person than {first.photo.name}. {ADVICE}"))
