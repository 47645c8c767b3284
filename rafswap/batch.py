"""Run many edits: skip those that are done, report those that fail, and share them among processes."""

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from rafswap.errors import RAFSwapError, SaveError
from rafswap.jobs import Job
from rafswap.marking import job_of, save_marked
from rafswap.photos import MOST_BYTES

Edit = Callable[[Job], tuple[Image.Image, list[str]]]  # the result and its warnings


def fingerprint(settings: object, files: Iterable[Path]) -> str:
    """A hash of all that decides a result. A file that cannot be read is left to the edit, which says why."""
    digest = hashlib.sha256(ascii(settings).encode())
    for file in files:
        try:
            with file.open("rb") as content:
                digest.update(hashlib.sha256(content.read(min(file.stat().st_size, MOST_BYTES))).digest())
        except (OSError, ValueError):
            digest.update(b"unread")
    return digest.hexdigest()[:32]


def identity(path: Path) -> tuple[int, int] | None:
    """What all names of one file share; None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@dataclass(frozen=True)
class Team:
    """This process's place among those that a launcher started."""

    rank: int = 0
    size: int = 1
    device: str | None = None

    @classmethod
    def join(cls, device: str | None) -> "Team":
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return cls(device=device)
        from accelerate import PartialState

        from rafswap.runtime import choose_device

        # The processes meet only at the end, and one may have had far less to do.
        state = PartialState(cpu=choose_device(device).type == "cpu", timeout=timedelta(days=7))
        return cls(state.process_index, state.num_processes, str(state.device))

    def total(self, own: Counter[str]) -> Counter[str]:
        """All wait here, since a launcher stops the others as soon as one ends with an error."""
        if self.size == 1:
            return own
        from accelerate import PartialState
        from accelerate.utils import gather_object

        tallies = gather_object([own])
        PartialState().destroy_process_group()
        return sum(tallies, Counter())


def run_batch(jobs: list[Job], edit: Edit, settings: str, inputs: Iterable[Path], team: Team) -> bool:
    """Whether all went well. `settings` is the fingerprint of what the jobs share, and `inputs` those files."""
    inputs = [*inputs, *(path for job in jobs for path in (job.source, job.target) if path)]
    protected, tally = set(map(identity, inputs)), Counter[str]()

    def run(job: Job) -> str:
        if job.fault:
            raise RAFSwapError(job.fault)
        wanted = fingerprint(settings, [path for path in (job.source, job.target) if path])
        if there := identity(job.output):
            if there in protected:
                raise SaveError(f"{job.output} is an input, and would be lost. Choose another name or folder.")
            if (found := job_of(job.output)) == wanted:
                return "skipped"
            if found is None:
                raise SaveError(
                    f"{job.output} is not a batch's result, and is kept. Move it, or choose another folder."
                )
        image, warnings = edit(job)
        save_marked(image, job.output, wanted)
        for warning in warnings:
            tqdm.write(f"Warning for {job.output.name}: {warning}", sys.stderr)
        return "written"

    for job in tqdm(jobs[team.rank :: team.size], unit="photo", position=team.rank):
        try:
            tally[run(job)] += 1
        except Exception as error:  # even a fault of ours in one photo must not cost the rest
            unforeseen = f"Failed on {job.target.name}: {error!r}"
            tqdm.write(str(error) if isinstance(error, RAFSwapError) else unforeseen, sys.stderr)
            tally["failed"] += 1
    tally = team.total(tally)
    if team.rank == 0:
        print(f"{tally['written']} written, {tally['skipped']} already done, {tally['failed']} failed.")
    return not tally["failed"]
