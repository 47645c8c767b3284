"""The light that a face is in. Makeup is read, and put on, with that light taken off."""

from typing import NamedTuple

import numpy as np
import torch

from rafswap.analysis.parts import Part
from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import scaled
from rafswap.imaging.toning import is_toned
from rafswap.makeup.config import MakeupConfig
from rafswap.makeup.uv_map import UVMap, mean_colour
from rafswap.networks.makeup.pigments import PigmentEstimator
from rafswap.runtime import beside, check_numbers


class LitFace(NamedTuple):
    uv_map: UVMap  # in white light
    white: Array  # what white is in the photo, from 0 to about 1 in each channel
    mouth_light: float  # the further gain at the mouth
    colourless: bool


def by_brightness(colours: Array, *ranges: tuple[float, float]) -> list[Array]:
    """The mean colour between each two quantiles of brightness."""
    ordered, last = colours[np.argsort(colours.sum(1))], len(colours) - 1
    return [ordered[int(low * last) : int(high * last) + 1].mean(0) for low, high in ranges]


def light_measures(uv_map: UVMap) -> Array:
    """Skin alone cannot tell a dark face from a dim one. The eyes' whites, its shine and what is around it can."""
    zone, colour, skin = zones(len(uv_map.parts)), uv_map.colour, uv_map.mask(Part.SKIN, Part.NOSE) + 1e-4
    shades = [
        *by_brightness(uv_map.surround, (0, 0.1), (0.3, 0.7), (0.8, 0.95), (0.97, 1)),
        uv_map.surround.max(0),
        *by_brightness(colour[zone.from_eye < -0.01], (0, 0.15), (0.8, 0.97)),
        *by_brightness(colour[(zone.x < 0.12) & (zone.y < 0.1)], (0.97, 1)),
        uv_map.complexion,
        mean_colour(colour, skin * (abs(zone.from_lips - 0.14) < 0.07)),
    ]
    logs = np.log(np.clip(shades, 0, None) + 0.03)
    brightness = logs.mean(1, keepdims=True)
    measures = np.c_[2 * brightness + 1.5, 8 * (logs - brightness)[:, ::2]]
    return np.append(measures, uv_map.mask(Part.EYES).mean() * 30).astype(np.float32)


def is_colourless(uv_map: UVMap, config: MakeupConfig) -> bool:
    """Whether a photo is grey or toned."""
    return is_toned(255 * scaled(uv_map.colour, (16, 16)).reshape(-1, 3), config.toning)


@torch.inference_mode()
def in_white_light(estimator: PigmentEstimator, uv_map: UVMap, config: MakeupConfig) -> LitFace:
    """A toned photo's tone counts as its light, which leaves the face grey."""
    light = estimator.light(beside(estimator, torch.from_numpy(light_measures(uv_map))[None]))[0]
    check_numbers(light)
    gains, colourless = light.exp().cpu().numpy(), is_colourless(uv_map, config)
    tone = (uv_map.complexion + 1e-3) / (uv_map.complexion.mean() + 1e-3)
    white = (gains[:3].mean() * tone if colourless else gains[:3]).astype(np.float32)
    return LitFace(uv_map.under(1 / white), white, float(gains[3]), colourless)
