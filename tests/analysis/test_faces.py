"""Faces as they come: tilted, cut, tiny, huge, in glasses or in profile."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from rafswap.analysis.config import WarningConfig
from rafswap.analysis.warnings import swap_warnings
from rafswap.geometry.mesh import LIPS, OVAL, polygon_mask
from rafswap.training.synthesis.glasses import wear_glasses

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("angle", [45, 90, 135, 180, 250, 300])
def test_a_face_at_any_angle_gets_the_upright_ones_edit(editor, target, angle, change, whole):
    model, first, _ = editor
    upright = Image.open(target)
    expected, where = model(first, upright).image, polygon_mask(whole(model, target).mesh, 512, OVAL) > 0
    turned = model(first, upright.rotate(angle, Image.Resampling.BICUBIC)).image.rotate(
        -angle, Image.Resampling.BICUBIC
    )
    assert change(turned, expected)[where].mean() < 0.5 * change(upright, expected)[where].mean()


@pytest.mark.parametrize("box", [(125, 170, 375, 450), (190, 0, 512, 512), (0, 0, 512, 410)])
def test_a_face_that_fills_the_frame_or_is_cut_gets_the_whole_ones_edit(editor, target, box, change):
    model, first, _ = editor
    cut, expected = Image.open(target).crop(box), model(first, target).image.crop(box)
    assert change(model(first, cut).image, expected).mean() < 0.65 * change(cut, expected).mean()


def test_a_face_of_40_pixels_is_found_in_12_megapixels(editor, target, change):
    model, first, _ = editor
    photo = Image.new("RGB", (4000, 3000), "grey")
    photo.paste(Image.open(target).resize((76, 76)), (2300, 1130))  # where two of the detector's tiles meet
    changed = change(model(first, photo).image, photo) > 0
    assert changed[1130:1206, 2300:2376].sum() == changed.sum() > 200


def enlarged(path, noise):
    pixels = np.asarray(Image.open(path).resize((3600, 3600), Image.Resampling.BICUBIC))
    return (
        (pixels + noise * np.random.default_rng(0).standard_normal(pixels.shape, np.float32)).clip(0, 255).astype("u1")
    )


@pytest.fixture(scope="session")
def finest(within):
    def finest(image, point):
        x, y = point[:2].astype(int)
        patch = within(image, (x - 40, y - 40, x + 40, y + 40))[..., 1].astype(np.float32)
        return (patch - cv2.GaussianBlur(patch, (0, 0), 2)).std()

    return finest


def test_a_huge_face_has_the_sources_finest_lines_and_the_targets_grain(model, source, target, change, finest, whole):
    lined, grainy, scale = enlarged(source, 0), enlarged(target, 4), 3600 / 512
    x, y = (scale * whole(model, source).mesh[205, :2]).astype(int)
    lined[y - 120 : y + 120 : 6, x - 120 : x + 120] //= 2
    result, mesh = model(lined, grainy), scale * whole(model, target).mesh
    least = max(0.45 * finest(lined, np.array([x, y])), 3 * finest(grainy, mesh[205]))  # the mixer weakens such lines
    assert finest(result.image, mesh[205]) > least
    for point in (151, 199):
        assert finest(result.image, mesh[point]) == pytest.approx(finest(grainy, mesh[point]), rel=0.15)
    assert not change(result.image, grainy)[np.asarray(result.mask) == 0].any() and result.warnings == []


def test_a_huge_grey_face_stays_grey(model, source, target):
    grey = Image.fromarray(enlarged(target, 4)[::2, ::2]).convert("L")
    assert np.ptp(np.asarray(model(source, grey).image), axis=-1).max() == 0


@pytest.mark.parametrize("seed", range(3))
def test_glasses_stay_with_the_target_and_do_not_come_with_the_source(swapper, source, target, seed, change, whole):
    model, result = swapper, swapper(source, target)
    first, second = (wear_glasses(np.random.default_rng(seed), whole(model, path)) for path in (source, target))
    frames = change(second.pixels, Image.open(target)) > 50
    kept = model(source, second.pixels)
    assert (change(kept.image, second.pixels)[frames] < 20).mean() > 0.9
    assert change(kept.image, second.pixels)[polygon_mask(second.mesh, 512, LIPS) > 0].mean() > 8
    assert kept.warnings == ["The target wears glasses, so the eyes behind them stay."]

    darkest = np.minimum(result.image, Image.open(target)).astype(int)[..., 1]
    assert (np.asarray(model(first.pixels, target).image)[..., 1] < darkest - 45).mean() < 0.001


def test_a_clean_pair_has_no_warnings(result, made_up):
    assert result.warnings == made_up.warnings == []


def test_a_far_smaller_source_is_warned_of(editor, target, tmp_path):
    model, first, _ = editor
    Image.open(first).resize((96, 96)).save(tmp_path / "tiny.png")
    (warning,) = model(tmp_path / "tiny.png", target).warnings
    assert "(tiny.png) is far smaller than the target (b.jpg)" in warning


def test_a_profile_is_warned_of(model, source, target):
    first, second = (model.analyse(source, "source"), model.analyse(target, "target"))
    centre, turn = second.face.mesh.mean(0), Rotation.from_euler("y", 70, degrees=True).as_matrix()
    aside = second._replace(face=replace(second.face, mesh=(second.face.mesh - centre) @ turn + centre))
    assert "target (b.jpg) is in profile" in next(swap_warnings(first, aside, WarningConfig()))
