"""Write frames as their video had them, with its sound, the visible label and the mark."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from rafswap.errors import SaveError
from rafswap.imaging.arrays import Array
from rafswap.imaging.videos import EXACTLY, Frame, Layout, Video, open_container
from rafswap.safeguards.credentials import check_signing, is_signing, sign
from rafswap.safeguards.marking import add_label, check_writable, partial_file, unsaved
from rafswap.video.containers import Container, comment, container_of, gif_ending
from rafswap.video.sound import Sound

BT709, SRGB, LIMITED = 1, 13, 1  # FFmpeg's numbers for colour tags


class VideoWriter:
    def __init__(self, video: Video, source: InputContainer, output: OutputContainer, kind: Container) -> None:
        """`source` is the video's file once more, for its sound."""
        self.output, self.reformatter, self.durations = output, VideoReformatter(), dict[int, int]()
        self.layout, self.base, first = video.layout, video.stream.time_base or Fraction(1, 25), video.first
        if kind.format in ("gif", "webm"):  # browsers ignore how these say that they are to be shown
            width, height = video.layout.square
            self.layout = Layout((height, width) if video.layout.turn[0] else (width, height), Fraction(1), None)

        stream = output.add_stream(kind.codec, video.stream.guessed_rate or 25, dict(kind.options))
        assert isinstance(stream, av.VideoStream)
        self.stream, self.context = stream, (context := stream.codec_context)
        stream.time_base = context.time_base = self.base
        context.width, context.height = (side + side % 2 * (kind.format != "gif") for side in self.layout.stored)
        context.pix_fmt, context.sample_aspect_ratio = "pal8" if kind.format == "gif" else "yuv420p", self.layout.aspect
        tags = first.colorspace, first.color_range, first.color_primaries, first.color_trc
        if first.format.is_rgb or first.format.has_palette:
            tags = BT709, LIMITED, BT709, SRGB
        context.colorspace, context.color_range, context.color_primaries, context.color_trc = tags
        context.thread_type, context.max_b_frames = "AUTO", 0  # reordering would misstate a varying rate's length
        if self.layout.matrix:
            stream.set_display_matrix(self.layout.matrix)
        self.sound = Sound(source, output, kind.sounds, video.name)

    def encodable(self, pixels: Array) -> av.VideoFrame:
        context = self.context
        if context.pix_fmt == "pal8":
            image = Image.fromarray(pixels).quantize(255, Image.Quantize.MEDIANCUT)  # FFmpeg takes one for what stays
            palette = np.zeros((256, 4), np.uint8)
            colours = np.reshape(image.getpalette() or [], (-1, 3))[:255]
            palette[: len(colours)] = np.c_[np.full(len(colours), 255), colours]
            return av.VideoFrame.from_ndarray((np.asarray(image), palette), "pal8")  # type: ignore[arg-type, unused-ignore]
        spare = context.height - pixels.shape[0], context.width - pixels.shape[1]  # H.264 needs even sides
        pixels = cv2.copyMakeBorder(pixels, 0, spare[0], 0, spare[1], cv2.BORDER_REPLICATE) if any(spare) else pixels
        return self.reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24"),
            format=context.pix_fmt,
            dst_colorspace=context.colorspace,
            dst_color_range=context.color_range,
            interpolation=EXACTLY,
            threads=1,
        )

    def write(self, frame: Frame) -> None:
        """The label is drawn on the frame's own pixels."""
        add_label(frame.pixels)
        encodable = self.encodable(self.layout.as_stored(frame.pixels))
        encodable.pts, encodable.time_base, self.durations[frame.pts] = frame.pts, self.base, frame.duration
        self.encode(encodable)

    def encode(self, frame: av.VideoFrame | None) -> None:
        """None ends the video."""
        for packet in self.stream.encode(frame):
            packet.duration = self.durations.pop(packet.pts or 0, 0)
            self.sound.write_until(float((packet.pts or 0) * self.base))
            self.output.mux(packet)
        if frame is None:
            self.sound.write_until(float("inf"))


def check_video_output(path: Path) -> Container:
    """Fail before the work, and not after it."""
    kind = container_of(path)
    check_writable(path.parent, path.name)
    check_signing()
    if is_signing() and not kind.media_type:
        raise SaveError(f"Results are signed here, and {path.suffix} files cannot be. End the name in .mp4.")
    return kind


@contextmanager
def writing(video: Video, path: Path, job: str = "") -> Iterator[VideoWriter]:
    """The file appears once it is whole. Of the video's metadata it gets none, so neither its place nor its date."""
    kind = check_video_output(path)
    if path.exists() and path.samefile(video.path):
        raise SaveError(f"{path} is the target, and would be lost. Choose another name for the result.")
    ticks = str((video.stream.time_base or Fraction(1, 1000)).denominator)  # or a late start would be rounded
    options = {"movflags": "+faststart", "movie_timescale": ticks} if kind.format in ("mp4", "mov") else {}
    try:
        with ExitStack() as stack:
            partial = stack.enter_context(partial_file(path))
            output = av.open(f"file:{partial}", "w", kind.format, container_options=options)
            stack.callback(abandon, output)
            output.metadata["comment"] = comment(job)
            yield (
                writer := VideoWriter(video, stack.enter_context(open_container(video.path, video.name)), output, kind)
            )
            writer.encode(None)
            output.close()
            with partial.open("r+b") as file:
                if kind.format == "gif":
                    file.seek(-1, os.SEEK_END)
                    file.write(gif_ending(comment(job)))
                if is_signing():
                    partial = stack.enter_context(partial_file(path))
                    with partial.open("w+b") as signed:
                        file.seek(0)
                        sign(file, signed, str(kind.media_type))
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    except (av.FFmpegError, OSError) as error:
        raise unsaved(path, error) from error


def abandon(output: OutputContainer) -> None:
    with suppress(av.FFmpegError, OSError):  # the first error says what went wrong
        output.close()
