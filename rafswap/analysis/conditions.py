"""Take a photo's light and grade off a face, and put them on another."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import eye_span
from rafswap.imaging.arrays import planes, to_pixels, to_tensor
from rafswap.imaging.filters import blur, smoothstep, weighted_blur
from rafswap.networks.analysis.conditions import ConditionEstimator, Conditions
from rafswap.networks.resampling import enlarge
from rafswap.runtime import beside, check_numbers

EDGE_REACH = 0.035  # eye spans from which the skin beside a shadow's edge fills it


def condition_inputs(face: Face) -> dict[str, Tensor]:
    """A crop at the estimator's size as it takes it, without the batch dimension."""
    features = face.mask(Part.EYES, Part.BROWS, Part.LIPS, Part.MOUTH)
    return {"crops": to_tensor(face.pixels), "masks": planes(face.mask(Part.SKIN, Part.NOSE), features)}


@torch.inference_mode()
def flattened(estimator: ConditionEstimator, face: Face) -> tuple[Face, Conditions]:
    """A face as it would look in flat light, and the conditions that it was in, on the CPU and at its size."""
    inputs = condition_inputs(face.resized(estimator.config["size"]))
    conditions = Conditions(
        *(x.cpu() for x in estimator(**{name: beside(estimator, x[None]) for name, x in inputs.items()}))
    )
    check_numbers(*conditions)
    conditions = conditions._replace(light=enlarge(conditions.light.contiguous(), len(face.pixels)))
    return replace(
        face, pixels=to_pixels(conditions.removed_from(to_tensor(face.pixels).contiguous()[None])[0])
    ), conditions


def hardness(face: Face, conditions: Conditions) -> float:
    """How much the light on a face's skin varies over short distances, as a deviation in log brightness."""
    light = conditions.light[0].mean(0).numpy()
    skin = face.mask(Part.SKIN, Part.NOSE).astype(np.uint8)
    return cv2.meanStdDev(light - blur(light, 0.08 * len(light)), mask=skin)[1].item()


def without_shadow_edges(flat: Face, conditions: Conditions, steepness: tuple[float, float]) -> Face:
    """A hard shadow's edge stays on a flattened face as a thin line, so smooth its skin where the light was steep."""
    span, skin = eye_span(flat.mesh), flat.mask(Part.SKIN)
    light = blur(conditions.light[0].mean(0).numpy(), 0.01 * span)
    edges = smoothstep(np.hypot(*np.gradient(light)) * np.float32(span), *steepness) * skin
    if not edges.any():
        return flat
    lids = smoothstep(blur(flat.mask(Part.EYES, Part.BROWS, Part.LIPS), 0.025 * span), 0.02, 0.15)
    alpha = np.minimum(2 * blur(edges, 0.012 * span), 1) * blur(skin, 0.006 * span) * (1 - lids)
    beside, _ = weighted_blur(flat.pixels, skin * (1.1 - alpha) + 1e-3, partial(blur, sigma=EDGE_REACH * span), 0)
    return replace(flat, pixels=cv2.blendLinear(cv2.convertScaleAbs(beside), flat.pixels, alpha, 1 - alpha))
