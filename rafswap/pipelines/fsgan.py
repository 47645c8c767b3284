"""FSGAN (Nirkin et al. 2019): segment, reenact, complete, blend."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import torch
from diffusers import ModelMixin
from torch import nn

from rafswap import hub
from rafswap.arrays import Array, to_pixels
from rafswap.faces.cover import known_part, seen_through_lenses
from rafswap.faces.detail import Stroke
from rafswap.faces.face import Face, Portrait
from rafswap.faces.filters import feather
from rafswap.faces.mesh import OVAL, area, eye_span
from rafswap.faces.parts import FACE, Part
from rafswap.faces.reenact import mesh_warp, outside_mouth, pasted_area
from rafswap.faces.regions import SWAP_REGIONS, partial_shape, region_mask
from rafswap.faces.shape import within_outline
from rafswap.faces.views import nearest_views
from rafswap.networks.fsgan import Blender, Completer, Reenactor
from rafswap.pipelines.base import Source, run
from rafswap.pipelines.cautions import swap_warnings
from rafswap.pipelines.inputs import blender_inputs, completer_inputs, reenactor_inputs
from rafswap.pipelines.swapper import SwappedFace, Swapper, check_overlap, pixels_for
from rafswap.runtime import channels_last


class FSGAN(Swapper[nn.ModuleDict, Face]):
    """Put the source's face on the target, by FSGAN's four networks."""

    NAME, BUNDLED = "FSGAN", hub.BUNDLED_FSGAN
    PARTS = {"reenactor": Reenactor, "completer": Completer, "blender": Blender}  # noqa: RUF012

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> nn.ModuleDict:
        channels_last(network := nn.ModuleDict(parts))
        return network

    def parts(self) -> dict[str, ModelMixin]:
        return dict(self.network.items())

    def encode(self, face: Face) -> Face:
        return seen_through_lenses(face)

    @torch.inference_mode()
    def swap(self, source: Source[Face], taker: Portrait, strength: float, regions: Collection[str]) -> SwappedFace:
        gr, gc, gb = self.parts().values()
        target, view = taker.face, nearest_views(source.encoded, taker.face)[0]
        giver, size, span = source.portraits[view.photo], len(target.pixels), eye_span(target.mesh)
        wanted = partial_shape(giver.face.mesh, target.mesh, strength, set(regions) - {"lips"})  # the teeth stay put
        shape = within_outline(wanted, target.mesh)
        warped, pasted = mesh_warp(view.of(source.encoded), shape, size), pasted_area(target)
        no_mouth = outside_mouth(target.mesh, size)
        in_sight = (warped.seen > 0.1) | (no_mouth < 1)  # the margin that `known_part` takes must spare the lips
        known = known_part(replace(warped.face, parts=warped.face.parts * in_sight)) * no_mouth
        check_overlap(known * pasted, giver, taker)

        reenacted = replace(warped.face, pixels=to_pixels(run(gr, reenactor_inputs(warped))))
        completed = to_pixels(run(gc, completer_inputs(reenacted, known, area(target.mesh, size, OVAL), gc)))
        blended = pixels_for(target, run(gb, blender_inputs(completed, target.pixels, pasted)), pasted)
        raw = np.where((pasted * no_mouth > 0)[..., None], blended, target.pixels)

        mask = strength * feather(pasted, 0.04 * span) * no_mouth
        if len(regions) < len(SWAP_REGIONS):
            mask = mask * region_mask(regions, size, target.mesh, shape)
        stages = {
            "segmented": segments_picture(target),
            "reenacted": (reenacted.pixels * known[..., None]).astype(np.uint8),
            "completed": (completed * pasted[..., None]).astype(np.uint8),
            "blended": raw,
        }
        strokes = [Stroke(giver, view.in_photo(warped.places), known)]
        warnings, no_attention = list(swap_warnings(giver, taker, guided=True)), np.zeros((0, 0, 12, 12), np.float32)
        return SwappedFace(raw, mask.astype(np.float32), strokes, giver, warnings, no_attention, stages)


def segments_picture(face: Face) -> Array:
    """The visible face tinted green, and hair blue."""
    tint = face.mask(*FACE)[..., None] * (0, 200, 100) + face.mask(Part.HAIR)[..., None] * (40, 100, 255)
    return (0.6 * face.pixels + 0.4 * tint).astype(np.uint8)
