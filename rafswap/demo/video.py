"""The Video tab, and its endpoint."""

import hashlib
import math
import re
import shutil
import uuid
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
from gradio.utils import get_upload_folder

from rafswap.demo.backend import Backend, explaining
from rafswap.demo.budget import BUDGET
from rafswap.demo.files import EXAMPLE_FOLDER, Upload, cached, example, is_example, uploaded
from rafswap.demo.jobs import NO_CONSENT
from rafswap.errors import OptionError
from rafswap.imaging.videos import open_video
from rafswap.pipelines.choices import Faces
from rafswap.pipelines.screening import ScreenedPhoto

MOST_SECONDS, MOST_FRAMES, MOST_PIXELS = 30, 1850, 1920 * 1088
LIMIT = f"Videos here may be up to {MOST_SECONDS} seconds long, at up to 1920×1080 px and 60 frames a second."
EXAMPLE_CLIP = EXAMPLE_FOLDER / "clip.mp4"
WORK: dict[str, Any] = {"concurrency_id": "videos", "concurrency_limit": 1, "preprocess": False}


class Cancelled(Exception):
    pass


class VideoJob(NamedTuple):
    source: ScreenedPhoto
    video: Path
    length: float
    ticket: Path  # the job goes on while this file exists. Unlike an event, a file reaches ZeroGPU's worker

    def seconds(self, *_: object) -> int:
        """What to ask ZeroGPU for: time to start, and about what two CPU cores need."""
        return math.ceil(6 + 2 * self.length)


def length_of(video: Path, role: str) -> float:
    """In seconds. A video beyond the demo's limits is refused before any of it is edited."""
    with open_video(video, role) as opened:
        long = (opened.seconds or 0) > MOST_SECONDS + 0.5 or math.prod(opened.layout.square) > MOST_PIXELS
        if long or sum(1 for _ in opened.packets()) > MOST_FRAMES or opened.end > MOST_SECONDS + 2:
            raise OptionError(f"{LIMIT} Use a shorter or smaller one.")
        return opened.end


def chosen_faces(text: object) -> Faces:
    words = str(text or "").strip().lower()
    if words not in ("", "all") and not re.fullmatch(r"[0-9]{1,4}([ ,]+[0-9]{1,4})*", words):
        raise OptionError("For the people, write all, or numbers such as 0,2. Leave it empty for the largest face.")
    return [int(number) for number in re.findall(r"\d+", words)] or words or None


def tickets_of(request: gr.Request) -> str:
    return f"video-{hashlib.sha256(str(request.session_hash).encode()).hexdigest()[:24]}-"


def cancel(request: gr.Request) -> None:
    for ticket in Path(get_upload_folder()).glob(tickets_of(request) + "*"):
        ticket.unlink(missing_ok=True)


def clear(request: gr.Request) -> tuple[None, str]:
    """What is shown always belongs to the inputs on screen."""
    cancel(request)
    return None, ""


def video_tab(models: Mapping[str, Any], backend: Backend, page: gr.Blocks) -> None:
    """The `models` go by the names that the visitor chooses among."""

    def run(job: VideoJob, method: str, faces: Faces, strength: float, bar: gr.Progress) -> tuple[str | None, str]:
        warnings = list[str]()

        def progress(done: float, _: float | None) -> None:
            if not job.ticket.exists():
                raise Cancelled
            bar(min(1, done / (job.length or 1)), "Editing")

        def write(file: Path) -> None:
            result = models[method].video(
                job.source, job.video, file, faces=faces, strength=strength, progress=progress
            )
            warnings.extend(result.warnings)

        try:
            return cached(write, "edited.mp4"), "\n".join(warnings)
        except Cancelled:
            return None, ""

    offloaded = backend.offloaded(run, VideoJob.seconds)

    @explaining()
    def video(
        source: Upload,
        video: Upload,
        consent: bool,
        method: str,
        faces: str,
        strength: float,
        request: gr.Request,
        bar: gr.Progress = gr.Progress(),  # noqa: B008 (Gradio finds it by this default)
    ) -> tuple[str | None, str]:
        """Put the source's face, or its makeup, on a video. `consent` confirms that the people shown agreed."""
        photo, clip, chosen = uploaded(source, "source"), uploaded(video, "target", "video"), chosen_faces(faces)
        if consent is not True and not (is_example(photo) and is_example(clip)):
            raise OptionError(NO_CONSENT)
        if method not in list(models):
            raise OptionError(f"Choose {' or '.join(models)} as the edit.")
        ticket = Path(get_upload_folder(), tickets_of(request) + uuid.uuid4().hex)
        try:
            ticket.touch()
            with BUDGET.holding(photo):
                job = VideoJob(backend.photo(photo, "source"), clip, length_of(clip, "target"), ticket)
            result = offloaded(job, method, chosen, strength, bar)
            return result if ticket.exists() else (None, "")
        finally:
            ticket.unlink(missing_ok=True)

    with gr.Row():
        with gr.Column(scale=5):
            with gr.Row():
                files = [gr.File(label=label, height=150, min_width=140) for label in ("Source photo", "Target video")]
            gr.Markdown(f"{LIMIT} The result keeps its sound.")
            method = gr.Radio(list(models), value=next(iter(models)), label="Edit")
            about = "all, or numbers such as 0,2: from 0 as they first appear, and from the left. Empty is the largest."
            faces, strength = gr.Textbox(label="People", info=about, max_lines=1), gr.Slider(0, 1, 1, label="Strength")
            consent = gr.Checkbox(label="Everyone in the photo and the video agreed to this edit.")
            with gr.Row():
                sample, stop = gr.Button("Example", min_width=90), gr.Button("Cancel", min_width=90)
                start = gr.Button("Edit video", variant="primary", min_width=90)
        with gr.Column(scale=7):
            outputs = [gr.Video(label="Edited video", interactive=False, height=480), gr.Textbox(label="Warnings")]

    private: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "queue": False}
    inputs = [*files, consent, method, faces, strength]
    started = start.click(video, inputs, outputs, api_name="video", show_progress_on=outputs[0], **WORK)
    changes = [stop.click, *(field.change for field in (*files, method, faces, strength))]
    gr.on(changes, clear, None, outputs, cancels=started, **private)
    gr.on([file.change for file in files], lambda: False, None, consent, **private)
    samples = [cached(partial(shutil.copyfile, file), file.name) for file in (example("a"), EXAMPLE_CLIP)]
    sample.click(lambda: samples, None, files, **private)
    page.unload(cancel)
