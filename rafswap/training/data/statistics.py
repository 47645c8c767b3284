"""What the guide knows of faces in general, worked out from labelled portraits."""

import cv2
import numpy as np
import torch

from rafswap.analysis.uv_map import to_uv
from rafswap.geometry.crop import face_transform
from rafswap.geometry.expression import Expression, expression_of, frontal
from rafswap.geometry.mesh import MOUTH, OVAL, polygon_mask
from rafswap.geometry.uv import uv_layout, zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import LOG_OFFSET
from rafswap.imaging.filters import blur, broad, smoothstep
from rafswap.swap.priors import UV_SIZE, Priors
from rafswap.training.data.corpus import Corpus

# Open eyes go with mascara, so their shading would be of who was photographed. Yaw's only costs likeness.
SHADING = [name in ("gap", "smile", "pitch") for name in Expression._fields]


def following(effects: Array, meshes: Array) -> Array:
    """How each value of a face follows each of its mesh's `expression_of`, by least squares: values, measures."""
    causes = np.array([expression_of(mesh) for mesh in meshes], effects.dtype)
    return (np.linalg.pinv(causes - causes.mean(0)) @ (effects - effects.mean(0)).reshape(len(meshes), -1)).T


def expression_shadings(corpus: Corpus) -> Array:
    """The eyes and the inside of the mouth have none, and nor has the broad light."""
    uv_maps, meshes = [], []
    for index in range(len(corpus.paths)):
        face = corpus[index].crop(face_transform(corpus.meshes[index]), 2 * UV_SIZE)
        brightness = np.log(
            cv2.cvtColor(to_uv(face, UV_SIZE).colour, cv2.COLOR_RGB2GRAY) + LOG_OFFSET, dtype=np.float32
        )
        uv_maps += [brightness, brightness[:, ::-1]]
        meshes += [face.mesh, face.mirrored().mesh]
    shadings = following(np.array(uv_maps), np.array(meshes)).reshape(UV_SIZE, UV_SIZE, -1).astype(np.float32)
    inside = cv2.erode(
        polygon_mask(UV_SIZE * uv_layout(), UV_SIZE, OVAL) - polygon_mask(UV_SIZE * uv_layout(), UV_SIZE, MOUTH),
        np.ones((3, 3)),
    )
    skin = blur(inside, 0.7) * smoothstep(zones(UV_SIZE).from_eye, 0.01, 0.06)
    return ((shadings - broad(shadings, skin, UV_SIZE / 8)) * skin[..., None] * SHADING).astype(np.float32)


def fit_priors(meshes: Array, corpus: Corpus) -> Priors:
    priors, shapes = Priors(), following(np.array([frontal(mesh) for mesh in meshes]), meshes)
    priors.shapes.copy_(torch.from_numpy(shapes).view_as(priors.shapes))
    priors.shadings.copy_(torch.from_numpy(expression_shadings(corpus)))
    return priors
