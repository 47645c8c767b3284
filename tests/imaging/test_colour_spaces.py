"""A picture in another colour space gives the result of its sRGB original."""

import re
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from rafswap import UnreadablePhotoError
from rafswap.imaging.photos import read_photo

SRGB_TO_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]
P3_COLORANTS = [[0.5151, 0.2412, -0.0011], [0.292, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]]


def linear(image):
    levels = np.asarray(image) / 255
    return np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def in_p3(image):
    light = linear(image) @ np.transpose(SRGB_TO_P3)
    encoded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray((255 * encoded).round().astype(np.uint8))


@pytest.fixture(scope="module")
def p3_profile():
    """sRGB's profile with Display P3's primaries."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, colorant in zip((b"rXYZ", b"gXYZ", b"bXYZ"), P3_COLORANTS, strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * value) for value in colorant))
    return bytes(profile)


def with_chunk(image, path, name, content):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(name, content)
    image.save(path, pnginfo=chunks)


def save_with_codes(image, path, primaries, transfer):
    if path.suffix == ".png":
        with_chunk(image, path, b"cICP", bytes([primaries, transfer, 0, 1]))
    elif path.suffix == ".heic":
        image.save(path, quality=95, color_primaries=primaries, transfer_characteristics=transfer)
    else:
        image.save(path, quality=95)
        path.write_bytes(re.sub(b"(?s)(colrnclx)....", b"\\1" + bytes([0, primaries, 0, transfer]), path.read_bytes()))


@pytest.mark.parametrize("suffix", ["png", "heic", "avif"])
def test_display_p3_without_a_profile_is_converted_and_hdr_is_explained(tmp_path, suffix, change):
    vivid, path = Image.new("RGB", (64, 64), (220, 60, 40)), tmp_path / f"a.{suffix}"
    save_with_codes(in_p3(vivid), path, 12, 13)
    assert change(read_photo(path, "target").pixels, vivid).max() <= 3 < 12 < change(in_p3(vivid), vivid).min()
    save_with_codes(vivid, path, 9, 16)
    with pytest.raises(UnreadablePhotoError, match="HDR"):
        read_photo(path, "target")


def test_a_pngs_gamma_is_applied_unless_it_is_the_usual_one(target, tmp_path, change):
    clean, path = Image.open(target), tmp_path / "a.png"
    with_chunk(
        Image.fromarray((255 * (np.asarray(clean) / 255) ** 2.2).round().astype(np.uint8)),
        path,
        b"gAMA",
        struct.pack(">I", 100_000),
    )
    assert change(read_photo(path, "target").pixels, clean).mean() < 1.5
    with_chunk(clean, path, b"gAMA", struct.pack(">I", 45_455))
    assert not change(read_photo(path, "target").pixels, clean).any()


def test_a_references_profile_is_applied(transfer, reference, target, made_up, p3_profile, tmp_path, change):
    wide = in_p3(Image.open(reference))
    wide.save(tmp_path / "wide.png", icc_profile=p3_profile)
    lips = change(made_up.image, Image.open(target)) > 40
    tagged, untagged = (
        change(transfer(one, target).image, made_up.image)[lips].mean() for one in (tmp_path / "wide.png", wide)
    )
    assert tagged < 2 < 6 < untagged


def test_a_target_is_edited_in_its_own_profile_and_keeps_its_widest_colours(
    model, source, target, result, p3_profile, tmp_path, change
):
    wide = in_p3(Image.open(target))
    wide.paste((0, 255, 0), (0, 0, 12, 512))  # beyond sRGB
    wide.save(tmp_path / "wide.png", icc_profile=p3_profile)
    swapped = model(source, tmp_path / "wide.png")
    mask = np.asarray(swapped.mask)
    assert swapped.image.info["icc_profile"] == p3_profile and not change(swapped.image, wide)[mask == 0].any()
    error = np.asarray(swapped.image).astype(int) - in_p3(result.image)
    assert np.abs(error[mask > 128].mean(0)).max() < 1
