"""Read what a reference wears."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from rafswap.analysis.parts import FACE, Part
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.makeup.config import MakeupConfig
from rafswap.makeup.inputs import estimator_inputs
from rafswap.makeup.layers import Makeup
from rafswap.makeup.light import LitFace, in_white_light
from rafswap.makeup.uv_map import UVMap
from rafswap.networks.makeup.pigments import PigmentEstimator
from rafswap.runtime import beside, check_numbers

REGIONS = ("lips", "eyes", "skin")


class ReadLook(NamedTuple):
    face: LitFace
    makeup: Makeup
    worn: list[str]  # the regions in which any was seen


def readable(uv_map: UVMap) -> Array:
    """Where at least one half of the face is uncovered."""
    shown = smoothstep(blur(uv_map.mask(*FACE), 0.012 * len(uv_map.parts)), 0.5, 0.95)
    return np.maximum(shown, shown[:, ::-1])


@torch.inference_mode()
def read_look(estimator: PigmentEstimator, uv_map: UVMap, config: MakeupConfig) -> ReadLook:
    """What the face hides is not guessed, and a region that seems bare gives exactly nothing."""
    face = in_white_light(estimator, uv_map, config)
    inputs = estimator_inputs(face.uv_map.resized(estimator.config["size"]), face.mouth_light)
    estimate = estimator(**{name: beside(estimator, x[None]) for name, x in inputs.items()})
    check_numbers(*estimate)
    powder, liner, lipstick, gloss, brows, _ = (x[0].cpu().numpy() for x in estimate)
    presence = smoothstep(estimate.presence[0].sigmoid().cpu().numpy(), *config.presence)
    presence[0] *= smoothstep(uv_map.mask(Part.LIPS).mean(), *config.visible_lips)

    powder = np.ascontiguousarray(powder.transpose(1, 2, 0))
    lipstick = lipstick.clip(0) / max(1, lipstick.max())
    makeup = Makeup(powder, liner[0], lipstick, max(float(gloss), -0.8), max(float(brows), 0)).resized(
        len(uv_map.parts)
    )
    shown = readable(uv_map)
    makeup = replace(makeup, powder=makeup.powder * shown[..., None], liner=makeup.liner * shown).scaled(
        *presence.tolist()
    )
    return ReadLook(face, makeup, [region for region, seen in zip(REGIONS, presence, strict=True) if seen > 0])
