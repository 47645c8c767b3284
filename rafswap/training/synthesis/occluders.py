"""Paste hands and other things over a portrait, so that little but their shape gives them away."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.crop import resample, translation
from rafswap.geometry.mesh import OVAL, SURFACE, eye_span, polygon_mask
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, scaled
from rafswap.training.data.corpus import UNLABELLED, Corpus, read
from rafswap.training.synthesis.augment import smooth_noise, spin


@cache
def cutout(path: str) -> Array:
    """RGBA from 0 to 1 and at most 320 px, in which the colour is multiplied by the alpha."""
    levels = read(path, "RGBA").astype(np.float32) / 255
    levels[..., :3] *= levels[..., 3:]
    extent = np.array(levels.shape[1::-1])
    return scaled(levels, np.ceil(extent * min(1, 320 / extent.max())))


@cache
def interest(path: str) -> float:
    """A small cut-out is enlarged to a blur, and a solid one has little outline. Hands teach the most."""
    return float((1.05 - cutout(path)[..., 3]).sum())


def random_cutout(rng: Generator, corpus: Corpus) -> Array:
    """One in eight is a rod or a blob, cut from a scene."""
    if corpus.occluders and rng.random() < 7 / 8:
        odds = np.array([interest(path) for path in corpus.occluders])
        return cutout(rng.choice(corpus.occluders, p=odds / odds.sum()))
    alpha = np.zeros((160, 160, 1), np.uint8)
    cv2.line(alpha, (80, 30), (int(rng.integers(50, 110)), 140), (255,), int(rng.integers(2, 20)), cv2.LINE_AA)
    cv2.ellipse(alpha, (80, 40), rng.integers(0, 36, 2).tolist(), 0, 0, 360, (255,), -1, cv2.LINE_AA)
    return np.dstack([corpus.scene(rng, 160) / np.float32(255) * alpha, alpha]) / np.float32(255)


def place(rng: Generator, thing: Array, portrait: Face) -> Array:
    """A cut-out at any angle and size, with some spot of it on some spot of the face."""
    extent, size = np.array(thing.shape[1::-1]), len(portrait.pixels)
    scale = eye_span(portrait.mesh) * rng.uniform(0.35, 1.9) / np.sqrt(thing[..., 3].sum() + 0.05 * extent.prod())
    if scale < 0.7:  # sampling alone would alias
        thing, scale = scaled(thing, np.ceil(extent * scale / 0.7)), 0.7
    rows, columns = np.nonzero(thing[..., 3] >= thing[..., 3].max() / 2)
    spot, point = rng.integers(len(rows)), rng.choice(OVAL) if rng.random() < 0.4 else rng.integers(SURFACE)
    stretch = np.diag([scale * rng.choice([-1, 1]), scale * np.exp(rng.normal(0, 0.12)), 1])
    placement = translation(*portrait.mesh[point, :2]) @ spin(rng.uniform(0, 2 * np.pi)) @ stretch
    placement = placement @ translation(-columns[spot], -rows[spot])
    return resample(thing, placement, (size, size), border=cv2.BORDER_CONSTANT)


def tone(rng: Generator, colour: Array, alpha: Array, portrait: Face) -> Array:
    """Other light, and mostly the face's own mean colour, as a hand has its owner's skin."""
    size, mean = len(colour), np.array(cv2.mean(colour, (alpha > 0.5).view(np.uint8))[:3], np.float32) + 0.01
    if rng.random() < 0.75:
        wanted = np.array(cv2.mean(portrait.pixels, polygon_mask(portrait.mesh, size, OVAL).astype(np.uint8))[:3]) / 255
    else:
        wanted = mean * rng.uniform(0.6, 1.5)
    wanted = (wanted * np.exp(rng.normal(0.04, 0.12) + rng.normal(0, 0.02, 3))).astype(np.float32)
    contrast = np.float32(np.exp(rng.normal(0, 0.3)))
    return wanted * ((colour + 0.01) / mean) ** contrast * np.exp(0.1 * smooth_noise(rng, size, 4))


def occlude(rng: Generator, portrait: Face, corpus: Corpus) -> Face:
    """Cover a part of a square portrait, at a random scale, tone, blur and shadow."""
    thing, span = place(rng, random_cutout(rng, corpus), portrait), eye_span(portrait.mesh)
    if rng.random() < 0.25:  # out of focus
        thing = blur(thing, span * rng.uniform(0.003, 0.02))
    alpha = thing[..., 3]
    colour = tone(rng, thing[..., :3] / (alpha[..., None] + 1e-4), alpha, portrait).clip(0, 1) * 255
    if rng.random() < 0.7:  # a cut-out's rim holds some of its old background
        alpha = blur(cv2.erode(alpha, np.ones((3, 3))), span * rng.uniform(0.003, 0.014)) * alpha
    pixels = portrait.pixels.astype(np.float32)
    if rng.random() < 0.5:
        aside = translation(*rng.normal(0, 0.04 * span, 2))
        shadow = resample(blur(alpha, span * rng.uniform(0.015, 0.07)), aside, alpha.shape)
        pixels *= 1 - np.float32(rng.uniform(0.1, 0.6)) * shadow[..., None]
    pixels += alpha[..., None] * (colour - pixels)
    hidden = (alpha > 0.4) & (portrait.parts != UNLABELLED)
    return Face(pixels.astype(np.uint8), portrait.mesh, np.where(hidden, np.uint8(Part.OTHER), portrait.parts))
