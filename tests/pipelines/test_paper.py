import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from rafswap import ModelError, NudityError, OptionError, RAFSwap
from rafswap.analysis.parts import Part, regions_of
from rafswap.cli import main
from rafswap.geometry.mesh import five_points
from rafswap.imaging.arrays import to_tensor
from rafswap.swap.inputs import PAPER_REGION_STRIDE
from rafswap.swap.renderers.base import network_inputs
from rafswap.swap.renderers.painted import paper_mask

ABLATIONS = {
    "no FRA": {"use_fra": False},
    "no SFA": {"use_sfa": False},
    "no FMP": {"use_fmp": False},
    "AdaIN": {"use_fra": False, "use_sfa": False, "use_adain": True, "use_fmp": False},
    "non-local": {"use_non_local": True},
    **{f"{layers} layers": {"layers": layers} for layers in range(4)},
}


@pytest.fixture(scope="module")
def paper(model, tiny_paper):
    return RAFSwap(tiny_paper(), model.analyzer)


@pytest.fixture
def scene(target):
    """A tilted portrait, off the centre of a wide photo."""
    photo = Image.new("RGB", (1300, 800), "teal")
    photo.paste(Image.open(target).rotate(15, Image.Resampling.BICUBIC, fillcolor="teal"), (650, 150))
    return photo


def random_inputs(batch):
    torch.manual_seed(1)
    parts = F.one_hot(torch.randint(6, (2, batch, 16, 16)))[..., :4].movedim(-1, 2).float()
    return [*(torch.rand(2, batch, 3, 64, 64) * 2 - 1), *parts]


@pytest.mark.parametrize("changes", ABLATIONS.values(), ids=ABLATIONS)
@pytest.mark.slow
def test_an_ablation_hears_the_source_learns_and_reloads(changes, model, source, target, tmp_path, tiny_paper):
    network, inputs = tiny_paper(**changes).eval(), random_inputs(2)
    output = network(*inputs)
    assert (output.raw - network(inputs[0].flip(0), *inputs[1:]).raw).abs().max() > 1e-4
    assert bool((output.mask == 1).all()) is not changes.get("use_fmp", True)
    (output.raw.mean() + output.mask.mean()).backward()
    assert [name for name, parameter in network.named_parameters() if parameter.grad is None] == []

    RAFSwap(network, model.analyzer).save_pretrained(tmp_path)
    opened = RAFSwap.from_pretrained(tmp_path, device="cpu")
    assert torch.allclose(opened.network(*(x[:1] for x in inputs)).raw, output.raw[:1], atol=1e-4)
    assert len(opened(source, target).attention) == changes.get("layers", changes.get("use_fra", 1))


def test_a_network_that_ignores_the_source_is_refused(tiny_paper):
    with pytest.raises(ModelError, match="nothing of the source"):
        tiny_paper(use_fra=False, use_sfa=False)


def test_one_source_serves_a_batch_of_targets(tiny_paper):
    network, (source, targets, source_regions, regions) = tiny_paper().eval(), random_inputs(3)
    with torch.no_grad():
        reused = network.swap(network.read(source[:1], source_regions[:1]), targets, regions)
    plain = network(source[[0, 0, 0]], targets, source_regions[[0, 0, 0]], regions)
    assert torch.allclose(reused.raw, plain.raw, atol=1e-4)


def test_the_head_is_framed_as_ffhq_is(paper, scene):
    _, _, head = paper.analyse(scene)
    left, right, nose, *mouth = five_points(head.mesh)
    eyes, across = (left + right) / 2, right - left
    down = np.mean(mouth, 0) - eyes
    assert np.allclose(eyes + 0.1 * down, 32, atol=0.01) and abs(across[1] - down[0]) < 0.01
    assert max(2 * np.hypot(*across), 1.8 * np.hypot(*down)) == pytest.approx(32, abs=0.01)
    assert head.parts[int(nose[1]), int(nose[0])] == Part.NOSE
    lips, noses, brows, lids = (np.nonzero(region)[0].mean() for region in regions_of(head.parts))
    assert np.array_equal(
        network_inputs(paper.network, head, PAPER_REGION_STRIDE)[1][0], regions_of(head.parts)[:, 2::4, 2::4]
    )
    assert brows <= lids < noses < lips


def test_a_swap_changes_the_head_and_nothing_else(paper, source, scene):
    result = paper(source, scene)
    changed = (np.asarray(result.image) != np.asarray(scene)).any(-1)
    assert changed[300:500, 800:1000].mean() > 0.5
    assert not changed[np.asarray(result.mask) == 0].any() and not changed[:, :500].any()


def test_a_generator_that_repaints_the_target_gives_the_photo_back(model, source, scene, tiny_paper, monkeypatch):
    monkeypatch.setattr("rafswap.pipelines.swapper.with_watermark", lambda face, _: face)
    copier = RAFSwap(tiny_paper(use_fmp=False), model.analyzer)
    _, transform, _ = copier.analyse(scene)
    painted = to_tensor(transform.crop(np.asarray(scene), 1024, cv2.INTER_CUBIC))[None]
    copier.network.generator.register_forward_hook(lambda _, __, output: (painted, output[1]))
    result = copier(source, scene)
    assert np.abs(np.asarray(result.image).astype(int) - scene)[np.asarray(result.mask) == 255].mean() < 1


def test_the_mask_is_dilated_and_closes_at_the_crops_edge():
    dot = np.zeros((64, 64), np.float32)
    dot[30, 30] = 1
    assert paper_mask(dot, 64).sum() == 9
    opened = paper_mask(np.ones((64, 64), np.float32), 256)
    assert opened[16:-16, 16:-16].min() == 1 and opened[0].max() == opened[:, -1].max() == 0


def test_a_grey_target_stays_grey(paper, source, target):
    assert np.ptp(np.asarray(paper(source, Image.open(target).convert("L")).image), axis=-1).max() == 0


def test_the_command_marks_and_refuses_as_for_lite(paper, source, target, flagged, tmp_path, capsys, is_marked):
    paper.save_pretrained(tmp_path / "model")
    options = ["-o", str(tmp_path / "swap.png"), "--model", str(tmp_path / "model")]
    assert main(["swap", str(source), str(flagged), *options]) == 1 and "nudity" in capsys.readouterr().err
    assert main(["swap", str(source), str(target), *options]) == 0
    assert is_marked(tmp_path / "swap.png")


@pytest.mark.parametrize("kind", ["model", "paper"])
def test_a_prepared_source_gives_the_same_swap_and_is_not_encoded_again(
    kind, request, source, target, change, is_rounding
):
    swapper = request.getfixturevalue(kind)
    prepared, batches = swapper.prepare(source), []
    with swapper.network.encoder.register_forward_hook(lambda _, given, __: batches.append(len(given[0]))):
        reused = swapper(prepared, target)
    assert batches == [2 if kind == "model" else 1]  # lite also encodes the mirror image
    assert is_rounding(change(reused.image, swapper(source, target).image))


def test_a_prepared_source_keeps_the_safeguards_and_its_model(model, paper, source, target, flagged):
    with pytest.raises(NudityError):
        paper.prepare(flagged)
    with pytest.raises(NudityError):
        paper(paper.prepare(source), flagged)
    with pytest.raises(OptionError, match="another model"):
        model(paper.prepare(source), target)


def test_the_regions_pictures_show_each_face_with_its_lips_tinted(model, source, target, result):
    for picture, portrait in zip(
        (result.source_regions, result.target_regions),
        (model.analyse(source, "source"), model.analyse(target, "target")),
        strict=True,
    ):
        face = portrait.face.resized(256)
        tinted = (np.asarray(picture) != face.pixels).any(-1)
        assert tinted[face.parts == Part.LIPS].all() and not tinted[face.parts == Part.SKIN].any()


def test_the_attention_is_the_sources_alone(model, source, target, result):
    assert result.attention.shape == (1, 4, 12, 12) and np.allclose(result.attention.sum(-1), 1)
    assert np.array_equal(model(source, source).attention, result.attention)
    assert not np.allclose(model(target, target).attention, result.attention, atol=1e-3)
