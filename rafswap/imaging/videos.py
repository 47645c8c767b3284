"""Read video files as upright RGB frames with square pixels."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter

from rafswap.errors import UnreadableVideoError
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import OPENING_ERRORS, SHORTEST_SIDE, open_picture

SUFFIXES = {".3gp", ".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"}
MOST_FRAME_PIXELS = 4096 * 2304
# No playlist is among these formats, and no protocol is allowed, so a file cannot lead to another.
SELF_CONTAINED = {"format_whitelist": "mov,matroska,gif,avi,mpeg,mpegts,asf", "protocol_whitelist": "none"}
HDR = {16: "PQ", 18: "HLG"}  # by FFmpeg's number for the transfer function
# swscale's quick way loses a level.
EXACTLY = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
MISSING_END = 0.25  # seconds by which a whole file may fall short of its stated length


class Frame(NamedTuple):
    pixels: Array
    time: float  # in seconds from the first frame
    pts: int  # these two are in the stream's time base
    duration: int


@dataclass(frozen=True)
class Layout:
    """How a stored frame is shown."""

    stored: tuple[int, int]  # width and height
    aspect: Fraction  # a pixel's width over its height
    matrix: tuple[int, ...] | None  # FFmpeg's display matrix

    @property
    def square(self) -> tuple[int, int]:
        """The size with square pixels. No side shrinks."""
        width, height = self.stored
        return max(width, round(width * self.aspect)), max(height, round(height / self.aspect))

    @property
    def turn(self) -> tuple[bool, list[int]]:
        """Whether rows and columns change places, and OpenCV's codes for the flips that follow."""
        a, b, _, c, d, *_ = self.matrix or (1, 0, 0, 0, 1)
        across, down = (c, b) if abs(b) > abs(a) else (a, d)
        return abs(b) > abs(a), [1] * (across < 0) + [0] * (down < 0)

    def upright(self, pixels: Array) -> Array:
        transposed, flips = self.turn
        pixels = cv2.transpose(pixels) if transposed else pixels
        for code in flips:
            pixels = cv2.flip(pixels, code)
        return pixels

    def as_stored(self, pixels: Array) -> Array:
        transposed, flips = self.turn
        for code in flips:
            pixels = cv2.flip(pixels, code)
        pixels = cv2.transpose(pixels) if transposed else pixels
        return pixels if self.square == self.stored else cv2.resize(pixels, self.stored, interpolation=cv2.INTER_AREA)


def is_video(path: str | os.PathLike[str]) -> bool:
    """By its name. A GIF is one if it moves."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's fails on "~a.mp4")
    with suppress(*OPENING_ERRORS, EOFError, IndexError):
        if path.suffix.lower() == ".gif":
            with open_picture(path, "", float("inf")) as image:
                return bool(getattr(image, "is_animated", False))
    return path.suffix.lower() in SUFFIXES


def unreadable(name: str, reason: str) -> UnreadableVideoError:
    return UnreadableVideoError(f"Could not read {name}: {reason}.")


@contextmanager
def open_container(path: Path, name: str) -> Iterator[InputContainer]:
    """FFmpeg is given the open file and not its name, which could be a camera's or an address."""
    try:
        if not path.is_file():
            raise UnreadableVideoError(f"Could not find {name}. Give the path of a video file.")
        file = path.open("rb")
    except (OSError, ValueError) as error:
        raise unreadable(name, getattr(error, "strerror", None) or "the path is not valid") from error
    with file:
        try:
            container = av.open(file, "r", container_options=SELF_CONTAINED)
        except (av.FFmpegError, OSError) as error:
            raise unreadable(name, "it is not a video file, or not a whole one") from error
        with container:
            yield container


class Video:
    """An open file, whose `frames` can be gone through once."""

    def __init__(self, container: InputContainer, path: Path, name: str) -> None:
        self.container, self.path, self.name = container, path, name
        moving = [one for one in container.streams.video if not one.disposition & av.stream.Disposition.attached_pic]
        if not moving or moving[0].codec_context is None:
            raise unreadable(name, "it holds no video that can be decoded")
        self.stream, self.end = moving[0], 0.0
        context = self.stream.codec_context
        self.check_size(context.width, context.height)
        context.options = {"max_pixels": str(2 * MOST_FRAME_PIXELS)}
        context.thread_count = 1  # a forked worker, such as ZeroGPU's, would hang on freeing a decoder with threads
        self.decoded = self.decode()
        self.first = first = next(self.decoded)
        if kind := HDR.get(first.color_trc):
            raise unreadable(name, f"it is HDR video ({kind}), so export it in standard dynamic range")
        matrix, aspect = first.side_data.get("DISPLAYMATRIX"), self.stream.sample_aspect_ratio or Fraction(1)
        self.layout = Layout(
            (first.width, first.height),
            Fraction(aspect.numerator, aspect.denominator),
            tuple(np.frombuffer(bytes(matrix), np.int32).tolist()) if matrix else None,
        )
        self.check_size(*self.layout.square)

    def check_size(self, width: int, height: int) -> None:
        if width * height > MOST_FRAME_PIXELS:
            raise unreadable(self.name, f"its frames are {width}×{height} px, which is over 4K, so use a smaller copy")
        if 0 < min(width, height) < SHORTEST_SIDE:
            raise unreadable(self.name, f"its frames are {width}×{height} px, in which no face fits")

    @property
    def seconds(self) -> float | None:
        """The length that the file states, if it does."""
        return self.container.duration / av.time_base if self.container.duration else None

    def packets(self) -> Iterator[av.Packet]:
        """The picture's. A file that ends before it should is refused."""
        damaged = unreadable(self.name, "the file is cut off or damaged")
        for packet in self.container.demux():
            if packet.is_corrupt:
                raise damaged
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                self.end = max(self.end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is self.stream:
                yield packet
        if self.end < (self.seconds or 0) - MISSING_END:
            raise damaged
        if self.container.format.name == "gif":
            with self.path.open("rb") as file:
                file.seek(-2, os.SEEK_END)
                if file.read() != b"\0;":
                    raise damaged

    def decode(self) -> Iterator[av.VideoFrame]:
        count = 0
        try:
            for packet in self.packets():
                for frame in self.stream.decode(packet):
                    count += 1
                    yield frame
        except (av.FFmpegError, OSError) as error:
            raise unreadable(self.name, "the file is cut off or damaged") from error
        if not count:
            raise unreadable(self.name, "it holds no frames")

    def frames(self) -> Iterator[Frame]:
        reformatter, (width, height), base = (
            VideoReformatter(),
            self.layout.square,
            self.stream.time_base or Fraction(1, 25),
        )
        usual, start = max(1, round(1 / (base * (self.stream.guessed_rate or 25)))), self.first.pts or 0
        last, length = start - 1, 1
        for frame in chain([self.first], self.decoded):
            last, length = max(last + 1, last + length if frame.pts is None else frame.pts), frame.duration or usual
            clear = any(part.is_alpha for part in frame.format.components)
            pixels = reformatter.reformat(
                frame,
                width,
                height,
                "rgba" if clear else "rgb24",
                interpolation=EXACTLY,
                src_color_range=frame.color_range,
                threads=1,
            ).to_ndarray()
            if clear:  # show white there, not the pixels that were hidden
                alpha = pixels[..., 3] / np.float32(255)
                pixels = cv2.blendLinear(pixels[..., :3], np.full_like(pixels[..., :3], 255), alpha, 1 - alpha)
            yield Frame(self.layout.upright(pixels), float((last - start) * base), last, length)


@contextmanager
def open_video(given: str | os.PathLike[str], role: str) -> Iterator[Video]:
    if not isinstance(given, str | os.PathLike):
        raise UnreadableVideoError(f"The {role} is a {type(given).__name__}. Give the path of a video file.")
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    name = f"the {role} ({path.name})"
    with open_container(path, name) as container:
        yield Video(container, path, name)
