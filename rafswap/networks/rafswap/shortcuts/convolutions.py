"""Faster ways to convolve, for wide networks on a CPU."""

import math
from functools import cache
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

WIDE = 128  # channels: with fewer, rearranging the numbers costs more than it saves


def may_shortcut(*tensors: Tensor) -> bool:
    """GPUs have their own, gradients gain nothing, and half precision would lose too much."""
    learning = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    exact = not torch.is_autocast_enabled("cpu")
    return exact and not learning and all(x.is_cpu and x.dtype == torch.float32 for x in tensors)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    """A 3×3 convolution with a padding of 1."""
    tiled, small = stride == 1 and x.shape[3] % 16 == 0, x.shape[3] <= 16 * stride
    wide = len(weight) >= (WIDE if x.shape[3] > 16 else 2 * WIDE)
    if not (may_shortcut(x, weight) and wide and (tiled or small)):
        return F.conv2d(x, weight, bias, stride, 1)
    output = winograd(x, weight) if tiled else by_patches(x, weight, stride)
    return output if bias is None else output.add_(bias[:, None, None])


def room(*shape: int) -> Tensor:
    """`torch.empty`, but NumPy asks Linux for huge pages, which are five times as quick to fill the first time."""
    flat = torch.from_numpy(np.empty(math.prod(shape) + 16, np.float32))
    return flat[-flat.data_ptr() % 64 // 4 :][: math.prod(shape)].view(shape)  # from the start of a cache line


def windows(x: Tensor, size: int, step: int, below: int = 0) -> Tensor:
    """B, rows, columns, channels, size, size."""
    return F.pad(x.movedim(1, -1), (0, 0, 1, 1, 1, 1 + below)).unfold(1, size, step).unfold(2, size, step)


def by_patches(x: Tensor, weight: Tensor, stride: int) -> Tensor:
    """One product that reads the weight as it lies. For a small map, `conv2d` spends longer on reordering it."""
    patches = windows(x, 3, stride)
    if not weight.is_contiguous():  # it is channels-last
        patches, weight = patches.movedim(3, -1), weight.movedim(1, -1)
    output = (weight.flatten(1) @ patches.flatten(3).flatten(0, 2).T).unflatten(1, patches.shape[:3]).movedim(0, 1)
    return output.contiguous(memory_format=torch.channels_last)


@cache
@torch.inference_mode(False)
def winograd_transforms() -> list[Tensor]:
    """Toom-Cook's matrices for F(4×4, 3×3). At these points and infinity, it rounds about as `conv2d` does."""
    points = [0, 0.625, -0.625, 1.5, -1.5]
    powers = [np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]]) for count in (6, 3, 4)]
    return [torch.from_numpy(np.kron(m, m)).float() for m in (np.linalg.inv(powers[0]).T, powers[1], powers[2].T)]


def each(transform: Tensor, matrices: Tensor) -> Tensor:
    return torch.bmm(transform.expand(len(matrices), -1, -1), matrices)


def winograd(x: Tensor, weight: Tensor) -> Tensor:
    """Each 4×4 tile from 36 multiplications a pair of channels, in place of 144 (Lavin and Gray 2016)."""
    batch, inputs, height, width = x.shape
    of_tile, of_kernel, to_tile = winograd_transforms()  # 36 × 36, 36 × 9 and 16 × 36
    tiles = windows(x, 6, 4, below=-height % 4).movedim(3, -1)  # B, rows, columns, 6, 6, inputs
    output = room(batch, tiles.shape[1], 4, width // 4, 4, len(weight))
    rows, filters = max(1, 1024 // (batch * width)), 2**15 // inputs  # pieces that stay in the cache
    for band, places in zip(tiles.split(rows, 1), output.transpose(2, 3).split(rows, 1), strict=True):
        spectra = each(of_tile, band.reshape(-1, 36, inputs)).transpose(0, 1)  # 36, tiles, inputs
        for some, place in zip(weight.split(filters), places.split(filters, -1), strict=True):
            kernels = each(of_kernel, some.flatten(2).mT).permute(1, 2, 0)  # 36, inputs, filters
            place.copy_(each(to_tile, (spectra @ kernels).transpose(0, 1)).view(place.shape))
    return output.view(batch, -1, width, len(weight))[:, :height].movedim(-1, 1)


def convolve_enlarged(x: Tensor, weight: Tensor, factor: int) -> Tensor:
    if factor == 1:
        return convolve(x, weight)
    spread = F.avg_pool2d(F.pad(weight.flip(2, 3), [factor - 1] * 4), factor, 1) * factor**2
    return F.conv_transpose2d(x, spread.transpose(0, 1), stride=factor, padding=1)


def add_repeated(fine: Tensor, coarse: Tensor) -> Tensor:
    """Add a picture of 3×3 cells to one with larger cells, or two of one size. It works in place."""
    if fine.shape == coarse.shape:
        return fine.add_(coarse)
    cells = coarse.shape[-1] // 3
    large, small = (x.unflatten(3, (cells, -1)).unflatten(2, (cells, -1)) for x in (fine, coarse))
    for rows, columns in product([slice(1), slice(1, -1), slice(-1, None)], repeat=2):
        large[..., rows, :, columns] += small[..., rows, :, columns]
    return fine
