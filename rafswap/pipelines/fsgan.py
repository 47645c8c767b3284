"""FSGAN (Nirkin et al. 2019): segment, reenact, complete, blend."""

from diffusers import ModelMixin
from torch import nn

from rafswap.hub import folders
from rafswap.networks.fsgan.generators import Blender, Completer, Reenactor
from rafswap.pipelines.swapper import Swapper
from rafswap.runtime import channels_last
from rafswap.swap.priors import Priors
from rafswap.swap.renderers.base import Renderer
from rafswap.swap.renderers.fsgan import FSGANRenderer


class FSGAN(Swapper[nn.ModuleDict]):
    """Put the source's face on the target, by FSGAN's four networks."""

    NAME, BUNDLED = "FSGAN", folders.BUNDLED_FSGAN
    PARTS = {"reenactor": Reenactor, "completer": Completer, "blender": Blender}  # noqa: RUF012

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> nn.ModuleDict:
        channels_last(network := nn.ModuleDict(parts))
        return network

    @staticmethod
    def helpers_of(network: nn.ModuleDict) -> dict[str, type[ModelMixin]]:
        return {"priors": Priors}

    @property
    def renderer(self) -> Renderer:
        return FSGANRenderer(self.thresholds.swap, self.thresholds.warnings, **self.parts(), **self.helpers)
