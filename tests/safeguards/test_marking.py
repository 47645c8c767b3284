import pytest
from PIL import Image

from rafswap import SaveError
from rafswap.safeguards.marking import labelled


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.JPEG", "new folder/a.webp"])
def test_saved_results_are_marked(result, tmp_path, name, is_marked):
    assert is_marked(result.save(tmp_path / name))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
def test_pillows_own_save_marks_them_too(result, tmp_path, name, is_marked):
    for picture in (result.image, result.raw):
        picture.save(tmp_path / name)
        assert is_marked(tmp_path / name)


def test_makeup_is_marked_at_every_strength(made_up, tmp_path, is_marked):
    assert is_marked(made_up.save(tmp_path / "a.jpg"))
    made_up.adjust(lips=0.3).image.save(tmp_path / "b.png")
    assert is_marked(tmp_path / "b.png")


def test_a_format_that_cannot_carry_the_mark_is_refused(result, tmp_path):
    with pytest.raises(SaveError, match=r"a\.bmp"):
        result.save(tmp_path / "a.bmp")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_nothing_behind(result, tmp_path):
    (tmp_path / "taken.png").mkdir()
    with pytest.raises(SaveError, match="taken"):
        result.save(tmp_path / "taken.png")
    assert [path.name for path in tmp_path.iterdir()] == ["taken.png"]


def test_the_label_is_small_and_in_a_corner():
    left, top, _, _ = labelled(Image.new("RGB", (600, 400))).getbbox()
    assert left > 480 and top > 350
