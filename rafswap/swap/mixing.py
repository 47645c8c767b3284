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
from rafswap.imaging.filters import blur, smoothstep
from rafswap.networks.mixer import Mix
from rafswap.runtime import beside, check_numbers
from rafswap.swap.config import SwapConfig
from rafswap.swap.eyes import recolour_irises
from rafswap.swap.guide import Guide, GuideModel, PreparedSwap, simple_guide

MARK_BLUR = 0.018  # crop sides, over which a mole or a freckle is too small to count as a strong mark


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


def kept_warm(change: Array, base: Array, complexion: Array, config: SwapConfig) -> Array:
    """A change (3, H, W) as a picture that leaves a share of the base's warmth, or of the skin's where it is strong.

    A dark brow is greyer than dark skin, and the same difference would make it blue on pale skin. A black brow or a
    highlight has little hue of its own, and would be left ashen when it is taken away.
    """
    (red, green, blue), (own_red, *others), share = change, cv2.split(base), config.least_warmth
    strong = smoothstep(np.abs(red), *config.strong_change)
    for channel, own, of_skin in zip((green, blue), others, share * (complexion[0] - complexion[1:]), strict=True):
        warmth = own_red - own
        least = np.minimum(warmth, share * warmth)
        np.minimum(channel, red + warmth - least - strong * np.maximum(of_skin - least, 0), out=channel)
    return cv2.merge([red, green, blue])


def rim_damping(change: Array, rim: Array, most: float) -> Array:
    """The gain that limits a change (3, H, W) near the outline, where a strong mark is a collar, a lock or the sun."""
    strength = blur(np.abs(change.mean(0)), MARK_BLUR * len(rim)) * rim / np.float32(most)
    return 1 / np.sqrt(1 + strength * strength)


@torch.inference_mode()
def finished(
    swap: PreparedSwap, faces: Sequence[Face], sources: Sequence[Appearance], target: Appearance, model: GuideModel
) -> Guide:
    """The guide as the mixer chooses it, with the source's iris colour."""
    inputs, guide = mixer_inputs(swap, sources, target), swap.guide
    mix = Mix(*(x.cpu() for x in model.mixer(**{name: beside(model.mixer, x[None]) for name, x in inputs.items()})))
    check_numbers(mix.change)
    change, fine = mix.in_crop(planes(guide.face - guide.base)[None], planes(*guide.uv)[None])
    damping = rim_damping(change[0].numpy(), guide.rim, model.config.confidence.rim_change)
    detail = fine[0, 0].numpy() * damping
    complexion = np.array(cv2.mean(guide.base, (guide.skin > 0.5).view(np.uint8))[:3], np.float32)
    face = guide.base + kept_warm(change[0].numpy() * (guide.allowed * damping), guide.base, complexion, model.config)
    shown = [(grid, detail * weight) for grid, weight in guide.shown]
    guide = replace(guide, face=face, alpha=detail * guide.alpha, shown=shown)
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
