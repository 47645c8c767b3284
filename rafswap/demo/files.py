"""Pictures on their way into and out of the page, always as files: Gradio re-encodes all else and drops the mark."""

import tempfile
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder
from PIL import Image

from rafswap.marking import save_marked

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


def complaint(message: str) -> gr.Error:
    """Gradio shows a message as HTML, and this one may hold a file's name."""
    return gr.Error(escape(message, quote=False), title="Not edited", print_exception=False)
