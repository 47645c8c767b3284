"""Which of the target's faces are edited, and from which photos."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rafswap.demo.budget import BUDGET
from rafswap.demo.files import Upload, complaint, uploaded, viewable
from rafswap.demo.page import AT_ONCE, PRIVATE, WORK, OnGPU, guarded, is_example, tall
from rafswap.imaging.photos import Photo, read_photo
from rafswap.pipelines.base import Pipeline
from rafswap.pipelines.choices import DetectedFace, check_faces

MOST_PHOTOS, PREVIEW = 12, 1200


def numbered(path: Path, faces: list[DetectedFace]) -> Image.Image:
    """The part of a photo that holds its faces, each in a box with its number."""
    photo, boxes = read_photo(path, "target"), np.array([face.box for face in faces]).reshape(-1, 2, 2)
    image = Photo(photo.pixels, photo.name, photo.alpha).with_pixels(photo.pixels)
    margin = max(face.size for face in faces)
    low, high = (boxes.min((0, 1)) - margin).clip(0), np.minimum(boxes.max((0, 1)) + margin, image.size)
    scale = PREVIEW / (high - low).max()
    image = image.resize(np.ceil(scale * (high - low)).astype(int).tolist(), box=(*low, *high), reducing_gap=2)
    draw = ImageDraw.Draw(image)
    for number, ((left, top), (right, bottom)) in enumerate((scale * (boxes - low)).tolist()):
        size = min(max(0.45 * (right - left), 30), 90)
        draw.rectangle((left, top, right, bottom), outline="#f97316", width=round(size / 12))
        place = (left + right) / 2, min(bottom + size / 2, image.height - size / 2)
        font = ImageFont.load_default(size)
        draw.text(place, str(number), "white", font, anchor="mm", stroke_width=size // 8, stroke_fill="#202020")
    return image


def face_picker(model: Pipeline, target: gr.Image, on_gpu: OnGPU) -> gr.CheckboxGroup:
    """It shows only for a target with several faces."""
    with gr.Column(visible=False) as group:
        picture = gr.Image(show_label=False, interactive=False, height=tall(360), buttons=["fullscreen"])
        picks = gr.CheckboxGroup([], label="Faces to edit", info="With none ticked, the largest.", interactive=True)

    @on_gpu
    @guarded
    def detect(path: Path) -> list[DetectedFace]:
        return model.detect(path)

    def hide() -> tuple[object, ...]:
        return gr.Column(visible=False), None, gr.CheckboxGroup([], value=[])

    @guarded
    def show(upload: Upload) -> tuple[object, ...]:
        path = uploaded(upload, "target") if upload else None
        if not path or is_example(path) or not viewable(path):
            return hide()  # a viewable copy is on its way, and gets its own turn
        with BUDGET.holding(path):
            if len(faces := detect(path)) < 2:
                return hide()
            preview = numbered(path, faces)
        choices = [(f"Face {number}", number) for number in range(len(faces))]
        largest = max(range(len(faces)), key=lambda number: faces[number].size)
        return gr.Column(visible=True), preview, gr.CheckboxGroup(choices, value=[largest])

    outputs = [group, picture, picks]
    changed = target.change(hide, None, outputs, **AT_ONCE)  # ticks belong to one photo
    changed.then(show, target, outputs, trigger_mode="always_last", show_progress="hidden", **WORK, **PRIVATE)
    return picks


def more_photos(role: str, same: str) -> tuple[gr.File, gr.Checkbox]:
    files = gr.File(label=f"More {role} photos", file_count="multiple", height=160)
    one_each = gr.Checkbox(
        label=f"Give each ticked face its own {role}",
        info=f"The {role} goes to the first face from the left, and these photos to the next, in their order. "
        f"Otherwise all show {same}, and each face draws on those nearest its pose.",
    )
    return files, one_each


@dataclass(frozen=True)
class Assignment:
    """The source's or reference's photos, and the target's faces that get them."""

    photos: tuple[Path, ...]
    faces: Any
    one_each: bool

    @classmethod
    def of(
        cls, role: str, first: Upload, more: list[Upload] | None, faces: Any, one_each: bool, needed: bool = True
    ) -> "Assignment":
        photos = tuple(uploaded(upload, role) for upload in [first, *(more or [])] if upload or needed)
        faces = guarded(check_faces)(None if faces == [] else faces)
        if len(photos) > MOST_PHOTOS:
            raise complaint(f"Give at most {MOST_PHOTOS} {role} photos.")
        if one_each and not (isinstance(faces, list) and len(faces) == len(photos)):
            raise complaint(f"Tick as many faces as there are {role} photos, which is {len(photos)}.")
        return cls(photos, faces, bool(one_each))

    def arguments(self, argument_for: Callable[[list[Path]], Any] = list) -> tuple[Any, Any]:
        """A pipeline's first argument and its `faces`. `argument_for` makes the former from one face's photos."""
        if self.one_each:
            return {face: argument_for([photo]) for face, photo in zip(self.faces, self.photos, strict=True)}, None
        return argument_for(list(self.photos)), self.faces
