"""Shut eyes and wide-open mouths, of which portraits have few and which the teacher's mesh understates."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.expression import expression_of
from rafswap.geometry.mesh import LEFT_EYE, MOUTH, RIGHT_EYE, eye_span, fit, mean_face, polygon_mask, twins
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.swap.priors import Priors
from rafswap.training.data.corpus import UNLABELLED
from rafswap.training.synthesis.augment import reshape, smooth_noise

CREASE = [247, 30, 29, 27, 28, 56, 190]  # above the left eye's upper lid


def rarity(mesh: Array) -> float:
    """How many times as often to draw a portrait for its expression."""
    has = expression_of(mesh)
    return float(
        1 + 8 * smoothstep(min(has.left_eye, has.right_eye), 0.07, 0.035) + 12 * smoothstep(has.gap, 0.17, 0.28)
    )


def with_lids_lowered(mesh: Array, amounts: tuple[float, float]) -> Array:
    """At 1, an eye's lids meet, a little above where the lower one was."""
    mesh = mesh.copy()
    for eye, crease, amount in zip((LEFT_EYE, RIGHT_EYE), (CREASE, twins()[CREASE].tolist()), amounts, strict=True):
        upper, lower = eye[1:8], eye[:8:-1]
        step = amount * (mesh[lower] - mesh[upper])
        mesh[upper] += 0.85 * step
        mesh[crease] += 0.2 * step
        mesh[lower] -= 0.15 * step
    return mesh


def with_jaw_dropped(mesh: Array, gap: float, priors: Priors) -> Array:
    """The lips `gap` eye spans further apart, with the upper one where it was."""
    scale, rotation, _ = fit(mean_face(), mesh)
    motion = priors.blendshapes[..., 0] - priors.blendshapes[13, :, 0]
    lower = smoothstep(mean_face()[:, 1:2] - mean_face()[13, 1], -0.2, 0)
    return (mesh + gap * scale * (lower * motion) @ rotation).astype(np.float32)


def fitted_to_labels(portrait: Face, priors: Priors) -> Face:
    """Correct the teacher's mesh where the parsing labels have an eye shut, or the mouth clearly further open."""
    mesh, span = portrait.mesh, eye_span(portrait.mesh)

    def parts_along(start: Array, end: Array) -> Array:
        x, y = np.linspace(start[:2], end[:2], 100).astype(int).clip(0, np.array(portrait.parts.shape[::-1]) - 1).T
        return portrait.parts[y, x]

    has, shut = expression_of(mesh), []
    for eye, opening in ((LEFT_EYE, has.left_eye), (RIGHT_EYE, has.right_eye)):
        shut.append(float(opening < 0.07 and (parts_along(mesh[eye[4]], mesh[eye[12]]) == Part.SKIN).all()))
    down = (mesh[152] - mesh[2]) / np.linalg.norm(mesh[152] - mesh[2])
    below = parts_along(mesh[13], mesh[13] + span * down)  # in hundredths of an eye span
    inside = np.flatnonzero(below[:-1] == Part.MOUTH)
    missing = (inside[-1] + 1) / 100 - has.gap if len(inside) and below[inside[-1] + 1] == Part.LIPS else 0
    mesh = with_lids_lowered(mesh, (0.8 * shut[0], 0.8 * shut[1]))
    return replace(portrait, mesh=with_jaw_dropped(mesh, float(missing * smoothstep(missing, 0.01, 0.04)), priors))


def blink(rng: Generator, portrait: Face) -> Face:
    """Draw a square portrait's upper lids down, lashes and all. One time in eight it winks."""
    amount = min(rng.uniform(0.6, 1.6), 1)
    left, right = [amount, amount] if rng.random() < 7 / 8 else rng.permutation([amount, 0]).tolist()
    return reshape(portrait, with_lids_lowered(portrait.mesh, (left, right)))


def gape(rng: Generator, portrait: Face, priors: Priors) -> Face:
    """Drop a square portrait's jaw, and paint a tongue in about the lips' colour, and teeth, into the gap."""
    span, size = eye_span(portrait.mesh), len(portrait.pixels)
    x, y = portrait.mesh[[15, 16, 85, 315], :2].astype(int).clip(0, size - 1).T
    lip = portrait.pixels[y, x].mean(0)
    opened = reshape(portrait, with_jaw_dropped(portrait.mesh, rng.uniform(0.08, 0.35), priors))
    inside, (top, bottom) = polygon_mask(opened.mesh, size, MOUTH), opened.mesh[[13, 14], :2]
    offsets = np.indices((size, size), np.float32)[::-1].transpose(1, 2, 0) - top
    depth = (offsets @ (bottom - top) / np.square(bottom - top).sum())[..., None]  # 0 at the upper lip, 1 at the lower
    rim = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 3)[..., None] / span

    tongue = smoothstep(depth + 0.08 * smooth_noise(rng, size, 12), start := rng.uniform(0.25, 0.7), start + 0.2)
    paint = lip * (rng.uniform(0.05, 0.3) + tongue * rng.uniform(0.2, 0.85)) * np.exp(rng.normal(0, 0.05, 3))
    teeth = (rim < rng.uniform(-0.02, 0.08)) * (depth < 0.3) + (rim < rng.uniform(-0.04, 0.04)) * (depth > 0.75)
    paint += teeth * (lip.max() * rng.uniform(0.8, 1.25) * np.array([1, 0.93, 0.85]) - paint)
    alpha = blur(inside, 0.008 * span)[..., None]
    pixels = opened.pixels + alpha * (blur(paint.astype(np.float32), 0.008 * span) - opened.pixels)
    parts = np.where((inside > 0) & (opened.parts != UNLABELLED), np.uint8(Part.MOUTH), opened.parts)
    return Face(pixels.clip(0, 255).astype(np.uint8), opened.mesh, parts)
