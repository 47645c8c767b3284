"""Time each feature through Python, the command line and the demo's endpoints, on a small and a large input."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from gradio_client import Client, handle_file
from limits import EXAMPLES, write_photo
from swaps import unit

import rafswap
from rafswap.demo import build, launch
from rafswap.imaging.videos import open_video
from rafswap.pipelines.methods import load_demo_models

SOURCE, LOOK, CLIP = (EXAMPLES / name for name in ("a.jpg", "red.jpg", "clip.mp4"))


def write_clip(path: Path, frames: int) -> Path:
    """The example clip in a loop, within noisy frames of 720p. Its face is 330 px high."""
    with open_video(CLIP, "example") as video:
        pictures = [frame.pixels for frame in video.frames()]
    ground = cv2.GaussianBlur(np.random.default_rng(0).integers(60, 180, (720, 1280, 3), np.uint8), (0, 0), 2)
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", 25, {"preset": "veryfast"}, width=1280, height=720, pix_fmt="yuv420p")
        for picture in islice(cycle(pictures), frames):
            ground[120:632, 384:896] = picture
            output.mux(stream.encode(av.VideoFrame.from_ndarray(ground, "rgb24")))
        output.mux(stream.encode(None))
    return path


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def command(*arguments: object) -> str:
    """A fresh process's time and peak memory. It is started by a small one, since a child inherits that figure."""
    meter = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1)[2])"
    line, began = (
        [sys.executable, "-c", meter, sys.executable, "-m", "rafswap", *map(str, arguments)],
        time.perf_counter(),
    )
    peak = int(subprocess.check_output(line, text=True).split()[-1]) // 1024
    return f"{time.perf_counter() - began:.1f} s, {peak} MB"


def main(folder: Path) -> None:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    lite, makeup, fsgan = load_demo_models()
    page = build(lite, makeup, other=fsgan)
    client = Client(launch(page, block=False), verbose=False, download_files=folder)

    def report(
        name: str, python: Callable[[], object], line: list[Any], endpoint: str, *given: Any, **options: Any
    ) -> None:
        page.storage.cache.clear()
        files = [handle_file(one) if isinstance(one, Path) else one for one in given]
        demo, own = seconds(lambda: client.predict(*files, **options, api_name=endpoint)), seconds(python)
        print(
            f"{name}: Python {own:.2f} s, {own / unit():.1f} units; command {command(*line)}; demo {demo:.2f} s",
            flush=True,
        )

    def photo(size: str, target: Path, out: Path) -> None:
        for name, model, first, line, options in (
            ("swap", lite, SOURCE, ["swap"], {}),
            ("FSGAN", fsgan, SOURCE, ["swap", "--model", "fsgan"], {"method": "FSGAN"}),
            ("makeup", makeup, LOOK, ["makeup"], {}),
        ):
            edit = lambda model=model, first=first: model(first, target).save(out)  # noqa: E731
            report(
                f"{name}, {size}",
                edit,
                [*line, first, target, "-o", out],
                f"/{line[0]}",
                first,
                target,
                True,
                **options,
            )
        report(f"verify, {size}", lambda: rafswap.verify(out), ["verify", out], "/verify", out)

    def video(frames: int, out: Path) -> None:
        clip = write_clip(folder / "clip.mp4", frames)
        line = ["swap", SOURCE, clip, "-o", out]
        report(
            f"video, {frames} frames",
            lambda: lite.video(SOURCE, clip, out),
            line,
            "/video",
            SOURCE,
            clip,
            True,
            faces="",
        )

    for warmed in (lite, makeup, fsgan):
        warmed(LOOK, SOURCE)
    write_photo(folder / "large.jpg", (4000, 3000), 1500)
    photo("512 px", EXAMPLES / "b.jpg", folder / "result.jpg")
    photo("12 megapixels", folder / "large.jpg", folder / "result.jpg")
    video(50, folder / "result.mp4")
    video(500, folder / "result.mp4")
    client.close()
    page.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
