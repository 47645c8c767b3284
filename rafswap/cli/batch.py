"""Run many edits: skip those that are done, report those that fail, and share them among processes."""

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from tqdm import tqdm

from rafswap.cli.jobs import Job
from rafswap.cli.outputs import Outputs, holds_data, is_whole, job_named_by
from rafswap.errors import RAFSwapError, SaveError
from rafswap.imaging.photos import MOST_BYTES
from rafswap.imaging.videos import is_video

Edit = Callable[[Job, str], list[str]]  # it writes a result that names this hash, and gives its warnings


def fingerprint(settings: object, files: Iterable[Path]) -> str:
    """A hash of some settings and files. A file that cannot be read is left to the edit, which says why."""
    digest = hashlib.sha256(ascii(settings).encode())
    for file in files:
        try:
            with file.open("rb") as content:
                own, size = hashlib.sha256(), file.stat().st_size
                for _ in range(0, size if is_video(file) else min(size, MOST_BYTES), 1 << 20):
                    own.update(content.read(1 << 20))
                digest.update(own.digest())
        except (OSError, ValueError):
            digest.update(b"unread")
    return digest.hexdigest()[:24]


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


def run_batch(jobs: list[Job], edit: Edit, settings: str, shared: Sequence[Path], team: Team, force: bool) -> bool:
    """Whether all went well. `settings` is a fingerprint of all but the photos, and `shared` are those of every job."""
    inputs = [*shared, *(path for job in jobs for path in job.photos)]
    outputs = Outputs(dict.fromkeys(inputs, "an input"), force)
    common = fingerprint(None, shared)
    tally = Counter[str]()

    def run(job: Job) -> str:
        if job.fault:
            raise RAFSwapError(job.fault)
        for output in (job.output, *job.extras.values()):
            outputs.check(output)
        photos, found = fingerprint(common, job.photos), job_named_by(job.output)
        if (
            found == f"{photos}-{settings}"
            and is_whole(job.output)
            and all(job_named_by(extra) == found and is_whole(extra) for extra in job.extras.values())
        ):
            return "skipped"
        if found is not None and not found.startswith(f"{photos}-") and not force:
            raise SaveError(
                f"{job.output} is the result of other photos or of another command, so it is kept. "
                "Choose another folder, or give --force to replace it."
            )
        outcome = "replaced" if holds_data(job.output) else "new"
        for warning in edit(job, f"{photos}-{settings}"):
            tqdm.write(f"Warning for {job.output.name}: {warning}", sys.stderr)
        return outcome

    for job in tqdm(jobs[team.rank :: team.size], unit="file", position=team.rank):
        try:
            tally[run(job)] += 1
        except Exception as error:  # even a fault of ours in one photo must not cost the rest
            reason = str(error) if isinstance(error, RAFSwapError) else repr(error)
            named = isinstance(error, RAFSwapError) and not isinstance(error, MemoryError)
            tqdm.write(reason if named else f"Failed on {job.target.name}: {reason}", sys.stderr)
            tally["failed"] += 1
    tally = team.total(tally)
    if team.rank == 0:
        written = tally["new"] + tally["replaced"]
        replaced = f" {tally['replaced']} replaced." * bool(tally["replaced"])
        print(f"{written} written, {tally['skipped']} already done, {tally['failed']} failed.{replaced}")
    return not tally["failed"]
