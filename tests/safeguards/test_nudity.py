"""The refusal, with a stand-in for nudenet's network."""

import cv2
import numpy as np
import pytest
from PIL import Image

from rafswap import NudityError
from rafswap.geometry.mesh import OVAL
from rafswap.imaging.photos import Photo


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


@pytest.mark.parametrize("place", [0, 1])
def test_a_photo_that_is_screened_while_faces_are_rendered_gives_no_picture(
    editor, target, flagged, four_threads, monkeypatch, place
):
    model, first, _ = editor
    monkeypatch.setattr(Photo, "with_pixels", None)
    with pytest.raises(NudityError, match=r"flagged\.png"):
        model(*[(flagged, target), (first, flagged)][place])


def test_a_refusal_comes_before_an_error_in_rendering(model, source, flagged, four_threads, monkeypatch):
    monkeypatch.setattr(model, "swap_face", None)
    with pytest.raises(NudityError):
        model(source, flagged)


def test_a_distant_person_is_screened_up_close(model, source, target, classifier):
    photo = Image.new("RGB", (1600, 1200), "grey")
    photo.paste(Image.open(target).resize((100, 100)), (700, 300))
    photo.paste("blue", (710, 450, 790, 530))
    with pytest.raises(NudityError):
        model(source, photo)


@pytest.mark.parametrize("scores", [{"FEET_EXPOSED": 0.9}, {"BUTTOCKS_EXPOSED": 0.49}])
def test_harmless_and_faint_findings_pass(model, source, flagged, classifier, scores):
    classifier.scores = scores
    assert model(source, flagged).mask.getbbox()


@pytest.mark.parametrize(
    "name",
    ["ANUS_EXPOSED", "BUTTOCKS_EXPOSED", "FEMALE_BREAST_EXPOSED", "FEMALE_GENITALIA_EXPOSED", "MALE_GENITALIA_EXPOSED"],
)
def test_an_exposed_class_counts_under_a_stronger_covered_one(model, flagged, classifier, name):
    classifier.scores = {name: 0.5, "FEMALE_BREAST_COVERED": 0.62}
    with pytest.raises(NudityError, match="can be wrong"):
        model.detect(flagged)


def test_the_network_gets_rgb_from_0_to_1_padded_to_a_square(model, classifier):
    model.detect(Image.new("RGB", (640, 320), (255, 102, 0)))
    (seen,) = classifier.seen
    assert seen.shape == (1, 3, 320, 320) and not seen[:, :, 160:].any()
    assert np.allclose(seen[0, :, :160].T, [1, 0.4, 0])


def test_a_photo_without_a_face_is_still_refused(model, source, classifier):
    with pytest.raises(NudityError):
        model(source, Image.new("RGB", (300, 300), "blue"))


@pytest.mark.parametrize("role", ["source", "target"])
@pytest.mark.parametrize("size", [(1600, 1200), (4000, 3000)])
@pytest.mark.slow
def test_a_small_person_beside_the_chosen_face_is_screened_up_close(editor, source, target, classifier, role, size):
    model, first, _ = editor
    photo = Image.new("RGB", size, "grey")
    photo.paste(Image.open(target).resize((800, 800)))
    photo.paste(Image.open(source).resize((90, 90)), (1300, 300))
    arguments = (photo, target) if role == "source" else (first, photo)
    assert model(*arguments).image
    photo.paste("blue", (1310, 450, 1390, 530))
    with pytest.raises(NudityError):
        model(*arguments)


@pytest.fixture
def head(model, target, whole):
    """A portrait at the classifier's size, and its mesh."""
    return whole(model, Image.open(target).resize((320, 320)))


def box_around(points):
    return cv2.boundingRect(points[:, :2].astype(np.float32))


@pytest.mark.parametrize("points", [OVAL, [67, 297, 9], [116, 205]])
def test_a_finding_on_a_bare_head_is_discounted(model, head, classifier, points):
    classifier.box = box_around(head.mesh[points])
    assert len(model.detect(head.pixels)) == 1


@pytest.mark.parametrize("box", [(0, 0, 320, 320), (0, 250, 60, 60), (110, 230, 100, 90), (10, 120, 110, 110)])
def test_a_finding_on_long_hair_or_beyond_the_head_is_refused(model, head, classifier, box):
    classifier.box = box
    with pytest.raises(NudityError):
        model.detect(head.pixels)


@pytest.mark.parametrize("colour", ["skin", (60, 140, 40)])
def test_a_finding_on_a_head_with_something_over_it_is_refused(model, target, classifier, colour, whole, with_fingers):
    face = whole(model, target)
    pixels, _ = with_fingers(face, 205, None if colour == "skin" else colour)
    classifier.box = box_around(face.mesh[OVAL] * 320 / 512)
    with pytest.raises(NudityError):
        model.detect(pixels)
