"""The guide: the source's own pixels, in the target's pose, expression and light.

It is this project's addition to the paper. `lite` corrects it, rather than painting a face from nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.appearance import personal_shape
from rafswap.analysis.face import Face
from rafswap.analysis.facial_hair import facial_hair
from rafswap.analysis.views import View, nearest_views
from rafswap.geometry.expression import retargeted_shape, within_outline
from rafswap.geometry.mesh import eye_span
from rafswap.geometry.regions import SWAP_REGIONS, partial_shape
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, broad
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.networks.analysis.facial_hair import FacialHairClassifier
from rafswap.networks.mixer import BandMixer
from rafswap.swap.confidence import Beards
from rafswap.swap.config import SwapConfig
from rafswap.swap.jaw import Reshaped, with_jaw
from rafswap.swap.priors import Priors
from rafswap.swap.warping import WarpedFace, WarpedTarget, warp_faces

LIGHT_BLUR = 0.16  # eye spans: anything broader comes from the target
GREY = np.full((1, 3), 1 / 3, np.float32)


class GuideModel(NamedTuple):
    """All that decides a guide, besides the faces."""

    config: SwapConfig
    priors: Priors
    appearance: AppearanceEstimator
    mixer: BandMixer
    facial_hair: FacialHairClassifier


@dataclass(frozen=True)
class Guide(WarpedTarget):
    """The warped target, with the source's face on it."""

    face: Array  # the swapped face, in log colour
    alpha: Array  # how much of `face` is the source's
    shown: list[tuple[Array, Array]]  # the `grid` of each warped source, and how much of `face` it is


class PreparedSwap(NamedTuple):
    guide: Guide
    views: list[View]  # the first leads
    jaw: Reshaped  # the target, with the source's jaw
    shape: Array  # the swapped face's mesh


def warped_guide(
    sources: Sequence[Face],
    target: Face,
    model: GuideModel,
    beards: Sequence[Beards],
    *,
    strength: float = 1,
    regions: Collection[str] = SWAP_REGIONS,
    alpha: Array | None = None,
    completed: Sequence[Face | None] = (),
    enlargements: Sequence[float] = (),
) -> PreparedSwap:
    """Choose the views, move the jaw and lay all of the source's pixels on the target.

    `beards` has an entry for each source. `alpha` is the target's
    transparency. `completed` has each source with its hidden parts made up, if it has any: the leading one shows where
    no view does. `enlargements` say over how many of the target's pixels one of each source photo's is spread.
    """
    config = model.config
    views = nearest_views(sources, target, config.mirror_penalty)
    lead, faces = views[0], [view.of(sources) for view in views]
    wanted = retargeted_shape(sources[lead.photo].mesh, target.mesh, model.priors.blendshapes)
    wanted = partial_shape(personal_shape(model.appearance, wanted, target.mesh), target.mesh, strength, regions)
    jaw = with_jaw(target, wanted, config, alpha)
    shape, span = within_outline(wanted, jaw.face.mesh), eye_span(jaw.face.mesh)

    if filling := completed[lead.photo] if completed else None:
        faces.append(filling.mirrored() if lead.mirrored else filling)
    warped_sources, warped_target = warp_faces(faces, jaw.face, shape, beards[lead.photo], config)
    for number, view in enumerate(views):
        if enlargements and enlargements[view.photo] > config.soft_enlargement:
            warped_sources[number] = textured(
                warped_sources[number], warped_target.base, 0.45 * enlargements[view.photo]
            )
    if filling:
        warped_sources[-1] = textured(warped_sources[-1], warped_target.base, 0.014 * span)
    return PreparedSwap(compose(warped_sources, warped_target, span), views, jaw, shape)


def simple_guide(source: Face, target: Face, model: GuideModel) -> PreparedSwap:
    """From one photo of the source, without any option."""
    beards = Beards(*(facial_hair(model.facial_hair, face) for face in (source, target)))
    return warped_guide([source], target, model, [beards])


def textured(warped: WarpedFace, base: Array, sigma: float) -> WarpedFace:
    """Skin that is enlarged or made up has no pores or single hairs. It borrows the base's, finer than `sigma`."""
    change = cv2.transform(warped.colour - base, GREY)
    return replace(warped, colour=warped.colour - (warped.skin * (change - blur(change, sigma)))[..., None])


def compose(warped_sources: list[WarpedFace], target: WarpedTarget, span: float) -> Guide:
    """Lay the sources on the base, less their broad differences, which are light and skin tone.

    Each shows only as far as its confidence exceeds that of those before it.
    """
    face, alpha, shown = target.base.copy(), np.zeros_like(target.support), []
    for warped in warped_sources:
        weight, change = np.maximum(warped.confidence - alpha, 0), warped.colour - target.base
        shared = warped.confidence * target.visible * (0.1 + warped.skin * target.skin)
        face += cv2.merge([weight] * 3) * (change - broad(change, shared, LIGHT_BLUR * span))
        alpha += weight
        shown.append((warped.grid, weight))
    return Guide(**vars(target), face=face, alpha=alpha, shown=shown)
