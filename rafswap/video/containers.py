"""The kinds of video file that are written, and the mark in them."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av

from rafswap.errors import SaveError, UnreadableVideoError
from rafswap.imaging.videos import open_container, open_video
from rafswap.safeguards.credentials import SOURCE_TYPE

MARK = f"AI-edited with RAFSwap. DigitalSourceType={SOURCE_TYPE}"
H264 = {"crf": "18", "preset": "veryfast"}
VP9 = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}


class Container(NamedTuple):
    format: str
    codec: str
    options: dict[str, str]
    sounds: tuple[str, ...]  # the codecs that browsers play from it, and so are copied. The first replaces any other
    media_type: str | None  # if Content Credentials can sign it


MP4 = Container("mp4", "libx264", H264, ("aac", "mp3"), "video/mp4")
CONTAINERS = {
    ".mp4": MP4,
    ".m4v": MP4,
    ".mov": MP4._replace(format="mov", media_type="video/quicktime"),
    ".mkv": Container("matroska", "libx264", H264, ("aac", "mp3", "opus", "vorbis", "flac"), None),
    ".webm": Container("webm", "libvpx-vp9", VP9, ("opus", "vorbis"), None),
    ".gif": Container("gif", "gif", {}, (), "image/gif"),
}


def container_of(path: Path) -> Container:
    if path.suffix.lower() not in CONTAINERS:
        raise SaveError(f"Cannot save a video as {path.name}. End the name in .mp4, .mov, .mkv, .webm or .gif.")
    return CONTAINERS[path.suffix.lower()]


def comment(job: str) -> str:
    """`job` is the hash by which a batch knows its results."""
    return MARK + (job and f" rafswap:{job}")


def gif_ending(text: str) -> bytes:
    """A comment block, and the byte that ends the file. FFmpeg writes no comment into a GIF."""
    return b"!\xfe" + bytes([len(text)]) + text.encode() + b"\0;"


def comment_in(path: Path) -> str:
    with suppress(UnreadableVideoError, OSError), open_container(path, "") as container:
        if container.format.name != "gif":
            return container.metadata.get("comment") or container.metadata.get("COMMENT", "")
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 260))
            found = re.search(rb"!\xfe.([ -~]+)\0;$", file.read(), re.DOTALL)
        return found[1].decode() if found else ""
    return ""


def job_in(path: Path) -> str | None:
    """As `marking.job_of`, for a video."""
    found = re.fullmatch(re.escape(MARK) + r"(?: rafswap:([0-9a-f-]+))?", comment_in(path))
    return found and (found[1] or "")


def is_complete(path: str | os.PathLike[str]) -> bool:
    with suppress(UnreadableVideoError, av.FFmpegError), open_video(path, "") as video:
        return sum(1 for _ in video.packets()) > 0
    return False
