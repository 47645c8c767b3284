"""Lamps on a face's own shape, and grades: known changes, which can be made to any picture in the same way."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.crop import resample, translation
from rafswap.geometry.mesh import eye_span, with_surround
from rafswap.geometry.warp import facing, render
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.training.synthesis.augment import smooth_noise
from rafswap.training.synthesis.conditions import badly_exposed, cast_shadow, coloured_lamps, faded

Change = Callable[[Array], Array]  # of a picture from 0 to 1


def lamp(rng: Generator, face: Face) -> Change:
    """Shading, the shadows of the nose and the brows, and shine. They follow this face, whatever they are put on."""
    size, span, points = len(face.pixels), eye_span(face.mesh), with_surround(face.mesh)
    normals = facing(points)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6
    maps = render(np.c_[normals, points[:, 2] - points[4, 2]], points, size).transpose(1, 2, 0)
    maps = blur(np.ascontiguousarray(maps), 0.012 * span)
    normals, depth = maps[..., :3] + rng.uniform(0, 0.06) * smooth_noise(rng, size, 24, 3), maps[..., 3]
    normals *= np.array([-1, -1, 1], np.float32) / (np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-6)
    sunny = rng.random() < 0.5
    towards = np.array([rng.normal(0, 1), rng.normal(-0.5, 0.7), rng.uniform(0.2, 1)], np.float32)  # x, y, the camera
    towards /= np.linalg.norm(towards)

    blocked = np.zeros_like(depth)
    for distance in span * np.linspace(0.04, 0.45, 7):
        nearer = depth - resample(depth, translation(*-distance * towards[:2]), depth.shape)
        blocked = np.maximum(blocked, smoothstep(nearer - distance * towards[2], 0, 0.03 * span))
    direct = (normals @ towards).clip(0) * (1 - blur(blocked, span * rng.uniform(0.008, 0.06)))
    if sunny:  # a real face is less smooth than its mesh, so its shadows have sharp and ragged edges
        ragged = 0.1 * (smooth_noise(rng, size, 9) + 0.5 * smooth_noise(rng, size, 22))[..., 0] * rng.uniform(0.3, 1.5)
        edge, softness = rng.uniform(0.15, 0.55), rng.uniform(0.03, 0.2)
        direct = (0.4 + 0.6 * direct) * smoothstep(direct + ragged, edge - softness, edge + softness)
    ambient = rng.uniform(0.04, 0.35 if sunny else 0.7) * np.exp(rng.normal(0, 0.12) * np.array([-1, 0, 1]))
    gain = (ambient + direct[..., None]) ** np.float32(1 / 2.2)  # levels are not linear in light
    gain /= np.array(cv2.mean(gain, (face.parts == Part.SKIN).view(np.uint8))[:3]).mean() or 1

    halfway = towards + np.array([0, 0, 1], np.float32)
    mirror = (normals @ (halfway / np.linalg.norm(halfway))).clip(0.3, 1) ** np.float32(rng.uniform(20, 90))
    shine = (max(rng.uniform(-0.2, 0.35), 0) * mirror * direct * blur(face.mask(*FACE), 0.02 * span))[..., None]
    return lambda image: image * gain + shine * (1 - image * gain).clip(0)


def grade(rng: Generator) -> Change:
    """Another exposure, white balance, contrast and saturation."""
    gain, gamma = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3)), np.exp(rng.normal(0.05, 0.25))
    saturation = np.exp(rng.normal(0, 0.25))

    def change(image: Array) -> Array:
        grey = image.mean(-1, keepdims=True)
        return 0.55 * ((grey + saturation * (image - grey)).clip(0) * gain / 0.55) ** gamma

    return change


def in_other_conditions(rng: Generator, face: Face, pictures: list[Array]) -> list[Array]:
    """Pictures of the face's size, all under one random light and grade. One time in seven they stay as they are."""
    changes = [lamp(rng, face)] if rng.random() < 0.6 else []
    for change, probability in ((cast_shadow, 0.25), (coloured_lamps, 0.12), (badly_exposed, 0.15), (faded, 0.15)):
        if rng.random() < probability:
            changes.append(partial(seeded, change, int(rng.integers(2**32))))
    changes += [grade(rng)] * (rng.random() < 0.3)
    images = [pixels / np.float32(255) for pixels in pictures]
    for known in changes:
        images = [known(image).clip(0, 1).astype(np.float32) for image in images]
    return [(255 * image).round().astype(np.uint8) for image in images]


def seeded(change: Callable[[Generator, Array], Array], seed: int, image: Array) -> Array:
    return change(np.random.default_rng(seed), image)
