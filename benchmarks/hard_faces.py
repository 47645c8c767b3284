"""Find held-out portraits' faces when they are tilted, cut, tiny or overlapping. docs/results.md has the figures."""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from rafswap import NudityError, RAFSwap
from rafswap.analysis.face import Face
from rafswap.geometry.crop import CropTransform, face_transform, resample, transform_points, translation
from rafswap.geometry.mesh import OVAL, eye_span, polygon_mask
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import Photo
from rafswap.safeguards import nudity
from rafswap.training.data.corpus import Corpus
from rafswap.training.synthesis.augment import spin

Scene = tuple[Array, list[Array]]  # a photo and its faces' meshes


def plain(rng: Generator, face: Face, other: Face) -> Scene:
    return face.pixels, [face.mesh]


def tilted(rng: Generator, face: Face, other: Face) -> Scene:
    transform = face_transform(face.mesh, 2)
    transform = CropTransform(transform.centre, spin(rng.uniform(0, 2 * np.pi))[:2, :2] @ transform.axis)
    return transform.crop(face.pixels, 400, border=cv2.BORDER_CONSTANT), [transform.to_crop(face.mesh, 400)]


def filling(rng: Generator, face: Face, other: Face) -> Scene:
    close = face.crop(face_transform(face.mesh, rng.uniform(0.8, 1)), 400)
    return close.pixels, [close.mesh]


def cut(rng: Generator, face: Face, other: Face) -> Scene:
    """A quarter of the face is beyond one of the photo's edges."""
    axis, far, (height, width) = rng.integers(2), rng.integers(2), face.pixels.shape[:2]
    box = np.array([[0, 0], [width, height]])
    box[far, axis] = face.mesh[:, axis].min() + (0.75 if far else 0.25) * np.ptp(face.mesh[:, axis])
    return face.pixels[box[0, 1] : box[1, 1], box[0, 0] : box[1, 0]], [face.mesh - (*box[0], 0)]


def tiny(rng: Generator, face: Face, other: Face) -> Scene:
    """40 px wide in 12 megapixels."""
    scale, (x, y) = 40 / float(np.ptp(face.mesh[:, 0])), rng.integers(0, (3800, 2800))
    small = cv2.resize(face.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[:200, :200]
    photo = np.full((3000, 4000, 3), 128, np.uint8)
    photo[y : y + len(small), x : x + small.shape[1]] = small
    return photo, [face.mesh * scale + (x, y, 0)]


def overlapping(rng: Generator, face: Face, other: Face) -> Scene:
    """The other face covers a fifth of this one's width."""
    behind, front = (one.crop(face_transform(one.mesh, 3), 512) for one in (face, other))
    shift = translation(
        behind.mesh[:, 0].max() - 0.2 * np.ptp(behind.mesh[:, 0]) - front.mesh[:, 0].min(), rng.normal(0, 15)
    )
    mesh = transform_points(front.mesh, shift)
    alpha = cv2.GaussianBlur(polygon_mask(mesh, 512, OVAL), (0, 0), 1)[..., None]
    photo = behind.pixels * (1 - alpha) + resample(front.pixels, shift, (512, 512)) * alpha
    return photo.astype(np.uint8), [behind.mesh, mesh]


def report(model: RAFSwap, corpus: Corpus, make: Callable[[Generator, Face, Face], Scene], count: int) -> None:
    rng, errors, extra, refused = np.random.default_rng(0), list[float](), 0, 0
    for first, second in zip(*(rng.permutation(len(corpus.paths))[:count] for _ in range(2)), strict=True):
        pixels, truths = make(rng, corpus[first], corpus[second])
        photo = Photo(np.ascontiguousarray(pixels), "photo")
        found = model.analyzer.find(photo, everyone=True)
        own = [
            min(
                (np.linalg.norm((one.mesh - truth)[:, :2], axis=1).mean() / eye_span(truth) for one in found), default=1
            )
            for truth in truths
        ]
        errors, extra = errors + own, extra + len(found) - sum(error < 0.2 for error in own)
        try:
            nudity.screen(photo, model.analyzer, found)
        except NudityError:
            refused += 1
    print(
        f"{make.__name__}: found {sum(error < 0.2 for error in errors)} of {len(errors)}, "
        f"median mesh error {100 * np.median(errors):.2f}%, {extra} other faces, {refused} refused as nudity"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the folder that `rafswap train label` wrote")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--model")
    args = parser.parse_args()
    model, corpus = RAFSwap.from_pretrained(args.model), Corpus(args.labels, held_out=True)
    for make in (plain, tilted, filling, cut, overlapping, tiny):
        report(model, corpus, make, args.count // 5 if make is tiny else args.count)


if __name__ == "__main__":
    main()
