"""Swap a face: read, screen, analyse, guide, run the network, paste."""

from dataclasses import dataclass

import numpy as np
import torch
from diffusers import ModelMixin
from PIL import Image
from torch import Tensor

from rafswap import hub
from rafswap.arrays import Array, to_pixels
from rafswap.errors import NoFaceError, OptionError
from rafswap.faces.align import Frame
from rafswap.faces.analyse import SMALLEST_CROP, whole_head
from rafswap.faces.face import Face
from rafswap.faces.guide import Guide, make_guide
from rafswap.faces.parts import FACE
from rafswap.faces.paste import paper_mask, paste
from rafswap.networks.fusion import Identity
from rafswap.networks.swap import PARTS, SwapNetwork
from rafswap.photos import Photo, PhotoInput
from rafswap.pipelines.base import Pipeline, Portrait, check_numbers
from rafswap.pipelines.inputs import face_inputs, guide_input
from rafswap.pipelines.result import SwapResult
from rafswap.runtime import channels_last


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """A source that has been screened, analysed and encoded."""

    name: str
    face: Face
    identity: Identity
    network: SwapNetwork


class RAFSwap(Pipeline[SwapNetwork]):
    """Put the source's face on the target."""

    NAME, BUNDLED, PARTS = "RAFSwap", hub.BUNDLED, PARTS

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> SwapNetwork:
        channels_last(parts["fusion"])
        return SwapNetwork(**parts)

    def parts(self) -> dict[str, ModelMixin]:
        return dict(self.network.named_children())

    def prepare(self, source: PhotoInput) -> Source:
        """Do the source's share of the work once, for many targets."""
        return self.read(*self.analyse({"source": source}))

    def __call__(self, source: PhotoInput | Source, target: PhotoInput) -> SwapResult:
        """Swap the source's largest face onto the target's largest. Each is a path, a PIL image or an RGB array."""
        if isinstance(source, Source):
            if source.network is not self.network:
                raise OptionError("The source was prepared by another model. Prepare it with this one.")
            ((photo, frame, face),) = self.analyse({"target": target})
        else:
            giver, (photo, frame, face) = self.analyse({"source": source, "target": target})
            source = self.read(giver)

        guide = make_guide(source.face, face) if self.network.guided else None
        if guide and np.vdot(guide.share, guide.support) < 0.05 * guide.support.size:
            raise NoFaceError(
                f"Too little of the face shows in both {source.name} and {photo.name}. "
                "Use photos in which the faces are uncovered and turned more to the camera."
            )
        raw, mask = self.generate(source, face, guide)
        blended, levels = paste(photo.pixels, frame, raw, mask)
        pictures = photo.with_pixels(blended), Image.fromarray(raw), Image.fromarray(levels)
        attention = source.identity.attention[0].float().cpu().numpy().copy()
        return SwapResult(*pictures, attention, (source.face, face))

    def find_face(self, photo: Photo, size: int | None = None) -> tuple[Frame, Face]:
        """A guided network takes the face at the photo's resolution, and the paper's the whole head at its own."""
        if self.network.guided:
            return super().find_face(photo, size)
        return whole_head(photo.pixels, *super().find_face(photo, SMALLEST_CROP), self.network.size)

    def inputs(self, face: Face) -> list[Tensor]:
        face = face.resized(self.network.size)
        tensors = face_inputs(face.pixels, face.parts, self.network.guided)
        return [x[None].to(next(self.network.parameters()).device) for x in tensors]

    @torch.inference_mode()
    def read(self, source: Portrait) -> Source:
        return Source(source.photo.name, source.face, self.network.read(*self.inputs(source.face)), self.network)

    @torch.inference_mode()
    def generate(self, source: Source, target: Face, guide: Guide | None) -> tuple[Array, Array]:
        """The raw face and its soft mask, in the target's crop."""
        pixels, regions = self.inputs(target)
        output = self.network.swap(
            source.identity, pixels, regions, guide_input(guide)[None].to(pixels.device) if guide else None
        )
        check_numbers(output.raw, output.mask)
        raw, mask = output.raw[0], output.mask[0, 0].cpu().numpy()
        shown = guide.support if guide else target.mask(*FACE)
        if np.ptp(target.pixels[shown > 0], axis=1).max(initial=0) <= 2:  # a grey photo stays grey
            raw = raw.mean(0).expand_as(raw)
        return to_pixels(raw), mask if guide else paper_mask(mask, raw.shape[-1])
