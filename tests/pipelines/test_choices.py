"""Which faces, from which photos, how strongly and where."""

import pickle

import numpy as np
import pytest
from PIL import Image, ImageOps

from rafswap import NudityError, OptionError, RAFSwap
from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import Face
from rafswap.analysis.overlaps import largest
from rafswap.analysis.views import View, nearest_views
from rafswap.geometry.mesh import BROWS, LEFT_EYE, LIPS, MOUTH, NOSE, OVAL, RIGHT_EYE, polygon_mask
from rafswap.geometry.regions import SWAP_REGIONS
from rafswap.training.synthesis.augment import reshape, turned_mesh

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def edited(change, within):
    def edited(result, photo, faces):
        return [bool(within(change(result.image, Image.open(photo)), face.box).mean() > 1) for face in faces]

    return edited


def test_faces_are_listed_from_the_left(model, group):
    faces = model.detect(group)
    assert [(face.box[0] + face.box[2]) // 600 for face in faces] == [0, 1, 2]
    assert faces[1].size > faces[2].size > faces[0].size
    assert model.detect(Image.new("RGB", (300, 200))) == []


@pytest.mark.parametrize(
    ("faces", "expected"), [(None, [0, 1, 0]), ("all", [1, 1, 1]), ([2, 0], [1, 0, 1]), (np.int64(2), [0, 0, 1])]
)
def test_the_chosen_faces_change_and_no_others(editor, group, faces, expected, edited):
    model, first, _ = editor
    assert edited(model(first, group, faces=faces), group, model.detect(group)) == expected


def test_a_larger_face_that_only_the_survey_finds_is_still_the_one_chosen(editor, group, edited, monkeypatch):
    model, first, _ = editor
    faces, find = model.detect(group), FaceAnalyzer.find
    monkeypatch.setattr(FaceAnalyzer, "find", lambda self, photo, everyone: find(self, photo, True)[:1])
    assert edited(model(first, group), group, faces) == [False, True, False]
    assert edited(model(model.prepare(first), group), group, faces) == [False, True, False]


def test_a_source_with_a_second_face_that_only_the_survey_finds_has_its_warning(model, group, target, monkeypatch):
    find = FaceAnalyzer.find
    monkeypatch.setattr(FaceAnalyzer, "find", lambda self, photo, everyone: [largest(find(self, photo, everyone))])
    assert any("shows 3 faces" in warning for warning in model(group, target).warnings)


def test_each_face_gets_its_own_photo(editor, group):
    model, ann, bo = editor
    both = np.asarray(model({0: ann, 2: bo}, group).image)
    assert np.array_equal(both[:, :640], np.asarray(model(ann, group, faces=[0]).image)[:, :640])
    assert np.array_equal(both[:, 250:], np.asarray(model(bo, group, faces=[2]).image)[:, 250:])


@pytest.fixture(scope="module")
def cheek_to_cheek(model, examples):
    """One face in front of part of another, and the pixels that show each."""
    photo, shown = Image.new("RGB", (760, 512), "grey"), np.zeros((2, 512, 760), bool)
    for number, (name, left) in enumerate([("d", 10), ("c", 235)]):
        portrait, transform, face = model.analyse(examples / f"{name}.jpg")
        oval = polygon_mask(transform.to_photo(face.mesh, len(face.pixels)), 512, OVAL) > 0
        photo.paste(Image.fromarray(portrait.pixels), (left, 0), Image.fromarray(oval) if number else None)
        shown[number, :, left : left + 512] = oval
    assert (shown[0] & shown[1]).sum() > 0.04 * shown[0].sum()
    return photo, shown[0] & ~shown[1], shown[1]


def test_overlapping_faces_keep_their_own_edits(editor, cheek_to_cheek, change):
    (model, ann, bo), (photo, behind, in_front) = editor, cheek_to_cheek
    both = model({0: ann, 1: bo}, photo).image
    for number, first, own, other in ((0, ann, behind, in_front), (1, bo, in_front, behind)):
        alone = model(first, photo, faces=[number]).image
        assert change(alone, photo)[own].mean() > 3
        assert (change(alone, photo)[other] > 8).mean() < 0.01
        assert (change(both, alone)[own] > 8).mean() < 0.01


def test_the_papers_model_spares_a_neighbour_and_obeys_strength(model, source, cheek_to_cheek, tiny_paper):
    paper, (photo, behind, in_front) = RAFSwap(tiny_paper(False), model.analyzer), cheek_to_cheek
    mask = np.asarray(paper(source, photo, faces=[0], strength=0.5).mask)
    assert np.median(mask[behind]) == pytest.approx(128, abs=1) and (mask[in_front] > 20).mean() < 0.1


def test_a_face_under_full_transparency_is_no_face(model, group):
    cut_out = Image.open(group).convert("RGBA")
    cut_out.putalpha(ImageOps.pad(Image.new("L", (245, 400), 255), cut_out.size, centering=(0, 0)))
    assert [face.box[2] < 245 for face in model.detect(cut_out)] == [True]


@pytest.mark.parametrize("faces", [[], [-1], [0.5], "left", True, [3]])
def test_a_bad_choice_of_faces_is_named(editor, group, faces):
    model, first, _ = editor
    with pytest.raises(OptionError, match=r"The faces are|no face 3 in the target \(group.png\).*3 faces"):
        model(first, group, faces=faces)


@pytest.mark.parametrize("options", [{"strength": 1.1}, {"strength": "1"}, {"regions": []}, {"regions": ["ears"]}])
def test_bad_strengths_and_regions_are_named(editor, target, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        editor[0](editor[1], target, **options)


def test_faces_are_not_chosen_twice_and_a_list_is_not_empty(editor, group):
    model, first, _ = editor
    with pytest.raises(OptionError, match="twice"):
        model({0: first}, group, faces="all")
    with pytest.raises(OptionError, match="for face 1 is an empty list"):
        model({1: []}, group)


def test_every_photo_is_screened(editor, target, flagged):
    model, first, _ = editor
    for call in (
        lambda: model([first, flagged], target),
        lambda: model({0: flagged}, target),
        lambda: model.detect(flagged),
    ):
        with pytest.raises(NudityError, match=r"flagged\.png"):
            call()


def test_strength_goes_from_the_target_to_the_whole_edit(editor, target, change):
    model, first, _ = editor
    first, original = model.prepare(first), Image.open(target)
    steps = [change(model(first, target, strength=value).image, original).mean() for value in (0, 0.05, 0.5, 1)]
    assert steps[0] == 0 and steps == sorted(steps) and steps[1] < 0.2 * steps[3] and 0.35 < steps[2] / steps[3] < 0.75


@pytest.mark.parametrize("regions", [["eyes", "nose"], ["brows"], ["lips"]])
def test_only_the_chosen_regions_are_swapped(model, target, regions, change, examples):
    _, transform, face = model.analyse(target)
    mesh = transform.to_photo(face.mesh, len(face.pixels))
    outlines = {
        "eyes": [LEFT_EYE, RIGHT_EYE],
        "brows": [BROWS[0][:5] + BROWS[0][:4:-1]],
        "nose": [[*NOSE[2:-1], 5]],
        "lips": [LIPS],
    }
    changed = change(model(examples / "e.jpg", target, regions=regions).image, Image.open(target))
    for name, lines in (outlines | {"skin": [[50, 205, 187]]}).items():
        mean = changed[polygon_mask(mesh, 512, *lines) > polygon_mask(mesh, 512, MOUTH)].mean()
        assert mean > 6 if name in regions else mean < 2.5, name


def test_all_regions_are_the_whole_swap(model, source, target, result):
    assert model(source, target, regions=SWAP_REGIONS).image == result.image


def test_makeup_takes_regions_too(transfer, reference, target, made_up):
    assert transfer(reference, target, regions=["lips"]).image == made_up.adjust(eyes=0, skin=0).image


def turned(model, path):
    """A portrait, turned further through its own mesh."""
    photo, transform, face = model.analyse(path)
    mesh = transform.to_photo(face.mesh, len(face.pixels))
    return reshape(Face(photo.pixels, mesh, photo.pixels[..., 0].copy()), turned_mesh(np.random.default_rng(4), mesh))


def test_a_face_draws_on_the_photo_nearest_its_pose(editor, target, change):
    model, frontal, _ = editor
    aside, target_aside = turned(model, frontal).pixels, turned(model, target).pixels
    for photo, near, far in ((target, frontal, aside), (target_aside, aside, frontal)):
        both = model([far, near], photo).image
        assert change(both, model(near, photo).image).mean() < 0.2 * change(both, model(far, photo).image).mean()
        assert change(both, model(model.prepare([near, far]), photo).image).max() <= 1  # other threads round otherwise


def test_a_mirror_image_leads_when_the_heads_face_opposite_ways(model, source):
    aside = turned(model, source)
    assert nearest_views([aside], aside, 0.3) == [View(0, False), View(0, True)]
    assert nearest_views([aside], aside.mirrored(), 0.3) == [View(0, True), View(0, False)]


def test_a_result_keeps_its_mark_through_a_pickle(result, tmp_path, is_marked):
    pickle.loads(pickle.dumps(result)).image.save(tmp_path / "a.png")
    assert is_marked(tmp_path / "a.png")


def test_a_face_of_the_source_can_be_chosen_and_the_default_is_warned_of(model, group, target, examples, change):
    chosen, default = model(group, target, source_face=2), model(group, target)
    assert chosen.warnings == [] and default.warnings[0].startswith("The source (group.png) shows 3 faces")
    alone = model(examples / "c.jpg", target).image
    assert change(chosen.image, alone).mean() < 0.5 * change(default.image, alone).mean()
    assert change(model(model.prepare(group, source_face=2), target).image, chosen.image).max() <= 1


def test_a_wrong_face_of_the_source_is_explained(model, group, target):
    for source, number, message in (
        (group, 3, "no face 3 in the source"),
        (group, "1", "source_face is '1'"),
        (model.prepare(group), 0, "is prepared"),
    ):
        with pytest.raises(OptionError, match=message):
            model(source, target, source_face=number)
