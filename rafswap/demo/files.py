"""Pictures on their way into and out of the page, always as files: Gradio re-encodes all else and drops the mark."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.processing_utils import save_file_to_cache
from gradio.utils import get_upload_folder
from PIL import Image

from rafswap.imaging.photos import MOST_BYTES, Photo, read_photo
from rafswap.safeguards.marking import save_marked

Upload = dict[str, Any] | None  # what an event without preprocessing gets from an image


def uploaded(upload: Upload, role: str) -> Path:
    """The file as it was sent, so that the demo reads it, or says why not, just as the API does."""
    if not upload or not upload.get("path"):
        raise complaint(f"Add the {role} photo first.")
    path = Path(upload["path"]).resolve()
    if not path.is_relative_to(Path(get_upload_folder()).resolve()):
        raise complaint(f"The {role} must be an uploaded file.")
    return path


def cached(write: Callable[[Path], object], name: str) -> str:
    """Write a file into the demo's folder, where it is named by its content and deleted in time."""
    with tempfile.TemporaryDirectory(dir=get_upload_folder()) as folder:
        write(Path(folder, name))
        return save_file_to_cache(Path(folder, name), get_upload_folder())


def hand_over(image: Image.Image, name: str) -> str:
    return cached(partial(save_marked, image), name)


def viewable(path: Path) -> bool:
    """Whether every browser shows a file of this name. It shows a wrongly named one too, if it can."""
    return path.suffix.lower() in (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp")


def unedited(photo: Photo, name: str) -> str:
    """A photo upright and without its metadata."""
    return cached(
        partial(photo.with_pixels(photo.pixels).save, quality=92, compress_level=1, icc_profile=photo.icc_profile), name
    )


def viewable_copy(path: Path, role: str) -> str:
    """The same pixels as a PNG, for an upload such as a HEIC file."""
    copy = unedited(read_photo(path, role), f"{path.stem}.png")
    if Path(copy).stat().st_size > MOST_BYTES:  # it would be refused, so go without a preview: names do not matter
        shutil.copyfile(path, copy)
    return copy


def before(photo: Photo) -> str:
    return unedited(photo, "before.jpg" if photo.alpha is None else "before.png")


def complaint(message: str) -> gr.Error:
    """Gradio shows a message as HTML, and this one may hold a file's name."""
    return gr.Error(escape(message, quote=False), title="Not edited", print_exception=False)
