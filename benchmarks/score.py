"""Score the results of swaps.py set by set: `rafswap evaluate`'s measures, and those that only this benchmark has."""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from rafswap.evaluation.measures import Measured
from rafswap.evaluation.report import Row
from rafswap.evaluation.scoring import load_scorer
from rafswap.geometry.mesh import OVAL, eye_span, polygon_mask
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur
from rafswap.imaging.photos import read_photo
from rafswap.pipelines.pairs import read_pairs

FOREHEAD = [108, 151, 337, 336, 9, 107]
CHEEKS = [[117, 118, 101, 36, 205, 187, 123], [346, 347, 330, 266, 425, 411, 352]]
THIRDS = ("darkest", "middle", "lightest")


def pixels_of(file: Path) -> Array:
    return read_photo(file, "picture").pixels


def lab(pixels: Array) -> Array:
    return cv2.cvtColor(pixels / np.float32(255), cv2.COLOR_RGB2LAB)


def area(face: Measured, *outlines: list[int], grow: float = 0) -> Array:
    """Within outlines that are grown by some eye spans, or shrunk."""
    inside = polygon_mask(face.mesh, max(face.shape), *outlines)[: face.shape[0], : face.shape[1]].astype(np.uint8)
    outward = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5) - cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    return outward < grow * eye_span(face.mesh)


def lightness(face: Measured) -> float:
    return float(lab(pixels_of(face.file))[area(face, FOREHEAD, *CHEEKS), 0].mean())


def own_measures(row: Row, target: Measured, result: Measured) -> dict[str, float]:
    ours, theirs, span, within = (
        pixels_of(result.file),
        pixels_of(target.file),
        eye_span(target.mesh),
        partial(area, target),
    )
    kept, inner = 100.0 * (cv2.absdiff(ours, theirs).max(-1) <= 8), within(OVAL, grow=-0.1)
    sharp, soft = (abs(x - blur(x, 0.01 * span))[inner].mean() for x in (lab(ours)[..., 0], lab(theirs)[..., 0]))
    change = lab(ours) - lab(theirs)
    measures = {
        "light": np.linalg.norm(blur(change, 0.08 * span), axis=2)[within(OVAL)].mean(),
        "skin": np.linalg.norm(change[within(FOREHEAD)].mean(0)),
        "sharpness": sharp / soft,
        "outside": kept[~within(OVAL, grow=0.5)].mean(),
    }
    if occluder := row.pair.cells.get("occluder"):
        measures["hand_kept"] = kept[pixels_of(row.pair.folder / occluder).any(-1) & within(OVAL)].mean()
    return measures


def report(title: str, rows: list[Row]) -> None:
    names = dict.fromkeys(name for row in rows for name in row.measures)
    means = (f"{name}={np.nanmean([row.measures.get(name, np.nan) for row in rows]):.3f}" for name in names)
    print(title, f"pairs={len(rows)}", *means, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="with the columns name, set, source, target, gallery and occluder")
    parser.add_argument("results", type=Path)
    parser.add_argument("--recogniser", type=Path, required=True, help="OpenCV Zoo's SFace")
    parser.add_argument("--sheets", type=Path, help="a folder for each set's contact sheet")
    args = parser.parse_args()
    scorer, sets = load_scorer(args.recogniser, False, torch.device("cpu")), defaultdict(list)
    tones = defaultdict[tuple[str, str], list[Row]](list)
    for pair in read_pairs(args.pairs):
        sets[pair.cells["set"]].append(pair)

    for name, pairs in sets.items():
        if not any((args.results / f"{pair.name}.png").exists() for pair in pairs):
            continue
        evaluation = scorer.score(pairs, args.results)
        scored = [(row, row.faces) for row in evaluation.rows if row.faces]
        for row, (_, target, result) in scored:
            row.measures.update(own_measures(row, target, result))
        report(f"{name:8} failed={len(evaluation.failed)}", [row for row, _ in scored])
        for place, role in enumerate(("source", "target")) if name in ("studio", "wild", "turned") else ():
            # The sets differ in difficulty, so each gives a third of its pairs to each third.
            order = np.argsort([lightness(faces[place]) for _, faces in scored], kind="stable")
            for third, numbers in zip(THIRDS, np.array_split(order, 3), strict=True):
                tones[role, third] += [scored[number][0] for number in numbers]
        if args.sheets:
            evaluation.save_sheet(args.sheets / f"{name}.png")
    for (role, third), rows in tones.items():
        report(f"{role}, {third} third:", rows)


if __name__ == "__main__":
    main()
