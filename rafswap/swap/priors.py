"""What a swap knows of faces in general: how their shape varies with an `Expression`."""

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor

from rafswap.geometry.expression import Expression
from rafswap.geometry.mesh import POINTS
from rafswap.imaging.arrays import Array


class Priors(ModelMixin, ConfigMixin):
    """A linear model, fitted by `rafswap train label`. It stays on the CPU."""

    shapes: Tensor  # points, 3, measures: the change of a frontal mesh

    @register_to_config
    def __init__(self, points: int = POINTS) -> None:
        super().__init__()
        self.register_buffer("shapes", torch.zeros(points, 3, len(Expression._fields)))

    @property
    def blendshapes(self) -> Array:
        return self.shapes.numpy()
