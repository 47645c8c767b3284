"""Faces as the networks take them, in use and in training alike."""

import numpy as np
import torch
from torch import Tensor

from rafswap.analysis.face import Face
from rafswap.analysis.parts import regions_of
from rafswap.imaging.arrays import Array, planes, to_tensor
from rafswap.imaging.colour import from_log
from rafswap.networks.rafswap.network import GuideMaps
from rafswap.swap.guide import Guide
from rafswap.swap.initial_fill import initial_fill
from rafswap.swap.reenact import Reenactment, heatmaps

PAPER_REGION_STRIDE = 4  # the paper's network takes the regions at a quarter of the size


def face_inputs(pixels: Array, parts: Array, region_stride: int = 1) -> tuple[Tensor, Tensor]:
    """A crop at the network's size, and its regions."""
    every = slice(region_stride // 2, None, region_stride)
    return to_tensor(pixels), torch.from_numpy(regions_of(parts[every, every]))


def guide_maps(guide: Guide) -> GuideMaps:
    """Without the batch dimension."""
    return GuideMaps._make(
        [*map(planes, (guide.face, guide.base, guide.alpha, guide.support, guide.kept, guide.beard)), planes(*guide.uv)]
    )


def reenactor_inputs(warped: Reenactment) -> dict[str, Tensor]:
    """One face's arguments for Gr, without the batch dimension. So are the next two functions' for Gc and Gb."""
    face = warped.face
    return {
        "warped": to_tensor(face.pixels),
        "stretch": planes(warped.stretch),
        "heatmaps": planes(*heatmaps(face.mesh, len(face.pixels))),
    }


def completer_inputs(face: Face, known: Array, wanted: Array, average: Array) -> dict[str, Tensor]:
    colours = initial_fill(face, known, average)
    initial, warped = (from_log(planes(colour)).clamp(-1, 1) for colour in colours)
    return {"initial": initial, "average": warped, "known": planes(known), "wanted": planes(wanted)}


def blender_inputs(face: Array, target: Array, mask: Array) -> dict[str, Tensor]:
    pasted = np.where(mask[..., None] > 0, face, target)
    return {"pasted": to_tensor(pasted), "target": to_tensor(target), "mask": planes(mask > 0)}
