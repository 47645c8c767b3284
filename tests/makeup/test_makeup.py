"""Real makeup transfers with the bundled weights."""

import json
import pickle

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps

from rafswap import MakeupTransfer, ModelError, NoFaceError, OptionError
from rafswap.analysis.parts import Part
from rafswap.cli import main
from rafswap.geometry.mesh import LEFT_EYE, LIPS, MOUTH, OVAL, RIGHT_EYE, polygon_mask
from rafswap.imaging.photos import Photo
from rafswap.training.synthesis.glasses import wear_glasses

LID = [33, 160, 158, 133, 56, 27, 30]
CHEEK = [116, 118, 205, 187]
FOREHEAD = [108, 151, 337, 336, 9, 107]


@pytest.fixture(scope="module")
def inside(transfer):
    """The pixels of a square photo within outlines of its mesh, grown or shrunk by some pixels."""

    def inside(picture, *outlines, grow=0):
        photo, transform, face = transfer.analyse(picture)
        mask = polygon_mask(transform.to_photo(face.mesh, len(face.pixels)), len(photo.pixels), *outlines)
        return (cv2.dilate if grow > 0 else cv2.erode)(mask, None, iterations=abs(grow)) > 0

    return inside


def colour(image, where):
    return np.asarray(image)[where].mean(0)


def hue(levels):
    return levels / levels.sum()


@pytest.mark.parametrize(("look", "person"), [("red", "b"), ("smoky", "a"), ("teal", "e"), ("violet", "a")])
@pytest.mark.slow
def test_the_lipstick_carries_over_and_the_person_stays(transfer, inside, look, person, change, examples):
    reference, target = (Image.open(examples / f"{name}.jpg") for name in (look, person))
    result = transfer(reference, target).image
    theirs, ours = (inside(one, LIPS, grow=-2) & ~inside(one, MOUTH, grow=2) for one in (reference, target))
    wanted = hue(colour(reference, theirs))  # its brightness is the target's light's
    before, after = (np.linalg.norm(hue(colour(one, ours)) - wanted) for one in (target, result))
    assert after < 0.45 * before

    changed = change(result, target)
    assert not changed[~inside(target, OVAL, grow=8)].any()
    assert changed[inside(target, FOREHEAD)].mean() < 1
    assert changed[inside(target, LEFT_EYE, RIGHT_EYE, grow=-3)].mean() < 1
    assert changed[inside(target, MOUTH, grow=-4)].mean() < 1
    assert changed[inside(target, LIPS, grow=10) & ~inside(target, LIPS, grow=5)].mean() < 2


@pytest.mark.parametrize("person", ["a", "e"])
def test_eye_shadow_shows_on_light_and_dark_skin(transfer, inside, person, examples):
    target = Image.open(examples / f"{person}.jpg")
    red, green, _ = colour(transfer(examples / "teal.jpg", target).image, lid := inside(target, LID))
    assert green > red and colour(target, lid)[1] < colour(target, lid)[0] - 15


def test_liner_and_its_wing_carry_over(transfer, made_up, target):
    _, transform, face = transfer.analyse(target)
    mesh = transform.to_photo(face.mesh, len(face.pixels))
    x, y = (mesh[33] + 0.25 * (mesh[33] - mesh[133]))[:2].astype(int)  # beyond the eye's outer corner
    before, after = (np.asarray(one)[y - 10 : y + 3, x, 0].min() for one in (Image.open(target), made_up.image))
    assert after < 0.6 * before


def test_a_darker_reference_does_not_recolour_the_skin(transfer, inside, target, examples):
    result = transfer(examples / "e.jpg", target).image
    for outline in (FOREHEAD, CHEEK, [18, 194, 199, 418], [168, 236, 4, 456]):
        where = inside(target, outline)
        assert abs(colour(result, where).mean() - colour(Image.open(target), where).mean()) < 7


@pytest.mark.parametrize("pair", ["ce", "ec", "fa"])
def test_a_bare_reference_gives_exactly_nothing_and_says_so(transfer, examples, pair):
    reference, target = (examples / f"{name}.jpg" for name in pair)
    result = transfer(reference, target)
    assert np.array_equal(result.image, Image.open(target)) and "shows no makeup" in result.warnings[-1]


def test_lipstick_alone_leaves_the_lids_alone(transfer, examples, target, change):
    changed = change(
        transfer(transfer({"lips": "#b01830"}, examples / "c.jpg").image, target).image, Image.open(target)
    )
    assert changed[:290].max() == 0 and changed[310:].max() > 40


@pytest.mark.parametrize("person", ["a", "e"])
def test_a_shade_has_its_colour_on_any_complexion(transfer, inside, examples, person, change):
    target = Image.open(examples / f"{person}.jpg")
    result = transfer({"lips": "#9b1b30", "eyes": "#2a7a3a"}, target).image
    lips = colour(result, inside(target, LIPS, grow=-2) & ~inside(target, MOUTH, grow=2))
    assert np.abs(lips - (0x9B, 0x1B, 0x30)).max() < 35
    red, green, blue = colour(result, inside(target, LID))
    assert green > max(red - 8, blue) and change(result, target)[inside(target, [50, 205, 187])].max() == 0
    charcoal = colour(transfer({"eyes": "#303030"}, target).image, lid := inside(target, LID))
    assert np.ptp(charcoal) < 0.6 * np.ptp(colour(target, lid))


def test_the_finish_sets_the_shine(transfer, inside, target):
    lips = inside(target, LIPS, grow=-3) & ~inside(target, MOUTH, grow=4)
    results = (transfer({"lips": "#9b1b30"}, target, finish=finish).image for finish in ("matte", "satin", "gloss"))
    matte, satin, gloss = (np.quantile(np.asarray(image)[lips][:, 1], 0.98) for image in results)
    assert matte + 3 < satin < gloss - 10


def test_lipstick_is_warm_in_warm_light(transfer, inside, target):
    lips = inside(target, LIPS, grow=-2) & ~inside(target, MOUTH, grow=2)
    warm = (np.asarray(Image.open(target)) * [1, 0.85, 0.6]).astype(np.uint8)
    plain, warmed = (colour(transfer({"lips": "#b040a0"}, one).image, lips) for one in (target, warm))
    assert warmed[2] / warmed[0] < 0.8 * plain[2] / plain[0]


def test_eyes_behind_clear_glasses_get_their_makeup(transfer, whole, inside, target, change):
    face = whole(transfer, target)
    spectacled = wear_glasses(np.random.default_rng(1), face).pixels
    assert (
        transfer.analyzer.parsed_face(spectacled, *transfer.analyzer.find(Photo(spectacled, ""), False))
        .mask(Part.GLASSES)
        .any()
    )
    result = transfer({"eyes": "#2a7a3a"}, spectacled)
    assert change(result.image, spectacled)[inside(target, LID)].mean() > 25 and not result.warnings


@pytest.mark.parametrize(
    ("given", "finish", "said"),
    [
        ("#9b1b30", None, "needs its region"),
        ({"lips": "#9b1b3"}, None, "no colour"),
        ({"lips": "#f00"}, "wet", "matte"),
    ],
)
def test_a_bad_colour_or_finish_is_named(transfer, target, given, finish, said):
    with pytest.raises(OptionError, match=said):
        transfer(given, target, finish=finish)


def test_the_command_takes_a_colour_without_any_reference(transfer, target, tmp_path):
    assert (
        main(["makeup", str(target), "--lips-from", "#9b1b30", "--finish", "gloss", "-o", str(tmp_path / "a.png")]) == 0
    )
    assert np.array_equal(Image.open(tmp_path / "a.png"), transfer({"lips": "#9b1b30"}, target, finish="gloss").image)


def test_a_folder_without_an_estimator_opens_whole_and_borrows_the_bundled_one(
    transfer, tiny_makeup, reference, target, tmp_path, change
):
    """As 0.7.0 wrote it: its network has the same tensors, and its config no `use_fra`."""
    MakeupTransfer(tiny_makeup, transfer.analyzer).save_pretrained(tmp_path)
    config = json.loads((file := tmp_path / "makeup/config.json").read_text())
    file.write_text(json.dumps({key: value for key, value in config.items() if key != "use_fra"}))
    opened = MakeupTransfer.from_pretrained(tmp_path, device="cpu")
    assert opened.network.to_maps.weight.shape[0] == 16 and not (tmp_path / "pigments").exists()
    torch.testing.assert_close(opened.network.state_dict(), tiny_makeup.state_dict(), rtol=0, atol=0)
    assert change(opened(reference, target).image, Image.open(target)).max() > 30


def test_no_strength_gives_the_target_exactly(transfer, reference, target):
    assert np.array_equal(transfer(reference, target, lips=0, eyes=0, skin=0).image, Image.open(target))


@pytest.mark.parametrize("region", ["lips", "eyes", "skin"])
def test_a_strength_scales_its_own_region_alone(made_up, inside, target, region, change):
    areas = {
        "lips": inside(target, LIPS) & ~inside(target, MOUTH),
        "eyes": inside(target, LID),
        "skin": inside(target, [50, 205, 187]),
    }
    bare, own = made_up.adjust(lips=0, eyes=0, skin=0), areas.pop(region)
    changes = [change(bare.adjust(**{region: strength}).image, bare.image) for strength in (0.5, 1, 1.5)]
    assert 1 < changes[0][own].mean() < changes[1][own].mean() < changes[2][own].mean()
    assert all(changes[2][other].mean() < 0.5 for other in areas.values())


def test_adjusting_equals_a_new_call_and_needs_no_model(transfer, made_up, reference, target):
    adjusted = pickle.loads(pickle.dumps(made_up)).adjust(lips=0.4).adjust(eyes=1.3)
    assert adjusted.image == transfer(reference, target, lips=0.4, eyes=1.3).image


def test_a_result_keeps_its_own_copy_of_an_array(transfer, made_up, reference, target):
    array = np.array(Image.open(target))
    result = transfer(reference, array)
    array[:] = 0
    assert result.adjust().image == made_up.image


def test_each_region_follows_its_own_reference(transfer, made_up, reference, target, examples):
    other = examples / "teal.jpg"
    mixed, nose = transfer({"lips": reference, "eyes": other}, target), 310
    assert np.array_equal(np.asarray(mixed.image)[nose:], np.asarray(made_up.adjust(skin=0).image)[nose:])
    assert np.array_equal(np.asarray(mixed.image)[:nose], np.asarray(transfer(other, target, skin=0).image)[:nose])


def test_a_large_photo_keeps_its_finest_texture(transfer, inside, reference, target, change):
    smooth = np.asarray(Image.open(target).resize((1400, 1400)))
    grain = np.indices(smooth.shape[:2]).sum(0) % 2 * 2 - 1
    photo = (smooth + 4 * grain[..., None]).clip(0, 255).astype(np.uint8)
    result, lips = np.asarray(transfer(reference, photo).image), inside(photo, LIPS) & ~inside(photo, MOUTH)
    assert change(result, photo)[lips].mean() > 30
    assert 2 < (result[..., 0] * grain)[lips].mean() < 6


def test_a_tilted_or_mirrored_reference_gives_the_same_look(transfer, made_up, reference, target, change):
    for turned in (ImageOps.mirror(Image.open(reference)), Image.open(reference).rotate(25, Image.Resampling.BICUBIC)):
        assert change(transfer(turned, target).image, made_up.image).mean() < 0.5


def test_a_grey_photo_neither_gets_nor_takes_away_colour(transfer, inside, reference, target):
    assert np.ptp(np.asarray(transfer(reference, Image.open(target).convert("L")).image), axis=-1).max() == 0
    lips, grey = inside(target, LIPS) & ~inside(target, MOUTH), Image.open(reference).convert("L")
    for colourless in (grey, ImageOps.colorize(grey, "#201000", "#fff0d0")):
        red, green, _ = colour(transfer(colourless, target).image, lips)
        was = colour(Image.open(target), lips)
        assert red / green == pytest.approx(was[0] / was[1], rel=0.2)


def test_a_dim_photo_in_pale_colours_is_not_taken_for_a_grey_one(transfer, inside, target):
    dim = ImageEnhance.Color(Image.open(target)).enhance(0.6).point(lambda level: level // 3)
    red, green, _ = colour(transfer({"lips": "#b01030"}, dim).image, inside(target, LIPS) & ~inside(target, MOUTH))
    assert red > 2 * green


def test_lipstick_does_not_glow_in_a_dim_photo(transfer, made_up, inside, reference, target):
    dim = transfer(reference, Image.open(target).point(lambda level: level // 3)).image
    lips = inside(target, LIPS) & ~inside(target, MOUTH)
    assert colour(dim, lips)[0] < 0.6 * colour(made_up.image, lips)[0]


def test_what_covers_the_target_is_not_painted(transfer, reference, target, change):
    covered = Image.open(target)
    covered.paste("#2060c0", (100, 270, 215, 340))
    assert change(transfer(reference, covered, skin=1.5).image, covered)[276:334, 106:209].max() <= 2


@pytest.mark.parametrize("strength", [-0.1, 1.6, float("nan"), "1", None])
def test_a_strength_out_of_range_is_named(transfer, made_up, reference, target, strength):
    with pytest.raises(OptionError, match=r"eyes.*from 0 to 1\.5"):
        transfer(reference, target, eyes=strength)
    with pytest.raises(OptionError, match="skin"):
        made_up.adjust(skin=strength)


def test_a_bad_reference_is_named(transfer, reference, target):
    with pytest.raises(OptionError, match="nose"):
        transfer({"nose": reference}, target)
    with pytest.raises(NoFaceError, match="the reference for the eyes"):
        transfer({"lips": reference, "eyes": Image.new("RGB", (99, 99))}, target)


def test_broken_weights_never_give_a_black_face(reference, target):
    transfer = MakeupTransfer.from_pretrained(device="cpu")
    transfer.network.to_maps.bias.data.fill_(float("nan"))
    with pytest.raises(ModelError, match="not numbers"):
        transfer(reference, target)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.slow
def test_devices_and_precisions_agree(reference, target, made_up, device, dtype, change):
    if not torch.get_device_module(device).is_available():
        pytest.skip(f"no {device} here")
    other = MakeupTransfer.from_pretrained(device=device, dtype=dtype)(reference, target)
    assert change(other.image, made_up.image).mean() < 0.3


def test_adjusting_keeps_the_calls_strength(transfer, reference, target):
    weak = transfer(reference, target, strength=0.5)
    assert weak.adjust(lips=1).image == weak.image
    assert weak.adjust(eyes=0.4).image == transfer(reference, target, eyes=0.4, strength=0.5).image


def test_adjusting_names_an_unknown_region(made_up):
    with pytest.raises(OptionError, match="no strength for mouth"):
        made_up.adjust(mouth=1)
