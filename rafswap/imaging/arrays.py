"""Pictures as NumPy arrays and as tensors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

type Array = NDArray[Any]


def to_tensor(images: Array) -> Tensor:
    """Turn uint8 pictures (..., H, W, 3) into floats in [-1, 1] (..., 3, H, W)."""
    return torch.from_numpy(images.astype(np.float32)).movedim(-1, -3) / 127.5 - 1


def to_pixels(images: Tensor) -> Array:
    """Undo `to_tensor`."""
    levels = (images.detach().float().movedim(-3, -1) + 1) * 127.5
    return levels.round().clamp(0, 255).byte().contiguous().cpu().numpy()


def planes(*images: Array) -> Tensor:
    """Stack maps (H, W) and pictures (H, W, C) into C, H, W."""
    channels = [np.atleast_3d(image).transpose(2, 0, 1) for image in images]
    stacked = np.empty((sum(map(len, channels)), *channels[0].shape[1:]), np.float32)
    return torch.from_numpy(np.concatenate(channels, out=stacked))
