"""RAFSwap, in its guided size `lite` or as the paper has it."""

from typing import Any

from diffusers import ModelMixin

from rafswap.hub import folders
from rafswap.imaging.photos import PhotoInput, read_photo
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.networks.analysis.conditions import ConditionEstimator
from rafswap.networks.analysis.facial_hair import FacialHairClassifier
from rafswap.networks.fsgan.generators import Completer
from rafswap.networks.mixer import BandMixer
from rafswap.networks.rafswap.network import PARTS, SwapNetwork
from rafswap.networks.rafswap.shortcuts.layers import apply_shortcuts
from rafswap.pipelines.swapper import Person, Swapper
from rafswap.runtime import channels_last, running_on
from rafswap.swap.priors import Priors
from rafswap.swap.renderers.guided import GuidedRenderer
from rafswap.swap.renderers.painted import PaintedRenderer

GUIDE_PARTS: dict[str, type[ModelMixin]] = {
    "completer": Completer,
    "priors": Priors,
    "conditions": ConditionEstimator,
    "appearance": AppearanceEstimator,
    "mixer": BandMixer,
    "facial_hair": FacialHairClassifier,
}


class RAFSwap(Swapper[SwapNetwork]):
    """Put the source's face on the target."""

    NAME, BUNDLED, PARTS = "RAFSwap", folders.BUNDLED, PARTS

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> SwapNetwork:
        apply_shortcuts(network := SwapNetwork(**parts))
        channels_last(network if network.guided else network.fusion)  # the wide layers' shortcuts read the other layout
        return network

    @staticmethod
    def helpers_of(network: SwapNetwork) -> dict[str, type[ModelMixin]]:
        return GUIDE_PARTS if network.guided else {}

    def network_inputs(self, source: Person, target: PhotoInput) -> dict[str, Any]:
        """The arguments for `model.network(**inputs)` from two photos' largest faces, as a batch of one."""
        with running_on(self.device):
            prepared, (portrait,) = self.gather(source, "source"), self.portraits(read_photo(target, "target")).values()
            return self.renderer.inputs(prepared.portraits, prepared.encoded, portrait)

    @property
    def is_small(self) -> bool:
        return self.network.guided

    @property
    def renderer(self) -> GuidedRenderer | PaintedRenderer:
        kind = GuidedRenderer if self.network.guided else PaintedRenderer
        return kind(self.thresholds.swap, self.thresholds.warnings, self.network, **self.helpers)
