"""Swap a face: read, screen, analyse, guide, run the network, paste."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from diffusers import ModelMixin
from PIL import Image
from torch import Tensor

from rafswap import hub
from rafswap.arrays import Array, planes, to_pixels
from rafswap.errors import NoFaceError
from rafswap.faces.align import Frame
from rafswap.faces.analyse import SMALLEST_CROP, Reading, whole_head
from rafswap.faces.detail import Stroke, make_detail
from rafswap.faces.face import Face, Portrait, resize
from rafswap.faces.filters import blur, ramp
from rafswap.faces.guide import Guide, guide_from
from rafswap.faces.mesh import eye_span
from rafswap.faces.parts import FACE, NEIGHBOUR
from rafswap.faces.paste import paper_mask, paste
from rafswap.faces.regions import SWAP_REGIONS, point_weights, region_mask
from rafswap.faces.shape import swapped_shape
from rafswap.faces.views import View, nearest_views
from rafswap.networks.fusion import Identity
from rafswap.networks.retouch import from_log
from rafswap.networks.swap import PARTS, SwapNetwork
from rafswap.photos import PhotoInput
from rafswap.pipelines.base import Pipeline, Source, check_numbers, screened
from rafswap.pipelines.cautions import swap_warnings
from rafswap.pipelines.choices import Faces, Regions, by_face, check_regions, check_strength, role
from rafswap.pipelines.inputs import face_inputs, guide_input
from rafswap.pipelines.result import SwapResult
from rafswap.runtime import channels_last

Person: TypeAlias = PhotoInput | Source[Identity] | Sequence[PhotoInput | Source[Identity]]


class SwappedFace(NamedTuple):
    """In the target's crop."""

    raw: Array
    mask: Array
    strokes: list[Stroke]
    giver: Portrait  # the source's photo that led
    identity: Identity


class RAFSwap(Pipeline[SwapNetwork, Identity]):
    """Put the source's face on the target."""

    NAME, GIVER, BUNDLED, PARTS = "RAFSwap", "source", hub.BUNDLED, PARTS

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> SwapNetwork:
        channels_last(parts["fusion"])
        return SwapNetwork(**parts)

    def parts(self) -> dict[str, ModelMixin]:
        return dict(self.network.named_children())

    def __call__(
        self,
        source: Person | Mapping[int, Person],
        target: PhotoInput,
        *,
        faces: Faces = None,
        strength: float = 1.0,
        regions: Regions = None,
    ) -> SwapResult:
        """Swap the source's largest face onto the target's largest, or onto its `faces`: "all", or their numbers.

        A picture is a path, a PIL image or an RGB array. `source` may be a list of one person's pictures, or give
        each face its own, as in {0: ann, 2: bo}. `strength` goes from 0 to 1, and `regions` are any of "eyes",
        "brows", "nose", "lips" and "skin".
        """
        check_strength(strength)
        regions, (given, choice) = check_regions(regions, SWAP_REGIONS), by_face(source, faces)
        (photo,) = screened({"target": target})
        sources = {number: self.gather(one, role("source", number)) for number, one in given.items()}

        pixels, levels = photo.pixels.copy(), np.zeros(photo.pixels.shape[:2], np.uint8)
        portraits, warnings, shown = self.portraits(photo, choice), [], None
        for number, taker in sorted(portraits.items(), key=lambda item: item[1].frame.side):
            try:
                swapped = self.swap(sources.get(number) or sources[None], taker, strength, regions)
            except NoFaceError as error:
                if choice != "all":
                    raise
                warnings.append(str(error))
                continue
            detail = make_detail(taker, swapped.raw, swapped.strokes)
            paste(pixels, levels, taker.frame, swapped.raw, swapped.mask, detail)
            warnings += swap_warnings(swapped.giver, taker, self.network.guided)
            shown = swapped, taker
        if shown is None:
            raise NoFaceError(warnings[-1])

        swapped, taker = shown
        pictures = Image.fromarray(swapped.raw), Image.fromarray(levels)
        attention = swapped.identity.attention[0].float().cpu().numpy().copy()
        inside = attention, (swapped.giver.face, taker.face)
        return SwapResult(photo.with_pixels(pixels), list(dict.fromkeys(warnings)), *pictures, *inside)

    def cut(self, pixels: Array, reading: Reading) -> tuple[Frame, Face]:
        """A guided network takes the face, and the paper's the whole head at a size of its own."""
        if self.network.guided:
            return reading.frame, reading.face(pixels)
        return whole_head(pixels, reading.frame, reading.face(pixels, SMALLEST_CROP), self.network.size)

    def inputs(self, face: Face) -> list[Tensor]:
        face = face.resized(self.network.size)
        tensors = face_inputs(face.pixels, face.parts, self.network.guided)
        return [x[None].to(next(self.network.parameters()).device) for x in tensors]

    @torch.inference_mode()
    def encode(self, face: Face) -> Identity:
        return self.network.read(*self.inputs(face))

    def swap(self, source: Source[Identity], taker: Portrait, strength: float, regions: Collection[str]) -> SwappedFace:
        target, givers = taker.face, [portrait.face for portrait in source.portraits]
        views, partly = nearest_views(givers, target), len(regions) < len(SWAP_REGIONS)
        giver, identity = source.portraits[views[0].photo], source.encoded[views[0].photo]
        if self.network.guided:  # a weaker or partial swap also moves the shape less
            moves = strength * (point_weights(regions) if partly else 1)
            shape = target.mesh + np.float32(moves) * (swapped_shape(giver.face.mesh, target.mesh) - target.mesh)
            guide = guide_from([view.of(givers) for view in views], target, shape)
            if (guide.share * guide.support).mean() < 0.05:
                raise NoFaceError(
                    f"Too little of the face shows in both {giver.photo.name} and {taker.photo.name}. "
                    "Use photos in which the faces are uncovered and turned more to the camera."
                )
            raw, mask = self.generate(identity, target, guide, strength)
            mask, strokes = mask * ramp(strength, 0, 0.1), strokes_of(guide, source, views, taker, strength)
        else:  # the paper's network paints the whole crop, with any neighbour in it
            shape, strokes = target.mesh, []
            raw, mask = self.generate(identity, target)
            spared = ramp(blur(target.mask(NEIGHBOUR), 0.05 * eye_span(target.mesh)), 0.3, 0.01)
            mask = paper_mask(strength * mask, len(raw)) * resize(spared, len(raw)).clip(0, 1)
        if partly:
            mask = mask * resize(region_mask(regions, len(target.pixels), target.mesh, shape), len(raw)).clip(0, 1)
        return SwappedFace(raw, mask.astype(np.float32), strokes, giver, identity)

    @torch.inference_mode()
    def generate(
        self, identity: Identity, target: Face, guide: Guide | None = None, strength: float = 1
    ) -> tuple[Array, Array]:
        """The raw face and FMP's mask. A weaker swap is mixed with the guide's base, which has the same shape."""
        pixels, regions = self.inputs(target)
        output = self.network.swap(
            identity, pixels, regions, guide_input(guide)[None].to(pixels.device) if guide else None
        )
        check_numbers(output.raw, output.mask)
        raw = output.raw[0].float().cpu()
        if guide and strength < 1:
            raw = from_log(planes(guide.base)).lerp(raw, float(strength))
        shown = guide.support if guide else target.mask(*FACE)
        if np.ptp(target.pixels[shown > 0], axis=1).max(initial=0) <= 2:  # a grey photo stays grey
            raw = raw.mean(0).expand_as(raw)
        return to_pixels(raw), output.mask[0, 0].cpu().numpy()


def strokes_of(guide: Guide, source: Source, views: list[View], taker: Portrait, strength: float) -> list[Stroke]:
    """Where the guide took each pixel from, so that the finest detail can follow."""
    strokes = [Stroke(taker, guide.places, 1 - strength * guide.share)]
    for view, ((x, y), weight) in zip(views, guide.shown, strict=True):
        places = np.stack([1 - x if view.mirrored else x, y])
        strokes.append(Stroke(source.portraits[view.photo], places, strength * weight))
    return strokes
