"""What can go wrong. Each message names the cause and says what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# How PyTorch, OpenCV and ONNX Runtime say it. None of them raises a MemoryError.
NO_MEMORY = r"out of memory|can't allocate memory|not enough memory|Insufficient memory|Failed to allocate|bad.alloc"


class RAFSwapError(Exception):
    """The base of every error that RAFSwap raises on purpose."""


class UnreadablePhotoError(RAFSwapError):
    """A photo is missing, damaged or not a picture."""


class UnreadableVideoError(RAFSwapError):
    """A video is missing, damaged or of a kind that is refused."""


class NoFaceError(RAFSwapError):
    """A photo shows no face that can be used."""


class NudityError(RAFSwapError):
    """A photo was refused because it seems to show nudity."""


class OptionError(RAFSwapError, ValueError):
    """An argument is not among the values that it can take."""


class SaveError(RAFSwapError):
    """A result could not be written."""


class ModelError(RAFSwapError):
    """A model could not be found, loaded or run."""


class TrainingError(RAFSwapError):
    """Training data or a checkpoint cannot be used."""


class OutOfMemoryError(RAFSwapError, MemoryError):
    """The computer or its GPU ran out of memory."""


@contextmanager
def naming_memory_errors(
    advice: str = "Use smaller photos, close other programs, or choose another device",
) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, RAFSwapError) and (isinstance(error, MemoryError) or re.search(NO_MEMORY, str(error))):
            raise OutOfMemoryError(f"There is not enough memory. {advice}.") from error
        raise
