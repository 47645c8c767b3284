"""Swap a face: read, screen, analyse, guide, run the network, paste."""

import numpy as np
import torch
from diffusers import ModelMixin
from PIL import Image

from rafswap import hub
from rafswap.arrays import Array, to_pixels
from rafswap.errors import NoFaceError
from rafswap.faces.face import Face
from rafswap.faces.guide import Guide, make_guide
from rafswap.faces.paste import paste
from rafswap.networks.swap import PARTS, SwapNetwork
from rafswap.photos import PhotoInput
from rafswap.pipelines.base import Pipeline, check_numbers
from rafswap.pipelines.inputs import network_inputs
from rafswap.pipelines.result import SwapResult


class RAFSwap(Pipeline[SwapNetwork]):
    """Put the source's face on the target."""

    NAME, BUNDLED, PARTS = "RAFSwap", hub.BUNDLED, PARTS

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> SwapNetwork:
        return SwapNetwork(**parts)

    def parts(self) -> dict[str, ModelMixin]:
        return dict(self.network.named_children())

    def __call__(self, source: PhotoInput, target: PhotoInput) -> SwapResult:
        """Swap the source's largest face onto the target's largest. Each is a path, a PIL image or an RGB array."""
        (source_photo, _, source_face), (photo, frame, face) = self.analyse({"source": source, "target": target})
        guide = make_guide(source_face, face)
        if np.vdot(guide.share, guide.support) < 0.05 * guide.support.size:
            raise NoFaceError(
                f"Too little of the face shows in both {source_photo.name} and {photo.name}. "
                "Use photos in which the faces are uncovered and turned more to the camera."
            )
        raw, mask = self.generate(source_face, face, guide)
        blended, levels = paste(photo.pixels, frame, raw, mask)
        return SwapResult(photo.with_pixels(blended), Image.fromarray(raw), Image.fromarray(levels))

    @torch.inference_mode()
    def generate(self, source: Face, target: Face, guide: Guide) -> tuple[Array, Array]:
        """The raw face and its soft mask, in the target's crop."""
        weight = next(self.network.parameters())
        inputs = network_inputs(source, target, guide, self.network.size)
        output = self.network(**{name: value[None].to(weight.device) for name, value in inputs.items()})
        raw = output.raw[0]
        check_numbers(raw, output.mask)
        if np.ptp(target.pixels[guide.support > 0], axis=1).max() <= 2:  # a grey photo stays grey
            raw = raw.mean(0).expand_as(raw)
        return to_pixels(raw), output.mask[0, 0].cpu().numpy()
