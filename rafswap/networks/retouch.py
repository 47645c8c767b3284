"""Apply the generator's smooth maps to the guide, at whatever size the guide has."""

import torch
import torch.nn.functional as F
from torch import Tensor

FLOOR = 0.08  # added to colours before the logarithm, so that black's noise stays small
MAPS = 7  # a colour change, and gains for two bands of each of the guide's two faces


def from_log(colour: Tensor) -> Tensor:
    return (colour.exp() - FLOOR) * 2 - 1


def enlarge(maps: Tensor, size: int) -> Tensor:
    return F.interpolate(maps, (size, size), mode="bilinear")


def smooth(images: Tensor, cells: int) -> Tensor:
    """Keep what `cells` pixels across can hold."""
    small = F.interpolate(images, (cells, cells), mode="bilinear", antialias=True)
    return enlarge(small, images.shape[-1])


def retouch(face: Tensor, base: Tensor, maps: Tensor) -> Tensor:
    """The finished face in [-1, 1]. With all maps at zero it is the guide's."""
    maps = enlarge(maps, face.shape[-1])
    both = torch.cat([face, base], 1)
    coarse = smooth(both, 64)
    bands = torch.cat([both - coarse, coarse - smooth(both, 12)], 1).unflatten(1, (4, 3))  # B, bands, RGB, H, W
    gains = maps[:, 3:, None].tanh()
    return from_log(face + 0.25 * maps[:, :3] + (gains * bands).sum(1))
