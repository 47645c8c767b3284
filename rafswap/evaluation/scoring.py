"""Score a folder of results against a table of pairs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from rafswap.analysis.config import AnalysisConfig
from rafswap.errors import NoFaceError, NudityError, OptionError, UnreadablePhotoError
from rafswap.evaluation.frechet import FEATURES, Dino, frechet_distance, frechet_error
from rafswap.evaluation.measures import Judges, Measured, pair_measures
from rafswap.evaluation.recogniser import OnnxRecogniser
from rafswap.evaluation.report import Estimate, Evaluation, Row
from rafswap.hub.folders import BUNDLED
from rafswap.hub.parts import load_analyzer
from rafswap.pipelines.pairs import Pair, located, read_pairs
from rafswap.runtime import choose_device, running_on

SUFFIXES = ("", ".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
PAIR_ERRORS = (NoFaceError, NudityError, UnreadablePhotoError)
Location = str | os.PathLike[str]


def gallery_entry(pair: Pair) -> tuple[str, Path]:
    """The source's person, and the photo by which retrieval knows them."""
    photo = located(pair.cells["gallery"], pair.folder) if pair.cells.get("gallery") else pair.source
    return pair.cells.get("person") or str(photo), photo


def result_file(pair: Pair, folder: Path) -> Path:
    for suffix in SUFFIXES:
        if os.path.isfile(file := folder / (pair.name + suffix)):  # noqa: PTH113 (Path's raises for a long name)
            return file
    raise UnreadablePhotoError(f"{folder} has no picture named {pair.name}.")


class Scorer:
    """It measures each source, target and gallery photo once, however many pairs and folders it serves."""

    def __init__(self, judges: Judges) -> None:
        self.judges, self.known = judges, dict[Path, Measured]()

    def measured(self, file: Path, role: str) -> Measured:
        if file not in self.known:
            self.known[file] = self.judges.measure(file, role)
        return self.known[file]

    def row(self, pair: Pair, folder: Path) -> Row:
        if pair.fault:
            return Row(pair, failure=pair.fault)
        try:
            file = result_file(pair, folder)
            source, target = self.measured(pair.source, "source"), self.measured(pair.target, "target")
            result = self.judges.measure(file, "result", target)
        except PAIR_ERRORS as error:
            return Row(pair, failure=str(error))
        return Row(pair, pair_measures(result, source, target), (source, target, result))

    def add_retrieval(self, rows: list[Row]) -> list[str]:
        """Among all of the table's people, also those whose own pairs failed. It gives notes for the report."""
        for pair in (row.pair for row in rows if not row.pair.fault):
            with suppress(*PAIR_ERRORS):
                self.measured(pair.source, "source")  # first in that role, since a gallery photo gets no features
        people, identities, notes = [], [], []
        for person, photo in dict.fromkeys(gallery_entry(row.pair) for row in rows if not row.pair.fault):
            try:
                identities.append(self.measured(photo, "gallery photo").identity)
                people.append(person)
            except PAIR_ERRORS as error:
                notes.append(f"Retrieval leaves a photo out: {error}")
        if len(set(people)) < 2:
            return [*notes, "Retrieval is left out: it needs the sources of at least two people."]
        gallery = np.array(identities)
        for row in rows:
            identity = row.faces[2].identity if row.faces else None
            if identity is not None and (person := gallery_entry(row.pair)[0]) in people:
                row.measures["retrieval"] = 100.0 * (people[int((gallery @ identity).argmax())] == person)
        own = sum(gallery_entry(row.pair)[1] == row.pair.source for row in rows)
        easier = f" For {own} pairs the gallery photo is the source itself, which is easier than another." * bool(own)
        return [*notes, f"Retrieval is among {len(set(people))} people.{easier}"]

    def frechet(self, rows: list[Row]) -> tuple[Estimate | None, list[str]]:
        made = np.array([row.faces[2].features for row in rows if row.faces])
        real = {
            face.file: face.features for row in rows if row.faces for face in row.faces[:2] if face.features is not None
        }
        counts = f"{len(made)} results and {len(real)} sources and targets"
        if min(len(made), len(real)) < 2:
            return None, [f"The Fréchet distance is left out: {counts} are too few."]
        sets = made, np.array(list(real.values()))
        value, error = frechet_distance(*sets), frechet_error(*sets)
        few = (
            f"{counts} are too few for a Fréchet distance on {FEATURES} features. It comes out too high, and compares "
            "only with one from the same pairs."
        )
        interval = None if error is None else (max(0, value - 2.26 * error), value + 2.26 * error)
        return Estimate(value, interval), [few] * (min(map(len, sets)) <= FEATURES)

    def score(self, pairs: Sequence[Pair], folder: Path) -> Evaluation:
        rows = [self.row(pair, folder) for pair in tqdm(pairs, unit="pair", disable=None)]
        recogniser, frechet, notes = self.judges.recogniser, None, []
        if recogniser:
            notes += self.add_retrieval(rows)
        if self.judges.dino:
            frechet, more = self.frechet(rows)
            notes += more
        return Evaluation(str(folder), rows, frechet, recogniser.file.name if recogniser else None, notes)


def load_scorer(recogniser: Location | None, frechet: bool, device: torch.device) -> Scorer:
    onnx = OnnxRecogniser(os.fspath(recogniser)) if recogniser else None
    return Scorer(Judges(load_analyzer(BUNDLED, AnalysisConfig()).to(device), onnx, Dino(device) if frechet else None))


def evaluate(
    pairs: Location,
    results: Location,
    recogniser: Location | None = None,
    *,
    against: Location | None = None,
    frechet: bool = True,
    device: str | torch.device | None = None,
) -> Evaluation:
    """Score the pictures in `results`, which are named as a batch names them, against the table `pairs`.

    `recogniser` is an ONNX file or an insightface pack. Without it, identity is left out. `against` is another
    method's folder, with which the results are compared pair by pair.
    """
    table, *folders = (located(os.fspath(one), Path()) for one in (pairs, results, *[against] * bool(against)) if one)
    rows, chosen, can = read_pairs(table), choose_device(device), find_spec("transformers") is not None
    for folder in folders:
        if not any(os.path.isfile(folder / (row.name + suffix)) for row in rows for suffix in SUFFIXES):  # noqa: PTH113
            raise OptionError(
                f"{folder} holds no result of {table.name}, such as {rows[0].name}.png. Check the folder."
            )
    with running_on(chosen):
        scorer = load_scorer(recogniser, frechet and can, chosen)
        ours, *other = (scorer.score(rows, folder) for folder in folders)
    missing = ["The Fréchet distance is left out: it needs the `evaluate` extra."] * (frechet and not can)
    return replace(ours, notes=ours.notes + missing, against=other[0] if other else None)
