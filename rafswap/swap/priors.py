"""What a swap knows of faces in general: how their shape and shading vary with an `Expression`."""

import numpy as np
import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor

from rafswap.geometry.expression import Expression, expression_of
from rafswap.geometry.mesh import POINTS
from rafswap.imaging.arrays import Array

UV_SIZE = 80  # pixels across the shadings


class Priors(ModelMixin, ConfigMixin):
    """Two linear models, fitted by `rafswap train label`. They stay on the CPU."""

    shapes: Tensor  # points, 3, measures: the change of a frontal mesh
    shadings: Tensor  # size, size, measures: the change in log brightness on the UV map, such as a smile's folds

    @register_to_config
    def __init__(self, size: int = UV_SIZE) -> None:
        super().__init__()
        self.register_buffer("shapes", torch.zeros(POINTS, 3, len(Expression._fields)))
        self.register_buffer("shadings", torch.zeros(size, size, len(Expression._fields)))

    @property
    def blendshapes(self) -> Array:
        return self.shapes.numpy()

    def reshading(self, source: Array, target: Array, strength: float) -> Array:
        """The UV map of what the average face gains in log brightness, from one mesh's expression to the other's."""
        change = np.subtract(expression_of(target), expression_of(source), dtype=np.float32)
        return np.einsum("yxm,m->yx", self.shadings.numpy(), strength * change)
