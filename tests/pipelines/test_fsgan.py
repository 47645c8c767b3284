"""FSGAN: its networks as the supplement has them, its losses, and swaps with the bundled weights."""

import pickle

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from rafswap import FSGAN, ModelError, RAFSwap, SwapResult
from rafswap.cli import main
from rafswap.geometry.mesh import BROWS, LIPS, MOUTH, polygon_mask
from rafswap.hub import folders
from rafswap.networks.fsgan.generators import Completer
from rafswap.networks.fsgan.pix2pix import Bottleneck
from rafswap.swap.config import ConfidenceConfig
from rafswap.swap.reenact import mesh_warp


@pytest.fixture(scope="module")
def swapped(fsgan, source, target):
    return fsgan(source, target)


@pytest.mark.parametrize(
    ("part", "blocks", "enhancer_blocks"),
    [("reenactor", [2, 2, 3], 2), ("completer", [2, 2, 3], 2), ("blender", [1, 1, 1], 1)],
)
def test_the_bundled_generators_are_the_supplements(fsgan, part, blocks, enhancer_blocks):
    def count(module, kind=Bottleneck):
        return sum(isinstance(layer, kind) for layer in module.modules())

    enhancer = fsgan.network[part].change.enhancer
    assert [count(level) for level in enhancer.submodule.down] == blocks
    assert (count(enhancer.up), count(enhancer, torch.nn.ConvTranspose2d)) == (enhancer_blocks, 0)


def test_a_soft_source_gets_its_targets_grain(fsgan, source, target):
    soft, pixels = cv2.GaussianBlur(np.asarray(Image.open(source)), (0, 0), 1.2), np.asarray(Image.open(target))
    grainy = (pixels + np.random.default_rng(0).normal(0, 4, (512, 512, 1))).clip(0, 255).astype(np.uint8)
    swapped = fsgan(soft, grainy)
    ours, theirs = (
        np.abs(cv2.Laplacian(np.asarray(x)[..., 1], cv2.CV_32F))[np.asarray(swapped.mask) > 250].mean()
        for x in (swapped.image, grainy)
    )
    assert 0.55 < ours / theirs < 1.3


@pytest.mark.parametrize("part", list(FSGAN.PARTS))
@pytest.mark.slow
def test_each_bundled_generator_affects_the_result(fsgan, source, target, part, change, painted, whole):
    hidden = painted(whole(fsgan, source), BROWS, (20, 90, 60), (25, 90))
    with fsgan.network[part].change.register_forward_hook(lambda _, __, output: 0 * output):
        without = fsgan(hidden, target)
    assert change(fsgan(hidden, target).image, without.image).max() >= 4


def test_gc_changes_nothing_that_is_known():
    torch.manual_seed(0)
    completer, (composite, average) = Completer(size=32, width=4), torch.rand(2, 2, 3, 50, 50)
    torch.nn.init.normal_(completer.change.output.weight)
    known = (torch.rand(2, 1, 50, 50) > 0.5).float()
    changed = (completer(composite, average, known, torch.ones_like(known)) != composite).any(1, keepdim=True)
    assert torch.equal(changed, known == 0)


def test_a_warp_to_another_mesh_and_back_gives_the_face_again(fsgan, source, target, change):
    face, other = (
        portrait.face.resized(256) for portrait in (fsgan.analyse(source, "source"), fsgan.analyse(target, "target"))
    )
    there = mesh_warp(face, other.mesh, 256, ConfidenceConfig()).face
    back = mesh_warp(there, face.mesh, 256, ConfidenceConfig())
    assert change(back.face.pixels, face.pixels)[back.seen > 0.9].mean() < 4
    assert change(there.pixels, face.pixels)[back.seen > 0.9].mean() > 8


def test_the_result_is_a_swaps_and_only_the_face_changes(swapped, fsgan, target, change):
    changed, mask = change(swapped.image, Image.open(target)) > 0, np.asarray(swapped.mask)
    assert type(swapped) is SwapResult and swapped.warnings == [] and not len(swapped.attention)
    assert not changed[mask == 0].any() and changed[mask > 128].mean() > 0.9 and (mask > 128).mean() > 0.1
    tones = [np.asarray(image)[mask > 128].mean(0) for image in (swapped.image, Image.open(target))]
    assert np.abs(tones[0] - tones[1]).max() < 20


def test_the_sources_mark_lands_on_its_place_and_the_targets_teeth_stay(fsgan, source, target, change, whole):
    first, second = whole(fsgan, source), whole(fsgan, target)
    spotted = cv2.circle(first.pixels.copy(), first.mesh[50, :2].astype(int).tolist(), 3, (48, 24, 16), -1)
    plain, marked = (fsgan(pixels, second.pixels) for pixels in (first.pixels, spotted))
    spot = np.unravel_index(change(plain.image, marked.image).argmax(), (512, 512))
    assert np.linalg.norm(spot[::-1] - second.mesh[50, :2]) < 5
    teeth = cv2.erode(polygon_mask(second.mesh, 512, MOUTH), np.ones((7, 7))) > 0
    assert teeth.sum() > 50 and change(plain.image, second.pixels)[teeth].max() <= 2


def test_the_stages_are_marked_also_after_pickling(swapped, result, tmp_path, is_marked):
    assert list(swapped.stages) == ["segmented", "reenacted", "completed", "blended"] and result.stages == {}
    for stage in pickle.loads(pickle.dumps(swapped)).stages.values():
        stage.save(tmp_path / "stage.png")
        assert is_marked(tmp_path / "stage.png") and stage.size == swapped.raw.size


def test_it_takes_the_same_choices(fsgan, source, target, group, swapped, change, whole, within):
    assert not change(fsgan(source, target, strength=0).image, Image.open(target)).any()
    assert fsgan(fsgan.prepare([source]), target).image == swapped.image
    lips, eyes_only = polygon_mask(whole(fsgan, target).mesh, 512, LIPS) > 0, fsgan(source, target, regions="eyes")
    assert eyes_only.mask.getbbox() and not np.asarray(eyes_only.mask)[lips].any()
    mask = fsgan({0: source, 2: target}, group).mask
    assert [bool(within(mask, face.box).any()) for face in fsgan.detect(group)] == [True, False, True]


def test_a_grey_target_stays_grey(fsgan, source, target):
    assert np.ptp(np.asarray(fsgan(source, Image.open(target).convert("L")).image), axis=-1).max() == 0


def test_a_saved_model_stands_alone_and_is_not_taken_for_rafswap(fsgan, source, target, swapped, tmp_path, monkeypatch):
    fsgan.save_pretrained(tmp_path)
    monkeypatch.setattr(folders, "BUNDLED_MODELS", {})
    assert FSGAN.from_pretrained(tmp_path, device="cpu")(source, target).image == swapped.image
    with pytest.raises(ModelError, match="not a RAFSwap model"):
        RAFSwap.from_pretrained(tmp_path)


def test_the_command_takes_it_by_name_unless_a_folder_has_that_name(
    model, source, target, swapped, result, tmp_path, monkeypatch, holds
):
    monkeypatch.chdir(tmp_path)
    command = ["swap", str(source), str(target), "-o", "out.png", "--model", "fsgan", "--device", "cpu"]
    assert main(command) == 0 and holds("out.png", swapped)
    model.save_pretrained("fsgan")
    assert main(command) == 0 and holds("out.png", result)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.slow
def test_devices_and_precisions_agree(source, target, swapped, device, dtype, change):
    if not torch.get_device_module(device).is_available():
        pytest.skip(f"no {device} here")
    assert change(FSGAN.from_pretrained(device=device, dtype=dtype)(source, target).image, swapped.image).mean() < 0.5
