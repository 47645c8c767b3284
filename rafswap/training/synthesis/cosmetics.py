"""Random makeup, and how it is painted on a UV map. Two faces that wear the same are an exact pair."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator

from rafswap.analysis.parts import POWDERED, Part
from rafswap.analysis.uv_map import UVMap
from rafswap.geometry.mesh import LEFT_EYE, mean_face
from rafswap.geometry.uv import Zones, zones
from rafswap.imaging.arrays import Array, planes
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.imaging.filters import blur, smoothstep
from rafswap.makeup.relative_colour import LUMA, carried, change_between
from rafswap.makeup.shades import lip_colour
from rafswap.networks.makeup.compositing import apply_makeup, plain_gloss

LIPSTICKS = np.array([
    [0.72, 0.08, 0.12], [0.8, 0.2, 0.15], [0.42, 0.06, 0.14], [0.82, 0.2, 0.48], [0.86, 0.45, 0.55],
    [0.88, 0.38, 0.3], [0.7, 0.42, 0.36], [0.42, 0.2, 0.16], [0.45, 0.15, 0.42], [0.62, 0.25, 0.33],
], np.float32)  # fmt: skip
ROSE = np.array([0.1, -0.09, -0.02], np.float32)  # blush, as a skin-relative colour


@dataclass(frozen=True)
class Cosmetics:
    """All but the lipstick's colour is relative to the wearer's skin, as a skin-relative colour is."""

    powder: Array  # size, size, 3: eye shadow and blush
    liner: Array  # size, size: its coverage
    liner_colour: Array  # the liner's colour
    brows: float  # how much darker they are
    lipstick: Array | None


def recoloured(colour: Array, change: Array) -> Array:
    return ((colour + LOG_OFFSET) * np.exp(change) - LOG_OFFSET).clip(0, 1).astype(np.float32)


def bare_skin(uv_map: UVMap) -> Array:
    """Where powder and liner can lie: on the face, and neither in the eyes nor at the mouth."""
    face = uv_map.mask(*POWDERED)
    opening = smoothstep(zones(len(face)).from_eye, 0.006, -0.006)
    return blur(face, len(face) / 200) * (1 - opening * blur(uv_map.mask(Part.EYES), len(face) / 200))


def lips_of(uv_map: UVMap) -> Array:
    return blur(uv_map.mask(Part.LIPS), len(uv_map.parts) / 200)


def patch(zone: Zones, x: float, y: float, width: float, height: float, slope: float = 0) -> Array:
    """A soft ellipse on each side of the face."""
    return np.exp(-(((zone.x - x) / width) ** 2) - ((zone.y - y + slope * (zone.x - x)) / height) ** 2)


def shade(rng: Generator) -> Array:
    """An eye shadow, as a skin-relative colour: mostly smoky or earthy, and otherwise of any hue."""
    hue = rng.normal(0, 1, 3)
    hue = (hue - hue @ LUMA) / np.linalg.norm(hue - hue @ LUMA)
    if rng.random() < 0.45:
        return rng.uniform(-0.65, -0.1) + rng.uniform(0, 0.1) * hue
    return rng.uniform(-0.5, 0.15) + rng.uniform(0.08, 0.5) * hue + rng.uniform(0, 1) * np.array([-0.15, 0.05, 0.14])


def eye_shadow(rng: Generator, zone: Zones) -> Array:
    """A wash over the lid, and up to three accents of other shades."""
    above = smoothstep(zone.y + 0.08 * (zone.x - 0.35), -0.32, -0.38)
    reach = rng.uniform(0.07, 0.2) * (1 + rng.uniform(-0.2, 0.5) * smoothstep(zone.x, 0.3, 0.6))
    reach = (above * reach + (1 - above) * rng.uniform(0.01, 0.1)) * (0.45 + 0.55 * smoothstep(zone.x, 0.12, 0.3))
    wash = smoothstep(zone.from_eye / reach, 1, rng.uniform(0, 0.7))
    look = wash[..., None] * shade(rng) * rng.uniform(0.4, 1)
    for _ in range(rng.integers(4)):
        x, y = rng.uniform(0.16, 0.6), rng.uniform(-0.5, -0.4) if rng.random() < 0.8 else -0.29
        accent = patch(zone, x, y, rng.uniform(0.05, 0.16), rng.uniform(0.025, 0.06), rng.normal(0.1, 0.3))
        look += rng.uniform(0.5, 1) * accent[..., None] * (shade(rng) - look)
    return look * zone.eyes[..., None]


def eye_liner(rng: Generator, zone: Zones) -> Array:
    """A line along the upper lashes that thickens outwards, perhaps with a wing and a lower line."""
    (outer_x, outer_y), (inner_x, inner_y) = mean_face()[[LEFT_EYE[0], LEFT_EYE[8]], :2] * (-1, 1)
    along = (zone.x - inner_x) / (outer_x - inner_x)
    above = smoothstep(zone.y - inner_y - along * (outer_y - inner_y), 0.01, -0.01)
    upper = rng.uniform(0.012, 0.05) * (0.3 + 0.7 * smoothstep(along, 0, 0.8))
    lower = rng.uniform(0.008, 0.028) * (0.4 + 0.6 * smoothstep(along, 0, 0.8))
    soft = rng.uniform(0.005, 0.014)
    line = above * smoothstep(zone.from_eye - upper, soft, -soft)
    line += (1 - above) * smoothstep(zone.from_eye - lower, soft, -soft) * rng.uniform(0.3, 1) * (rng.random() < 0.5)
    if rng.random() < 0.5:
        length, rise = rng.uniform(0.07, 0.18), rng.uniform(0.15, 0.8)
        out = zone.x - outer_x
        width = (0.006 + 0.55 * upper) * (1 - out / length).clip(0, 1)
        wing = smoothstep(abs(zone.y - outer_y + 0.015 + rise * out) - width, soft, -soft)
        line = np.maximum(line, wing * smoothstep(out, -0.03, 0) * smoothstep(out, length, 0.75 * length))
    return line * rng.uniform(0.65, 0.97)


def blush(rng: Generator, zone: Zones) -> Array:
    place = rng.uniform(0.42, 0.6), rng.uniform(-0.07, 0.08), rng.uniform(0.12, 0.22), rng.uniform(0.09, 0.17)
    coverage = patch(zone, *place, slope=rng.uniform(0, 0.6)) * zone.cheeks
    return coverage[..., None] * rng.uniform(0.25, 1.1) * (ROSE + rng.normal(0, 0.02, 3))


def random_cosmetics(rng: Generator, size: int) -> Cosmetics:
    zone, wears = zones(size), rng.random(5) < (0.65, 0.65, 0.7, 0.4, 0.75)
    lipstick = LIPSTICKS[rng.integers(len(LIPSTICKS))] + rng.normal(0, 0.05, 3)
    if rng.random() < 0.12:
        lipstick = rng.uniform(0.05, 0.75, 3)
    return Cosmetics(
        powder=wears[0] * eye_shadow(rng, zone) + wears[1] * blush(rng, zone),
        liner=wears[2] * eye_liner(rng, zone),
        liner_colour=rng.uniform(0.02, 0.1) + rng.uniform(0, 0.4, 3) * (rng.random() < 0.12),
        brows=wears[3] * rng.uniform(0.1, 0.6),
        lipstick=lipstick.clip(0.02, 0.95) if wears[4] else None,
    )


def lipstick_on(uv_map: UVMap, shade: Array) -> Array:
    """The whole UV map tinted so that its lips have this mean colour, with their own highlights."""
    own, colour, everywhere = lip_colour(uv_map), planes(uv_map.colour), torch.ones(1)
    change, made_up = np.zeros(3), uv_map
    for _ in range(2):  # the highlights move the mean
        change += change_between(lip_colour(made_up), shade)
        lipstick = torch.cat([planes(*change), plain_gloss(planes(*change))])
        painted = apply_makeup(colour, 0 * colour, lipstick, everywhere, planes(*own))
        made_up = replace(uv_map, colour=painted.clamp(0, 1).permute(1, 2, 0).numpy())
    return made_up.colour


def paint(uv_map: UVMap, cosmetics: Cosmetics, first_on: UVMap | None = None) -> UVMap:
    """`first_on` is the face from which the makeup is copied."""
    skin, coverage = uv_map.complexion, bare_skin(uv_map)[..., None]
    brows = blur(uv_map.mask(Part.BROWS), len(coverage) / 100)[..., None]
    change = change_between(skin, carried(cosmetics.powder, (first_on or uv_map).complexion, skin)) * (1 - 0.7 * brows)
    hairs = smoothstep(uv_map.colour @ LUMA / (skin @ LUMA + 0.01), 1.1, 0.6)
    colour = recoloured(uv_map.colour, coverage * (change - cosmetics.brows * brows * hairs))
    lined = np.minimum(change_between(blur(colour, len(coverage) / 128), cosmetics.liner_colour), 0.3)
    colour = recoloured(colour, coverage * cosmetics.liner[..., None] * lined)
    if cosmetics.lipstick is not None:
        colour += lips_of(uv_map)[..., None] * (lipstick_on(uv_map, cosmetics.lipstick) - colour)
    return replace(uv_map, colour=colour)
