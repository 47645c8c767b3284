"""Read the pictures that people give."""

import io
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from rafswap.arrays import Array
from rafswap.errors import UnreadablePhotoError

register_heif_opener()

MOST_PIXELS, MOST_BYTES = 120_000_000, 100_000_000
TOO_MANY_PIXELS = f"it has more than {MOST_PIXELS // 10**6} megapixels, so use a smaller copy"

PhotoInput: TypeAlias = str | os.PathLike[str] | Image.Image | Array


@dataclass(frozen=True)
class Photo:
    pixels: Array  # H, W, 3: upright uint8 RGB
    name: str  # what messages call it, such as "the target (beach.jpg)"
    alpha: Array | None = None
    icc_profile: bytes | None = None

    def with_pixels(self, pixels: Array) -> Image.Image:
        """Other pixels, with this photo's transparency and colour profile and none of its other metadata."""
        image = Image.fromarray(pixels)
        if self.alpha is not None:
            image.putalpha(Image.fromarray(self.alpha))
        if self.icc_profile:
            image.info["icc_profile"] = self.icc_profile
        return image

    def shows(self, points: Array) -> bool:
        """A cut-out often keeps the pixels of those who were cut away, under full transparency."""
        x, y = points[:, :2].astype(int).clip(0, np.array(self.pixels.shape[1::-1]) - 1).T
        return self.alpha is None or bool(self.alpha[y, x].any())


def unreadable(name: str, reason: object) -> UnreadablePhotoError:
    return UnreadablePhotoError(f"Could not read {name}: {reason}.")


def read_photo(given: PhotoInput, role: str) -> Photo:
    if isinstance(given, np.ndarray):
        return from_array(given, f"the {role}")
    if not isinstance(given, str | os.PathLike | Image.Image):
        raise UnreadablePhotoError(f"The {role} is a {type(given).__name__}. Give a path, a PIL image or an array.")

    name = f"the {role}" if isinstance(given, Image.Image) else f"the {role} ({Path(given).name})"
    try:
        if isinstance(given, Image.Image):
            return decode(given, name)
        with open_picture(Path(os.path.expanduser(given)), name) as image:  # noqa: PTH111 (Path's fails on "~a.jpg")
            return decode(image, name)
    except FileNotFoundError as error:
        raise UnreadablePhotoError(f"Could not find the {role} ({given}). Check the path.") from error
    except UnidentifiedImageError as error:
        raise unreadable(name, "it is not a picture, or not a whole one") from error
    except Image.DecompressionBombError as error:
        raise unreadable(name, TOO_MANY_PIXELS) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # Pillow's ways to say "damaged"
        raise unreadable(name, getattr(error, "strerror", None) or "the file is cut off or damaged") from error


def from_array(array: Array, name: str) -> Photo:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise unreadable(name, f"it is a {array.dtype} array of shape {array.shape}, not uint8 RGB, height × width × 3")
    if array.size > 3 * MOST_PIXELS:
        raise unreadable(name, TOO_MANY_PIXELS)
    return Photo(array.copy(), name)


def open_picture(path: Path, name: str) -> Image.Image:
    """Read the header alone."""
    size = path.stat().st_size
    if size > MOST_BYTES:
        raise unreadable(name, f"the file is over {MOST_BYTES // 10**6} MB, so use a smaller copy")
    if not size and path.is_file():
        raise unreadable(name, "the file is empty")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Pillow's limit is below ours
        return Image.open(path)


def decode(image: Image.Image, name: str) -> Photo:
    if image.width * image.height > MOST_PIXELS:
        raise unreadable(name, TOO_MANY_PIXELS)
    if not image.width * image.height:
        raise unreadable(name, "it has no pixels")
    image, profile = ImageOps.exif_transpose(image), image.info.get("icc_profile")
    alpha = np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if profile and profile[16:20] != b"RGB ":
        image, profile = to_srgb(image, profile), None
    return Photo(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), name, alpha, profile)


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """A profile for inks or greys cannot describe an RGB result, so it is applied. Viewers ignore one that misfits."""
    with suppress(ImageCms.PyCMSError):
        inks, screen = image.convert("L") if image.mode == "LA" else image, ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(inks, io.BytesIO(profile), screen, outputMode="RGB") or image
    return image
