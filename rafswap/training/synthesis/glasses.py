"""Draw glasses on a portrait. The labelled portraits have too few, and hardly any with thin frames."""

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import fit, mean_face
from rafswap.imaging.arrays import Array
from rafswap.training.data.corpus import UNLABELLED

METALS = [(20, 18, 18), (45, 40, 40), (80, 50, 30), (190, 155, 90), (150, 110, 70), (190, 190, 195), (110, 110, 115)]


def right_half(rng: Generator) -> tuple[Array, Array, Array]:
    """A lens's outline, the bridge and an arm, in front of the mean face."""
    width, height = rng.uniform(0.26, 0.33), rng.uniform(0.14, 0.28)
    x, y = width + rng.uniform(0.07, 0.11), -0.36 + 0.25 * height + rng.uniform(-0.02, 0.05)
    angle = np.linspace(0, 2 * np.pi, 48)
    across, down = (np.sign(wave) * abs(wave) ** rng.uniform(0.4, 1) for wave in (np.cos(angle), np.sin(angle)))
    across *= 1 - rng.uniform(0, 0.15) * down
    depth = mean_face()[168, 2] - 0.03  # the bridge of the nose
    lens = np.c_[x + width * across, y + height * down, depth + 0.05 * (across + 1)]
    bridge = np.array([lens[28], (0, lens[28, 1] - rng.uniform(0, 0.04), depth)])
    return lens, bridge, np.array([lens[44], (0.8, lens[44, 1], depth + 0.15), mean_face()[356] + (0.02, -0.05, 0)])


def wear_glasses(rng: Generator, portrait: Face) -> Face:
    """As in CelebAMask-HQ, all that is behind a lens counts as glasses."""
    scale, rotation, shift = fit(mean_face(), portrait.mesh)
    thickness = scale * np.exp(rng.uniform(*np.log([0.005, 0.045])))
    frame, glass = np.zeros((2, *portrait.parts.shape), np.uint8)
    half, first = right_half(rng), rng.choice([0, 22], p=[0.8, 0.2])  # some have only an upper rim
    for side in (1, -1):
        lens, bridge, arm = (
            np.round(16 * (scale * (line * (side, 1, 1)) @ rotation + shift)[:, :2]).astype(np.int32) for line in half
        )
        hidden = side * rotation[0, 2] > 0.1
        lines = [lens[first:], bridge, arm[:2] if hidden else arm]
        cv2.fillPoly(glass, [lens], (255,), cv2.LINE_AA, 4)
        cv2.polylines(frame, [lens], False, (60,), 1, cv2.LINE_AA, 4)
        cv2.polylines(frame, lines, False, (255 * min(1, thickness),), max(1, round(thickness)), cv2.LINE_AA, 4)

    def varied(amount: float, cells: int) -> Array:
        return 1 + amount * cv2.resize(rng.standard_normal((cells, cells)), glass.shape[::-1])[..., None]

    rim, lenses = frame[..., None] / 255, glass[..., None] / 255
    tint = rng.uniform(0.1, 0.6) if rng.random() < 0.12 else rng.uniform(0.88, 1.02)
    glare = rng.uniform(0, 22) * (varied(1, 9) - 1).clip(0) * rng.uniform(0.6, 1, 3)
    pixels = portrait.pixels * (1 + lenses * (tint - 1)) + lenses * glare
    shadow = np.roll(cv2.GaussianBlur(rim, (0, 0), 0.02 * scale), round(rng.uniform(0.01, 0.08) * scale), 0)
    pixels *= 1 - rng.uniform(0, 0.6) * shadow[..., None]
    colour = METALS[rng.integers(len(METALS))] if rng.random() < 0.9 else rng.uniform(0, 200, 3)
    pixels += rim * (colour * varied(0.3, 24) - pixels)

    worn = cv2.dilate(np.maximum(frame, glass), np.ones((3, 3))) > 50
    parts = np.where(worn & (portrait.parts != UNLABELLED), np.uint8(Part.GLASSES), portrait.parts)
    return Face(pixels.clip(0, 255).astype(np.uint8), portrait.mesh, parts)
