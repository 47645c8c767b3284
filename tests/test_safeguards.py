from xml.etree import ElementTree

import nudenet.nudenet
import numpy as np
import pytest
from PIL import Image

from rafswap import NudityError, SaveError, safety
from rafswap.marking import labelled

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"


def source_type(path):
    field = ".//{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType"
    return ElementTree.fromstring(Image.open(path).info["xmp"]).findtext(field)


@pytest.mark.parametrize("role", ["source", "target"])
def test_nudity_is_refused(swapper, source, flagged, role):
    with pytest.raises(NudityError, match=rf"the {role} \(flagged.png\).*nudity"):
        swapper(**{"source": source, "target": source, role: flagged})


def test_makeup_refuses_nudity_in_any_picture(transfer, reference, target, flagged):
    for arguments, role in (
        ((flagged, target), "reference"),
        ((reference, flagged), "target"),
        (({"lips": reference, "eyes": flagged}, target), "reference for the eyes"),
    ):
        with pytest.raises(NudityError, match=rf"the {role} \(flagged.png\)"):
            transfer(*arguments, lips=0, eyes=0, skin=0)


def test_sifting_loses_no_finding(source):
    crowd = np.tile(np.asarray(Image.open(source).resize((160, 160)))[..., ::-1], (2, 2, 1))
    expected = [found for found in nudenet.NudeDetector().detect(crowd) if found["score"] >= safety.THRESHOLD]
    assert len(expected) >= 2
    assert [found["box"] for found in safety.classifier().detect(crowd)] == [found["box"] for found in expected]


@pytest.mark.parametrize(
    "finding", [{"class": "FEET_EXPOSED", "score": 0.9}, {"class": "BUTTOCKS_EXPOSED", "score": 0.3}]
)
def test_harmless_and_faint_findings_pass(model, source, flagged, classifier, finding):
    classifier.finding = finding
    assert model(source, flagged).mask.getbbox()


def test_a_distant_person_is_screened_up_close(model, source, target, classifier):
    photo = Image.new("RGB", (1600, 1200), "grey")
    photo.paste(Image.open(target).resize((100, 100)), (700, 300))
    photo.paste("blue", (710, 450, 790, 530))
    with pytest.raises(NudityError):
        model(source, photo)


def test_the_refused_classes_are_ones_that_nudenet_reports():
    assert set(vars(nudenet.nudenet)["__labels"]) > safety.EXPOSED


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.JPEG", "new folder/a.webp"])
def test_saved_results_are_marked(result, tmp_path, name):
    assert source_type(result.save(tmp_path / name)) == SOURCE_TYPE


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
def test_pillows_own_save_marks_them_too(result, tmp_path, name):
    for picture in (result.image, result.raw):
        picture.save(tmp_path / name)
        assert source_type(tmp_path / name) == SOURCE_TYPE


def test_makeup_is_marked_at_every_strength(made_up, tmp_path):
    assert source_type(made_up.save(tmp_path / "a.jpg")) == SOURCE_TYPE
    made_up.adjust(lips=0.3).image.save(tmp_path / "b.png")
    assert source_type(tmp_path / "b.png") == SOURCE_TYPE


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
