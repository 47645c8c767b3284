"""Resize and sample square maps: B, C, H, W."""

import torch.nn.functional as F
from torch import Tensor


def enlarge(maps: Tensor, size: int) -> Tensor:
    return F.interpolate(maps, (size, size), mode="bilinear")


def shrink(maps: Tensor, cells: int) -> Tensor:
    return F.interpolate(maps, (cells, cells), mode="bilinear", antialias=True)


def smooth(images: Tensor, cells: int) -> Tensor:
    """Keep what `cells` pixels across can hold."""
    return enlarge(shrink(images, cells), images.shape[-1])


def double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def sample(maps: Tensor, grid: Tensor, mode: str = "bilinear") -> Tensor:
    """`grid_sample`. MPS gets channels-last maps wrong (pytorch/pytorch#174339), so the CPU does it there."""
    device = "cpu" if maps.is_mps else maps.device
    return F.grid_sample(maps.to(device), grid.to(device), mode, align_corners=False).to(maps.device)
