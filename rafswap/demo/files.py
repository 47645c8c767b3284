"""Pictures on their way into and out of the page, always as files: Gradio re-encodes all else and drops the mark."""

import shutil
import tempfile
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder
from PIL import Image

from rafswap.marking import save_marked
from rafswap.photos import MOST_BYTES, Photo, read_photo

SWEEP_SECONDS, KEEP_SECONDS = 5 * 60, 45 * 60  # together, under an hour
Upload = dict[str, Any] | None  # what an event without preprocessing gets from an image


def uploaded(upload: Upload, role: str) -> Path:
    """The file as it was sent, so that the demo reads it, or says why not, just as the API does."""
    if not upload or not upload.get("path"):
        raise complaint(f"Add the {role} photo first.")
    path = Path(upload["path"]).resolve()
    if not path.is_relative_to(Path(get_upload_folder()).resolve()):
        raise complaint(f"The {role} must be an uploaded file.")
    return path


def hand_over(image: Image.Image, name: str, owner: gr.components.Component) -> str:
    """Write a marked file into Gradio's cache, from which it is deleted in time, and leave no other copy."""
    with tempfile.TemporaryDirectory() as folder:
        return str(owner.move_resource_to_block_cache(save_marked(image, Path(folder, name))))


def viewable(path: Path) -> bool:
    """Whether every browser shows a file of this name. It shows a wrongly named one too, if it can."""
    return path.suffix.lower() in (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp")


def unedited(photo: Photo, name: str, owner: gr.components.Component) -> str:
    """Write a photo into Gradio's cache, upright and without its metadata."""
    with tempfile.TemporaryDirectory() as folder:
        image = photo.with_pixels(photo.pixels)
        image.save(Path(folder, name), quality=92, compress_level=1, icc_profile=photo.icc_profile)
        return str(owner.move_resource_to_block_cache(Path(folder, name)))


def viewable_copy(path: Path, role: str, owner: gr.components.Component) -> str:
    """The same pixels as a PNG, for an upload such as a HEIC file."""
    copy = unedited(read_photo(path, role), f"{path.stem}.png", owner)
    if Path(copy).stat().st_size > MOST_BYTES:  # it would be refused, so go without a preview: names do not matter
        shutil.copyfile(path, copy)
    return copy


def before(photo: Photo, owner: gr.components.Component) -> str:
    return unedited(photo, "before.jpg" if photo.alpha is None else "before.png", owner)


def complaint(message: str) -> gr.Error:
    """Gradio shows a message as HTML, and this one may hold a file's name."""
    return gr.Error(escape(message, quote=False), title="Not edited", print_exception=False)
