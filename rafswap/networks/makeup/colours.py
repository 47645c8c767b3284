"""Brightness, red against green, and yellow against blue. Hues differ little, and in RGB are learned slowly."""

import torch
from torch import Tensor


def to_opponent(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.unbind(1)
    return torch.stack([(red + green + blue) / 3, 1.5 * (red - green), red + green - 2 * blue], 1)


def from_opponent(maps: Tensor) -> Tensor:
    """RGB from a network's three outputs. It is no exact inverse: each output moves a colour about equally."""
    shade, rose, gold = maps.unbind(1)
    return torch.stack([2 * shade + rose + gold / 2, 2 * shade - rose + gold / 2, 2 * shade - gold], 1)
