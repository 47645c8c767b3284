"""Measure the detector, the mesh and the parser. docs/results.md explains the figures."""

import argparse
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from rafswap import NudityError, RAFSwap, RAFSwapError
from rafswap.analysis.detector import search_sizes
from rafswap.analysis.landmarks import parts_at, predict_landmarks
from rafswap.analysis.overlaps import largest
from rafswap.analysis.parts import Part
from rafswap.geometry.crop import face_transform, head_transform, resample
from rafswap.geometry.mesh import eye_span, five_points
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import Photo
from rafswap.pipelines.same_person import LEAST_COSINE, identity_cosine
from rafswap.training.data.corpus import Corpus, read
from rafswap.training.data.label import teach


def found_mesh(model: RAFSwap, pixels: Array) -> Array | None:
    """The mesh that a swap would use, in the photo's coordinates."""
    found = model.analyzer.find(Photo(pixels, "picture"), everyone=False)
    return largest(found).mesh if found else None


def mesh_error(model: RAFSwap, pixels: Array, truth: Array) -> float:
    """The mean distance in the picture, in % of the outer eye span; infinite if no face is found."""
    mesh = found_mesh(model, pixels)
    return np.inf if mesh is None else 100 * np.linalg.norm((mesh - truth)[:, :2], axis=1).mean() / eye_span(truth)


def shrunk(pixels: Array, truth: Array) -> tuple[Array, Array]:
    """The picture with its face 40 px wide, in the corner of a 640 px canvas."""
    scale = 40 / float(np.ptp(truth[:, 0]))
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    canvas = np.full((640, 640, 3), 128, np.uint8)
    canvas[: len(small), : small.shape[1]] = small
    return canvas, truth * scale


def parse_photo(model: RAFSwap, pixels: Array) -> Array:
    """Parts for a whole photo: the face crop's, and around it the head crop's."""
    parts, mesh = np.zeros(pixels.shape[:2], np.uint8), found_mesh(model, pixels)
    for transform in [] if mesh is None else [head_transform(five_points(mesh)), face_transform(mesh)]:
        seen = parts_at(predict_landmarks(model.analyzer.landmarker, pixels, transform)[1], 512) + 1
        placed = resample(
            seen, np.linalg.inv(transform.matrix(512)), parts.shape, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT
        )
        parts = np.where(placed > 0, placed - 1, parts)
    return parts


def refused(model: RAFSwap, path: Path) -> bool:
    try:
        model.analyse(path)
    except RAFSwapError as error:
        return isinstance(error, NudityError)
    return False


def detects(model: RAFSwap, pixels: Array) -> bool:
    detector, least = model.analyzer.detector, model.analyzer.config.detection_score
    return any(detector.detect(pixels, size, least) for size in search_sizes(max(pixels.shape)))


def report_pictures(model: RAFSwap, paths: list[Path], meshes: Array) -> None:
    pictures = [(read(str(path)), truth) for path, truth in zip(paths, meshes, strict=True)]
    errors = np.array([mesh_error(model, *picture) for picture in pictures])
    small = np.array([mesh_error(model, *shrunk(*picture)) for picture in pictures])
    turned = np.array(["3quarter" in path.name for path in paths])
    print(f"found {(errors < 20).sum()} of {len(paths)}; at 40 px {(small < 20).sum()}")
    print(f"refused as nudity: {sum(refused(model, path) for path in paths)}")
    print(f"mesh error: all {errors.mean():.2f}%, three-quarter views {errors[turned].mean():.2f}%")


def report_held_out(model: RAFSwap, corpus: Corpus) -> None:
    alarms = sum(found_mesh(model, read(path)) is not None for path in corpus.scenes)
    alone = sum(detects(model, read(path)) for path in corpus.scenes)
    print(f"false alarms in {len(corpus.scenes)} scenes: {alarms}; {alone} before the landmarks' check")

    confusion = np.zeros((len(Part), len(Part)))
    for index in np.flatnonzero(corpus.parsed).tolist():
        face = corpus[index]
        pairs = face.parts.astype(int) * len(Part) + parse_photo(model, face.pixels)
        confusion += np.bincount(pairs.ravel(), minlength=confusion.size).reshape(confusion.shape)
    f1 = 2 * confusion.diagonal() / (confusion.sum(0) + confusion.sum(1))
    scored = list(Part)[Part.SKIN : Part.HAIR + 1]
    each = ", ".join(f"{part.name.lower()} {f1[part]:.3f}" for part in scored)
    print(f"parser F1 on {corpus.parsed.sum()} portraits: {f1[scored].mean():.3f} ({each})")


def report_people(model: RAFSwap, folder: Path) -> None:
    faces = [(path.name.partition("_")[0], model.analyse(path).face) for path in sorted(folder.glob("*.jpg"))]
    refusals: dict[str, list[bool]] = {"one person": [], "two people": []}
    for (name, face), (other_name, other) in combinations(faces, 2):
        if name == other_name or len(refusals["two people"]) < 1000:
            refusals["one person" if name == other_name else "two people"].append(
                identity_cosine(face, other) < LEAST_COSINE
            )
    for kind, refused in refusals.items():
        print(f"pairs of {kind} refused as one source: {sum(refused)} of {len(refused)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the folder that `rafswap train label` wrote")
    parser.add_argument("pictures", type=Path, help="a folder of JPEG portraits that were not trained on")
    parser.add_argument("--teacher", required=True, help="a Python that has mediapipe==0.10.21")
    parser.add_argument("--people", type=Path, help="a folder of JPEG portraits named PERSON_VIEW.jpg")
    parser.add_argument("--model")
    args = parser.parse_args()
    model, paths = RAFSwap.from_pretrained(args.model), sorted(args.pictures.rglob("*.jpg"))
    report_pictures(model, paths, teach(paths, args.teacher))
    report_held_out(model, Corpus(args.labels, held_out=True))
    if args.people:
        report_people(model, args.people)


if __name__ == "__main__":
    main()
