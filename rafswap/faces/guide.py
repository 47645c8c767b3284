"""The guide: the source's own pixels, in the target's pose, expression and light.

It is this project's addition to the paper. `lite` corrects it, rather than painting a face from nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.face import Face
from rafswap.faces.filters import blur, broad, ramp
from rafswap.faces.layers import Ground, Layer, warp_layers
from rafswap.faces.mesh import eye_span
from rafswap.faces.views import nearest_views

GREY = np.full((1, 3), 1 / 3, np.float32)


@dataclass(frozen=True)
class Guide:
    """Square arrays in the target's crop. Colours are logarithms, as a `Layer`'s are."""

    face: Array  # the swapped face
    base: Array  # the target, bent to that face's shape
    share: Array  # how much of `face` is the source's
    support: Array  # the most that the mask may be
    shown: list[tuple[Array, Array]]  # the `places` of each layer, and how much of `face` it is
    places: Array  # the base's
    eyes: Array  # 1 on their openings
    chart: Array  # each pixel's place on a chart of side 1


def make_guide(source: Face, target: Face, shape: Array) -> Guide:
    """The guide for two square crops, at the target's size."""
    return guide_from([view.of([source]) for view in nearest_views([source], target)], target, shape)


def guide_from(views: Sequence[Face], target: Face, shape: Array, completed: Face | None = None) -> Guide:
    """`completed` is the first view with its hidden parts made up. It shows where no view does."""
    (layers, ground), span = warp_layers(views, target, shape, completed), eye_span(target.mesh)
    if completed:
        layers[-1] = textured(layers[-1], ground.base, span)
    return compose(layers, ground, span)


def textured(layer: Layer, base: Layer, span: float) -> Layer:
    """Gc paints shapes and colours, but no pores or single hairs. Those are borrowed from the base's brightness.

    All that Gc made up counts as skin, so an eye that showed behind a lens keeps its own detail.
    """
    change = cv2.transform(layer.colour - base.colour, GREY)
    return replace(layer, colour=layer.colour - (layer.skin * (change - blur(change, 0.014 * span)))[..., None])


def compose(layers: list[Layer], ground: Ground, span: float) -> Guide:
    """Lay the layers on the base. Each shows only as far as it is more usable than those before it."""
    base, support, eyes, chart = ground
    face, share, shown = base.colour.copy(), np.zeros_like(support), []
    for layer in layers:
        weight = np.maximum(layer.usable - share, 0)
        face += cv2.merge([weight] * 3) * likeness(layer, base, span)
        share += weight
        shown.append((layer.places, weight))
    face += cv2.merge([eyes * share * change for change in eye_change(face, layers[0], base, eyes)])
    return Guide(face, base.colour, share, support, shown, base.places, eyes, chart)


def eye_change(face: Array, source: Layer, base: Layer, eyes: Array) -> Array:
    """What the eyes' colour needs, as they are not tanned or paled with the skin.

    Of the relit eyes, the source's and the target's, the middle one is trusted in each channel.
    """
    where = (eyes * source.usable * base.usable > 0.5).view(np.uint8)
    relit, *others = (cv2.mean(colour, where)[:3] for colour in (face, source.colour, base.colour))
    return np.subtract(np.median([relit, *others], 0), relit, dtype=np.float32)


def likeness(layer: Layer, base: Layer, span: float) -> Array:
    """What turns the base into the layer, less the broad differences, which are light and skin tone."""
    shared, skin = layer.usable * base.usable, layer.skin * base.skin
    ours, theirs = (cv2.transform(one.colour, GREY) for one in (layer, base))
    has, wants = (cv2.mean(grey, (shared * skin > 0.5).view(np.uint8))[0] for grey in (ours, theirs))
    contrast, lift = np.float32(np.exp(0.4 * (has - wants))), max(wants - has, 0)  # dark skin shines more
    extremes = np.maximum(ours - has, has - 0.25 - ours).clip(0)  # black hair stays black, and highlights lack room
    brightness = contrast * ours - theirs - 0.45 * lift * extremes

    change = contrast * layer.colour - base.colour
    hue = cv2.transform(change, np.eye(3, dtype=np.float32) - GREY)
    vivid, wanted = (colourfulness(one.colour[::2, ::2], shared[::2, ::2] > 0.5) for one in (layer, base))
    hue *= np.float32(ramp(abs(np.log(vivid / wanted)), 1.6, 1.0))  # 0 if one photo is grey or toned

    # Shading tells who it is, but the skin's hue hardly does, and looks blotchy in other light.
    brightness -= broad(brightness, shared * (0.15 + skin), 0.16 * span)
    return hue - broad(hue, shared * (0.02 + skin), 0.06 * span) + cv2.merge([brightness] * 3)


def colourfulness(colour: Array, where: Array) -> float:
    """How much the hue varies, as between lips and skin."""
    return float(cv2.meanStdDev(colour[..., 0] - colour[..., 1], mask=where.view(np.uint8))[1].item()) + 0.005
