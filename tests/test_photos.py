import numpy as np
import pytest
from PIL import Image, ImageCms

from rafswap import UnreadablePhotoError
from rafswap.photos import read_photo


def test_a_photo_is_turned_upright(target, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(target).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.png", exif=exif)
    assert np.array_equal(read_photo(tmp_path / "phone.png", "target").pixels, Image.open(target))


@pytest.mark.parametrize(
    ("name", "mode"), [("a.heic", "RGB"), ("b.JPG", "CMYK"), ("фото 1.png", "P"), ("d.webp", "RGB")]
)
def test_other_formats_give_the_same_picture(target, tmp_path, name, mode):
    image = Image.open(target)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name, quality=95)
    assert np.abs(read_photo(tmp_path / name, "target").pixels.astype(int) - image).mean() < 3


def test_sixteen_bits_are_scaled(tmp_path):
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(tmp_path / "scan.png")
    assert (read_photo(tmp_path / "scan.png", "target").pixels == 100).all()


def test_transparency_and_profile_survive_and_the_place_does_not(model, source, target, tmp_path):
    image, exif = Image.open(target), Image.Exif()
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    exif.get_ifd(0x8825)[2] = (52.0, 5.0, 0.0)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image.save(tmp_path / "in.png", icc_profile=profile, exif=exif)
    result = model(source, tmp_path / "in.png")
    assert Image.open(result.save(tmp_path / "out.png")).getchannel("A").tobytes() == image.getchannel("A").tobytes()
    for name in ("out.png", "out.jpg", "out.webp"):
        saved = Image.open(result.save(tmp_path / name))
        assert saved.info["icc_profile"] == profile
        assert not saved.getexif()


@pytest.mark.parametrize(("keep", "cause"), [(0, "not a picture"), (3000, "truncated")])
def test_a_damaged_file_is_named(target, tmp_path, keep, cause):
    (tmp_path / "cut.jpg").write_bytes(target.read_bytes()[:keep])
    with pytest.raises(UnreadablePhotoError, match=rf"the source \(cut.jpg\).*{cause}"):
        read_photo(tmp_path / "cut.jpg", "source")


@pytest.mark.parametrize("given", ["missing.jpg", ".", None, np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8)])
def test_what_is_no_photo_is_refused(given):
    with pytest.raises(UnreadablePhotoError, match="target"):
        read_photo(given, "target")
