"""A batch's list of work, from files, a folder or a table of pairs."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from rafswap.errors import OptionError
from rafswap.imaging.photos import OPENING_ERRORS, open_picture
from rafswap.imaging.videos import is_video
from rafswap.pipelines.pairs import Pair, read_pairs
from rafswap.safeguards.marking import FORMATS
from rafswap.video.containers import CONTAINERS

SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".heif", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Job:
    source: Path | None  # None where all jobs share the command's
    target: Path
    output: Path
    fault: str = ""  # why its row cannot be run
    extras: dict[str, Path] = field(default_factory=dict)  # where the result's `raw` and `mask` go

    @property
    def photos(self) -> list[Path]:
        return [photo for photo in (self.source, self.target) if photo]


def is_picture(file: Path) -> bool:
    """A file with a picture's or a video's name counts even if it is damaged, so that it is reported."""
    if file.name.startswith(".") or file.is_dir():
        return False
    if file.suffix.lower() in SUFFIXES or is_video(file):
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
        raise OptionError(f"{folder} holds no pictures or videos. Folders inside it are not searched.")
    return pictures


def folder_jobs(folder: Path, results: Path, suffix: str) -> list[Job]:
    if results.exists() and results.samefile(folder):
        raise OptionError(f"{results} is the folder of targets. Give the results a folder of their own.")
    return file_jobs(pictures_in(folder), results, suffix)


def suffix_for(target: Path, suffix: str) -> str:
    """`suffix` is that of a photo's result."""
    return suffix if not is_video(target) else ".gif" if target.suffix.lower() == ".gif" else ".mp4"


def file_jobs(targets: list[Path], results: Path, suffix: str) -> list[Job]:
    """A result has its target's name. Targets whose results would differ in nothing else keep their extensions."""
    suffixes = {target: suffix_for(target, suffix) for target in targets}
    short = Counter(target.stem.casefold() + suffixes[target] for target in targets)

    def name(target: Path) -> str:
        return (target.stem if short[target.stem.casefold() + suffixes[target]] == 1 else target.name) + suffixes[
            target
        ]

    return distinct([Job(None, target, results / name(target)) for target in targets])


def table_jobs(table: Path, results: Path, suffix: str, source_role: str) -> list[Job]:
    def name(pair: Pair) -> str:
        known = CONTAINERS if is_video(pair.target) else {}
        return (
            pair.name
            if Path(pair.name).suffix.lower() in {*FORMATS, *known}
            else pair.name + suffix_for(pair.target, suffix)
        )

    return distinct(
        [Job(pair.source, pair.target, results / name(pair), pair.fault) for pair in read_pairs(table, source_role)]
    )


def distinct(jobs: list[Job]) -> list[Job]:
    """No result may replace another, even on a disk that ignores case."""
    first: dict[str, Job] = {}
    return [
        job
        if job.fault or first.setdefault(job.output.name.casefold(), job) is job
        else replace(job, fault=f"Left out {job.target.name}: another result is named {job.output.name}. Rename one.")
        for job in jobs
    ]
