"""RAFSwap: make the guide, and run the network on it."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from diffusers import ModelMixin
from torch import Tensor

from rafswap import hub
from rafswap.arrays import Array, planes, to_pixels
from rafswap.faces.align import Frame
from rafswap.faces.analyse import SMALLEST_CROP, Reading, whole_head
from rafswap.faces.cover import hides_features, known_part, seen_through_lenses
from rafswap.faces.detail import Stroke, outgrows
from rafswap.faces.face import Face, Portrait, resize
from rafswap.faces.filters import blur, ramp
from rafswap.faces.grain import match_grain
from rafswap.faces.guide import Guide, guide_from
from rafswap.faces.jaw import with_jaw
from rafswap.faces.mesh import BROWS, OVAL, area, eye_span
from rafswap.faces.parts import FACE, NEIGHBOUR, Part
from rafswap.faces.paste import paper_mask
from rafswap.faces.regions import SWAP_REGIONS, partial_shape, region_mask
from rafswap.faces.shape import within_outline
from rafswap.faces.views import View, nearest_views
from rafswap.faces.warp import centres, chained, warp
from rafswap.networks.fsgan import Completer
from rafswap.networks.fusion import Identity
from rafswap.networks.retouch import flow_from, from_log
from rafswap.networks.segmenter import Segmenter
from rafswap.networks.swap import PARTS, SwapNetwork, SwapOutput
from rafswap.pipelines.base import Source, check_numbers, run
from rafswap.pipelines.cautions import swap_warnings
from rafswap.pipelines.inputs import completer_inputs, face_inputs, guide_input
from rafswap.pipelines.swapper import SwappedFace, Swapper, check_overlap, pixels_for
from rafswap.runtime import channels_last


class Likeness(NamedTuple):
    """What is taken from one photo of the source."""

    identity: Identity
    completed: Face | None  # by Gc, if the photo hides a feature


class RAFSwap(Swapper[SwapNetwork, Likeness]):
    """Put the source's face on the target."""

    NAME, BUNDLED, PARTS = "RAFSwap", hub.BUNDLED, PARTS

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> SwapNetwork:
        network = SwapNetwork(**parts)
        channels_last(network if network.guided else network.fusion)  # the wide layers' shortcuts read the other layout
        return network

    def parts(self) -> dict[str, ModelMixin]:
        return dict(self.network.named_children())

    @staticmethod
    def helped_by(network: SwapNetwork) -> dict[str, type[ModelMixin]]:
        """The paper's network decides for itself what to keep, and what to make up."""
        return {"segmenter": Segmenter, "completer": Completer} if network.guided else {}

    def cut(self, pixels: Array, reading: Reading) -> tuple[Frame, Face]:
        """A guided network takes the face, and the paper's the whole head at a size of its own."""
        if self.network.guided:
            return super().cut(pixels, reading)
        return whole_head(pixels, reading.frame, reading.face(pixels, SMALLEST_CROP), self.network.size)

    def inputs(self, face: Face) -> list[Tensor]:
        face = face.resized(self.network.size)
        tensors = face_inputs(face.pixels, face.parts, self.network.guided)
        return [x[None].to(next(self.network.parameters()).device) for x in tensors]

    @torch.inference_mode()
    def encode(self, face: Face) -> Likeness:
        completer = self.helpers.get("completer")
        completed = complete(completer, seen_through_lenses(face)) if completer and hides_features(face) else None
        return Likeness(self.network.read(*self.inputs(face)), completed)

    def swap(self, source: Source[Likeness], taker: Portrait, strength: float, regions: Collection[str]) -> SwappedFace:
        views = nearest_views([portrait.face for portrait in source.portraits], taker.face)
        giver, identity = source.portraits[views[0].photo], source.encoded[views[0].photo].identity
        if self.network.guided:
            raw, mask, strokes = self.retouched(source, views, taker, strength, regions)
        else:
            (raw, mask), strokes = self.painted(identity, taker.face, strength, regions), []
        warnings = list(swap_warnings(giver, taker, self.network.guided))
        attention = identity.attention[0].float().cpu().numpy().copy()
        return SwappedFace(raw, mask.astype(np.float32), strokes, giver, warnings, attention, {})

    def retouched(
        self, source: Source[Likeness], views: list[View], taker: Portrait, strength: float, regions: Collection[str]
    ) -> tuple[Array, Array, list[Stroke]]:
        """`lite`'s way: move the jaw, make the guide, and let the network correct it."""
        giver, (identity, completed) = source.portraits[views[0].photo], source.encoded[views[0].photo]
        wanted = partial_shape(giver.face.mesh, taker.face.mesh, strength, regions)
        size, alpha = len(taker.face.pixels), taker.photo.alpha
        jaw = with_jaw(taker.face, wanted, None if alpha is None else taker.frame.crop(alpha, size))
        shape, givers = within_outline(wanted, jaw.face.mesh), [portrait.face for portrait in source.portraits]
        filling = completed.mirrored() if completed and views[0].mirrored else completed
        guide = guide_from([view.of(givers) for view in views], jaw.face, shape, filling)
        check_overlap(sum(weight for _, weight in guide.shown[: len(views)]) * guide.support, giver, taker)

        raw, mask, field = self.generate(identity, jaw.face, guide, strength)
        mask = mask * np.float32(ramp(strength, 0, 0.1))
        if len(regions) < len(SWAP_REGIONS):
            mask = mask * region_mask(regions, size, jaw.face.mesh, shape)
        raw, whole = jaw.under(match_grain(raw, jaw.face, guide.support), mask)
        if not outgrows(taker, size):
            return raw, whole, []

        # Say where each pixel came from, so that the finest detail can follow.
        amount = strength * mask / (whole + 1e-6)
        own = chained(jaw.field / size, chained(guide.places * size, field))
        strokes = [Stroke(taker, own, 1 - amount * guide.share)]
        for view, (places, weight) in zip(views, guide.shown, strict=False):  # what Gc filled has none
            strokes.append(Stroke(source.portraits[view.photo], view.in_photo(chained(places, field)), amount * weight))
        return raw, whole, strokes

    def painted(
        self, identity: Identity, target: Face, strength: float, regions: Collection[str]
    ) -> tuple[Array, Array]:
        """The paper's way. Its network paints the whole crop, with any neighbour in it."""
        output = self.run(identity, target)
        raw = pixels_for(target, output.raw[0].float().cpu(), target.mask(*FACE))
        spared = ramp(blur(target.mask(NEIGHBOUR), 0.05 * eye_span(target.mesh)), 0.3, 0.01)
        mask = paper_mask(strength * output.mask[0, 0].cpu().numpy(), len(raw)) * resize(spared, len(raw)).clip(0, 1)
        if len(regions) < len(SWAP_REGIONS):
            mask = mask * resize(region_mask(regions, len(target.pixels), target.mesh), len(raw)).clip(0, 1)
        return raw, mask

    def generate(
        self, identity: Identity, target: Face, guide: Guide, strength: float = 1
    ) -> tuple[Array, Array, Array]:
        """The raw face, FMP's mask and the flow's field. A weaker swap is mixed with the base, which has its shape."""
        output, size = self.run(identity, target, guide), len(guide.support)
        raw, flow = output.raw[0].float().cpu(), flow_from(output.maps.cpu(), planes(guide.support)[None])[0]
        if strength < 1:
            raw = from_log(planes(guide.base)).lerp(raw, float(strength))
        field = centres(size) + np.float32(strength * size) * flow.numpy()
        return warp(pixels_for(target, raw, guide.support), field), output.mask[0, 0].cpu().numpy(), field

    @torch.inference_mode()
    def run(self, identity: Identity, target: Face, guide: Guide | None = None) -> SwapOutput:
        pixels, regions = self.inputs(target)
        output = self.network.swap(
            identity, pixels, regions, guide_input(guide)[None].to(pixels.device) if guide else None
        )
        check_numbers(output.maps, output.mask)
        return output


def complete(completer: Completer, face: Face) -> Face:
    """A face with all that covers it painted over. A covered forehead is not offered: the target's real one will do."""
    face = face.resized(min(len(face.pixels), 2 * completer.config["size"]))
    wanted = area(face.mesh, len(face.pixels), OVAL)
    pixels = to_pixels(run(completer, completer_inputs(face, known_part(face), wanted, completer)))
    offered = wanted * (np.indices(wanted.shape)[0] > face.mesh[BROWS, 1].min() - 0.22 * eye_span(face.mesh))
    return Face(pixels, face.mesh, np.where(offered > face.mask(*FACE), np.uint8(Part.SKIN), face.parts))
