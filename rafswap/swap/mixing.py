"""Finish a guide: keep of the source's pixels what is the person's, and fall back on the target for the rest."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from rafswap.analysis.appearance import Appearance, appearance_of, uv_grid
from rafswap.analysis.face import Face
from rafswap.analysis.occlusion import seen_through_lenses
from rafswap.imaging.arrays import Array, planes
from rafswap.networks.mixer import Mix
from rafswap.runtime import beside, check_numbers
from rafswap.swap.eyes import recolour_irises
from rafswap.swap.guide import Guide, GuideModel, PreparedSwap, simple_guide


def mixer_inputs(swap: PreparedSwap, sources: Sequence[Appearance], target: Appearance) -> dict[str, Tensor]:
    """Without the batch dimension. Each photo of the source has a say in its appearance."""
    guide, lead = swap.guide, sources[swap.views[0].photo]
    grid = uv_grid(swap.shape, len(guide.face), target.colour.shape[-1])
    maps = planes(grid.sampled(cv2.merge([guide.face - guide.base, guide.alpha])))
    change, alpha = (maps * planes(grid.visible)).split([3, 1])
    facing = lead.maps[4:].flip(2) if swap.views[0].mirrored else lead.maps[4:]
    return {
        "change": change,
        "alpha": alpha,
        "difference": torch.stack([source.colour for source in sources]).mean(0) - target.colour,
        "context": torch.cat([target.maps, facing]),
        "measures": torch.cat([lead.measures, target.measures]),
    }


def kept_warm(change: Array, base: Array, share: float) -> Array:
    """A change (3, H, W) as a picture that leaves a share of the base's warmth.

    A dark brow is greyer than dark skin, and the same difference would make it blue on pale skin.
    """
    (red, green, blue), (own_red, *others) = change, cv2.split(base)
    for channel, own in zip((green, blue), others, strict=True):
        np.minimum(channel, red + (1 - share) * np.maximum(own_red - own, 0), out=channel)
    return cv2.merge([red, green, blue])


@torch.inference_mode()
def finished(
    swap: PreparedSwap, faces: Sequence[Face], sources: Sequence[Appearance], target: Appearance, model: GuideModel
) -> Guide:
    """The guide as the mixer chooses it, with the source's iris colour."""
    inputs, guide = mixer_inputs(swap, sources, target), swap.guide
    mix = Mix(*(x.cpu() for x in model.mixer(**{name: beside(model.mixer, x[None]) for name, x in inputs.items()})))
    check_numbers(mix.change)
    change, fine = mix.in_crop(planes(guide.face - guide.base)[None], planes(*guide.uv)[None])
    detail = fine[0, 0].numpy()
    guide = replace(
        guide,
        face=guide.base + kept_warm(change[0].numpy() * guide.allowed, guide.base, model.config.least_warmth),
        alpha=detail * guide.alpha,
        shown=[(grid, detail * weight) for grid, weight in guide.shown],
    )
    source = seen_through_lenses(faces[swap.views[0].photo], model.config.occlusion)
    recolour_irises(guide, source, swap.jaw.face, model.config.eyes)
    return guide


def simple_swap(source: Face, target: Face, model: GuideModel) -> PreparedSwap:
    """The finished guide from one photo of the source, without any option."""
    swap, (ours, theirs) = (
        simple_guide(source, target, model),
        (appearance_of(model.appearance, face) for face in (source, target)),
    )
    return swap._replace(guide=finished(swap, [source], [ours], theirs, model))
