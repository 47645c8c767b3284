# /// script
# requires-python = ">=3.10,<3.13"
# dependencies = ["mediapipe==0.10.21"]
# ///
"""Score the results of benchmarks/swaps.py, with models that took no part in training them.

It needs MediaPipe's old release, so it runs in the teacher's environment. docs/results.md defines each figure.
"""

import argparse
import csv
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

import cv2
import mediapipe as mp
import numpy as np

# fmt: off
OVAL = [10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377,
        152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109]
LIPS = [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146]
MOUTH = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95]
LIDS = [[33, 246, 160, 158, 173, 133, 189, 221, 222, 223, 224, 225, 113],
        [263, 466, 387, 385, 398, 362, 413, 441, 442, 443, 444, 445, 342]]
FOREHEAD = [108, 151, 337, 336, 9, 107]
CHEEKS = [[117, 118, 101, 36, 205, 187, 123], [346, 347, 330, 266, 425, 411, 352]]
# fmt: on
THIRDS = ("darkest", "middle", "lightest")
Row = dict[str, str]
Figures = dict[str, float]


class Judges:
    def __init__(self, folder: Path) -> None:
        self.mesher = mp.solutions.face_mesh.FaceMesh(static_image_mode=True, refine_landmarks=True)
        self.detector = cv2.FaceDetectorYN.create(str(folder / "yunet.onnx"), "", (320, 320), 0.5)
        self.recogniser = cv2.FaceRecognizerSF.create(str(folder / "sface.onnx"), "")
        lines = (folder / "canonical_face_model.obj").read_text().splitlines()
        self.canonical = np.array([line.split()[1:] for line in lines if line.startswith("v ")], float) * [1, -1, -1]


class Face:
    """One picture's largest face, as the judges see it."""

    def __init__(self, path: Path, judges: Judges) -> None:
        self.image = cv2.imread(str(path))
        if self.image is None:
            raise LookupError(f"{path} is missing")
        height, width = self.image.shape[:2]
        judges.detector.setInputSize((width, height))
        boxes = judges.detector.detect(self.image)[1]
        meshes = judges.mesher.process(self.image[..., ::-1].copy()).multi_face_landmarks
        if boxes is None or not meshes:
            raise LookupError(f"no face in {path}")
        crop = judges.recogniser.alignCrop(self.image, max(boxes, key=lambda box: box[2]))
        identity = judges.recogniser.feature(crop)[0].copy()
        self.identity = identity / np.linalg.norm(identity)
        self.mesh = np.array([[p.x * width, p.y * height, p.z * width] for p in meshes[0].landmark])
        self.eye_span = float(np.linalg.norm(self.mesh[33] - self.mesh[263]))
        centred = self.mesh[:468] - self.mesh[:468].mean(0)
        u, _, vt = np.linalg.svd(centred.T @ (judges.canonical - judges.canonical.mean(0)))
        self.rotation = u @ vt

    @cached_property
    def lab(self) -> np.ndarray:
        return cv2.cvtColor(self.image.astype(np.float32) / 255, cv2.COLOR_BGR2LAB)

    @property
    def expression(self) -> np.ndarray:
        """Mouth gap, lift of the mouth's corners, eye gaps and gaze, in % of the eye span."""
        p = self.mesh @ self.rotation * 100 / self.eye_span
        lift = (p[13, 1] + p[14, 1] - p[61, 1] - p[291, 1]) / 2
        gaze = (p[468, 0] + p[473, 0]) / 2 - p[[33, 133, 362, 263], 0].mean()
        return np.array([p[14, 1] - p[13, 1], lift, p[145, 1] - p[159, 1], p[374, 1] - p[386, 1], gaze])

    def area(self, *outlines: list[int], grow: float = 0) -> np.ndarray:
        mask = np.zeros(self.image.shape[:2], np.uint8)
        for outline in outlines:
            cv2.fillPoly(mask, [self.mesh[outline, :2].round().astype(np.int32)], 1)
        if grow > 0:
            return cv2.distanceTransform(1 - mask, cv2.DIST_L2, 5) <= grow * self.eye_span
        return cv2.distanceTransform(mask, cv2.DIST_L2, 5) > -grow * self.eye_span

    def colour(self, area: np.ndarray) -> np.ndarray:
        return self.lab[area].mean(0)

    def lightness(self) -> float:
        return float(self.colour(self.area(FOREHEAD, *CHEEKS))[0])

    def lips(self) -> np.ndarray:
        return self.colour(self.area(LIPS) & ~self.area(MOUTH))

    def eye_shadow(self) -> np.ndarray:
        return self.colour(self.area(*LIDS)) - self.colour(self.area(FOREHEAD))


known = cache(Face)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def untouched(result: Face, target: Face, area: np.ndarray) -> float:
    change = np.abs(result.image.astype(int) - target.image).max(2)
    return 100 * float((change[area] <= 8).mean())


def shared_figures(result: Face, target: Face) -> Figures:
    inner = target.area(OVAL, grow=-0.1)
    detail = [
        np.abs(f.lab[..., 0] - blur(f.lab[..., 0], 0.01 * target.eye_span))[inner].mean() for f in (result, target)
    ]
    return {
        "id_target": result.identity @ target.identity,
        "sharpness": detail[0] / detail[1],
        "outside": untouched(result, target, ~target.area(OVAL, grow=0.5)),
    }


def swap_figures(result: Face, source: Face, target: Face) -> Figures:
    turn = np.clip((np.trace(result.rotation.T @ target.rotation) - 1) / 2, -1, 1)
    shading = blur(result.lab - target.lab, 0.08 * target.eye_span)
    return {
        "id_source": float(result.identity @ source.identity),
        "pose": np.degrees(np.arccos(turn)),
        "expression": np.linalg.norm(result.expression - target.expression),
        "light": np.linalg.norm(shading, axis=2)[target.area(OVAL)].mean(),
        "kept": untouched(result, target, target.area(OVAL)),
    }


def makeup_figures(result: Face, reference: Face, target: Face) -> Figures:
    forehead = target.area(FOREHEAD)
    return {
        "lips": float(np.linalg.norm(result.lips() - reference.lips())),
        "eyes": float(np.linalg.norm(result.eye_shadow() - reference.eye_shadow())),
        "skin": float(np.linalg.norm(result.colour(forehead) - target.colour(forehead))),
    }


def pair_figures(row: Row, result: Face, gallery: list[str], root: Path, judges: Judges) -> Figures:
    source, target = (known(root / row[role], judges) for role in ("source", "target"))
    if result.image.shape != target.image.shape:
        raise LookupError(f"{row['name']} is not the target's size")
    figures = (swap_figures if gallery else makeup_figures)(result, source, target) | shared_figures(result, target)
    if gallery:
        nearest = max(gallery, key=lambda name: known(root / name, judges).identity @ result.identity)
        figures["retrieval"] = 100.0 * (nearest == row["gallery"])
    if row["occluder"]:
        hand = cv2.imread(str(root / row["occluder"]), cv2.IMREAD_GRAYSCALE) > 0
        figures["occluder"] = untouched(result, target, hand & target.area(OVAL))
    return figures


def score(rows: list[Row], results: Path, root: Path, judges: Judges) -> dict[str, Figures]:
    """By the pair's name. One that failed is left out."""
    gallery, scores = sorted({row["gallery"] for row in rows} - {""}), {}
    for row in rows:
        try:
            scores[row["name"]] = pair_figures(row, Face(results / f"{row['name']}.png", judges), gallery, root, judges)
        except LookupError as error:
            print(error)
    return scores


def report(title: str, scores: list[Figures]) -> None:
    names = dict.fromkeys(name for figures in scores for name in figures)
    means = (f"{name}={np.nanmean([figures.get(name, np.nan) for figures in scores]):.3f}" for name in names)
    print(title, *means)


def report_lead(scores: dict[str, Figures], others: dict[str, Figures]) -> None:
    """Each figure's mean difference over the pairs that both have, with its standard error."""
    both = [name for name in scores if name in others]
    for figure in dict.fromkeys(figure for name in both for figure in scores[name]):
        leads = np.array([scores[name][figure] - others[name][figure] for name in both if figure in scores[name]])
        leads = leads[np.isfinite(leads)]
        print(f"  {figure}: {leads.mean():+.3f} ± {leads.std() / np.sqrt(len(leads)):.3f}")


def sheet(rows: list[Row], results: Path, root: Path, judges: Judges) -> np.ndarray:
    """Source, target and result of up to twelve pairs, two pairs to a line."""

    def head(face: Face, image: np.ndarray) -> np.ndarray:
        side = int(2.5 * face.eye_span)
        patch = cv2.getRectSubPix(image, (side, side), tuple(map(float, face.mesh[5, :2])))
        return cv2.resize(patch, (256, 256), interpolation=cv2.INTER_AREA)

    triples = np.zeros((12, 256, 768, 3), np.uint8)
    for triple, row in zip(triples, rows, strict=False):
        source, target = (known(root / row[role], judges) for role in ("source", "target"))
        result = cv2.imread(str(results / f"{row['name']}.png"))
        triple[:] = np.hstack([head(source, source.image), head(target, target.image), head(target, result)])
    return np.vstack([np.hstack(list(triples[start : start + 2])) for start in range(0, 12, 2)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="with the columns name, set, source, target, gallery and occluder")
    parser.add_argument("results", type=Path)
    parser.add_argument("--judges", type=Path, required=True, help="yunet.onnx, sface.onnx, canonical_face_model.obj")
    parser.add_argument("--sheets", type=Path, help="a folder for each set's first twelve, and its least alike")
    parser.add_argument("--against", type=Path, nargs="+", default=[], help="other results, to compare pair by pair")
    args = parser.parse_args()
    root, judges, sets = args.pairs.parent, Judges(args.judges), defaultdict(list)
    tones: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    swaps: dict[Path, dict[str, Figures]] = defaultdict(dict)
    with args.pairs.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            sets[row["set"]].append(row)

    for name, rows in sets.items():
        if not any((args.results / f"{row['name']}.png").exists() for row in rows):
            continue
        scores = score(rows, args.results, root, judges)
        report(f"{name:8} pairs={len(rows)} failed={len(rows) - len(scores)}", list(scores.values()))
        for folder in (args.results, *args.against) if name != "makeup" else ():
            swaps[folder] |= scores if folder == args.results else score(rows, folder, root, judges)
        rows = [row for row in rows if row["name"] in scores]
        for role in ("source", "target") if name in ("studio", "wild", "turned") else ():
            # The sets differ in difficulty, so each gives a third of its pairs to each third.
            order = np.argsort([known(root / row[role], judges).lightness() for row in rows], kind="stable")
            for third, grid in zip(THIRDS, np.array_split(order, 3), strict=True):
                tones[role, third] += [scores[rows[place]["name"]] for place in grid]
        if args.sheets:
            args.sheets.mkdir(parents=True, exist_ok=True)
            worst = sorted(rows, key=lambda row: scores[row["name"]].get("id_source", 0))
            for suffix, shown in (("", rows), ("-worst", worst)):
                cv2.imwrite(str(args.sheets / f"{name}{suffix}.png"), sheet(shown, args.results, root, judges))
    for (role, third), pairs in tones.items():
        report(f"{role}, {third} third: pairs={len(pairs)}", pairs)
    for folder in args.against:
        print(f"All swaps, less those in {folder}:")
        report_lead(swaps[args.results], swaps[folder])


if __name__ == "__main__":
    main()
