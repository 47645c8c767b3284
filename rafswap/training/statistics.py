"""What the guide knows of faces in general, worked out from labelled portraits."""

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.align import face_frame
from rafswap.faces.chart import layout, unfold, zones
from rafswap.faces.filters import blur, broad, ramp
from rafswap.faces.mesh import MOUTH, OVAL, align, area, eye_span, mirror_order
from rafswap.faces.shading import CHART
from rafswap.faces.shape import Measures, frontal, measures
from rafswap.networks.retouch import FLOOR
from rafswap.training.data import Corpus

# Open eyes go with mascara, so their shading would be of who was photographed. A turn's only costs likeness.
SHADING = [name in ("gap", "smile", "nod") for name in Measures._fields]


def average_face(meshes: Array) -> Array:
    """The mean of the meshes once aligned, made frontal and symmetric."""
    mean = meshes[0]
    for _ in range(3):
        mean = np.mean([align(mesh, mean) for mesh in meshes], 0)
    across, down = mean[263] - mean[33], mean[152] - mean[10]
    forward = np.cross(across, down)
    axes = np.stack([across, np.cross(forward, across), forward], 1)
    mean = (mean - mean.mean(0)) @ (axes / np.linalg.norm(axes, axis=0))
    mean = (mean + mean[mirror_order(mean)] * (-1, 1, 1)) / 2
    return mean / eye_span(mean)


def following(effects: Array, meshes: Array) -> Array:
    """How each value of a face follows each of its mesh's `measures`, by least squares: values, measures."""
    causes = np.array([measures(mesh) for mesh in meshes], effects.dtype)
    return (np.linalg.pinv(causes - causes.mean(0)) @ (effects - effects.mean(0)).reshape(len(meshes), -1)).T


def expression_shapes(meshes: Array) -> Array:
    return following(np.array([frontal(mesh) for mesh in meshes]), meshes)


def expression_shadings(corpus: Corpus) -> Array:
    """For `faces.shading`. The eyes and the inside of the mouth have none, and nor has the broad light."""
    charts, meshes = [], []
    for index in range(len(corpus.paths)):
        face = corpus[index].crop(face_frame(corpus.meshes[index]), 2 * CHART)
        brightness = np.log(cv2.cvtColor(unfold(face, CHART).colour, cv2.COLOR_RGB2GRAY) + FLOOR, dtype=np.float32)
        charts += [brightness, brightness[:, ::-1]]
        meshes += [face.mesh, face.mirrored().mesh]
    shadings = following(np.array(charts), np.array(meshes)).reshape(CHART, CHART, -1).astype(np.float32)
    inside = cv2.erode(area(CHART * layout(), CHART, OVAL) - area(CHART * layout(), CHART, MOUTH), np.ones((3, 3)))
    skin = blur(inside, 0.7) * ramp(zones(CHART).from_eye, 0.01, 0.06)
    return ((shadings - broad(shadings, skin, CHART / 8)) * skin[..., None] * SHADING).astype(np.float16)
