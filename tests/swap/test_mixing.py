"""The appearance estimator, and the mixer's choice between the source's pixels and the target's."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from rafswap.analysis.appearance import appearance_of, personal_shape, uv_grid
from rafswap.geometry.mesh import eye_span, mean_face, polygon_mask
from rafswap.geometry.uv import from_uv
from rafswap.geometry.warp import centres
from rafswap.imaging.arrays import planes
from rafswap.networks.mixer import BANDS, GAINS, Mix, octaves
from rafswap.swap.config import SwapConfig
from rafswap.swap.guide import simple_guide
from rafswap.swap.mixing import kept_warm

HALF_WARM = SwapConfig(least_warmth=0.5)


def in_sun(face):
    """A face with a bright patch on one cheek."""
    patch = np.zeros(face.parts.shape, np.float32)
    cv2.circle(patch, face.mesh[50, :2].astype(int).tolist(), round(0.09 * eye_span(face.mesh)), 0.4, -1)
    return replace(face, pixels=(face.pixels * (1 + patch[..., None])).clip(0, 255).astype(np.uint8))


def test_the_octaves_add_up_and_a_fine_pattern_is_in_the_first():
    torch.manual_seed(0)
    maps = torch.randn(2, 3, 64, 64)
    bands = octaves(maps)
    torch.testing.assert_close(bands.sum(1), maps)
    assert bands[:, 0].std() > 2 * bands[:, 1:].std()


def test_the_uv_grid_undoes_the_way_to_the_crop(model, source, face_of):
    face = face_of(model, source)
    size = len(face.pixels)
    grid = uv_grid(face.mesh, size, 64)
    back = grid.sampled(np.dstack(from_uv(face.mesh, size))).transpose(2, 0, 1)
    assert np.quantile(np.abs(back - centres(64) / 64)[:, grid.facing > 0.5], 0.9) < 0.01


@pytest.mark.parametrize("gain", [0, 1])
def test_a_gain_of_1_gives_the_sources_pixels_and_0_the_targets(gain):
    torch.manual_seed(0)
    change, unmixed = torch.randn(1, 3, 200, 200), torch.randn(1, 3, 64, 64)
    mix = Mix(gain * unmixed, 0 * unmixed, torch.full((1, BANDS, len(GAINS), 64, 64), float(gain)), unmixed)
    uv = planes(*0.1 + 0.8 * centres(200) / 200)[None]
    torch.testing.assert_close(mix.in_crop(change, uv)[0], gain * change)


def test_appearance_follows_the_person_more_than_the_light(model, source, examples, face_of):
    face, other = face_of(model, source), face_of(model, examples / "d.jpg")
    plain, lit, stranger = (appearance_of(model.helpers["appearance"], one) for one in (face, in_sun(face), other))
    assert (lit.colour - plain.colour).abs().max() < 0.6 * (lit.maps - plain.maps).abs().max()
    assert (stranger.colour - plain.colour).abs().mean() > 4 * (lit.colour - plain.colour).abs().mean()


def test_a_patch_of_sun_on_the_source_mostly_stays_behind(model, source, target, face_of, make_guide):
    face, other = face_of(model, source), face_of(model, target)
    unmixed, mixed = (
        np.square(make(in_sun(face)).guide.face - make(face).guide.face).mean()
        for make in (
            lambda one: simple_guide(one, other, model.renderer.guide_model),
            lambda one: make_guide(one, other),
        )
    )
    assert mixed < 0.4 * unmixed


def test_an_easy_pair_keeps_the_sources_freckles(model, source, target, face_of, make_guide):
    face, other = face_of(model, source), face_of(model, target)
    spots = np.random.default_rng(0).random(face.parts.shape) < 0.01
    freckled = replace(
        face,
        pixels=(face.pixels * (1 - 0.15 * cv2.dilate(spots.view(np.uint8), np.ones((2, 2))))[..., None]).astype(
            np.uint8
        ),
    )
    guide, _, _, shape = make_guide(freckled, other)
    cheeks = polygon_mask(
        shape, len(guide.face), [117, 118, 101, 36, 205, 187, 123], [346, 347, 330, 266, 425, 411, 352]
    )
    darker = (make_guide(face, other).guide.face - guide.face).mean(-1)
    assert np.quantile(darker[cheeks > 0], 0.99) > 0.06


def test_the_shape_takes_the_sources_wider_nose_and_not_its_gaze(model):
    target = 100 * mean_face()
    wider, aside = target.copy(), target.copy()
    wider[:, 0] *= 1 + 0.1 * np.exp(-np.square((target - target[2])[:, :2] / 25).sum(1))
    aside[468:, 0] += 4
    shapes = [personal_shape(model.helpers["appearance"], shape, target) - target for shape in (wider, aside)]
    assert np.ptp(shapes[0][[64, 294], 0]) > 0.5 * np.ptp((wider - target)[[64, 294], 0])
    assert np.abs(shapes[1][468:, 0]).max() < 1.2


def test_a_change_leaves_some_of_the_targets_warmth_and_may_add_to_it():
    base = np.full((1, 2, 3), [-0.2, -0.4, -0.5], np.float32)
    cooler, warmer = [-1, -0.7, -0.5], [0.1, -0.1, -0.1]
    change = kept_warm(np.array([[cooler, warmer]], np.float32).transpose(2, 0, 1), base, base[0, 0], HALF_WARM)
    assert np.allclose(change, [[[-1, -0.9, -0.85], warmer]])


def test_a_grey_highlight_or_brow_takes_the_skins_warmth_only_where_it_is_taken_away():
    change = np.tile(np.float32([-0.5, 0, 0.5]), (3, 1, 1))
    face = kept_warm(change, np.zeros((1, 3, 3), np.float32), np.float32([-0.2, -0.4, -0.6]), HALF_WARM)
    assert np.allclose(face, [[[-0.5, -0.6, -0.7], [0, 0, 0], [0.5, 0.4, 0.3]]])


def test_a_strong_mark_stays_behind_at_the_outline_and_comes_along_beside_the_nose(
    model, source, target, face_of, make_guide
):
    face, other = face_of(model, source), face_of(model, target)
    marks = np.zeros(face.parts.shape, np.float32)
    for point in (214, 434, 36, 266):  # on the jaw and beside the nose, on both sides
        cv2.circle(marks, face.mesh[point, :2].astype(int).tolist(), round(0.04 * eye_span(face.mesh)), 0.5, -1)
    guide, _, _, shape = make_guide(replace(face, pixels=np.uint8(face.pixels * (1 - marks[..., None]))), other)
    darker = (make_guide(face, other).guide.face - guide.face).mean(-1)
    jaw, nose = (darker[*shape[point, 1::-1].astype(int)] for point in (214, 36))
    assert jaw < 0.12 and nose > 1.5 * jaw
