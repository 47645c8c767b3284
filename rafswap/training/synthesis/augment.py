"""Random changes that make a few thousand portraits stand for many."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.crop import CropTransform, face_transform
from rafswap.geometry.mesh import OVAL, eye_span, twins, with_surround, yaw_degrees
from rafswap.geometry.warp import render, warp
from rafswap.imaging.arrays import Array
from rafswap.training.data.corpus import UNLABELLED


def spin(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])


def shake(rng: Generator, transform: CropTransform, amount: float) -> CropTransform:
    """Shift, scale and tilt a crop; `amount` is the deviation of the shift, in sides."""
    axis = spin(rng.normal(0, 2 * amount))[:2, :2] @ transform.axis * np.exp(rng.normal(0, 1.5 * amount))
    return CropTransform(transform.centre + rng.normal(0, amount, 2) * transform.side, axis)


def turned_mesh(rng: Generator, mesh: Array) -> Array:
    """The mesh turned further the way it already faces, so that nothing hidden comes into view."""
    now = yaw_degrees(mesh)
    further = np.sign(now) * rng.uniform(0.3, 1) * np.clip(52 - abs(now), 0, 24)
    rotation = Rotation.from_euler("yx", [-further, rng.normal(0, 5)], degrees=True).as_matrix()
    centre = mesh[OVAL].mean(0)
    return ((mesh - centre) @ rotation.T + centre).astype(np.float32)


def reshape(portrait: Face, mesh: Array) -> Face:
    """Bend a square portrait to another mesh."""
    before, after = with_surround(portrait.mesh), with_surround(mesh)
    after[-len(OVAL) :] = before[-len(OVAL) :]  # the far background stays
    grid = render(before[:, :2], after, len(portrait.pixels))
    return Face(warp(portrait.pixels, grid), mesh, warp(portrait.parts, grid, cv2.INTER_NEAREST))


def darken_skin(rng: Generator, portrait: Face) -> Face:
    """A darker complexion, of which the parsing labels have too few."""
    skin = np.isin(portrait.parts, [*FACE, Part.EARS, Part.NECK]) & ~np.isin(portrait.parts, [Part.MOUTH, Part.EYES])
    alpha = cv2.GaussianBlur(skin.astype(np.float32), (0, 0), 0.7)[..., None]
    gain = rng.uniform(0.3, 0.8) ** np.array([0.85, 1.05, 1.15])
    return replace(portrait, pixels=(portrait.pixels * (1 + alpha * (gain - 1))).astype(np.uint8))


def shade_lids(rng: Generator, portrait: Face) -> Face:
    """Bold eye shadow, which must not pass for glasses."""
    lid = [33, 160, 158, 133, 189, 222, 224, 113, *([226, 229, 231, 243] if rng.random() < 0.3 else [])]
    alpha = np.zeros(portrait.parts.shape, np.float32)
    for points in (lid, twins()[lid]):
        cv2.fillConvexPoly(alpha, cv2.convexHull(portrait.mesh[points, :2].round().astype(np.int32)), (1,))
    alpha = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(0.005, 0.03) * eye_span(portrait.mesh))
    alpha *= np.isin(portrait.parts, [Part.SKIN, Part.NOSE]) * rng.uniform(0.5, 0.95)
    colour = rng.uniform(0, 1, 3) * rng.uniform(0.2, 1.2) * portrait.pixels.max(-1, keepdims=True)
    return replace(
        portrait, pixels=(portrait.pixels + alpha[..., None] * (colour - portrait.pixels)).clip(0, 255).astype(np.uint8)
    )


def crowd(rng: Generator, portrait: Face, other: Face) -> Face:
    """Another head beside that of a square portrait, in front of it or behind it. Both need their labels."""
    transform = face_transform(other.mesh)
    size = len(portrait.pixels)
    angle = rng.normal(0, 0.4) + np.pi * rng.integers(2)
    aside = rng.uniform(0.5, 0.8) * transform.side * np.array([np.cos(angle), np.sin(angle)])
    transform = shake(rng, CropTransform(transform.centre + aside, transform.axis), 0.05)
    shown = ~np.isin(transform.crop(other.parts, size, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT), [Part.OTHER, Part.HAIR])
    if rng.random() < 0.5:
        shown &= ~np.isin(portrait.parts, [*FACE, Part.GLASSES])
    alpha = cv2.GaussianBlur(shown.astype(np.float32), (0, 0), 0.6)[..., None]
    pixels = portrait.pixels * (1 - alpha) + transform.crop(other.pixels, size) * alpha
    return Face(pixels.astype(np.uint8), portrait.mesh, np.where(shown, np.uint8(Part.OTHER), portrait.parts))


def cut_off(rng: Generator, portrait: Face) -> Face:
    """End a square portrait's photo inside the crop, which then repeats the photo's edge."""
    pixels, parts = portrait.pixels.copy(), portrait.parts.copy()
    for side, most in zip(rng.permutation(4), [0.45, 0.22, 0.22, 0.22][: rng.choice([1, 2, 4])], strict=False):
        lost = round(len(pixels) * rng.uniform(0.05, most))
        np.rot90(pixels, side)[:lost] = np.rot90(pixels, side)[lost]
        if parts[0, 0] != UNLABELLED:
            np.rot90(parts, side)[:lost] = Part.OTHER
    return Face(pixels, portrait.mesh, parts)


def smooth_noise(rng: Generator, size: int, cells: int, channels: int = 1) -> Array:
    """Normal noise with `cells` independent values across: size, size, channels."""
    coarse = rng.standard_normal((cells, cells, channels), dtype=np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC).reshape(size, size, channels)


def rephotograph(rng: Generator, pixels: Array) -> Array:
    """A square picture in other light, through another camera."""
    size = len(pixels)
    image = (pixels.astype(np.float32) / 255) ** np.float32(np.exp(rng.normal(0, 0.2)))
    grey = image.mean(-1, keepdims=True)
    image = grey + (image - grey) * (rng.uniform(0.6, 1.3) if rng.random() < 0.94 else 0)
    image *= np.exp(rng.normal(-0.05, 0.15) + rng.normal(0, 0.05, 3) + 0.12 * smooth_noise(rng, size, 3))
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))
    if rng.random() < 0.2:
        image += rng.standard_normal(image.shape, dtype=np.float32) * rng.uniform(0, 0.03)
    return (image.clip(0, 1) * 255).astype(np.uint8)
