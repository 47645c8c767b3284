"""The guide: the source's own pixels, in the target's pose, expression and light.

It is this project's addition to the paper. `lite` corrects it, rather than painting a face from nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.occlusion import seen_through_lenses
from rafswap.analysis.views import View, nearest_views
from rafswap.geometry.expression import retargeted_shape, within_outline
from rafswap.geometry.mesh import eye_span
from rafswap.geometry.regions import SWAP_REGIONS, partial_shape
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, broad, smoothstep
from rafswap.swap.config import SwapConfig
from rafswap.swap.eyes import recolour_irises
from rafswap.swap.jaw import Reshaped, with_jaw
from rafswap.swap.priors import Priors
from rafswap.swap.warping import WarpedFace, WarpedTarget, warp_faces

DARK_SKIN_SHINE = 0.4  # the log contrast that skin gains as its log brightness falls by 1
HAIR_DARKNESS = 0.25  # in log brightness below the skin
UNLIFTED = 0.45  # how far hair and highlights stay behind when the skin is made lighter
LIGHT_BLUR, HUE_BLUR = 0.16, 0.06  # eye spans: anything broader comes from the target
GREY = np.full((1, 3), 1 / 3, np.float32)


@dataclass(frozen=True)
class Guide:
    """Square arrays in the target's crop. Colours are logarithms, as a `WarpedFace`'s are."""

    face: Array  # the swapped face
    base: Array  # the target, bent to that face's shape
    alpha: Array  # how much of `face` is the source's
    support: Array  # the most that the mask may be
    shown: list[tuple[Array, Array]]  # the `grid` of each warped source, and how much of `face` it is
    grid: Array  # the base's
    kept: Array  # 1 where the target must stay
    uv: Array  # each pixel's place on a UV map of side 1


class PreparedSwap(NamedTuple):
    guide: Guide
    views: list[View]  # the first leads
    jaw: Reshaped  # the target, with the source's jaw
    shape: Array  # the swapped face's mesh


def prepare_swap(
    sources: Sequence[Face],
    target: Face,
    priors: Priors,
    config: SwapConfig,
    *,
    strength: float = 1,
    regions: Collection[str] = SWAP_REGIONS,
    alpha: Array | None = None,
    completed: Sequence[Face | None] = (),
    enlargements: Sequence[float] = (),
) -> PreparedSwap:
    """Choose the views, move the jaw and make the guide, in use and in training alike.

    `alpha` is the target's transparency. `completed` has each source with its hidden parts made up, if it has any:
    the leading one shows where no view does. `enlargements` say over how many of the target's pixels one of each
    source photo's is spread.
    """
    views = nearest_views(sources, target, config.mirror_penalty)
    lead, faces = views[0], [view.of(sources) for view in views]
    wanted = retargeted_shape(sources[lead.photo].mesh, target.mesh, priors.blendshapes)
    wanted = partial_shape(wanted, target.mesh, strength, regions)
    jaw = with_jaw(target, wanted, config, alpha)
    shape, span = within_outline(wanted, jaw.face.mesh), eye_span(jaw.face.mesh)

    if filling := completed[lead.photo] if completed else None:
        faces.append(filling.mirrored() if lead.mirrored else filling)
    warped_sources, warped_target = warp_faces(faces, jaw.face, shape, priors, config)
    for number, view in enumerate(views):
        if enlargements and enlargements[view.photo] > config.soft_enlargement:
            warped_sources[number] = textured(
                warped_sources[number], warped_target.base, 0.45 * enlargements[view.photo]
            )
    if filling:
        warped_sources[-1] = textured(warped_sources[-1], warped_target.base, 0.014 * span)
    guide = compose(warped_sources, warped_target, span, config)
    recolour_irises(
        guide.face,
        warped_target.base,
        warped_target.eyes,
        seen_through_lenses(faces[0], config.occlusion),
        jaw.face,
        config.eyes,
    )
    return PreparedSwap(guide, views, jaw, shape)


def textured(warped: WarpedFace, base: WarpedFace, sigma: float) -> WarpedFace:
    """Skin that is enlarged or made up has no pores or single hairs. It borrows the base's, finer than `sigma`."""
    change = cv2.transform(warped.colour - base.colour, GREY)
    return replace(warped, colour=warped.colour - (warped.skin * (change - blur(change, sigma)))[..., None])


def compose(warped_sources: list[WarpedFace], warped_target: WarpedTarget, span: float, config: SwapConfig) -> Guide:
    """Lay the sources on the base. Each shows only as far as its confidence exceeds that of those before it."""
    base, support, _, kept, uv = warped_target
    face, alpha, shown = base.colour.copy(), np.zeros_like(support), []
    for warped in warped_sources:
        weight = np.maximum(warped.confidence - alpha, 0)
        face += cv2.merge([weight] * 3) * likeness(warped, base, span, config)
        alpha += weight
        shown.append((warped.grid, weight))
    return Guide(face, base.colour, alpha, support, shown, base.grid, kept, uv)


def likeness(warped: WarpedFace, base: WarpedFace, span: float, config: SwapConfig) -> Array:
    """What turns the base into the source, less the broad differences, which are light and skin tone."""
    shared, skin = warped.confidence * base.confidence, warped.skin * base.skin
    ours, theirs = (cv2.transform(one.colour, GREY) for one in (warped, base))
    has, wants = (cv2.mean(grey, (shared * skin > 0.5).view(np.uint8))[0] for grey in (ours, theirs))
    contrast, lift = np.float32(np.exp(DARK_SKIN_SHINE * (has - wants))), max(wants - has, 0)
    # Black hair stays black, and highlights lack room.
    extremes = np.maximum(ours - has, has - HAIR_DARKNESS - ours).clip(0)
    brightness = contrast * ours - theirs - UNLIFTED * lift * extremes

    change = contrast * warped.colour - base.colour
    hue = cv2.transform(change, np.eye(3, dtype=np.float32) - GREY)
    vivid, wanted = (colourfulness(one.colour[::2, ::2], shared[::2, ::2] > 0.5) for one in (warped, base))
    hue *= np.float32(smoothstep(abs(np.log(vivid / wanted)), *reversed(config.toned_ratio)))

    # Shading tells who it is, but the skin's hue hardly does, and looks blotchy in other light.
    brightness -= broad(brightness, shared * (0.15 + skin), LIGHT_BLUR * span)
    return hue - broad(hue, shared * (0.02 + skin), HUE_BLUR * span) + cv2.merge([brightness] * 3)


def colourfulness(colour: Array, where: Array) -> float:
    """How much the hue varies, as between lips and skin."""
    return float(cv2.meanStdDev(colour[..., 0] - colour[..., 1], mask=where.view(np.uint8))[1].item()) + 0.005
