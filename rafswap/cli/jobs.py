"""A batch's list of work, from files, a folder or a table of pairs."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rafswap.cli.options import path
from rafswap.errors import OptionError
from rafswap.imaging.photos import OPENING_ERRORS, open_picture
from rafswap.safeguards.marking import FORMATS

SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".heif", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Job:
    source: Path | None  # None where all jobs share the command's
    target: Path
    output: Path
    fault: str = ""  # why its row cannot be run

    @property
    def photos(self) -> list[Path]:
        return [photo for photo in (self.source, self.target) if photo]


def is_picture(file: Path) -> bool:
    """A file with a picture's name counts even if it is damaged, so that it is reported."""
    if file.name.startswith(".") or file.is_dir():
        return False
    if file.suffix.lower() in SUFFIXES:
        return True
    with suppress(*OPENING_ERRORS), open_picture(file, ""):
        return True
    return False


def pictures_in(folder: Path) -> list[Path]:
    try:
        pictures = sorted(filter(is_picture, folder.iterdir()))
    except OSError as error:
        raise OptionError(f"Could not list {folder}: {error.strerror}.") from error
    if not pictures:
        raise OptionError(f"{folder} holds no pictures. Folders inside it are not searched.")
    return pictures


def folder_jobs(folder: Path, results: Path, suffix: str) -> list[Job]:
    if results.exists() and results.samefile(folder):
        raise OptionError(f"{results} is the folder of targets. Give the results a folder of their own.")
    return file_jobs(pictures_in(folder), results, suffix)


def file_jobs(targets: list[Path], results: Path, suffix: str) -> list[Job]:
    """A result has its target's name. Targets that differ in their extensions alone keep those."""
    stems = Counter(target.stem.casefold() for target in targets)
    names = [target.stem if stems[target.stem.casefold()] == 1 else target.name for target in targets]
    return distinct([Job(None, target, results / (name + suffix)) for target, name in zip(targets, names, strict=True)])


def read_rows(table: Path) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, with their lines. Spreadsheets separate by commas, semicolons or tabs."""
    try:
        text = table.read_text("utf-8-sig")
        header = text.lstrip().partition("\n")[0]
        if hint := re.fullmatch(r'"?sep=(.)"?[,;\t ]*', header, re.IGNORECASE):  # Excel's way to name the separator
            text = text.replace(header, "", 1)
        reader = csv.reader(
            io.StringIO(text), delimiter=hint[1] if hint else max(",;\t", key=header.count), skipinitialspace=True
        )
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except OSError as error:
        raise OptionError(f"Could not read {table}: {error.strerror}.") from error
    except (UnicodeError, csv.Error) as error:
        raise OptionError(f"{table} is not a CSV file in UTF-8. Save it as one. ({error})") from error


def table_jobs(table: Path, results: Path, suffix: str, source_role: str) -> list[Job]:
    """`source_role` is another name for the source's column."""
    (_, header), *rows = read_rows(table) or [(0, [])]
    columns = ["source" if cell.lower() == source_role else cell.lower() for cell in header]
    if columns.count("source") != 1 or columns.count("target") != 1 or columns.count("name") > 1:
        raise OptionError(
            f"The first row of {table} must name the columns {source_role} and target once. It is {header}."
        )
    if not rows:
        raise OptionError(f"{table} lists no pairs.")

    jobs, taken = [], set()
    for line, row in rows:
        cells = dict(zip(columns, row, strict=False))
        source, target = (table.parent / path(cells.get(column, "")) for column in ("source", "target"))
        name, fault = cells.get("name") or f"{source.stem}_{target.stem}", ""
        if not cells.get("name") and name.casefold() in taken:
            name += f"_{line}"
        taken.add(name.casefold())
        if not (cells.get("source") and cells.get("target")):
            fault = f"needs both a {source_role} and a target"
        elif any(row[len(columns) :]):
            fault = "has more cells than the first row. Put quotes around a cell that holds the separator"
        elif cells.get("name") and re.search(r"[/\\:\0-\x1f]", name):
            fault = f"has the name {name!r}. Give a file's name, without a folder"
        output = results / (name if Path(name).suffix.lower() in FORMATS else name + suffix)
        jobs.append(Job(source, target, output, fault and f"Line {line} of {table.name} {fault}."))
    return distinct(jobs)


def distinct(jobs: list[Job]) -> list[Job]:
    """No result may replace another, even on a disk that ignores case."""
    first: dict[str, Job] = {}
    return [
        job
        if job.fault or first.setdefault(job.output.name.casefold(), job) is job
        else replace(job, fault=f"Left out {job.target.name}: another result is named {job.output.name}. Rename one.")
        for job in jobs
    ]
