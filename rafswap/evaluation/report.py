"""An evaluation's figures, as attributes, as text, as JSON and as a contact sheet."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import stats

from rafswap.errors import SaveError
from rafswap.evaluation.measures import Measured
from rafswap.imaging.photos import read_photo
from rafswap.pipelines.pairs import Pair, located
from rafswap.safeguards.marking import check_writable, format_of, job_of, labelled, partial_file, save_marked, unsaved

MEASURES = {"id_source": 3, "id_target": 3, "retrieval": 1, "pose": 2, "expression": 2, "frechet": 1}  # decimals
PROTOCOL = [
    "These figures cannot be set beside the RAFSwap paper's tables 1 and 2.",
    "Pairs: the paper has frames of FaceForensics++ with 885 people, and 100,000 pairs of CelebA-HQ.",
    "Identity: the paper uses CosFace. Here faces are aligned by RAFSwap's landmarks, for the given recogniser.",
    "Pose and expression: the paper uses a pose estimator and a 3D face model. Here they are degrees, and % of the "
    "eye span, by RAFSwap's landmark network. `lite` was trained against that network, so these two favour it.",
    "Fréchet distance: the paper's is FID. Here it is on DINOv2's features of face crops.",
]
NO_RECOGNISER = (
    "Identity is left out, since no recogniser was given. Get face_recognition_sface_2021dec.onnx from OpenCV Zoo, "
    "or name an insightface pack such as buffalo_l."
)
SHEET_PAIRS, SHEET_SIDE = 48, 192


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # at 95%

    @classmethod
    def of_mean(cls, values: Sequence[float]) -> "Estimate":
        mean, count = float(np.mean(values)), len(values)
        if count < 2:
            return cls(mean, None)
        reach = float(stats.t.ppf(0.975, count - 1) * np.std(values, ddof=1) / np.sqrt(count))
        return cls(mean, (mean - reach, mean + reach))

    @classmethod
    def of_percentage(cls, values: Sequence[float]) -> "Estimate":
        """Wilson's interval, which does not shrink to nothing at 100."""
        low, high = stats.binomtest(sum(value > 0 for value in values), len(values)).proportion_ci(method="wilson")
        return cls(float(np.mean(values)), (100 * float(low), 100 * float(high)))

    def text(self, digits: int, sign: str = "") -> str:
        value, *ends = (f"{x:{sign}.{digits}f}" for x in (self.value, *(self.interval or ())))
        return value + f" ({' to '.join(ends)})" * bool(ends)


@dataclass(frozen=True)
class Row:
    pair: Pair
    measures: dict[str, float] = field(default_factory=dict)
    faces: tuple[Measured, Measured, Measured] | None = None  # the source's, the target's and the result's
    failure: str | None = None


@dataclass(frozen=True, repr=False)
class Evaluation:
    folder: str
    rows: list[Row]
    frechet_estimate: Estimate | None
    recogniser: str | None
    notes: list[str]
    against: "Evaluation | None" = None

    @property
    def measures(self) -> dict[str, Estimate]:
        """Each over the pairs that did not fail. One that was left out is missing."""
        values = {name: [row.measures[name] for row in self.rows if name in row.measures] for name in MEASURES}
        means = {
            name: (Estimate.of_percentage if name == "retrieval" else Estimate.of_mean)(each)
            for name, each in values.items()
            if each
        }
        return means | ({"frechet": self.frechet_estimate} if self.frechet_estimate else {})

    @property
    def differences(self) -> dict[str, Estimate]:
        """These results' measures less those of `against`, over the pairs that both have."""
        both = list(zip(self.rows, self.against.rows, strict=True)) if self.against else []
        leads = {
            name: [
                ours.measures[name] - other.measures[name]
                for ours, other in both
                if name in ours.measures and name in other.measures
            ]
            for name in MEASURES
        }
        return {name: Estimate.of_mean(each) for name, each in leads.items() if each}

    @property
    def failed(self) -> list[dict[str, str]]:
        return [{"name": row.pair.name, "reason": row.failure} for row in self.rows if row.failure]

    def all_notes(self) -> list[str]:
        return [NO_RECOGNISER] * (not self.recogniser) + self.notes

    def to_dict(self) -> dict[str, Any]:
        measures = self.measures
        content: dict[str, Any] = {name: estimate.value for name, estimate in measures.items()} | {
            "intervals": {name: estimate.interval for name, estimate in measures.items()},
            "results": self.folder,
            "recogniser": self.recogniser,
            "pairs": len(self.rows),
            "failed": self.failed,
            "notes": self.all_notes(),
            "protocol": PROTOCOL,
            "rows": [
                {
                    "name": row.pair.name,
                    "source": str(row.pair.source),
                    "target": str(row.pair.target),
                    "failure": row.failure,
                }
                | row.measures
                for row in self.rows
            ],
        }
        if self.against:
            content["against"] = self.against.to_dict()
            content["differences"] = {name: estimate._asdict() for name, estimate in self.differences.items()}
        return content

    def __str__(self) -> str:
        each = [self, *([self.against] if self.against else [])]
        columns = [(one.folder, one.measures, "") for one in each] + [("difference", self.differences, "+")] * len(
            each[1:]
        )
        table = [["", *(title for title, _, _ in columns)]]
        table += [
            [name, *(values[name].text(digits, sign) if name in values else "" for _, values, sign in columns)]
            for name, digits in MEASURES.items()
            if any(name in values for _, values, _ in columns)
        ]
        table.append(["failed", *(f"{len(one.failed)} of {len(one.rows)}" for one in each)])
        widths = [max(len(row[place]) for row in table if place < len(row)) for place in range(len(table[0]))]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        failures = [f"Failed: {pair['name']}: {pair['reason']}" for one in each for pair in one.failed]
        return "\n".join(
            [*lines, "", "In brackets are 95% confidence intervals.", *failures, *self.all_notes(), "", *PROTOCOL]
        )

    def save_json(self, file: str | os.PathLike[str]) -> None:
        path = located(os.fspath(file), Path())
        try:
            with partial_file(path) as partial:
                partial.write_text(json.dumps(self.to_dict(), indent=2) + "\n")
                partial.replace(path)
        except (OSError, ValueError) as error:
            raise unsaved(path, error) from error

    def save_sheet(self, file: str | os.PathLike[str]) -> Path:
        """Source, target and result of up to 48 pairs, from the least alike to the most. `against`'s follow."""
        shown = [
            (row, other.faces[2:] if other and other.faces else ())
            for row, other in zip(
                self.rows, self.against.rows if self.against else [None] * len(self.rows), strict=True
            )
            if row.faces
        ]
        shown.sort(key=lambda entry: entry[0].measures.get("id_source", 0))
        shown = [
            shown[place] for place in np.linspace(0, len(shown) - 1, min(len(shown), SHEET_PAIRS)).round().astype(int)
        ]
        width, height = (3 + bool(self.against)) * SHEET_SIDE + 8, SHEET_SIDE + 18
        sheet = Image.new("RGB", (2 * width, max(1, -(-len(shown) // 2)) * height + 48), "white")
        for number, (row, other) in enumerate(shown):
            left, top = number % 2 * width, number // 2 * height
            for place, face in enumerate((*(row.faces or ()), *other)):
                crop = face.transform.crop(read_photo(face.file, "picture").pixels, SHEET_SIDE)
                sheet.paste(Image.fromarray(crop), (left + place * SHEET_SIDE, top))
            figures = "".join(f"  {name} {value:.2f}" for name, value in row.measures.items())
            ImageDraw.Draw(sheet).text((left + 2, top + SHEET_SIDE + 2), row.pair.name[:30] + figures, "black")
        return save_marked(labelled(sheet, 16), file)


def check_outputs(report: Path | None, sheet: Path | None) -> None:
    """Fail before the work. A slip of the hand must not replace the table or a photo."""
    for file in filter(None, (report, sheet)):
        check_writable(file.parent, file.name)
    if report and report.is_file() and report.stat().st_size and report.suffix.lower() != ".json":
        raise SaveError(f"{report} exists and is no .json file, so it is kept. Choose another name.")
    if sheet and format_of(sheet) and sheet.exists() and job_of(sheet) is None:
        raise SaveError(f"{sheet} exists and is not from RAFSwap, so it is kept. Choose another name.")
