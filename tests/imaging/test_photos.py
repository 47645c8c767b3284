import os
import shutil
import struct
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from rafswap import NoFaceError, TrainingError, UnreadablePhotoError
from rafswap.imaging.photos import read_photo
from rafswap.training.data.corpus import read

UNDO = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


@pytest.fixture(scope="module")
def clean(target):
    return Image.open(target).resize((160, 120))


def error_of(path, clean):
    return np.abs(read_photo(path, "target").pixels.astype(int) - clean).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(clean, tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"phone.{suffix}"
    exif[0x0112] = orientation
    stored = clean.transpose(Image.Transpose[UNDO[orientation]]) if orientation in UNDO else clean
    stored.save(path, exif=exif.tobytes(), **{} if suffix == "tiff" else {"quality": 95})
    assert error_of(path, clean) < 3
    assert error_of(Image.open(path), clean) < 3


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("inks.JPG", "CMYK", {"quality": 95}),
        ("inks.tif", "CMYK", {"compression": "tiff_lzw"}),
        ("фото 1 写真.png", "P", {}),
        ("slow.jpeg", "RGB", {"quality": 95, "progressive": True}),
        (
            "both.jpg",
            "RGB",
            {"format": "MPO", "quality": 95, "save_all": True, "append_images": [Image.new("RGB", (9, 9))]},
        ),
        ("really a heic.jpg", "RGB", {"format": "HEIF", "quality": 95}),
        ("~no extension", "RGB", {"format": "PNG"}),
    ],
)
def test_other_files_give_the_same_picture(clean, tmp_path, monkeypatch, name, mode, options):
    monkeypatch.chdir(tmp_path)
    (clean.quantize() if mode == "P" else clean.convert(mode)).save(name, **options)
    assert error_of(name, clean) < 3


@pytest.mark.parametrize("name", ["deep.png", "deep.tiff"])
def test_sixteen_bits_of_colour_give_the_same_picture(clean, tmp_path, name):
    cv2.imwrite(str(tmp_path / name), np.asarray(clean)[..., ::-1].astype(np.uint16) * 257)
    assert error_of(tmp_path / name, clean) == 0


def grey_profile(gamma):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + (white := struct.pack(">3i", 63190, 65536, 54061))}
    tags[b"kTRC"] = b"curv" + struct.pack(">2iH6x", 0, 1, round(256 * gamma))
    table = b"".join(name + struct.pack(">2i", 156 + 20 * index, 20) for index, name in enumerate(tags))
    header = struct.pack(">i4xi12s12x4s28x12s48x", 196, 0x02100000, b"mntrGRAYXYZ ", b"acsp", white)
    return header + struct.pack(">i", 2) + table + b"".join(tags.values())


def test_a_grey_profile_is_applied_and_one_that_misfits_is_not(tmp_path):
    for profile, level in ((grey_profile(1.0), 188), (b"damaged" * 30, 128)):
        Image.new("L", (40, 40), 128).save(tmp_path / "scan.png", icc_profile=profile)
        photo = read_photo(tmp_path / "scan.png", "target")
        assert photo.icc_profile is None and (photo.pixels == level).all()


def test_sixteen_bits_are_scaled(tmp_path):
    Image.fromarray(np.full((40, 40), 100 * 257, np.uint16)).save(tmp_path / "scan.png")
    assert (read_photo(tmp_path / "scan.png", "target").pixels == 100).all()


def test_transparency_and_profile_survive_and_the_place_does_not(editor, target, tmp_path):
    model, first, _ = editor
    image, exif = Image.open(target), Image.Exif()
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    exif.get_ifd(0x8825)[2] = (52.0, 5.0, 0.0)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image.save(tmp_path / "in.webp", icc_profile=profile, exif=exif, xmp=b"<GPSLatitude>52</GPSLatitude>")
    result = model(first, tmp_path / "in.webp")
    assert Image.open(result.save(tmp_path / "out.png")).getchannel("A").tobytes() == image.getchannel("A").tobytes()
    for name in ("out.png", "out.jpg", "out.webp"):
        saved = Image.open(result.save(tmp_path / name))
        assert saved.info["icc_profile"] == profile
        assert not saved.getexif() and b"GPSLatitude" not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
@pytest.mark.parametrize("amount", [0, 0.005, 0.6])
def test_an_empty_or_cut_off_file_gets_one_sentence(clean, tmp_path, suffix, amount):
    clean.save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: round(amount * path.stat().st_size)])
    with pytest.raises(UnreadablePhotoError, match=rf"^Could not read the source \(cut.{suffix}\): [^.]+\.$"):
        read_photo(path, "source")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("side", "cause"), [(10_900, "cut off"), (11_000, "120 megapixels"), (60_000, "120 megapixels")]
)
def test_too_many_pixels_are_refused_before_decoding(tmp_path, side, cause):
    (tmp_path / "vast.pgm").write_bytes(f"P5 {side} {side} 255 ".encode())  # a header alone
    with pytest.raises(UnreadablePhotoError, match=cause):
        read_photo(tmp_path / "vast.pgm", "target")


def test_too_large_a_file_or_array_is_refused(target, tmp_path):
    os.truncate(heavy := shutil.copy(target, tmp_path / "heavy.jpg"), 100_000_001)
    with pytest.raises(UnreadablePhotoError, match=r"heavy\.jpg.*100 MB"):
        read_photo(heavy, "target")
    with pytest.raises(UnreadablePhotoError, match="120 megapixels"):
        read_photo(np.broadcast_to(np.uint8(0), (11_000, 11_000, 3)), "target")


@pytest.mark.parametrize("given", ["missing.jpg", ".", None, np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8)])
def test_what_is_no_photo_is_refused(given):
    with pytest.raises(UnreadablePhotoError, match="target"):
        read_photo(given, "target")


@pytest.fixture
def grey(clean):
    return np.asarray(clean.convert("L"))


def twelve_bit_tiff(grey):
    first, second = (grey.astype(int) * 4095 // 255).reshape(-1, 2).T
    pixels = np.stack([first >> 4, (first & 15) << 4 | second >> 8, second & 255], 1).astype(np.uint8).tobytes()
    tags = {256: grey.shape[1], 257: len(grey), 258: 12, 259: 1, 262: 1, 273: 110, 278: len(grey), 279: len(pixels)}
    table = b"".join(struct.pack("<2H2I", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + table + bytes(4) + pixels


@pytest.mark.parametrize("kind", ["12 bits", "pgm", "float", "32 bits", "turned"])
def test_a_deep_or_turned_grey_file_gives_the_same_picture(grey, tmp_path, kind):
    path = tmp_path / ("scan.pgm" if kind == "pgm" else "scan.tif")
    if kind == "12 bits":
        path.write_bytes(twelve_bit_tiff(grey))
    elif kind == "turned":
        Image.fromarray(np.rot90(grey)).save(path, tiffinfo={0x0112: 6})
    else:
        deep = {"pgm": grey * np.uint16(257), "float": grey / np.float32(255), "32 bits": grey * np.int32(257)}
        Image.fromarray(deep[kind]).save(path)
    assert error_of(path, grey[..., None]) == error_of(Image.open(path), grey[..., None]) == 0


def test_grey_values_without_a_white_level_are_explained(grey):
    with pytest.raises(UnreadablePhotoError, match="white is unknown"):
        read_photo(Image.fromarray(grey / np.float32(50)), "target")


def test_a_mistyped_exif_tag_is_no_obstacle(clean, tmp_path):
    tags = struct.pack("<2H2I", 0x0112, 3, 1, 6) + struct.pack("<2HI4s", 0x0128, 2, 2, b"2")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    clean.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert error_of(tmp_path / "a.jpg", clean) < 3


def test_postscript_starts_no_program(clean, tmp_path, monkeypatch):
    clean.save(tmp_path / "a.jpg", "EPS")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a program was started"))
    for given in (tmp_path / "a.jpg", Image.open(tmp_path / "a.jpg")):
        with pytest.raises(UnreadablePhotoError, match="an EPS file"):
            read_photo(given, "target")
    with pytest.raises(TrainingError):
        read(str(tmp_path / "a.jpg"))


def test_a_strip_is_refused_before_decoding(model, source, tmp_path):
    (strip := tmp_path / "strip.pgm").write_bytes(b"P5 2000000 1 255 ")  # a header alone
    with pytest.raises(NoFaceError, match="2000000×1 px"):
        model(source, strip)
    assert model.detect(strip) == []


def test_nothing_under_a_sources_transparency_reaches_the_result(editor, target, change, whole):
    model, first, _ = editor
    results, (x, y) = [], whole(model, first).mesh[61, :2].astype(int)
    for hidden in ((0, 255, 0, 0), (255, 0, 255, 20)):
        holed = Image.open(first).convert("RGBA")
        holed.paste(hidden, (x - 50, y - 60, x + 15, y + 10))
        results.append(model(holed, target).image)
    assert results[0] == results[1]
    assert np.quantile(change(results[0], model(first, target).image), 0.998) < 60  # nor does the grey that replaces it
