"""Training pairs for `lite`. A true swap has no ground truth, so some pairs are made backwards from one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.analysis.views import nearest_views
from rafswap.geometry.expression import retargeted_shape, within_outline
from rafswap.geometry.mesh import eye_span, with_surround
from rafswap.geometry.warp import facing, render
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour import LOG, LOG_OFFSET, to_levels
from rafswap.imaging.filters import blur, smoothstep
from rafswap.swap.config import SwapConfig
from rafswap.swap.guide import Guide, compose, prepare_swap
from rafswap.swap.priors import Priors
from rafswap.swap.warping import WarpedFace, warp_faces
from rafswap.training.synthesis.augment import reshape, smooth_noise


@dataclass(frozen=True)
class Pair:
    source: Face
    target: Face
    guide: Guide
    ground_truth: Array  # uint8; for a true swap, the target as it was photographed
    shape: Array  # the result's mesh


def true_swap(source: Face, target: Face, priors: Priors, config: SwapConfig) -> Pair:
    guide, _, jaw, shape = prepare_swap([source], target, priors, config)
    return Pair(source, jaw.face, guide, target.pixels, shape)


def normals_of(face: Face) -> Array:
    points = with_surround(face.mesh)
    normals = facing(points)
    normals = render(normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6), points, len(face.pixels))
    return blur(np.ascontiguousarray(normals.transpose(1, 2, 0)), 0.015 * eye_span(face.mesh))


def relight(rng: Generator, colour: Array, normals: Array, skin: Array, amount: float) -> Array:
    """Add a lamp's shading and shine to log colours."""
    lamp = np.append(rng.normal(0, 0.7, 2), 1).astype(np.float32)
    lamp /= np.linalg.norm(lamp)
    shading = np.log(0.3 + (normals @ lamp).clip(0))
    halfway = lamp + np.array([0, 0, 1], np.float32)  # between the lamp and the camera
    halfway /= np.linalg.norm(halfway)
    bumpy = normals + 0.05 * smooth_noise(rng, len(colour), 28, 3)
    mirror = (bumpy @ halfway / (np.linalg.norm(bumpy, axis=-1) + 1e-6)).clip(0.3, 1) ** rng.uniform(20, 70)
    lit = np.exp(colour + (amount * rng.uniform(0, 1) * shading)[..., None])
    shine = amount * rng.uniform(0, 0.25) * mirror * skin
    return np.log(lit + shine[..., None] * (1 + LOG_OFFSET - lit).clip(0)).astype(np.float32)


def spoil(rng: Generator, colour: Array, other: WarpedFace, skin: Array, span: float) -> Array:
    """A face as another photo would show it: other contrast, colour and focus, and another face's shadows."""
    size, broad = len(colour), blur(colour, 0.16 * span)
    detail = colour - broad
    brightness = detail.mean(-1, keepdims=True)
    detail = brightness + (detail - brightness) * np.exp(rng.normal(0, 0.25))
    detail *= np.exp(rng.normal(0.05, 0.27) + 0.12 * smooth_noise(rng, size, 3))
    shadows = blur(other.colour, 0.015 * span) - blur(other.colour, 0.12 * span)
    borrowed = blur(skin * other.skin, 0.02 * span) ** 3 * smoothstep(smooth_noise(rng, size, 5)[..., 0], -0.5, 1)
    spoiled = broad + detail + rng.uniform(0, 1) * borrowed[..., None] * shadows
    if rng.random() < 0.3:
        spoiled = blur(spoiled, rng.uniform(0.3, 0.8))
    if rng.random() < 0.5:  # hair that the parser took for skin
        strays = blur(
            (1 - other.skin) * smoothstep(other.confidence, 0.3, 0) * smoothstep(blur(skin, 0.05 * span), 0.7, 0.95),
            0.03 * span,
        )
        spoiled -= (rng.uniform(0, 1.2) * strays * smooth_noise(rng, size, 40)[..., 0].clip(0, 1.5))[..., None]
    return spoiled.clip(LOG[0], LOG[-1]).astype(np.float32)


def reconstruction_pair(rng: Generator, face: Face, other: Face, priors: Priors, config: SwapConfig) -> Pair:
    """The target is `other` swapped onto `face`, the source is `face` spoiled, and the ground truth is `face`."""
    span = eye_span(face.mesh)
    view = nearest_views([other], face, config.mirror_penalty)[0].of([other])
    (stranger,), warped_target = warp_faces([view], face, face.mesh, priors, config)
    own, support = warped_target.base, warped_target.support
    normals, skin = normals_of(face), blur(face.mask(Part.SKIN, Part.NOSE), 0.02 * span) * support

    impostor = compose([stranger], warped_target, span, config).face - own.colour
    lit = relight(rng, own.colour, normals, skin, rng.uniform(0, 1) * (rng.random() < 0.6))
    ground_truth = own.colour + support[..., None] * (lit - own.colour)
    # Some of the ground truth's shading shows through, as real light falls alike on any face.
    impostor -= rng.uniform(0, 0.6) * skin[..., None] * blur(impostor * skin[..., None], 0.03 * span)
    target = (ground_truth + support[..., None] * impostor).clip(LOG[0], LOG[-1]).astype(np.float32)

    spoiled = spoil(rng, relight(rng, own.colour, normals, skin, rng.uniform(0, 1)), stranger, skin, span)
    warped = replace(own, colour=spoiled, confidence=stranger.confidence * own.confidence)
    guide = compose([warped], warped_target._replace(base=replace(own, colour=target)), span, config)
    source = replace(face, pixels=to_levels(spoiled))
    # As in a true swap, the target's features lie elsewhere, so a mask that lets them through shows them doubled.
    still = replace(face, pixels=to_levels(target))
    bent = reshape(still, within_outline(retargeted_shape(other.mesh, face.mesh, priors.blendshapes), face.mesh))
    pixels = np.where(support[..., None] > 0.5, bent.pixels, still.pixels)
    return Pair(source.mirrored(), replace(bent, pixels=pixels), guide, to_levels(ground_truth), face.mesh)
