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
from rafswap.faces.detail import Stroke
from rafswap.faces.face import Face, Portrait, resize
from rafswap.faces.filters import blur, ramp
from rafswap.faces.guide import Guide, guide_from
from rafswap.faces.mesh import BROWS, OVAL, area, eye_span
from rafswap.faces.parts import FACE, NEIGHBOUR, Part
from rafswap.faces.paste import paper_mask
from rafswap.faces.regions import SWAP_REGIONS, partial_shape, region_mask
from rafswap.faces.views import View, nearest_views
from rafswap.networks.fsgan import Completer
from rafswap.networks.fusion import Identity
from rafswap.networks.retouch import from_log
from rafswap.networks.segmenter import Segmenter
from rafswap.networks.swap import PARTS, SwapNetwork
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
        channels_last(parts["fusion"])
        return SwapNetwork(**parts)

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
        target, givers = taker.face, [portrait.face for portrait in source.portraits]
        views, partly = nearest_views(givers, target), len(regions) < len(SWAP_REGIONS)
        giver, (identity, completed) = source.portraits[views[0].photo], source.encoded[views[0].photo]
        if self.network.guided:
            shape = partial_shape(giver.face.mesh, target.mesh, strength, regions)
            filling = completed.mirrored() if completed and views[0].mirrored else completed
            guide = guide_from([view.of(givers) for view in views], target, shape, filling)
            check_overlap(sum(weight for _, weight in guide.shown[: len(views)]) * guide.support, giver, taker)
            raw, mask = self.generate(identity, target, guide, strength)
            mask, strokes = mask * ramp(strength, 0, 0.1), strokes_of(guide, source, views, taker, strength)
        else:  # the paper's network paints the whole crop, with any neighbour in it
            shape, strokes = target.mesh, []
            raw, mask = self.generate(identity, target)
            spared = ramp(blur(target.mask(NEIGHBOUR), 0.05 * eye_span(target.mesh)), 0.3, 0.01)
            mask = paper_mask(strength * mask, len(raw)) * resize(spared, len(raw)).clip(0, 1)
        if partly:
            mask = mask * resize(region_mask(regions, len(target.pixels), target.mesh, shape), len(raw)).clip(0, 1)
        warnings = list(swap_warnings(giver, taker, self.network.guided))
        attention = identity.attention[0].float().cpu().numpy().copy()
        return SwappedFace(raw, mask.astype(np.float32), strokes, giver, warnings, attention, {})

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
        return pixels_for(target, raw, guide.support if guide else target.mask(*FACE)), output.mask[0, 0].cpu().numpy()


def complete(completer: Completer, face: Face) -> Face:
    """A face with all that covers it painted over. A covered forehead is not offered: the target's real one will do."""
    face = face.resized(min(len(face.pixels), 2 * completer.config["size"]))
    wanted = area(face.mesh, len(face.pixels), OVAL)
    pixels = to_pixels(run(completer, completer_inputs(face, known_part(face), wanted, completer)))
    offered = wanted * (np.indices(wanted.shape)[0] > face.mesh[BROWS, 1].min() - 0.22 * eye_span(face.mesh))
    return Face(pixels, face.mesh, np.where(offered > face.mask(*FACE), np.uint8(Part.SKIN), face.parts))


def strokes_of(guide: Guide, source: Source, views: list[View], taker: Portrait, strength: float) -> list[Stroke]:
    """Where the guide took each pixel from, so that the finest detail can follow."""
    strokes = [Stroke(taker, guide.places, 1 - strength * guide.share)]
    for view, (places, weight) in zip(views, guide.shown, strict=False):  # what Gc filled has none
        strokes.append(Stroke(source.portraits[view.photo], view.in_photo(places), strength * weight))
    return strokes
