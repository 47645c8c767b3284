"""Say in every result that it was edited: in its metadata, and visibly where that is wanted."""

import errno
import io
import math
import os
import re
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from rafswap.errors import SaveError, naming_memory_errors
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import OPENING_ERRORS, open_picture
from rafswap.safeguards.credentials import SOURCE_TYPE, signed

XMP = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"{{}}>
   <Iptc4xmpExt:DigitalSourceType>{SOURCE_TYPE}</Iptc4xmpExt:DigitalSourceType>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>"""
JOB = ' xmlns:xmpMM="http://ns.adobe.com/xap/1.0/mm/" xmpMM:DocumentID="rafswap:{}"'
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}  # those that carry the mark


def packet(job: str) -> str:
    return XMP.format(job and JOB.format(job))


def marked(image: Image.Image, job: str = "") -> Image.Image:
    """Make Pillow's own `image.save` write the mark too. `job` is the hash by which a batch knows its results."""
    xmp, chunks = packet(job), PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    image.encoderinfo = {"xmp": xmp.encode(), "pnginfo": chunks}
    if profile := image.info.get("icc_profile"):
        image.encoderinfo["icc_profile"] = profile
    return image


def job_of(path: Path) -> str | None:
    """The job that a result of ours names, which is empty outside a batch. None for any other file.

    Other programs write the same source type, and an editor rewrites the packet, so the whole packet must be ours.
    """
    with suppress(*OPENING_ERRORS), open_picture(path, "", math.inf) as image:
        xmp = image.info.get("xmp") or b""
        job = found[1].decode() if (found := re.search(rb'"rafswap:([0-9a-f-]+)"', xmp)) else ""
        return job if xmp == packet(job).encode() else None
    return None


def check_writable(folder: Path, name: str = "") -> None:
    """Fail before the work, and not after it. Nothing is left behind."""
    try:
        with suppress(FileNotFoundError):
            if name and stat.S_ISDIR((folder / name).stat().st_mode):
                raise IsADirectoryError(errno.EISDIR, "it is a folder")
        tempfile.TemporaryFile(dir=next(one for one in (folder, *folder.parents) if os.path.lexists(one))).close()
    except (OSError, ValueError) as error:
        raise unsaved(folder / name, error) from error


def unsaved(path: Path, error: Exception) -> SaveError:
    advice = "Choose another name or folder" + ", or free some space" * (getattr(error, "errno", 0) == errno.ENOSPC)
    return SaveError(f"Could not write {path}: {getattr(error, 'strerror', None) or error}. {advice}.")


def label_size(width: int, height: int) -> int:
    return max(10, min(width, height) // 32)


def labelled(image: Image.Image, size: int | None = None) -> Image.Image:
    """A copy with a small "AI-edited" in its lower right corner."""
    image, size = image.copy(), size or label_size(*image.size)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    corner, pad = (image.width - size, image.height - size), size // 3
    left, top, right, bottom = draw.textbbox(corner, "AI-edited", font, anchor="rb")
    draw.rounded_rectangle((left - pad, top - pad, right + pad, bottom + pad), pad, fill="#202020")
    draw.text(corner, "AI-edited", "white", font, anchor="rb")
    return image


def add_label(pixels: Array) -> None:
    """The same, in place."""
    size = label_size(*pixels.shape[:2])
    corner = pixels[-3 * size :, -7 * size :]
    corner[:] = labelled(Image.fromarray(corner), size)


@contextmanager
def partial_file(path: Path) -> Iterator[Path]:
    """A hidden name beside a result's, to write under until the file is whole. What is left under it is deleted."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
    finally:
        with suppress(OSError, ValueError):
            partial.unlink()


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise SaveError(
            f"Cannot save as {path.name}. End the name in .png, .jpg or .webp, which can mark it as edited."
        )
    return FORMATS[path.suffix.lower()]


@naming_memory_errors()
def save_marked(image: Image.Image, path: str | os.PathLike[str], job: str = "") -> Path:
    """Write a picture with the mark. A failed write leaves an earlier file of that name whole."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111
    kind, encoded = format_of(path), io.BytesIO()
    if kind == "JPEG" and image.has_transparency_data:  # show white there, not the pixels that were hidden
        flat = Image.new("RGB", image.size, "white")
        flat.paste(image, mask=image)
        flat.info, image = image.info, flat
    try:
        marked(image, job).save(encoded, kind, quality=95, subsampling=0, compress_level=3)
        content = signed(encoded.getvalue(), kind)
        with partial_file(path) as partial:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except (OSError, ValueError) as error:
        raise unsaved(path, error) from error
    return path
