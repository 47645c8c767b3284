"""A face on the UV map, as the appearance estimator and the mixer take it."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.expression import expression_of
from rafswap.geometry.mesh import SURFACE, fit, mean_face, with_surround
from rafswap.geometry.uv import uv_interpolation
from rafswap.geometry.warp import foreshortening, warp
from rafswap.imaging.arrays import Array, planes
from rafswap.imaging.colour import to_log
from rafswap.imaging.filters import scaled
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.runtime import beside, run_one

MEASURE_GAINS = np.array([10, 20, 40, 20, 20, 3, 5, 2, 2, 2], np.float32)  # which bring each to a range of about 1


class Appearance(NamedTuple):
    """The estimate, and what it was made from."""

    colour: Tensor
    maps: Tensor
    measures: Tensor


class UVGrid(NamedTuple):
    grid: Array  # 2, size, size: where each spot is in a crop of side 1
    facing: Array  # its area in the crop, over what it has on a frontal face

    @property
    def visible(self) -> Array:
        """1, but for what is seen nearly edge-on."""
        return np.minimum(5 * self.facing, 1)

    def sampled(self, image: Array) -> Array:
        """A crop on the UV map. A face fills half of a crop's side, so a larger one would alias."""
        side = 2 * len(self.facing)
        return warp(image if len(image) == side else scaled(image, (side, side)), self.grid * side, cv2.INTER_LINEAR)


def uv_grid(mesh: Array, crop_size: int, size: int) -> UVGrid:
    facing = foreshortening(mesh).clip(0, 2)
    facing[SURFACE:] = 0
    values = np.c_[with_surround(mesh)[:, :2] / crop_size, facing].astype(np.float32)
    maps = (uv_interpolation(size) @ values).T.reshape(3, size, size).copy()
    return UVGrid(maps[:2], maps[2])


def appearance_inputs(face: Face, size: int) -> dict[str, Tensor]:
    """Without the batch dimension."""
    face = face.resized(2 * size)
    grid = uv_grid(face.mesh, 2 * size, size)
    colour, skin = to_log(face.pixels), face.mask(Part.SKIN, Part.NOSE)
    complexion = np.array(cv2.mean(colour, skin.astype(np.uint8))[:3], np.float32)
    shown = grid.sampled(face.mask(*FACE) - face.mask(Part.MOUTH)) * grid.visible
    measures = np.array([*expression_of(face.mesh), *complexion], np.float32)
    return {
        "maps": planes((grid.sampled(colour) - complexion) * shown[..., None], shown, grid.facing),
        "measures": torch.from_numpy(MEASURE_GAINS * measures),
    }


@torch.inference_mode()
def appearance_of(estimator: AppearanceEstimator, face: Face) -> Appearance:
    inputs = appearance_inputs(face, estimator.config["size"])
    return Appearance(run_one(estimator, inputs), **inputs)


def personal_shape(estimator: AppearanceEstimator, shape: Array, target: Array) -> Array:
    """A retargeted shape, less the changes that would also be found between two photos of one person."""
    rotation = fit(target, mean_face())[1]
    change = beside(estimator, torch.from_numpy((shape - target) @ rotation).flatten())
    personal = (change @ estimator.to_components @ estimator.from_components).view(-1, 3).cpu().numpy()
    return (target + personal @ rotation.T).astype(np.float32)
