"""The person comes from the source, and the photograph from the target."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance

from rafswap.analysis.conditions import without_shadow_edges
from rafswap.analysis.facial_hair import beard_zone, facial_hair
from rafswap.analysis.parts import FACE, Part
from rafswap.analysis.warnings import warp_warnings
from rafswap.geometry.expression import expression_of
from rafswap.geometry.mesh import LEFT_EYE, LIPS, OVAL, RIGHT_EYE, eye_span, polygon_mask, with_surround
from rafswap.geometry.warp import centres, render
from rafswap.imaging.arrays import to_tensor
from rafswap.imaging.colour import from_log
from rafswap.networks.analysis.conditions import Conditions
from rafswap.swap.confidence import Beards, beard_alphas
from rafswap.swap.config import ConfidenceConfig, EyeConfig
from rafswap.swap.eyes import iris_change, iris_distance, iris_of
from rafswap.swap.scratches import scratches
from rafswap.training.synthesis.augment import reshape
from rafswap.training.synthesis.expressions import with_lids_lowered


def under_slats(pixels):
    rows, columns = np.indices(pixels.shape[:2])
    return (pixels * cv2.GaussianBlur(np.where((rows + columns // 3) % 60 < 28, 0.5, 1), (0, 0), 3)[..., None]).astype(
        np.uint8
    )


def as_old_print(pixels):
    return (90 + 0.5 * (0.4 * pixels + 0.6 * pixels.mean(-1, keepdims=True))).astype(np.uint8)


@pytest.fixture(scope="module")
def inner_face(model, target, whole):
    return cv2.erode(polygon_mask(whole(model, target).mesh, 512, OVAL), np.ones((31, 31))) > 0


def test_removing_conditions_undoes_applying_them():
    torch.manual_seed(0)
    flat, gains = torch.rand(2, 3, 8, 8) * 2 - 1, 0.5 + torch.rand(2, 2, 1, 1, 1)
    conditions = Conditions(0.2 * torch.randn(2, 3, 8, 8), 0.1 * torch.rand(2, 3, 1, 1), *gains)
    assert (conditions.applied_to(flat) - flat).abs().mean() > 0.1
    torch.testing.assert_close(conditions.removed_from(conditions.applied_to(flat)), flat, atol=1e-4, rtol=0)


@pytest.mark.parametrize("changed", [under_slats, as_old_print])
def test_grading_the_target_grades_the_result(model, examples, target, inner_face, changed, change):
    source = examples / "c.jpg"  # someone unlike the target, so that doing nothing is far off
    pixels, expected = changed(np.asarray(Image.open(target))), changed(np.asarray(model(source, target).image))
    assert (
        change(model(source, pixels).image, expected)[inner_face].mean()
        < 0.85 * change(pixels, expected)[inner_face].mean()
    )


@pytest.mark.parametrize("changed", [under_slats, as_old_print])
def test_relighting_the_source_changes_little(model, source, target, result, inner_face, changed, change):
    pixels = np.asarray(Image.open(source))
    error = change(model(changed(pixels), target).image, result.image)[inner_face].mean()
    assert error < 0.4 * change(changed(pixels), pixels).mean()


def test_a_faded_print_gets_nothing_much_darker_than_itself(model, source, target):
    faded = as_old_print(np.asarray(Image.open(target)))
    assert np.quantile(model(source, faded).image, 0.001) > faded.min() - 8


def with_eyes_shut(face):
    return reshape(face, with_lids_lowered(face.mesh, (1, 1)))


def test_the_targets_blink_stays_and_the_sources_does_not(model, source, target, face_of, whole):
    def opening(picture):
        return max(expression_of(face_of(model, picture).mesh)[3:5])

    shut_source, shut_target = (with_eyes_shut(whole(model, path)).pixels for path in (source, target))
    assert opening(model(source, shut_target).image) < 0.5 * opening(target)
    assert opening(model(shut_source, target).image) > 0.8 * opening(target)


def test_the_irises_take_the_sources_colour(model, source, target, result, face_of, whole):
    face = whole(model, source)
    iris = (iris_distance(face.mesh, centres(512)) < 1) * polygon_mask(face.mesh, 512, LEFT_EYE, RIGHT_EYE) > 0
    green = np.where(iris[..., None], face.pixels.mean(-1, keepdims=True) * (0.5, 1.3, 0.6), face.pixels)
    swapped = (green.clip(0, 255).astype(np.uint8), source)
    greenness = [np.diff(iris_of(face_of(model, model(one, target).image), EyeConfig()).colour)[0] for one in swapped]
    assert greenness[0] > max(greenness[1] + 0.2, 0.1)


def test_irises_that_differ_no_more_than_one_persons_photos_do_are_left_and_brown_turns_blue():
    slight, to_blue = np.array([0.35, 0.25, 0.2]), np.array([-0.3, 0.45, 1.2])
    assert not iris_change(slight, EyeConfig()).any()
    assert np.diff(iris_change(to_blue, EyeConfig())) == pytest.approx(np.diff(to_blue), rel=0.05)


def bearded(face):
    """A dense, dark beard on a square portrait, and its mask."""
    beard = render(beard_zone()[:, None], with_surround(face.mesh), 512)[0] > 0.9
    beard &= polygon_mask(face.mesh, 512, OVAL) > polygon_mask(face.mesh, 512, LIPS)
    hairs = cv2.blur(np.random.default_rng(0).uniform(-70, 150, (512, 512)), (2, 7)).clip(5)[..., None]
    return np.where(beard[..., None], hairs * (1, 0.9, 0.85), face.pixels).astype(np.uint8), beard


def test_a_dense_beard_stays_on_the_target_and_does_not_come_with_the_source(
    model, source, target, result, face_of, whole
):
    face = whole(model, target)
    pixels, beard = bearded(face)
    hairy, bare = (facial_hair(model.helpers["facial_hair"], face_of(model, one)) for one in (pixels, target))
    assert hairy > 0.6 > 0.3 > bare
    assert np.median(np.asarray(model(source, pixels).image)[beard]) < 60
    shaven = model(bearded(whole(model, source))[0], target).image
    assert np.asarray(shaven)[beard].mean() > 0.9 * np.asarray(result.image)[beard].mean()


@pytest.mark.parametrize(
    ("source", "target", "alphas"),
    [(0.1, 0, (0, 0)), (0.65, 0, (1, 0)), (0, 0.65, (1, 0)), (0.65, 0.5, (0, 0)), (0.9, 0.6, (1, 0)), (1, 1, (1, 1))],
)
def test_stubble_comes_along_only_onto_stubble_and_a_full_beard_never(source, target, alphas):
    assert beard_alphas(Beards(source, target), ConfidenceConfig()) == alphas


def test_the_generator_does_not_thin_a_full_beard(model, source, target, whole, monkeypatch):
    monkeypatch.setattr("rafswap.swap.renderers.guided.facial_hair", lambda *_: 1.0)
    inputs = model.network_inputs(source, bearded(whole(model, target))[0])
    guide = inputs["guide"]
    with torch.inference_mode():
        spared, thinned = (
            (model.network(**inputs | {"guide": one}).raw - from_log(guide.base)).abs().mean(1, True)
            for one in (guide, guide._replace(beard=0 * guide.beard))
        )
    beard = guide.beard * guide.support > 0.99
    assert beard.sum() > 1000 and spared[beard].mean() < 0.7 * thinned[beard].mean()


def test_a_source_in_hard_light_is_warned_of(model, source, target):
    (warning,) = model(under_slats(np.asarray(Image.open(source))), target).warnings
    assert warning.startswith("The source has hard shadows")


def test_a_sepia_print_stays_sepia(swapper, source, target, inner_face):
    def sepia(grey):
        return grey[..., None] * (1, 0.88, 0.68)

    swapped = np.asarray(swapper(source, sepia(np.asarray(Image.open(target).convert("L"))).astype(np.uint8)).image)
    assert np.quantile(np.abs(swapped - sepia(swapped[..., 0]))[inner_face], 0.999) < 6


def test_an_unevenly_toned_print_gets_no_colour(model, target):
    face = model.analyse(target).face
    stains = 2.2 * np.sin(np.arange(len(face.pixels)) / 15)[:, None] * (1, 0, -1)
    old = replace(face, pixels=(face.pixels.mean(-1, keepdims=True) * (0.95, 0.8, 0.55) + stains).clip(0).astype("u1"))
    swapped = model.renderer.pixels_for(old, to_tensor(face.pixels), face.mask(*FACE))
    assert len(np.unique(swapped.reshape(-1, 3), axis=0)) <= 256


def test_a_dim_photo_in_pale_colours_keeps_its_lips_colour(model, target):
    dim = ImageEnhance.Color(Image.open(target)).enhance(0.7).point(lambda level: level // 3)
    face = model.analyse(dim).face
    assert np.array_equal(model.renderer.pixels_for(face, to_tensor(face.pixels), face.mask(*FACE)), face.pixels)


def test_a_scratch_stays_over_the_swapped_face(model, source, target, result, inner_face, change):
    line = cv2.line(np.zeros((512, 512), np.uint8), (150, 90), (330, 470), 1, 2)
    pixels = np.where(line[..., None], np.uint8(250), Image.open(target))
    swapped, beside = (
        model(source, pixels).image,
        cv2.dilate(line, np.ones((13, 13))) > cv2.dilate(line, np.ones((7, 7))),
    )
    assert np.quantile(change(swapped, pixels)[inner_face & (line > 0)], 0.9) < 8
    assert np.quantile(change(swapped, result.image)[inner_face & beside], 0.9) < 20


def test_a_scratch_on_the_source_is_painted_out(model, source):
    face = model.analyse(cv2.line(np.array(Image.open(source)), (150, 90), (330, 470), (250, 250, 250), 2)).face
    line = scratches(face, model.thresholds.swap.scratches) * face.mask(Part.SKIN) > 0
    before, after = (one.pixels[line, 2].max() for one in (face, model.encode(face).flat))
    assert before > 240 and after < 200


@pytest.mark.slow
def test_a_scratch_on_a_large_source_does_not_return_with_its_finest_detail(model, source, target):
    clean, onto = (np.array(Image.open(path).resize((2048, 2048))) for path in (source, target))
    scratched = cv2.line(clean.copy(), (600, 360), (1320, 1880), (250, 250, 250), 4)
    lines = [np.abs(cv2.Laplacian(np.asarray(model(x, onto).image)[..., 1], cv2.CV_32F)) for x in (scratched, clean)]
    assert (lines[0] > lines[1] + 40).sum() < 100


def test_the_line_that_a_shadows_edge_leaves_is_smoothed_and_the_rest_is_untouched(model, source):
    face = model.analyse(source).face.resized(256)
    (x, y), light, lined = face.mesh[50, :2].astype(int), torch.zeros(1, 3, 256, 256), face.pixels.copy()
    light[..., :x], lined[:, x - 1 : x + 1] = -0.6, 0.8 * lined[:, x - 1 : x + 1]
    conditions = Conditions(light, torch.zeros(1), torch.ones(1), torch.ones(1))
    mended = without_shadow_edges(replace(face, pixels=lined), conditions, model.thresholds.swap.shadow_edge).pixels
    cheek = np.s_[y - 5 : y + 5, x - 1 : x + 1]
    assert abs(mended[cheek].mean() / face.pixels[cheek].mean() - 1) < 0.03
    assert np.array_equal(mended[:, x + 15 :], lined[:, x + 15 :])


def test_another_pitch_and_a_wide_open_mouth_are_warned_of(model, source, priors):
    portrait = model.analyse(source, "source")
    mesh, angle = portrait.face.mesh, np.radians(30)
    nodding = mesh @ np.array([[1, 0, 0], [0, np.cos(angle), np.sin(angle)], [0, -np.sin(angle), np.cos(angle)]])
    assert (nodding - nodding.mean(0))[4, 1] > (mesh - mesh.mean(0))[4, 1]  # the nose sinks
    gaping = mesh + 0.4 * eye_span(mesh) * priors.blendshapes[..., 0]

    def warnings(*meshes):
        pair = (portrait._replace(face=replace(portrait.face, mesh=one)) for one in meshes)
        return " ".join(warp_warnings(*pair, model.thresholds.warnings))

    assert not warnings(mesh, mesh) and "wide-open" not in warnings(gaping, mesh)
    assert "from above" in warnings(nodding, mesh) and "from below" in warnings(mesh, nodding)
    assert "wide-open" in warnings(mesh, gaping)
