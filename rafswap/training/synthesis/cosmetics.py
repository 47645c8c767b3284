"""Random makeup, and how it is painted on a UV map. Two faces that wear the same are an exact pair."""

import colorsys
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rafswap.analysis.parts import POWDERED, Part
from rafswap.geometry.mesh import LEFT_EYE, mean_face
from rafswap.geometry.uv import Zones, zones
from rafswap.imaging.arrays import Array, planes
from rafswap.imaging.filters import blur, smoothstep
from rafswap.makeup.layers import LIP_SHADING, Makeup, layer, over, wear
from rafswap.makeup.shades import lid, patch
from rafswap.makeup.uv_map import UVMap
from rafswap.networks.makeup.compositing import apply_makeup


def pigment(
    rng: Generator, hue: tuple[float, float], saturation: tuple[float, float], value: tuple[float, float]
) -> Array:
    """A colour from within these ranges. Hue is in degrees from red."""
    return np.array(colorsys.hsv_to_rgb(rng.uniform(*hue) / 360 % 1, rng.uniform(*saturation), rng.uniform(*value)))


def shadow_pigment(rng: Generator) -> Array:
    """Charcoal, earth, rose and plum, a pale shimmer, or any hue."""
    kinds = [
        ((0, 360), (0, 0.3), (0.06, 0.35)),
        ((5, 40), (0.4, 0.8), (0.2, 0.65)),
        ((-80, 30), (0.4, 0.9), (0.3, 0.85)),
        ((-20, 55), (0.15, 0.6), (0.7, 0.95)),
        ((0, 360), (0.35, 0.9), (0.25, 0.8)),
    ]
    return pigment(rng, *kinds[rng.choice(5, p=[0.17, 0.2, 0.25, 0.06, 0.32])])


def eye_shadow(rng: Generator, zone: Zones) -> Array:
    """A wash over the lid, and often accents of other shades."""
    below = rng.uniform(0.02, 0.13) if rng.random() < 0.5 else 0.01
    wash = lid(zone, rng.uniform(0.06, 0.24), below, rng.uniform(-0.2, 0.7), rng.uniform(-0.1, 0.7))
    look = layer(shadow_pigment(rng), wash * rng.uniform(0.3, 0.9))
    for _ in range(rng.choice(3, p=[0.5, 0.3, 0.2])):
        x, y = rng.uniform(0.16, 0.62), rng.uniform(-0.5, -0.4) if rng.random() < 0.8 else -0.29
        accent = patch(zone, x, y, rng.uniform(0.05, 0.16), rng.uniform(0.025, 0.07), rng.normal(0.1, 0.3))
        look = over(layer(shadow_pigment(rng), rng.uniform(0.3, 0.85) * accent), look)
    return look


def eye_liner(rng: Generator, zone: Zones) -> Array:
    """A line along the upper lashes that thickens outwards, perhaps with mascara, a wing and a lower line."""
    (outer_x, outer_y), (inner_x, inner_y) = mean_face()[[LEFT_EYE[0], LEFT_EYE[8]], :2] * (-1, 1)
    along = (zone.x - inner_x) / (outer_x - inner_x)
    above = smoothstep(zone.y - inner_y - along * (outer_y - inner_y), 0.01, -0.01)
    upper = rng.uniform(0.012, 0.045) * (0.3 + 0.7 * smoothstep(along, 0, 0.8))
    lower = rng.uniform(0.008, 0.028) * (0.4 + 0.6 * smoothstep(along, 0, 0.8))
    soft = rng.uniform(0.005, 0.016)
    line = above * smoothstep(zone.from_eye - upper, soft, -soft)
    line += (1 - above) * smoothstep(zone.from_eye - lower, soft, -soft) * rng.uniform(0.3, 1) * (rng.random() < 0.5)
    if rng.random() < 0.4:
        line = np.maximum(line, rng.uniform(0.3, 0.7) * above * smoothstep(zone.from_eye / upper, 2.2, 0.5))
    if rng.random() < 0.5:
        length, rise = rng.uniform(0.06, 0.18), rng.uniform(0.1, 0.8)
        out = zone.x - outer_x
        width = (0.006 + 0.55 * upper) * (1 - out / length).clip(0, 1)
        wing = smoothstep(abs(zone.y - outer_y + 0.015 + rise * out) - width, soft, -soft)
        line = np.maximum(line, wing * smoothstep(out, -0.03, 0) * smoothstep(out, length, 0.75 * length))
    return (line * rng.uniform(0.65, 0.97)).astype(np.float32)


def blush(rng: Generator, zone: Zones) -> Array:
    """On the apples, along the cheekbones, or high under the eyes."""
    place = rng.uniform(0.36, 0.64), rng.uniform(-0.17, 0.1), rng.uniform(0.11, 0.24), rng.uniform(0.09, 0.2)
    coverage = patch(zone, *place, slope=rng.uniform(0, 0.8)) * np.exp(rng.uniform(*np.log([0.14, 0.55])))
    return layer(pigment(rng, (-35, 20), (0.5, 0.85), (0.6, 0.92)), coverage)


def lipstick(rng: Generator) -> Array:
    """Mostly from plum through red to coral and brown. Some are pale, nude or sheer, or stain the inner lips."""

    def shade() -> Array:
        kinds = [
            ((-40, 18), (0.45, 0.96), (0.25, 0.88)),
            ((-25, 20), (0.35, 0.6), (0.65, 0.9)),
            ((0, 40), (0.2, 0.48), (0.5, 0.85)),
            ((0, 360), (0, 0.9), (0.1, 0.8)),
        ]
        return pigment(rng, *kinds[rng.choice(4, p=[0.64, 0.1, 0.16, 0.1])])

    inner = outer = layer(colour := shade(), rng.uniform(0.85, 1) if rng.random() < 0.85 else rng.uniform(0.45, 0.8))
    if rng.random() < 0.12:
        outer = layer(colour if rng.random() < 0.6 else shade(), rng.uniform(0.2, 0.8))
    return np.stack([inner, outer])


def random_makeup(rng: Generator, size: int) -> Makeup:
    """Each product is worn or not by itself, so lipstick alone says nothing of the eyes."""
    zone, makeup = zones(size), Makeup.none(size)
    if rng.random() < 0.55:
        makeup = replace(makeup, powder=blush(rng, zone))
    if rng.random() < 0.65:
        makeup = replace(makeup, powder=over(eye_shadow(rng, zone), makeup.powder))
    if rng.random() < 0.5:
        makeup = replace(makeup, liner=eye_liner(rng, zone), brows=max(0, rng.uniform(-0.5, 0.5)))
    if rng.random() < 0.72:
        makeup = replace(makeup, lipstick=lipstick(rng), gloss=rng.choice([-0.6, 0, 0, 1.5]) + rng.uniform(-0.2, 0.2))
    return makeup.scaled(1, 1, 1)


def bare_skin(uv_map: UVMap) -> Array:
    """Where powder and liner can lie: on the face, and neither in the eyes nor at the mouth."""
    face = uv_map.mask(*POWDERED)
    opening = smoothstep(zones(len(face)).from_eye, 0.006, -0.006)
    return blur(face, len(face) / 200) * (1 - opening * blur(uv_map.mask(Part.EYES), len(face) / 200))


def lips_of(uv_map: UVMap) -> Array:
    return blur(uv_map.mask(Part.LIPS), len(uv_map.parts) / 200)


def paint(uv_map: UVMap, makeup: Makeup, lip_shading: float = LIP_SHADING) -> UVMap:
    """A face in white light, wearing the makeup."""
    worn = wear(makeup, uv_map, lip_shading=lip_shading)
    powder = planes(worn.powder + worn.liner + worn.brows) * planes(bare_skin(uv_map))
    painted = apply_makeup(planes(uv_map.colour), powder, planes(worn.lipstick), planes(lips_of(uv_map)))
    return replace(uv_map, colour=painted.clamp(0, 1).permute(1, 2, 0).contiguous().numpy())
