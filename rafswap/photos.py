"""Read the pictures that people give."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from rafswap.arrays import Array
from rafswap.errors import UnreadablePhotoError

register_heif_opener()

PhotoInput: TypeAlias = str | os.PathLike[str] | Image.Image | Array


@dataclass(frozen=True)
class Photo:
    pixels: Array  # H, W, 3: upright uint8 RGB
    name: str  # what messages call it, such as "the target (beach.jpg)"
    alpha: Image.Image | None = None
    icc_profile: bytes | None = None

    def with_pixels(self, pixels: Array) -> Image.Image:
        """Other pixels, with this photo's transparency and colour profile and none of its other metadata."""
        image = Image.fromarray(pixels)
        if self.alpha:
            image.putalpha(self.alpha)
        if self.icc_profile:
            image.info["icc_profile"] = self.icc_profile
        return image


def read_photo(given: PhotoInput, role: str) -> Photo:
    if isinstance(given, np.ndarray):
        if given.dtype != np.uint8 or given.ndim != 3 or given.shape[2] != 3 or not given.size:
            raise UnreadablePhotoError(
                f"The {role} is a {given.dtype} array of shape {given.shape}. Give uint8 RGB: height × width × 3."
            )
        return Photo(given.copy(), f"the {role}")
    if not isinstance(given, str | os.PathLike | Image.Image):
        raise UnreadablePhotoError(f"The {role} is a {type(given).__name__}. Give a path, a PIL image or an array.")

    name = f"the {role}" if isinstance(given, Image.Image) else f"the {role} ({Path(given).name})"
    try:
        if isinstance(given, Image.Image):
            return decode(given, name)
        with Image.open(Path(given).expanduser()) as image:
            return decode(image, name)
    except FileNotFoundError as error:
        raise UnreadablePhotoError(f"Could not find the {role} ({given}). Check the path.") from error
    except UnidentifiedImageError as error:
        raise UnreadablePhotoError(
            f"Could not read {name}: it is not a picture. Use a JPEG, PNG, WebP or HEIC file."
        ) from error
    except Image.DecompressionBombError as error:
        raise UnreadablePhotoError(f"Could not read {name}: it has too many pixels. Use a smaller copy.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # all are Pillow's ways to say "damaged"
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise UnreadablePhotoError(f"Could not read {name}: {reason}. Use a complete picture file.") from error


def decode(image: Image.Image, name: str) -> Photo:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA", "P") else None  # others do not fit RGB
    return Photo(np.asarray(image.convert("RGB")), name, alpha, profile)
