import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from rafswap import UnreadablePhotoError, verify
from rafswap.analysis.parts import Part
from rafswap.cli import main
from rafswap.geometry.mesh import eye_span
from rafswap.imaging.filters import feather
from rafswap.pipelines import swapper as swapping
from rafswap.safeguards import watermark

FIXTURE = Path(__file__).parents[1] / "data/watermark-1.jpg"


def reposted(image, quality):
    """Without any metadata."""
    Image.fromarray(np.asarray(image)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


REPOSTS = {
    "compressed": lambda image: reposted(image, 75),
    "cropped and turned": lambda image: reposted(
        image.rotate(14, Image.Resampling.BICUBIC).crop((50, 30, 470, 500)), 85
    ),
    "mirrored": lambda image: reposted(ImageOps.mirror(image), 85),
    "halved": lambda image: reposted(image.reduce(2), 80),
}


@pytest.mark.parametrize("repost", REPOSTS)
def test_the_watermark_survives_a_repost(result, repost):
    found = verify(REPOSTS[repost](result.image))
    assert found.edited and found.faces[0].watermarked and found.source_type is None


def test_every_method_marks_its_picture_and_its_raw_face(swapper, source, examples):
    swapped = swapper(source, examples / "e.jpg")
    assert all(verify(np.asarray(image)).edited for image in (swapped.image, swapped.raw))


def test_version_1_is_still_found_and_its_pattern_never_changes():
    assert verify(np.asarray(Image.open(FIXTURE))).edited
    signs = np.packbits(watermark.pattern(1)[30:50, 40:100] > 0)
    assert hashlib.sha256(signs.tobytes()).hexdigest()[:12] == "b379b0777578"


@pytest.mark.parametrize("name", "abcdef")
def test_an_unedited_photo_has_no_mark_and_is_not_called_real(examples, name):
    found = verify(examples / f"{name}.jpg")
    assert not found.edited and found.faces[0].score < watermark.THRESHOLD / 2 and "does not prove" in str(found)


def test_only_the_swapped_face_of_a_group_is_marked(model, source, group):
    found = verify(np.asarray(model(source, group, faces=[1]).image))
    assert [face.watermarked for face in found.faces] == [False, True, False] and "face 1 of 3" in str(found)
    boxes = np.array([[face.box for face in faces] for faces in (found.faces, model.detect(group))])
    assert np.ptp(boxes[:, ::2], axis=0).max() <= 1


def test_the_watermark_is_faint_has_no_hue_and_stays_in_the_mask(model, source, target, result, monkeypatch):
    monkeypatch.setattr(swapping, "watermark", lambda pixels, _: np.zeros(pixels.shape[:2], np.float32))
    plain = model(source, target)
    added = np.asarray(result.image).astype(int) - plain.image
    assert 0.5 < added[np.asarray(result.mask) > 200].std() < 3 and np.ptp(added, axis=-1).mean() < 0.2
    assert not added[np.asarray(result.mask) == 0].any() and not verify(np.asarray(plain.image)).edited


@pytest.mark.parametrize("name", "bdf")
def test_marked_skin_is_no_rougher_than_it_was(model, examples, name):
    face = model.analyse(examples / f"{name}.jpg").face
    face = face.resized(round(len(face.pixels) * watermark.DENSITY / eye_span(face.mesh)))
    grey, skin = face.pixels.mean(-1, dtype=np.float32), feather(face.mask(Part.SKIN), 8) > 0.99
    before, after = (
        np.median(abs(watermark.band(x))[skin]) for x in (grey, grey + watermark.watermark(face.pixels, face.mesh))
    )
    assert 0.75 < after / before < 1.05


def test_a_grey_photo_stays_grey_and_is_marked(model, source, target):
    grey = np.asarray(model(source, Image.open(target).convert("L")).image)
    assert np.ptp(grey, axis=-1).max() == 0 and verify(grey).edited


def test_makeup_has_the_metadata_alone(made_up, tmp_path):
    for given in (made_up.image, made_up.save(tmp_path / "look.png")):
        found = verify(given)
        assert found.edited and not found.faces[0].watermarked
        assert found.source_type == "compositeWithTrainedAlgorithmicMedia"


def test_a_cameras_source_type_is_no_edit(target, tmp_path):
    Image.open(target).save(tmp_path / "a.jpg", xmp=b"http://cv.iptc.org/newscodes/digitalsourcetype/digitalCapture")
    found = verify(tmp_path / "a.jpg")
    assert (found.edited, found.source_type) == (False, "digitalCapture")


def test_a_picture_without_a_face_is_answered_and_a_missing_one_is_named():
    assert [verify(Image.new("RGB", (side, side))).faces for side in (8, 200)] == [[], []]
    with pytest.raises(UnreadablePhotoError, match=r"gone\.png"):
        verify("gone.png")


def test_the_command_says_a_sentence_for_each_file_and_goes_on_after_a_bad_one(target, capsys):
    files = ["verify", str(FIXTURE), "gone.png", str(target)]
    assert main(files) == 1
    said = capsys.readouterr()
    assert [line.split(": ")[1][:6] for line in said.out.splitlines()] == [
        "Edited",
        "No mar",
    ] and "gone.png" in said.err
    assert main([*files, "--json"]) == 1
    assert [one.get("edited") for one in json.loads(capsys.readouterr().out)] == [True, None, False]
