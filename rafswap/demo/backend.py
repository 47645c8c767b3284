"""The server behind both tabs: uploads that are analysed once, the memory budget and the way to the GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.overlaps import largest
from rafswap.demo.budget import BUDGET
from rafswap.demo.files import screen_sized, unedited
from rafswap.demo.jobs import Job, LoadedJob
from rafswap.demo.storage import Storage
from rafswap.errors import RAFSwapError, UnreadablePhotoError, naming_memory_errors
from rafswap.imaging.photos import Photo, open_picture, read_photo
from rafswap.pipelines.choices import DetectedFace
from rafswap.pipelines.same_person import ADVICE
from rafswap.pipelines.screening import ScreenedPhoto, screened
from rafswap.runtime import running_on

type OnGPU = Callable[..., Callable[[Callable[..., Any]], Callable[..., Any]]]  # as `spaces.GPU`

KEPT, KEPT_PIXELS = 48, 250_000_000  # in memory: photos, results and makeup that was fitted
LOSSY = ("JPEG", "MPO", "HEIF")
# Every event that decodes a photo waits in one line. Gradio itself would re-encode uploads.
WORK: dict[str, Any] = {"concurrency_id": "photos", "concurrency_limit": 2, "preprocess": False}


@contextmanager
def explaining() -> Iterator[None]:
    """Turn our errors into Gradio's, which alone reach the visitor, also from ZeroGPU's worker."""
    try:
        with naming_memory_errors("Use smaller photos"):
            yield
    except RAFSwapError as error:
        message = str(error).replace(ADVICE, "Give each face a source of its own, or remove one of the two photos.")
        message += " Choose another file." * isinstance(error, UnreadablePhotoError)
        # Gradio shows a message as HTML, and this one may hold a file's name.
        raise gr.Error(escape(message, quote=False), title="Not edited", print_exception=False) from error


@dataclass(frozen=True)
class Backend:
    analyzer: FaceAnalyzer
    storage: Storage
    on_gpu: OnGPU | None

    def offloaded[Value](
        self, work: Callable[..., Value], seconds: Callable[..., int] = LoadedJob.seconds
    ) -> Callable[..., Value]:
        """`work` runs the networks. `seconds` takes the same arguments, and says how long it needs the GPU."""
        work = explaining()(work)
        return self.on_gpu(duration=seconds)(work) if self.on_gpu else work

    def once[Value](self, key: object, make: Callable[[], Value], pixels: Callable[[Value], int]) -> Value:
        """An upload's folder is named by the hash of its content, so a path can be part of the key."""
        if (value := self.storage.recall(repr(key))) is None:
            value = make()
            self.storage.remember(repr(key), value, min(1, max(1 / KEPT, pixels(value) / KEPT_PIXELS)))
        return value

    def photo(self, path: Path, role: str, closely: bool = False) -> ScreenedPhoto:
        def read() -> ScreenedPhoto:
            with running_on(next(self.analyzer.landmarker.parameters()).device):
                return screened(read_photo(path, role), self.analyzer, closely, as_source=role != "target")

        return self.once((path, role, closely), read, pixels_held)

    def load(self, job: Job, role: str) -> LoadedJob:
        photos = {path: self.photo(path, role) for path in sorted(job.photos)}
        return LoadedJob(job, self.photo(job.target, "target", job.closely), photos)

    def describe(self, path: Path, role: str) -> dict[str, Any]:
        """An upload as the page shows it. Boxes are in shares of the photo."""
        with BUDGET.holding(path):
            photo = self.photo(path, role)
            faces, extent = [DetectedFace.of(face, photo) for face in photo.faces], 2 * photo.pixels.shape[1::-1]
            crops = (face.transform.crop(photo.pixels, 96) for face in photo.faces)
            with open_picture(path, photo.name) as image:
                lossy = image.format in LOSSY and photo.alpha is None
            return {
                "preview": unedited(screen_sized(photo.with_pixels(photo.pixels)), "upload"),
                "formats": ["jpg", "png"] if lossy else ["png"],
                "largest": photo.faces.index(largest(photo.faces)),
                "faces": [
                    {"box": np.divide(face.box, extent).tolist(), "picture": unedited(Image.fromarray(crop), "face")}
                    for face, crop in zip(faces, crops, strict=True)
                ],
            }


def pixels_held(photo: Photo) -> int:
    return photo.pixels[..., 0].size * (1 if photo.stored is None else 2)
