"""Read the pictures that people give."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError
from pillow_heif import register_heif_opener

from rafswap.errors import NoFaceError, UnreadablePhotoError
from rafswap.imaging.arrays import Array
from rafswap.imaging.colour_spaces import (
    UnusableColours,
    edited_in_profile,
    profile_transforms,
    space_to_srgb,
    stated_space,
)

register_heif_opener()

MOST_PIXELS, MOST_BYTES = 120_000_000, 100_000_000
TOO_MANY_PIXELS = f"it has more than {MOST_PIXELS // 10**6} megapixels, so use a smaller copy"

SHORTEST_SIDE = 24  # pixels: no face is found in less
DELEGATING = ("EPS", "IPTC")  # Pillow decodes EPS by running Ghostscript, and an IPTC file may hold EPS
OPENING_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError, UnreadablePhotoError)
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photo:
    pixels: Array  # H, W, 3: upright uint8 sRGB
    name: str  # what messages call it, such as "the target (beach.jpg)"
    alpha: Array | None = None
    icc_profile: bytes | None = None  # the one that a result gets
    stored: Array | None = None  # the pixels in that profile, unless it is sRGB

    def with_pixels(self, pixels: Array) -> Image.Image:
        """Other pixels, with this photo's transparency and colour profile and none of its other metadata."""
        if self.stored is not None and (transforms := profile_transforms(self.icc_profile, "RGB")):
            assert transforms.from_srgb
            pixels = edited_in_profile(self.stored, self.pixels, pixels, transforms.from_srgb)
        image = Image.fromarray(pixels)
        if self.alpha is not None:
            image.putalpha(Image.fromarray(self.alpha))
        if self.icc_profile:
            image.info["icc_profile"] = self.icc_profile
        return image

    def as_source(self) -> "Photo":
        """All that a source or a reference may give: what is more transparent than not is grey, and hidden."""
        if self.alpha is None:
            return Photo(self.pixels, self.name)
        shown = self.alpha > self.alpha.max() // 2
        return Photo(np.where(shown[..., None], self.pixels, np.uint8(128)), self.name, shown * np.uint8(255))

    def shows(self, points: Array) -> bool:
        """A cut-out often keeps the pixels of those who were cut away, under full transparency."""
        x, y = points[:, :2].astype(int).clip(0, np.array(self.pixels.shape[1::-1]) - 1).T
        return self.alpha is None or bool(self.alpha[y, x].any())


type PhotoInput = str | os.PathLike[str] | Image.Image | Array | Photo


def unreadable(name: str, reason: object) -> UnreadablePhotoError:
    return UnreadablePhotoError(f"Could not read {name}: {reason}.")


def read_photo(given: PhotoInput, role: str) -> Photo:
    if isinstance(given, Photo):
        return given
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
    except UnusableColours as error:
        raise unreadable(name, error) from error
    except Image.DecompressionBombError as error:
        raise unreadable(name, TOO_MANY_PIXELS) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # Pillow's ways to say "damaged"
        raise unreadable(name, getattr(error, "strerror", None) or "the file is cut off or damaged") from error


def from_array(array: Array, name: str) -> Photo:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise unreadable(name, f"it is a {array.dtype} array of shape {array.shape}, not uint8 RGB, height × width × 3")
    check_size(array.shape[1], array.shape[0], name)
    return Photo(array.copy(), name)


def open_picture(path: Path, name: str, most_bytes: float = MOST_BYTES) -> Image.Image:
    """Read the header alone."""
    size = path.stat().st_size
    if size > most_bytes:
        raise unreadable(name, f"the file is over {MOST_BYTES // 10**6} MB, so use a smaller copy")
    if not size and path.is_file():
        raise unreadable(name, "the file is empty")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Pillow's limit is below ours
        return Image.open(path)


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MOST_PIXELS:
        raise unreadable(name, TOO_MANY_PIXELS)
    if not width * height:
        raise unreadable(name, "it has no pixels")
    if min(width, height) < SHORTEST_SIDE:
        raise NoFaceError(
            f"No face fits in {name}, which is {width}×{height} px. Use a photo where the face is at least 40 px wide."
        )


def upright(image: Image.Image, name: str) -> Image.Image:
    """Decode a picture. `exif_transpose` would also write the metadata anew, and fail on any mistyped tag."""
    if image.format in DELEGATING:
        raise unreadable(name, f"it is an {image.format} file, which needs another program, so export it as a PNG")
    if isinstance(image, TiffImagePlugin.TiffImageFile):  # Pillow maps a named file to memory in its unturned shape
        filename, image.filename = image.filename, ""
        image.load()
        image.filename = filename
    image.load()
    turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def eight_bits(grey: Image.Image, tags: Mapping[int, Any], name: str) -> Image.Image:
    """A deep grey picture, which Pillow's own conversion would clip. Floats and 32 bits state no white level."""
    values = np.asarray(grey)
    if grey.mode.startswith("I;16"):
        white = 2 ** tags.get(ExifTags.Base.BitsPerSample, [16])[0] - 1
    else:
        white = next((level for level in (1, 255, 65535) if level / 8 < values.max() <= 1.1 * level), 0)
    if not white:
        raise unreadable(
            name, f"its grey values reach {values.max():g}, so white is unknown: save it with 8 or 16 bits"
        )
    levels = (values * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(255 - levels if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else levels)


def decode(image: Image.Image, name: str) -> Photo:
    check_size(*image.size, name)
    space, profile, tags = stated_space(image), image.info.get("icc_profile"), getattr(image, "tag_v2", {})
    image = upright(image, name)
    alpha = np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
    if image.mode.startswith(("I", "F")):
        image = eight_bits(image, tags, name)
    mode = {b"GRAY": "L", b"CMYK": "CMYK"}.get(profile[16:20], "RGB") if profile else "RGB"
    mode = mode if image.mode.removesuffix("A") == mode else "RGB"
    image = image if image.mode == mode else image.convert(mode)

    if not (profile and (transforms := profile_transforms(profile, mode))):
        pixels = np.asarray(image if mode == "RGB" else image.convert("RGB"))
        kept = profile if profile and profile[16:20] == b"RGB " else None
        return Photo(space_to_srgb(pixels, *space) if space else pixels, name, alpha, kept)
    pixels = np.asarray(transforms.to_srgb.apply(image))
    if not transforms.from_srgb:  # a profile for inks or greys cannot describe an RGB result
        return Photo(pixels, name, alpha)
    return Photo(pixels, name, alpha, profile, np.asarray(image))
