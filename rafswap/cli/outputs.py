"""Which existing files a command may replace."""

import math
from collections.abc import Mapping
from pathlib import Path

from rafswap.errors import SaveError
from rafswap.imaging.photos import open_picture
from rafswap.safeguards.marking import check_writable, job_of
from rafswap.video.containers import CONTAINERS, is_complete, job_in


def identity(path: Path) -> tuple[int, int] | None:
    """What all names of one file share; None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def holds_data(path: Path) -> bool:
    return identity(path) is not None and path.stat().st_size > 0


def job_named_by(file: Path) -> str | None:
    """None if it is no result of ours."""
    return job_in(file) if file.suffix.lower() in CONTAINERS else job_of(file)


def is_whole(result: Path) -> bool:
    """A copy that broke off still has its mark, which comes first in the file."""
    if result.suffix.lower() in CONTAINERS:
        return is_complete(result)
    try:
        with open_picture(result, "", math.inf) as image:
            image.draft(None, (1, 1))
            image.verify() if image.format == "PNG" else image.load()
    except (OSError, SyntaxError):
        return False
    return True


class Outputs:
    """An input is never replaced, and without `force` neither is a file that is no result of ours."""

    def __init__(self, inputs: Mapping[Path, str], force: bool) -> None:
        """`inputs` says what messages call each."""
        self.inputs, self.force = {identity(path): role for path, role in inputs.items() if identity(path)}, force

    def check(self, output: Path) -> None:
        if role := self.inputs.get(identity(output)):
            raise SaveError(f"{output} is {role}, and would be lost. Choose another name for the result.")
        check_writable(output.parent, output.name)
        if not self.force and holds_data(output) and job_named_by(output) is None:
            raise SaveError(
                f"{output} exists and is not a result of RAFSwap, so it is kept. "
                "Choose another name, or give --force to replace it."
            )
