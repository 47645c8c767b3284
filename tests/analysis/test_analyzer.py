"""The analyzer by itself."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from rafswap.analysis.detector import Detector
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


@pytest.mark.parametrize("closely", [False, True])
@pytest.mark.parametrize(("side", "agreement", "faces"), [(500, 0.35, 1), (500, 0.9, 2), (100, 0.35, 2)])
def test_a_large_face_that_only_a_close_pass_shows_must_be_sure(
    model, source, monkeypatch, closely, side, agreement, faces
):
    photo, analyzer = read_photo(source, "source"), model.analyzer
    (face,) = analyzer.find(photo, everyone=False)
    shirt = CropTransform(np.array([256, 900]), np.array([side / 2, 0]))
    other = replace(face, transform=shirt, mesh=face.mesh + np.float32([0, 640, 0]), agreement=agreement)
    monkeypatch.setattr(Detector, "detect", lambda _, __, size, ___: [face.head] + [shirt] * (128 < size < 400))
    monkeypatch.setattr("rafswap.analysis.analyzer.analyse_head", lambda *args: other if args[2] is shirt else face)
    monkeypatch.setattr(type(photo), "shows", lambda *_: True)
    assert len(analyzer.find(photo, everyone=True) if closely else analyzer.with_others(photo, [face])) == faces
