"""Faces as the swap network takes them, in use and in training alike."""

import numpy as np
import torch
from torch import Tensor

from rafswap.arrays import to_tensor
from rafswap.faces.face import Face
from rafswap.faces.guide import Guide
from rafswap.faces.parts import REGIONS


def network_inputs(source: Face, target: Face, guide: Guide, size: int) -> dict[str, Tensor]:
    """One pair's arguments for `SwapNetwork`, without the batch dimension."""
    inputs = {
        "guide": torch.from_numpy(np.dstack([guide.face, guide.base, guide.share, guide.support]))
        .permute(2, 0, 1)
        .float()
    }
    for role, face in (("source", source.resized(size)), ("target", target.resized(size))):
        inputs[role] = to_tensor(face.pixels)
        inputs[f"{role}_regions"] = torch.from_numpy(np.stack([face.mask(region) for region in REGIONS]))
    return inputs
