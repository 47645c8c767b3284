"""FSGAN's way to swap (Nirkin et al. 2019): reenact, complete and blend."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.occlusion import known_part, seen_through_lenses
from rafswap.analysis.parts import FACE, Part
from rafswap.analysis.views import nearest_views
from rafswap.analysis.warnings import warp_warnings
from rafswap.geometry.expression import retargeted_shape, within_outline
from rafswap.geometry.mesh import OVAL, eye_span, polygon_mask
from rafswap.geometry.regions import SWAP_REGIONS, partial_shape, region_mask
from rafswap.imaging.arrays import Array, to_pixels
from rafswap.imaging.filters import feather
from rafswap.networks.fsgan.generators import Blender, Completer, Reenactor
from rafswap.runtime import run_one
from rafswap.swap.detail import DetailSource
from rafswap.swap.grain import match_grain
from rafswap.swap.inputs import blender_inputs, completer_inputs, reenactor_inputs
from rafswap.swap.priors import Priors
from rafswap.swap.reenact import mesh_warp, outside_mouth, pasted_area
from rafswap.swap.renderers.base import Renderer, SwappedFace


@dataclass(frozen=True, eq=False, repr=False)
class FSGANRenderer(Renderer[Face]):
    reenactor: Reenactor
    completer: Completer
    blender: Blender
    priors: Priors

    def encode(self, source: Face) -> Face:
        return seen_through_lenses(source, self.config.occlusion)

    @torch.inference_mode()
    def render(
        self,
        sources: Sequence[Portrait],
        encoded: Sequence[Face],
        target: Portrait,
        strength: float,
        regions: Collection[str],
    ) -> SwappedFace:
        face, view = target.face, nearest_views(encoded, target.face, self.config.mirror_penalty)[0]
        source, size = sources[view.photo], len(face.pixels)
        wanted = retargeted_shape(source.face.mesh, face.mesh, self.priors.blendshapes)
        wanted = partial_shape(wanted, face.mesh, strength, set(regions) - {"lips"})  # the teeth stay put
        shape = within_outline(wanted, face.mesh)
        warped, pasted = mesh_warp(view.of(encoded), shape, size, self.config.confidence), pasted_area(face)
        no_mouth = outside_mouth(face.mesh, size)
        in_sight = (warped.seen > 0.1) | (no_mouth < 1)  # the margin that `known_part` takes must spare the lips
        known = known_part(replace(warped.face, parts=warped.face.parts * in_sight)) * no_mouth
        self.check_overlap(known * pasted, source, target)

        reenacted = replace(warped.face, pixels=to_pixels(run_one(self.reenactor, reenactor_inputs(warped))))
        holed = completer_inputs(reenacted, known, polygon_mask(face.mesh, size, OVAL), self.completer.average_face)
        completed = to_pixels(run_one(self.completer, holed))
        blended = self.pixels_for(face, run_one(self.blender, blender_inputs(completed, face.pixels, pasted)), pasted)
        blended = match_grain(blended, face, pasted * no_mouth, self.config.sharpness)
        raw = np.where((pasted * no_mouth > 0)[..., None], blended, face.pixels)

        mask = strength * feather(pasted, 0.04 * eye_span(face.mesh)) * no_mouth
        if len(regions) < len(SWAP_REGIONS):
            mask = mask * region_mask(regions, size, face.mesh, shape)
        stages = {
            "segmented": segments_picture(face),
            "reenacted": (reenacted.pixels * known[..., None]).astype(np.uint8),
            "completed": (completed * pasted[..., None]).astype(np.uint8),
            "blended": raw,
        }
        detail_sources = [DetailSource(source, view.in_photo(warped.grid), known)]
        warnings = list(warp_warnings(source, target, self.warning_config))
        no_attention = np.zeros((0, 0, 12, 12), np.float32)
        return SwappedFace(
            raw, mask.astype(np.float32), shape, None, detail_sources, source, warnings, no_attention, stages
        )


def segments_picture(face: Face) -> Array:
    """The visible face tinted green, and hair blue."""
    tint = face.mask(*FACE)[..., None] * (0, 200, 100) + face.mask(Part.HAIR)[..., None] * (40, 100, 255)
    return (0.6 * face.pixels + 0.4 * tint).astype(np.uint8)
