"""FSGAN's generators Gr, Gc and Gb (Nirkin et al. 2019).

Each takes pictures of any size in [-1, 1], and adds to one of them a change that it finds at its own `size`.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.imaging.arrays import Array
from rafswap.networks.fsgan.pix2pix import Enhancer, Global
from rafswap.networks.resampling import enlarge, smooth

HEATMAPS = 7


class Change(nn.Module):
    """Enhancer(Global(*blocks), enhancer_blocks) and the output block."""

    def __init__(self, inputs: int, size: int, width: int, blocks: Sequence[int], enhancer_blocks: int) -> None:
        super().__init__()
        self.size, self.enhancer = size, Enhancer(inputs, width, Global(inputs, 2 * width, blocks), enhancer_blocks)
        self.output = nn.Conv2d(width, 3, 3, padding=1)
        for parameter in self.output.parameters():
            nn.init.zeros_(parameter)

    def forward(self, *inputs: Tensor) -> Tensor:
        seen = F.interpolate(torch.cat(inputs, 1), self.size, mode="bilinear", antialias=True)
        features = self.enhancer(seen.to(self.output.weight.dtype, memory_format=torch.channels_last))
        return enlarge(self.output(0.25 * features).float(), inputs[0].shape[-1])


class Reenactor(ModelMixin, ConfigMixin):
    """Gr mends the source once it is warped to the target's mesh."""

    @register_to_config
    def __init__(
        self, size: int = 128, width: int = 8, blocks: Sequence[int] = (2, 2, 3), enhancer_blocks: int = 2
    ) -> None:
        super().__init__()
        self.change = Change(4 + HEATMAPS, size, width, blocks, enhancer_blocks)

    def forward(self, warped: Tensor, stretch: Tensor, heatmaps: Tensor) -> Tensor:
        return warped + self.change(warped, stretch, heatmaps)


class Completer(ModelMixin, ConfigMixin):
    """Gc fills the `wanted` mask where the face is not `known`, starting from an initial fill."""

    average: Tensor  # the training faces' mean on a UV map, in log colours

    @register_to_config
    def __init__(
        self, size: int = 128, width: int = 16, blocks: Sequence[int] = (2, 2, 3), enhancer_blocks: int = 2
    ) -> None:
        super().__init__()
        self.change = Change(8, size, width, blocks, enhancer_blocks)
        self.register_buffer("average", torch.zeros(size, size, 3))

    @property
    def average_face(self) -> Array:
        return self.average.float().cpu().numpy()

    def forward(self, initial: Tensor, average: Tensor, known: Tensor, wanted: Tensor) -> Tensor:
        reach = (1 - known) * smooth(1 - known, self.change.size // 4)  # a change right at a hole's edge would show
        return initial + wanted * reach * self.change(initial, average, known, wanted)


class Blender(ModelMixin, ConfigMixin):
    """Gb brings a pasted face to the target's light and colour."""

    @register_to_config
    def __init__(
        self, size: int = 64, width: int = 8, blocks: Sequence[int] = (1, 1, 1), enhancer_blocks: int = 1
    ) -> None:
        super().__init__()
        self.change = Change(7, size, width, blocks, enhancer_blocks)

    def forward(self, pasted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        """The result holds only within the mask. Poisson's change is smooth, so this one is kept so."""
        gap = mask * (target - pasted)
        shift = gap.sum((2, 3), True) / mask.sum((2, 3), True).clamp_min(1)
        change = self.change(3 * (gap - mask * shift), target, mask)
        return pasted + shift + smooth(change, self.change.size // 2)
