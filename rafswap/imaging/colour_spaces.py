"""Bring a file's colours into sRGB, which every network here expects, and an edit back into the file's profile."""

import io
import re
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageCms

from rafswap.imaging.arrays import Array

# The x and y of white, red, green and blue, by their code in ITU-T H.273. HEIF, AVIF and PNG use those codes.
D65 = (0.3127, 0.329)
SRGB = (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
PRIMARIES = {
    1: SRGB,
    2: SRGB,  # unspecified
    5: (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # BT.601
    6: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # BT.601
    9: (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    12: (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
GAMMAS = {4: 2.2, 5: 2.8} | dict.fromkeys((1, 2, 6, 13, 14, 15), 2.2)  # by H.273's transfer characteristic
HDR = (16, 18)  # PQ and HLG
CODES = {"AVIF": rb"colrnclx\0(.)\0(.)", "PNG": rb"\0\0\0\x04cICP(.)(.)"}  # which Pillow does not report


class UnusableColours(Exception):
    """Its message is the reason, for the user."""


class ProfileTransforms(NamedTuple):
    to_srgb: ImageCms.ImageCmsTransform
    from_srgb: ImageCms.ImageCmsTransform | None  # a scanner's profile may lead one way only


def colour_codes(image: Image.Image) -> tuple[int, int] | None:
    """A file's codes for its primaries and its transfer curve. Ask before it is decoded."""
    if nclx := image.info.get("nclx_profile"):
        return nclx["color_primaries"], nclx["transfer_characteristics"]
    if image.format in CODES and (file := getattr(image, "fp", None)):
        file.seek(0)
        if found := re.search(CODES[image.format], file.read(2**16), re.DOTALL):
            return ord(found[1]), ord(found[2])
    return None


def stated_space(image: Image.Image) -> tuple[tuple[float, ...], float] | None:
    """The primaries and gamma of a file that has no ICC profile. None where they are sRGB's."""
    codes, info = colour_codes(image), image.info
    if codes and codes[1] in HDR:
        raise UnusableColours("it is an HDR picture (PQ or HLG), so export an SDR copy such as a JPEG")
    if info.get("icc_profile") or (not codes and "srgb" in info):
        return None
    if codes and not (codes[0] in PRIMARIES and codes[1] in GAMMAS):
        raise UnusableColours(f"its colour space (codes {codes[0]} and {codes[1]}) is unknown, so export it as sRGB")
    primaries = PRIMARIES[codes[0]] if codes else info.get("chromaticity", SRGB)
    gamma = GAMMAS[codes[1]] if codes else 1 / (info.get("gamma") or 1 / 2.2)
    gamma = 2.2 if abs(gamma - 2.2) < 0.05 else gamma
    return None if gamma == 2.2 and np.allclose(primaries, SRGB, atol=0.005) else (primaries, gamma)


def to_xyz(primaries: tuple[float, ...]) -> Array:
    x, y = np.reshape(primaries, (4, 2)).T
    columns = np.stack([x, y, 1 - x - y])
    return columns[:, 1:] * np.linalg.solve(columns[:, 1:], columns[:, 0] / y[0])


def space_to_srgb(pixels: Array, primaries: tuple[float, ...], gamma: float) -> Array:
    """A gamma of 2.2 stands for sRGB's own curve, as it does in PNG's decoders."""
    levels = np.linspace(0, 1, 256)
    srgb_curve = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    decoding = np.interp(levels ** (gamma / 2.2), levels, 65535 * srgb_curve).round().astype(np.uint16)
    encoding = np.interp(np.arange(65536), 65535 * srgb_curve, np.arange(256)).round().astype(np.uint8)
    matrix = np.linalg.solve(to_xyz(SRGB), to_xyz(primaries))
    matrix /= matrix.sum(1, keepdims=True)  # white stays white
    bands = np.split(pixels, range(256, len(pixels), 256))  # which bound the memory
    return np.concatenate([encoding[cv2.transform(cv2.LUT(band, decoding), matrix)] for band in bands])


def transform_between(first: object, second: object, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(first, second, mode, "RGB")  # type: ignore[arg-type]
    except ImageCms.PyCMSError:
        return None


@lru_cache(maxsize=8)
def profile_transforms(profile: bytes, mode: str) -> ProfileTransforms | None:
    """None for sRGB itself, and for a profile that is damaged or does not fit the pixels: viewers ignore those."""
    srgb = ImageCms.createProfile("sRGB")
    if not (forward := transform_between(io.BytesIO(profile), srgb, mode)):
        return None
    if mode != "RGB":
        return ProfileTransforms(forward, None)
    cube = np.ascontiguousarray(np.mgrid[:256:51, :256:51, :256:51].reshape(3, 36, 6).T, np.uint8)
    if cv2.absdiff(converted(cube, forward), cube).max() <= 3:
        return None
    return ProfileTransforms(forward, transform_between(srgb, io.BytesIO(profile), "RGB"))


def converted(pixels: Array, transform: ImageCms.ImageCmsTransform) -> Array:
    return np.asarray(transform.apply(Image.fromarray(pixels)))


def edited_in_profile(stored: Array, before: Array, after: Array, from_srgb: ImageCms.ImageCmsTransform) -> Array:
    """Add the change between two sRGB pictures to a file's own pixels. Colours beyond sRGB survive it."""
    left, top, width, height = cv2.boundingRect(cv2.absdiff(before, after).reshape(len(stored), -1))
    edited, columns = stored.copy(), slice(left // 3, -(-(left + width) // 3))
    for start in range(top, top + height, 256):
        band = np.s_[start : start + 256, columns]
        change = converted(after[band], from_srgb).astype(np.int16) - converted(before[band], from_srgb)
        edited[band] = (stored[band] + change).clip(0, 255)
    return edited
