"""Faces as the two makeup networks take them, in use and in training alike. All are without the batch dimension."""

import numpy as np
import torch
from torch import Tensor

from rafswap.analysis.parts import FACE, POWDERED, Part
from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array, planes
from rafswap.makeup.layers import Makeup, inner_lips, wear
from rafswap.makeup.light import LitFace
from rafswap.makeup.uv_map import UVMap, mean_colour


def makeup_regions(uv_map: UVMap) -> Tensor:
    """PSGAN's lips, skin and skin around the eyes, and the brows."""
    zone, skin = zones(len(uv_map.parts)), uv_map.mask(Part.SKIN, Part.NOSE)
    near = zone.from_eye < 0.12
    return planes(uv_map.mask(Part.LIPS), skin * ~near, skin * near, uv_map.mask(Part.BROWS))


def lip_colours(uv_map: UVMap) -> Array:
    """At the mouth's opening, and further out: 2, 3."""
    inner, lips = inner_lips(len(uv_map.parts)), uv_map.lips * uv_map.facing + 1e-7
    return np.array([mean_colour(uv_map.colour, lips * share) for share in (inner**2, (1 - inner) ** 2)], np.float32)


def estimator_inputs(uv_map: UVMap, mouth_light: float) -> dict[str, Tensor]:
    """For `PigmentEstimator`, from a face in white light."""
    masks = (uv_map.mask(part) for part in (Part.LIPS, Part.BROWS, Part.EYES))
    return {
        "colour": planes(uv_map.colour),
        "masks": planes(uv_map.mask(*POWDERED), *masks, np.broadcast_to(uv_map.facing, uv_map.parts.shape)),
        "regions": makeup_regions(uv_map),
        "skin": torch.from_numpy(uv_map.complexion.astype(np.float32)),
        "lips": torch.from_numpy(lip_colours(uv_map) / np.float32(mouth_light)),
    }


def makeup_inputs(reference: UVMap, makeup: Makeup, target: LitFace) -> dict[str, Tensor]:
    """For `MakeupNetwork`, from faces in white light and what the reference wears."""
    ours, zone = target.uv_map, zones(len(reference.parts))
    worn, skin = wear(makeup, ours, target.mouth_light), reference.complexion.astype(np.float32)
    visible = makeup.powder[..., :3] - (makeup.powder[..., 3] + makeup.liner)[..., None] * skin
    shadow, coverage = worn.powder * zone.eyes[..., None], makeup.powder[..., 3] + makeup.liner
    return {
        "reference": planes(reference.colour, visible, reference.mask(Part.LIPS), reference.mask(*FACE)),
        "target": planes(ours.colour, ours.mask(Part.LIPS), ours.mask(Part.BROWS), ours.mask(*FACE)),
        "reference_regions": makeup_regions(reference),
        "target_regions": makeup_regions(ours),
        "guide": planes(worn.brows, worn.powder - shadow, worn.liner, shadow, coverage.clip(0, 1)),
        "lipstick": planes(worn.lipstick),
        "coordinates": planes(2 * zone.y, 4 * zone.x - 1.5, np.tanh(15 * zone.from_eye)),
    }
