"""The analyzer by itself."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from rafswap.geometry.crop import CropTransform
from rafswap.imaging.photos import Photo, read_photo
from rafswap.pipelines.methods import load_demo_models
from rafswap.training.synthesis.augment import reshape
from rafswap.training.synthesis.expressions import with_lids_lowered


def test_a_face_is_followed_from_earlier_landmarks_without_the_detector(model, target, monkeypatch):
    pixels = np.asarray(Image.open(target))
    (first,) = model.analyzer.find(Photo(pixels, "frame"), everyone=True)
    monkeypatch.setattr(model.analyzer, "detector", None)
    moved = model.analyzer.track(np.roll(pixels, (9, -14), (0, 1)), first.mesh)
    assert np.abs(moved.mesh - first.mesh - (-14, 9, 0))[:, :2].mean() < 1.5
    assert model.analyzer.track(np.full_like(pixels, 90), first.mesh) is None


def test_the_demos_models_share_one_analyzer():
    first, *others = load_demo_models(device="cpu")
    assert [other.analyzer is first.analyzer for other in others] == [True, True]


def test_a_face_with_shut_eyes_and_a_hand_at_its_mouth_is_found(model, target, whole, with_fingers):
    face = whole(model, target)
    pixels, _ = with_fingers(reshape(face, with_lids_lowered(face.mesh, (1, 1))), 164)
    assert len(model.detect(pixels)) == 1


@pytest.mark.parametrize(("scale", "agreement", "faces"), [(1.8, 0.35, 1), (1.8, 0.9, 2), (0.5, 0.35, 2)])
def test_the_survey_does_not_put_a_doubtful_face_above_the_largest(model, source, monkeypatch, scale, agreement, faces):
    photo = read_photo(source, "source")
    (face,) = model.analyzer.find(photo, everyone=False)
    other = replace(
        face, transform=CropTransform(face.transform.centre, scale * face.transform.axis), agreement=agreement
    )
    monkeypatch.setattr(type(model.analyzer), "search", lambda *_, **__: [face, other])
    assert model.analyzer.with_others(photo, [face]) == [face, other][:faces]
