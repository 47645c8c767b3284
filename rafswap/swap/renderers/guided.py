"""`lite`'s way to swap: make the guide in flat light, let the network correct it, and put the target's light back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rafswap.analysis.appearance import Appearance, appearance_of
from rafswap.analysis.conditions import flattened, hardness, without_shadow_edges
from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.facial_hair import facial_hair
from rafswap.analysis.occlusion import hides_features, known_part, seen_through_lenses
from rafswap.analysis.parts import FACE, Part
from rafswap.analysis.warnings import sentence, span, warp_warnings
from rafswap.geometry.mesh import BROWS, OVAL, eye_span, polygon_mask
from rafswap.geometry.regions import SWAP_REGIONS, region_mask
from rafswap.geometry.warp import centres, chained, warp
from rafswap.imaging.arrays import Array, planes, to_pixels, to_tensor
from rafswap.imaging.colour import from_log
from rafswap.imaging.filters import smoothstep
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.networks.analysis.conditions import ConditionEstimator, Conditions
from rafswap.networks.analysis.facial_hair import FacialHairClassifier
from rafswap.networks.fsgan.generators import Completer
from rafswap.networks.mixer import BandMixer
from rafswap.networks.rafswap.fusion import Identity
from rafswap.networks.rafswap.network import GuideMaps, SwapNetwork
from rafswap.runtime import check_numbers, run_one
from rafswap.swap.confidence import Beards
from rafswap.swap.detail import DetailSource, outgrows
from rafswap.swap.grain import match_grain
from rafswap.swap.guide import Guide, GuideModel, PreparedSwap, warped_guide
from rafswap.swap.inputs import completer_inputs, guide_maps
from rafswap.swap.mixing import finished
from rafswap.swap.priors import Priors
from rafswap.swap.renderers.base import Renderer, SwappedFace, attention_of, network_inputs, pair_inputs
from rafswap.swap.scratches import detail_without, scratches, without

FADE_IN = 0.1  # the strength from which the mask is whole, and the face itself morphs
FOREHEAD = 0.22  # eye spans above the brows, beyond which Gc's work is not used


class EncodedSource(NamedTuple):
    identity: Identity
    scratches: Array
    flat: Face  # without those, its light and its grade
    appearance: Appearance
    completed: Face | None  # by Gc, if the photo hides a feature
    hardness: float  # of its light
    facial_hair: float  # its probability


class FlatTarget(NamedTuple):
    portrait: Portrait  # without its scratches
    scratches: Array
    flat: Face
    conditions: Conditions
    appearance: Appearance
    facial_hair: float


@dataclass(frozen=True, eq=False, repr=False)
class GuidedRenderer(Renderer[EncodedSource]):
    network: SwapNetwork
    completer: Completer
    priors: Priors
    conditions: ConditionEstimator
    appearance: AppearanceEstimator
    mixer: BandMixer
    facial_hair: FacialHairClassifier

    @property
    def guide_model(self) -> GuideModel:
        return GuideModel(self.config, self.priors, self.appearance, self.mixer, self.facial_hair)

    @torch.inference_mode()
    def encode(self, source: Face) -> EncodedSource:
        marks = scratches(source, self.config.scratches)
        source, conditions = flattened(self.conditions, without(source, marks))
        source = without_shadow_edges(source, conditions, self.config.shadow_edge)
        hidden = hides_features(source, self.config.occlusion)
        completed = complete(self.completer, seen_through_lenses(source, self.config.occlusion)) if hidden else None
        identity = self.network.read(*network_inputs(self.network, source))
        appearance, beard = appearance_of(self.appearance, source), facial_hair(self.facial_hair, source)
        return EncodedSource(identity, marks, source, appearance, completed, hardness(source, conditions), beard)

    def prepare(self, target: Portrait) -> FlatTarget:
        marks = scratches(target.face, self.config.scratches)
        target = target._replace(face=without(target.face, marks))
        flat, conditions = flattened(self.conditions, target.face)
        appearance, beard = appearance_of(self.appearance, flat), facial_hair(self.facial_hair, flat)
        return FlatTarget(target, marks, flat, conditions, appearance, beard)

    def guided(
        self,
        sources: Sequence[Portrait],
        encoded: Sequence[EncodedSource],
        prepared: FlatTarget,
        strength: float = 1,
        regions: Collection[str] = SWAP_REGIONS,
    ) -> PreparedSwap:
        """All that comes before the network."""
        target, _, flat, _, appearance, beard = prepared
        size, faces, model = len(flat.pixels), [one.flat for one in encoded], self.guide_model
        guide, views, _, _ = swap = warped_guide(
            faces,
            flat,
            model,
            [Beards(one.facial_hair, beard) for one in encoded],
            strength=strength,
            regions=regions,
            alpha=None if target.photo.alpha is None else target.transform.crop(target.photo.alpha, size),
            completed=[one.completed for one in encoded],
            enlargements=[min(eye_span(flat.mesh), span(target)) / span(source) for source in sources],
        )
        shared = sum(weight for _, weight in guide.shown[: len(views)]) * guide.support
        self.check_overlap(shared, sources[views[0].photo], target)
        return swap._replace(guide=finished(swap, faces, [one.appearance for one in encoded], appearance, model))

    def inputs(self, sources: Sequence[Portrait], encoded: Sequence[EncodedSource], target: Portrait) -> dict[str, Any]:
        guide, views, jaw, _ = self.guided(sources, encoded, self.prepare(target))
        return pair_inputs(self.network, encoded[views[0].photo].flat, jaw.face) | {"guide": self.maps_of(guide)}

    def maps_of(self, guide: Guide) -> GuideMaps:
        return GuideMaps(*(x[None].to(next(self.network.parameters()).device) for x in guide_maps(guide)))

    def render(
        self,
        sources: Sequence[Portrait],
        encoded: Sequence[EncodedSource],
        prepared: FlatTarget,
        strength: float,
        regions: Collection[str],
    ) -> SwappedFace:
        (target, marks, _, conditions, *_), size = prepared, len(prepared.flat.pixels)
        guide, views, jaw, shape = self.guided(sources, encoded, prepared, strength, regions)
        source, identity = sources[views[0].photo], encoded[views[0].photo].identity
        raw, fmp_mask, flowed = self.generate(identity, jaw.face, guide, strength)
        jaw = jaw._replace(face=replace(jaw.face, pixels=warp(target.face.pixels, jaw.grid)))
        raw = self.pixels_for(jaw.face, relit(raw, conditions, jaw.grid), guide.support)
        mask = fmp_mask * np.float32(smoothstep(strength, 0, FADE_IN))
        if len(regions) < len(SWAP_REGIONS):
            mask = mask * region_mask(regions, size, jaw.face.mesh, shape)
        raw, whole = jaw.under(match_grain(raw, jaw.face, guide.support, self.config.sharpness), mask)

        amount, own = strength * mask / (whole + 1e-6), chained(jaw.grid / size, chained(guide.grid * size, flowed))
        x, y = shape[:, :2].astype(int).clip(0, size - 1).T
        mesh = shape - np.pad((flowed - centres(size))[:, y, x].T, ((0, 0), (0, 1)))
        detail_sources = []
        if outgrows(target, size):  # say where each pixel came from, so that the finest detail can follow
            detail_sources.append(detail_without(DetailSource(target, own, 1 - amount * guide.alpha), marks))
            for view, (grid, weight) in zip(views, guide.shown, strict=False):  # without what Gc made up
                shown = DetailSource(sources[view.photo], view.in_photo(chained(grid, flowed)), amount * weight)
                detail_sources.append(detail_without(shown, encoded[view.photo].scratches))
        warnings = list(warp_warnings(source, target, self.warning_config))
        if encoded[views[0].photo].hardness > self.warning_config.hard_light:
            warnings.append(sentence(source, "has hard shadows, which may leave traces. Use a photo in even light."))
        mask = (whole * (1 - marks)).astype(np.float32)
        return SwappedFace(raw, mask, mesh, own, detail_sources, source, warnings, attention_of(identity), {}, fmp_mask)

    @torch.inference_mode()
    def generate(
        self, identity: Identity, target: Face, guide: Guide, strength: float = 1
    ) -> tuple[Array, Array, Array]:
        """The raw face, FMP's mask and the flow's sampling grid. A weaker swap is mixed with the base."""
        pixels, regions = network_inputs(self.network, target)
        maps, size = self.maps_of(guide), len(guide.support)
        output = self.network.swap(identity, pixels, regions, maps)
        check_numbers(output.maps, output.mask)
        raw, flow = output.raw[0].float().cpu(), self.network.flow(output, maps)[0].cpu()
        if strength < 1:
            raw = from_log(planes(guide.base)).lerp(raw, float(strength))
        grid = centres(size) + np.float32(strength * size) * flow.numpy()
        return warp(to_pixels(raw), grid), output.mask[0, 0].cpu().numpy(), grid


def relit(flat: Array, conditions: Conditions, grid: Array) -> Tensor:
    """A face under the target's conditions, whose light has moved with the jaw's sampling grid."""
    light = planes(*chained(conditions.light[0].numpy(), grid))
    return conditions._replace(light=light[None]).applied_to(to_tensor(flat).contiguous()[None])[0]


def complete(completer: Completer, face: Face) -> Face:
    """A face with its occluders painted over. A hidden forehead is not offered: the target's real one will do."""
    face = face.resized(min(len(face.pixels), 2 * completer.config["size"]))
    wanted = polygon_mask(face.mesh, len(face.pixels), OVAL)
    pixels = to_pixels(run_one(completer, completer_inputs(face, known_part(face), wanted, completer.average_face)))
    offered = wanted * (np.indices(wanted.shape)[0] > face.mesh[BROWS, 1].min() - FOREHEAD * eye_span(face.mesh))
    return Face(pixels, face.mesh, np.where(offered > face.mask(*FACE), np.uint8(Part.SKIN), face.parts))
