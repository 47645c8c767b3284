"""Other complexions, light and cameras for a face on its UV map. The light is known, so it can be learned."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.analysis.parts import Part
from rafswap.geometry.uv import zones
from rafswap.geometry.warp import centres, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.makeup.layers import grey
from rafswap.makeup.uv_map import UVMap
from rafswap.training.synthesis.augment import smooth_noise

PORCELAIN = np.array([0.84, 0.72, 0.67])


def other_complexion(rng: Generator, uv_map: UVMap) -> UVMap:
    """A bare face that is often darker, paler, duller or retouched, with lips of another natural colour."""
    colour, size, kind = uv_map.colour, len(uv_map.parts), rng.random()
    skin = blur(1 - uv_map.mask(Part.EYES, Part.MOUTH), size / 200)[..., None]
    lips = blur(uv_map.mask(Part.LIPS), size / 150)[..., None]
    tone = uv_map.complexion.astype(np.float32) + 1e-3
    lip_gain = np.exp(rng.normal(0, 0.06) + rng.normal(0, 0.03) * np.array([1, -1, -0.3]))
    colour = colour * (1 + lips * (lip_gain - 1).astype(np.float32))
    if kind < 0.25 and tone.mean() > 0.4:  # the darker the skin, the greyer the lips
        depth = rng.uniform(0.32, 0.85)
        gain = depth ** np.array([1, 1, 1] + rng.uniform(-0.05, 0.18) * np.array([-1, 0.3, 0.7]), np.float32)
        colour = colour + lips * np.float32(rng.uniform(0, 1 - depth)) * (grey(colour)[..., None] - colour)
        colour = colour * (1 + skin * (gain.astype(np.float32) - 1))
    elif kind < 0.4 and tone.mean() > 0.5:  # foundation, a soft box and a retoucher
        even = (colour / tone + 1e-3) ** np.float32(rng.uniform(0.55, 1))
        pale = (PORCELAIN * np.exp(rng.normal(-0.02, 0.03) + rng.normal(0, 0.015, 3))).astype(np.float32)
        colour = colour + skin * smoothstep(grey(colour) / tone.mean(), 0.25, 0.7)[..., None] * (even * pale - colour)
    level = grey(colour)[..., None]
    colour = level + np.float32(np.exp(rng.normal(-0.08, 0.17))) * (colour - level)
    return replace(uv_map, colour=colour.clip(0, 1))


def random_light(rng: Generator, size: int) -> tuple[Array, Array]:
    """A gain for each channel, and a map of shade that is 1 in the middle of the face."""
    exposure = rng.choice([rng.normal(0, 0.04), rng.uniform(-1.25, 0), rng.uniform(0, 0.42)], p=[0.5, 0.28, 0.22])
    warmth = rng.uniform(-0.16, 0.34) * np.array([0.35, -0.45, -1.4]) * (rng.random() < 0.35)
    gain = np.exp(exposure + warmth + rng.normal(0, 0.07 if rng.random() < 0.1 else 0.008, 3))
    if rng.random() < 0.7:
        return gain, np.ones((size, size), np.float32)
    x, y = centres(size) / size - 0.5
    edge = x * rng.normal() + y * rng.normal() + 0.15 * smooth_noise(rng, size, 4)[..., 0] + rng.normal(0, 0.15)
    shade = rng.uniform(0.4, 0.9) ** smoothstep(edge, -(softness := rng.uniform(0.08, 0.6)), softness)
    middle = zones(size).forehead + 0.3 * zones(size).middle
    shade = shade / shade.max()
    level = (shade * middle).sum() / middle.sum()
    return gain * level, (shade / level).astype(np.float32)


def in_light(uv_map: UVMap, gain: Array, shade: Array) -> UVMap:
    lit = uv_map.under(gain)
    return replace(lit, colour=np.minimum(lit.colour * shade[..., None], 1), surround=np.minimum(lit.surround, 1))


def misread(rng: Generator, size: int) -> Array:
    """A sampling grid with shifts of about the landmarks' error."""
    return centres(size) + np.float32(0.004 * size) * smooth_noise(rng, size, 6, 2).transpose(2, 0, 1)


def as_read(uv_map: UVMap, parsed: Array, grid: Array) -> UVMap:
    """With the parser's parts, which are all that a network gets."""
    return replace(uv_map, colour=warp(uv_map.colour, grid).clip(0, 1), parts=warp(parsed, grid, cv2.INTER_NEAREST))


def through_camera(rng: Generator, uv_map: UVMap) -> UVMap:
    """Often softer, and with the blurred hue of a JPEG file."""
    size = len(uv_map.parts)
    level = grey(uv_map.colour)[..., None]
    colour = level + blur(uv_map.colour - level, rng.uniform(0.002, 0.008) * size)
    return replace(
        uv_map, colour=(blur(colour, rng.uniform(0.003, 0.01) * size) if rng.random() < 0.3 else colour).clip(0, 1)
    )
