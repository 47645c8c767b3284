"""Draw what a draft still lacks of the source's identity: a little shading, and a little flow.

It is drawn on the chart, where a pixel is the same spot on every face, so one linear layer serves all poses.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Drawing(NamedTuple):
    maps: Tensor  # B, 3, H, W in the crop: brightness, and flow across and down
    lack: Tensor  # B, identity: what it was drawn from


class Sketch(nn.Module):
    """It draws half of the chart and mirrors it, which cannot turn the head or tilt the light."""

    def __init__(self, inputs: int, identity: int, cells: int) -> None:
        super().__init__()
        self.cells = cells
        self.present = nn.Parameter(torch.full((inputs,), 0.45))  # how far the draft's reading counts as done
        self.lack = nn.Linear(inputs, identity)
        self.draw = nn.Linear(identity, 3 * cells * cells // 2, bias=False)
        nn.init.zeros_(self.draw.weight)

    def forward(self, source: Tensor, draft: Tensor, chart: Tensor) -> Drawing:
        """Both readings are B, inputs. `chart` (B, 2, H, W) gives each pixel's place on a chart of side 1."""
        lack = self.lack(source - self.present * draft)
        half = self.draw(lack).float().unflatten(1, (3, self.cells, -1)) / lack.shape[1] ** 0.5
        whole = torch.cat([half, half.flip(3) * half.new_tensor([1, -1, 1])[:, None, None]], 3)
        places = 2 * chart.permute(0, 2, 3, 1) - 1
        device = "cpu" if whole.is_mps else whole.device  # not every release of MPS samples bicubically
        maps = F.grid_sample(whole.to(device), places.to(device), "bicubic", align_corners=False)
        return Drawing(maps.to(whole.device), lack.float())
