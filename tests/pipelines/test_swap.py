"""Real swaps with the bundled weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import distance_transform_edt

from rafswap import ModelError, NoFaceError, RAFSwap
from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.geometry.expression import expression_of
from rafswap.geometry.mesh import OVAL, eye_span, polygon_mask


def difference(first, second):
    return np.abs(np.asarray(first).astype(int) - np.asarray(second))


def test_only_the_face_changes(model, result, target, whole):
    changed, mask = difference(result.image, Image.open(target)).any(-1), np.asarray(result.mask)
    assert not changed[mask == 0].any()
    assert changed[mask > 128].mean() > 0.9
    assert 0.08 < (mask > 128).mean() < 0.45  # with what gives way to the jaw and the temples
    mesh = whole(model, target).mesh
    assert not mask[distance_transform_edt(polygon_mask(mesh, 512, OVAL) == 0) > 0.45 * eye_span(mesh)].any()
    assert ((mask > 10) & (mask < 200)).mean() > 0.01  # it is soft


def test_the_face_has_the_sources_mark_in_the_targets_light(model, source, target, face_of):
    _, transform, face = model.analyse(source)
    x, y = transform.to_photo(face.mesh[[50]], len(face.pixels))[0, :2].astype(int)
    spotted = Image.open(source)
    spotted.paste("#301810", (x - 3, y - 3, x + 3, y + 3))
    plain, swapped, original = (
        face_of(model, x) for x in (model(source, target).image, model(spotted, target).image, target)
    )

    x, y = swapped.mesh[50, :2].astype(int)
    darkest = [face.pixels[y - 10 : y + 10, x - 10 : x + 10, 0].min() for face in (plain, swapped)]
    assert darkest[1] < 0.8 * darkest[0]
    tones = [face.pixels[face.parts == Part.SKIN].mean(0) for face in (plain, original)]
    assert np.abs(tones[0] - tones[1]).max() < 8
    assert np.allclose(expression_of(plain.mesh), expression_of(original.mesh), atol=0.04)


def test_a_fringe_stays_behind(model, source, target, face_of, make_guide):
    face, other = face_of(model, source), face_of(model, target)
    fringe = np.indices(face.parts.shape)[0] < face.mesh[[105, 334], 1].min() - 5
    fringed = Face(
        np.where(fringe[..., None], np.uint8(20), face.pixels),
        face.mesh,
        np.where(fringe, np.uint8(Part.HAIR), face.parts),
    )
    guide, _, _, shape = make_guide(fringed, other)
    x, y = shape[[151, 108, 337], :2].astype(int).T
    assert guide.alpha[y, x].max() < 0.05 and np.abs(guide.face - guide.base)[y, x].max() < 0.12


def test_paths_images_and_arrays_give_one_result(model, source, target, result):
    array = np.array(Image.open(target))
    assert model(Image.open(source), array).image == result.image
    assert np.array_equal(array, Image.open(target))
    assert model(str(source), str(target)).image == result.image


@pytest.mark.slow
def test_threads_each_get_their_own_result(model, examples):
    pairs = [(examples / f"{a}.jpg", examples / f"{b}.jpg") for a, b in ("ab", "cd", "ef", "ba")]
    expected = [model(*pair).image for pair in pairs]
    with ThreadPoolExecutor(4) as pool:
        for got, wanted in zip(pool.map(lambda pair: model(*pair).image, pairs * 2), expected * 2, strict=True):
            assert difference(got, wanted).max() <= 1


def test_the_largest_face_is_swapped(model, source, target, examples):
    group = Image.new("RGB", (1000, 520), "grey")
    group.paste(Image.open(examples / "c.jpg").resize((300, 300)))
    group.paste(Image.open(target).resize((420, 420)), (550, 50))
    assert model(source, group).mask.getbbox()[0] > 550


def test_a_small_face_in_a_large_photo_is_found(model, source, target):
    photo = Image.new("RGB", (1600, 1200), "grey")
    photo.paste(Image.open(target).resize((100, 100)), (1200, 300))
    left, top, right, bottom = model(source, photo).mask.getbbox()
    assert 1200 < left < right < 1300 and 300 < top < bottom < 400


@pytest.mark.parametrize("angle", [-20, 40, 180])
def test_a_tilted_face_is_read_as_the_upright_one(model, source, angle, face_of):
    upright, tilted = face_of(model, source), face_of(model, Image.open(source).rotate(angle, Image.Resampling.BICUBIC))
    assert np.abs(tilted.mesh / len(tilted.pixels) - upright.mesh / len(upright.pixels)).mean() < 0.015
    assert difference(tilted.resized(32).pixels, upright.resized(32).pixels).mean() < 10


def test_a_grey_target_stays_grey(model, source, target):
    assert np.ptp(np.asarray(model(source, Image.open(target).convert("L")).image), axis=-1).max() == 0


@pytest.mark.parametrize("size", [(300, 200), (1, 1), (2000, 2)])
@pytest.mark.parametrize("role", ["source", "target"])
def test_a_photo_without_a_face_is_named(model, source, tmp_path, role, size):
    Image.effect_noise(size, 40).save(tmp_path / "beach.png")
    with pytest.raises(NoFaceError, match=rf"No face (found|fits) in the {role} \(beach.png\)"):
        model(**{"source": source, "target": source, role: tmp_path / "beach.png"})


def test_broken_weights_never_give_a_black_face(source, target):
    model = RAFSwap.from_pretrained(device="cpu")
    model.network.generator.to_image.bias.data.fill_(float("nan"))
    with pytest.raises(ModelError, match="not numbers"):
        model(source, target)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.slow
def test_devices_and_precisions_agree(source, target, result, device, dtype):
    if not torch.get_device_module(device).is_available():
        pytest.skip(f"no {device} here")
    other = RAFSwap.from_pretrained(device=device, dtype=dtype)(source, target)
    assert difference(other.image, result.image).mean() < 0.3
