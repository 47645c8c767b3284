"""The guide: the source's own pixels, in the target's pose, expression and light.

It is this project's addition to the paper. `lite` corrects it, rather than painting a face from nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.face import Face
from rafswap.faces.filters import blur, ramp
from rafswap.faces.layers import Layer, warp_layers
from rafswap.faces.mesh import eye_span
from rafswap.faces.views import nearest_views

BROAD = 64  # cells across a crop, which hold all of its broad light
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


def make_guide(source: Face, target: Face, shape: Array) -> Guide:
    """The guide for two square crops, at the target's size."""
    return guide_from([view.of([source]) for view in nearest_views([source], target)], target, shape)


def guide_from(views: Sequence[Face], target: Face, shape: Array, completed: Face | None = None) -> Guide:
    """`completed` is the first view with its hidden parts made up. It shows where no view does."""
    (layers, base, support), span = warp_layers(views, target, shape, completed), eye_span(target.mesh)
    if completed:
        layers[-1] = textured(layers[-1], base, span)
    return compose(layers, base, support, span)


def textured(layer: Layer, base: Layer, span: float) -> Layer:
    """Gc paints shapes and colours, but no pores or single hairs. Those are borrowed from the base's brightness.

    All that Gc made up counts as skin, so an eye that showed behind a lens keeps its own detail.
    """
    change = cv2.transform(layer.colour - base.colour, GREY)
    return replace(layer, colour=layer.colour - (layer.skin * (change - blur(change, 0.014 * span)))[..., None])


def compose(layers: list[Layer], base: Layer, support: Array, span: float) -> Guide:
    """Lay the layers on the base. Each shows only as far as it is more usable than those before it."""
    face, share, shown = base.colour.copy(), np.zeros_like(support), []
    for layer in layers:
        weight = np.maximum(layer.usable - share, 0)
        face += cv2.merge([weight] * 3) * likeness(layer, base, span)
        share += weight
        shown.append((layer.places, weight))
    return Guide(face, base.colour, share, support, shown, base.places)


def likeness(layer: Layer, base: Layer, span: float) -> Array:
    """What turns the base into the layer, less the broad differences, which are light and skin tone."""
    shared, skin = layer.usable * base.usable, layer.skin * base.skin
    has, wants = (np.mean(cv2.mean(one.colour, (shared * skin > 0.5).view(np.uint8))[:3]) for one in (layer, base))
    change = layer.colour * np.float32(np.exp(0.4 * (has - wants))) - base.colour  # dark skin shines more
    brightness = cv2.transform(change, GREY)
    hue = change - cv2.merge([brightness] * 3)
    vivid, wanted = (colourfulness(colour, shared > 0.5) for colour in (layer.colour, base.colour))
    hue *= np.float32(ramp(abs(np.log(vivid / wanted)), 1.6, 1.0))  # 0 if one photo is grey or toned

    # Shading tells who it is, but the skin's hue hardly does, and looks blotchy in other light.
    brightness -= broad(brightness, shared * (0.15 + skin), 0.16 * span)
    return hue - broad(hue, shared * (0.02 + skin), 0.06 * span) + cv2.merge([brightness] * 3)


def broad(image: Array, weight: Array, sigma: float) -> Array:
    """A blur that heeds only the pixels with weight."""
    weighted = cv2.merge([*(channel * weight for channel in cv2.split(image)), weight])
    small = cv2.resize(weighted, (BROAD, BROAD), interpolation=cv2.INTER_AREA)
    near = cv2.GaussianBlur(small, (0, 0), sigma * BROAD / len(image)) + 0.01 * small.mean((0, 1))
    return cv2.resize(near[..., :-1] / (near[..., -1:] + 1e-8), weight.shape)


def colourfulness(colour: Array, where: Array) -> float:
    """How much the hue varies, as between lips and skin."""
    return float(cv2.meanStdDev(colour[..., 0] - colour[..., 1], mask=where.view(np.uint8))[1].item()) + 0.005
