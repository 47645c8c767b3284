"""Covered faces, with the bundled weights: Gs keeps what covers the target, and Gc fills what the source hides."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from rafswap import RAFSwap
from rafswap.analysis.occlusion import OcclusionConfig, hides_features, seen_through_lenses
from rafswap.analysis.parts import Part
from rafswap.geometry.mesh import BROWS, LEFT_EYE, LIPS, RIGHT_EYE, polygon_mask
from rafswap.swap.config import SwapConfig
from rafswap.swap.initial_fill import spread
from rafswap.training.synthesis.glasses import wear_glasses


def test_fingers_over_the_target_stay_and_have_no_halo(swapper, source, target, change, whole, with_fingers):
    pixels, fingers = with_fingers(whole(swapper, target), 205)
    result, bare = swapper(source, pixels), swapper(source, target)
    over_face = fingers & (np.asarray(bare.mask) > 128)
    assert (change(result.image, pixels)[over_face] <= 8).mean() > 0.9
    assert (change(bare.image, Image.open(target))[over_face] <= 8).mean() < 0.7
    away = cv2.distanceTransform(1 - fingers.view(np.uint8), cv2.DIST_L2, 3)
    shift = np.asarray(result.image).astype(int) - bare.image
    near, further = (shift[(away > start) & (away < start + 10)].mean(0) for start in (0, 12))
    assert np.abs(near - further).max() < 5


def test_fingers_over_the_lips_get_no_lipstick(transfer, reference, target, made_up, change, whole, with_fingers):
    face = whole(transfer, target)
    pixels, fingers = with_fingers(face, 164)
    over_lips = fingers & (polygon_mask(face.mesh, 512, LIPS) > 0)
    assert change(transfer(reference, pixels).image, pixels)[over_lips].mean() < 3
    assert change(made_up.image, face.pixels)[over_lips].mean() > 20


def test_what_covers_the_source_does_not_land_on_the_target(swapper, source, target, whole, with_fingers):
    pixels, _ = with_fingers(whole(swapper, source), 205, (30, 60, 220))
    red, _, blue = np.asarray(swapper(pixels, target).image).astype(int).transpose(2, 0, 1)
    assert (blue > red + 20)[np.asarray(swapper(source, target).mask) > 128].mean() < 0.002


@pytest.mark.parametrize(("outlines", "reach"), [(BROWS, (25, 90)), ([LEFT_EYE, RIGHT_EYE], (45, 80))])
@pytest.mark.slow
def test_features_that_the_source_hides_are_not_the_targets(
    model, source, target, outlines, reach, change, painted, whole
):
    hidden, second = painted(whole(model, source), outlines, (20, 90, 60), reach), whole(model, target)
    never = replace(model.thresholds, swap=SwapConfig(occlusion=OcclusionConfig(hidden_feature=1)))
    without_gc = RAFSwap(model.network, model.analyzer, never, **model.helpers)
    where = polygon_mask(second.mesh, 512, *outlines) > 0
    marked = np.where(where[..., None], second.pixels * (1, 0.7, 1.3), second.pixels).clip(0, 255).astype(np.uint8)
    filled, left = (change(one(hidden, marked).image, one(hidden, target).image)[where] for one in (model, without_gc))
    if outlines is BROWS:  # the eyes are always the target's
        assert filled.mean() < 0.75 * left.mean()  # a change to the target's own brows shows less
    red, green, _ = np.asarray(model(hidden, target).image)[where].astype(int).T
    assert (green > red + 15).mean() < 0.02


def test_only_a_source_that_hides_a_feature_is_completed(model, source):
    face = model.analyse(source).face
    parts = face.parts.copy()
    parts[: round(face.mesh[[52, 282], 1].mean())] = Part.HAIR
    assert hides_features(replace(face, parts=parts), OcclusionConfig()) and not hides_features(face, OcclusionConfig())
    assert model.prepare(source).encoded[0].completed is None


@pytest.mark.parametrize(("tint", "shown"), [(1, True), (0.3, False)])
def test_a_sources_eyes_count_behind_clear_lenses_alone(model, tint, shown, examples):
    face = model.analyse(examples / "a.jpg").face
    worn = wear_glasses(np.random.default_rng(0), face).parts
    pixels = np.where(worn[..., None] == Part.GLASSES, tint * face.pixels, face.pixels).astype(np.uint8)
    assert (
        Part.EYES in seen_through_lenses(replace(face, pixels=pixels, parts=worn), OcclusionConfig()).parts
    ) == shown


@pytest.mark.parametrize("seed", range(5))
def test_spreading_keeps_what_is_known_and_stays_within_its_range(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(9, 70))
    maps, known = rng.uniform(2, 3, (size, size, 2)), (rng.random((size, size, 1)) < 0.1).astype(float)
    filled = spread(np.dstack([maps * known, known]))
    assert np.allclose(filled * known, maps * known) and filled.min() > 1.99 and filled.max() < 3.01
