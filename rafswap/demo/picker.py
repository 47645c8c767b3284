"""Which of the target's faces are edited, and from which photos."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image, ImageDraw, ImageFont

from rafswap.demo.files import Upload, complaint, uploaded, viewable
from rafswap.demo.page import AT_ONCE, PRIVATE, WORK, OnGPU, guarded, is_example
from rafswap.photos import read_photo
from rafswap.pipelines.base import Pipeline
from rafswap.pipelines.choices import DetectedFace, check_faces

MOST_PHOTOS, PREVIEW = 12, 1200


def numbered(path: Path, faces: list[DetectedFace]) -> Image.Image:
    photo = read_photo(path, "target")
    image = photo.with_pixels(photo.pixels)
    scale = PREVIEW / max(image.size)
    image = image.resize((max(1, round(scale * image.width)), max(1, round(scale * image.height))), reducing_gap=2)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(44)
    for number, face in enumerate(faces):
        left, top, right, bottom = (scale * edge for edge in face.box)
        draw.rounded_rectangle((left, top, right, bottom), 6, outline="#f97316", width=4)
        place = min(max((left + right) / 2, 26), image.width - 26), min(bottom + 26, image.height - 26)
        draw.text(place, str(number), "white", font, anchor="mm", stroke_width=6, stroke_fill="#202020")
    return image


def face_picker(model: Pipeline, target: gr.Image, on_gpu: OnGPU) -> gr.CheckboxGroup:
    """It shows only for a target with several faces."""
    with gr.Group(visible=False) as group:
        picture = gr.Image(show_label=False, interactive=False, height=360, buttons=["fullscreen"])
        picks = gr.CheckboxGroup([], label="Faces to edit", info="With none ticked, the largest.", interactive=True)

    @on_gpu
    @guarded
    def detect(path: Path) -> list[DetectedFace]:
        return model.detect(path)

    def hide() -> tuple[object, ...]:
        return gr.Group(visible=False), None, gr.CheckboxGroup([], value=[])

    def show(upload: Upload) -> tuple[object, ...]:
        path = uploaded(upload, "target") if upload else None
        if not path or is_example(path) or not viewable(path) or len(faces := detect(path)) < 2:
            return hide()  # a viewable copy is on its way, and gets its own turn
        choices = [(f"Face {number}", number) for number in range(len(faces))]
        largest = max(range(len(faces)), key=lambda number: faces[number].size)
        return gr.Group(visible=True), numbered(path, faces), gr.CheckboxGroup(choices, value=[largest])

    outputs = [group, picture, picks]
    changed = target.change(hide, None, outputs, **AT_ONCE)  # ticks belong to one photo
    changed.then(show, target, outputs, trigger_mode="always_last", show_progress="hidden", **WORK, **PRIVATE)
    return picks


def more_photos(giver: str, same: str) -> tuple[gr.File, gr.Checkbox]:
    files = gr.File(label=f"More {giver} photos", file_count="multiple", height=140)
    one_each = gr.Checkbox(
        label=f"Give each ticked face its own {giver}",
        info=f"The {giver} goes to the first face from the left, and these photos to the next, in their order. "
        f"Otherwise all show {same}, and each face draws on those nearest its pose.",
    )
    return files, one_each


@dataclass(frozen=True)
class Casting:
    """The photos that give, and the faces that take."""

    photos: tuple[Path, ...]
    faces: Any
    one_each: bool

    @classmethod
    def of(
        cls, role: str, first: Upload, more: list[Upload] | None, faces: Any, one_each: bool, needed: bool = True
    ) -> "Casting":
        photos = tuple(uploaded(upload, role) for upload in [first, *(more or [])] if upload or needed)
        faces = guarded(check_faces)(None if faces == [] else faces)
        if len(photos) > MOST_PHOTOS:
            raise complaint(f"Give at most {MOST_PHOTOS} {role} photos.")
        if one_each and not (isinstance(faces, list) and len(faces) == len(photos)):
            raise complaint(f"Tick as many faces as there are {role} photos, which is {len(photos)}.")
        return cls(photos, faces, bool(one_each))

    def arguments(self, dress: Callable[[list[Path]], Any] = list) -> tuple[Any, Any]:
        """A pipeline's first argument and its `faces`. `dress` makes the former from one face's photos."""
        if self.one_each:
            return {face: dress([photo]) for face, photo in zip(self.faces, self.photos, strict=True)}, None
        return dress(list(self.photos)), self.faces
