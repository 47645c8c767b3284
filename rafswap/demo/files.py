"""Pictures on their way into and out of the page, always as files: Gradio re-encodes all else and drops the mark."""

import filecmp
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gradio.processing_utils import save_file_to_cache
from gradio.utils import get_upload_folder
from PIL import Image

from rafswap.errors import OptionError
from rafswap.safeguards.marking import labelled, save_marked

Upload = dict[str, Any] | None  # a file as the page, or an endpoint without preprocessing, gives it
EXAMPLE_FOLDER = Path(__file__).with_name("examples")
SCREEN = 1400  # the most pixels across a preview


def uploaded(upload: Upload, role: str, kind: str = "photo") -> Path:
    """The file as it was sent, so that the demo reads it, or says why not, just as the API does."""
    if not upload or not upload.get("path"):
        raise OptionError(f"Add the {role} {kind} first.")
    path = Path(upload["path"]).resolve()
    if not path.is_relative_to(Path(get_upload_folder()).resolve()):
        raise OptionError(f"The {role} must be an uploaded file. Upload it first.")
    if not path.is_file():
        raise OptionError(f"The {role} {kind} has expired, since uploads are deleted within an hour. Add it again.")
    return path


def example(name: str) -> Path:
    return EXAMPLE_FOLDER / f"{name}.jpg"


def is_example(path: Path) -> bool:
    """Nobody in the examples exists, so they need no consent."""
    return any(filecmp.cmp(path, one, shallow=False) for one in EXAMPLE_FOLDER.iterdir())


def cached(write: Callable[[Path], object], name: str) -> str:
    """Write a file into the demo's folder, where it is named by its content and deleted in time."""
    with tempfile.TemporaryDirectory(dir=get_upload_folder()) as folder:
        write(Path(folder, name))
        path = save_file_to_cache(Path(folder, name), get_upload_folder())
    Path(path).touch()  # it may have been there before, and be about to expire
    return path


def hand_over(image: Image.Image, name: str) -> str:
    return cached(partial(save_marked, image), name)


def screen_sized(image: Image.Image) -> Image.Image:
    return image.reduce(math.ceil(max(image.size) / SCREEN))


def quick_name(image: Image.Image, stem: str) -> str:
    return f"{stem}.png" if image.has_transparency_data else f"{stem}.jpg"


def preview(edited: Image.Image, stem: str) -> str:
    return hand_over(labelled(screen_sized(edited)), quick_name(edited, stem))


def unedited(image: Image.Image, stem: str) -> str:
    """A photo without a mark."""
    save = partial(image.save, quality=92, compress_level=1, icc_profile=image.info.get("icc_profile"))
    return cached(save, quick_name(image, stem))
