"""Tell a beard or a moustache from bare skin, stubble and shadow."""

from collections.abc import Sequence
from itertools import pairwise

from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.resnet import conv_norm_relu


class FacialHairClassifier(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, size: int = 96, widths: Sequence[int] = (24, 32, 48, 64)) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(conv_norm_relu(before, width, 3, 2) for before, width in pairwise([5, *widths]))
        )
        self.to_logit = nn.Linear(widths[-1], 1)

    def forward(self, maps: Tensor) -> Tensor:
        """A logit for each face. `maps` are the appearance estimator's, of which it reads the lower half."""
        return self.to_logit(self.features(maps[:, :, maps.shape[2] // 2 :]).mean((2, 3)))[:, 0].float()
