import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import ABLATIONS, tiny_paper
from PIL import Image
from test_safeguards import SOURCE_TYPE, source_type

from rafswap import ModelError, NudityError, OptionError, RAFSwap
from rafswap.arrays import to_tensor
from rafswap.cli import main
from rafswap.faces.mesh import five_points
from rafswap.faces.parts import Part, regions_of
from rafswap.faces.paste import paper_mask
from rafswap.networks.generator import Block
from rafswap.networks.mask import Merge
from rafswap.networks.shortcuts import convolve
from rafswap.networks.stylegan2 import StyledConv, low_pass, upsample


@pytest.fixture(scope="module")
def paper(model):
    return RAFSwap(tiny_paper(), model.reader, model.detector)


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
def test_an_ablation_hears_the_source_learns_and_reloads(changes, model, source, target, tmp_path):
    network, inputs = tiny_paper(**changes).eval(), random_inputs(2)
    output = network(*inputs)
    assert (output.raw - network(inputs[0].flip(0), *inputs[1:]).raw).abs().max() > 1e-4
    assert bool((output.mask == 1).all()) is not changes.get("use_fmp", True)
    (output.raw.mean() + output.mask.mean()).backward()
    assert [name for name, parameter in network.named_parameters() if parameter.grad is None] == []

    RAFSwap(network, model.reader, model.detector).save_pretrained(tmp_path)
    opened = RAFSwap.from_pretrained(tmp_path, device="cpu")
    assert torch.allclose(opened.network(*(x[:1] for x in inputs)).raw, output.raw[:1], atol=1e-4)
    assert len(opened(source, target).attention) == changes.get("layers", changes.get("use_fra", 1))


def test_a_network_that_ignores_the_source_is_refused():
    with pytest.raises(ModelError, match="nothing of the source"):
        tiny_paper(use_fra=False, use_sfa=False)


def test_one_source_serves_a_batch_of_targets():
    network, (source, targets, source_regions, regions) = tiny_paper().eval(), random_inputs(3)
    with torch.no_grad():
        reused = network.swap(network.read(source[:1], source_regions[:1]), targets, regions)
    plain = network(source[[0, 0, 0]], targets, source_regions[[0, 0, 0]], regions)
    assert torch.allclose(reused.raw, plain.raw, atol=1e-4)


@pytest.mark.parametrize(("height", "width", "stride"), [(16, 16, 1), (70, 32, 1), (5, 7, 1), (8, 8, 2), (2, 2, 2)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_shortcut_is_a_convolution(height, width, stride, layout):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 300, height, width), torch.randn(130, 300, 3, 3) / 52, torch.randn(130)
    quick = convolve(x, weight.contiguous(memory_format=layout), bias, stride)
    assert torch.allclose(quick, F.conv2d(x, weight, bias, stride, 1), atol=2e-5)


@torch.no_grad()
def test_bands_join_without_a_seam():
    torch.manual_seed(0)
    block, x, styles = Block(4, 3, 5, 200, 3), torch.randn(1, 4, 100, 100), torch.randn(1, 3, 5)
    for layer in (block.up, block.conv):
        layer.noise_gain += 0.5
        layer.bias += 0.2
    detail, layers = block(x.expand(2, -1, -1, -1), styles.expand(2, -1, -1), None, [0, 1])
    whole = detail[:1], {layer: value[:1] for layer, value in layers.items()}
    torch.testing.assert_close(block.in_bands(x, styles, [0, 1]), whole, atol=1e-4, rtol=0)


def test_merging_equals_convolving_the_enlarged_maps():
    torch.manual_seed(0)
    merge, maps = Merge(12, 5, 3, bias=0.3), [torch.randn(2, 2, size, size) for size in (2, 4, 4, 8, 16, 32)]
    enlarged = torch.cat([F.interpolate(x, 32) for x in maps], 1)
    assert torch.allclose(merge(maps), F.conv2d(enlarged, merge.scaled(), merge.bias, padding=1), atol=1e-5)


def test_upsampling_is_stylegan2s_at_the_edges_too():
    x = torch.randn(1, 3, 5, 5)
    assert torch.allclose(upsample(x), F.conv_transpose2d(x, low_pass(x), stride=2, padding=1, groups=3), atol=1e-6)


@torch.no_grad()
def test_large_styles_do_not_overflow_half_precision():
    torch.manual_seed(0)
    layer, x, style = StyledConv(8, 8, 4, 8), 300 * torch.randn(2, 8, 8, 8), 1000 * torch.randn(2, 4)
    exact = layer(x, style)
    assert (layer.half()(x.half(), style.half()) - exact).abs().max() < 0.005 * exact.abs().max()


def test_the_head_is_framed_as_ffhq_is(paper, scene):
    ((_, _, head),) = paper.analyse({"target": scene})
    left, right, nose, *mouth = five_points(head.mesh)
    eyes, across = (left + right) / 2, right - left
    down = np.mean(mouth, 0) - eyes
    assert np.allclose(eyes + 0.1 * down, 32, atol=0.01) and abs(across[1] - down[0]) < 0.01
    assert max(2 * np.hypot(*across), 1.8 * np.hypot(*down)) == pytest.approx(32, abs=0.01)
    assert head.parts[int(nose[1]), int(nose[0])] == Part.NOSE
    lips, noses, brows, lids = (np.nonzero(region)[0].mean() for region in regions_of(head.parts))
    assert np.array_equal(paper.inputs(head)[1][0], regions_of(head.parts)[:, 2::4, 2::4])
    assert brows <= lids < noses < lips


def test_a_swap_changes_the_head_and_nothing_else(paper, source, scene):
    result = paper(source, scene)
    changed = (np.asarray(result.image) != np.asarray(scene)).any(-1)
    assert changed[300:500, 800:1000].mean() > 0.5
    assert not changed[np.asarray(result.mask) == 0].any() and not changed[:, :500].any()


def test_a_generator_that_repaints_the_target_gives_the_photo_back(model, source, scene):
    copier = RAFSwap(tiny_paper(use_fmp=False), model.reader, model.detector)
    ((_, frame, _),) = copier.analyse({"target": scene})
    painted = to_tensor(frame.crop(np.asarray(scene), 1024, cv2.INTER_CUBIC))[None]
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


def test_the_command_marks_and_refuses_as_for_lite(paper, source, target, flagged, tmp_path, capsys):
    paper.save_pretrained(tmp_path / "model")
    options = ["-o", str(tmp_path / "swap.png"), "--model", str(tmp_path / "model")]
    assert main(["swap", str(source), str(flagged), *options]) == 1 and "nudity" in capsys.readouterr().err
    assert main(["swap", str(source), str(target), *options]) == 0
    assert source_type(tmp_path / "swap.png") == SOURCE_TYPE


@pytest.mark.parametrize("kind", ["model", "paper"])
def test_a_prepared_source_gives_the_same_swap_and_is_not_encoded_again(kind, request, source, target):
    swapper = request.getfixturevalue(kind)
    prepared, faces = swapper.prepare(source), []
    with swapper.network.encoder.register_forward_hook(lambda _, given, __: faces.extend(given[0])):
        reused = swapper(prepared, target)
    assert len(faces) == 1 and reused.image == swapper(source, target).image


def test_a_prepared_source_keeps_the_safeguards_and_its_model(model, paper, source, target, flagged):
    with pytest.raises(NudityError):
        paper.prepare(flagged)
    with pytest.raises(NudityError):
        paper(paper.prepare(source), flagged)
    with pytest.raises(OptionError, match="another model"):
        model(paper.prepare(source), target)


def test_the_regions_pictures_show_each_face_with_its_lips_tinted(model, source, target, result):
    for picture, portrait in zip(
        (result.source_regions, result.target_regions), model.analyse({"source": source, "target": target}), strict=True
    ):
        face = portrait.face.resized(256)
        tinted = (np.asarray(picture) != face.pixels).any(-1)
        assert tinted[face.parts == Part.LIPS].all() and not tinted[face.parts == Part.SKIN].any()


def test_the_attention_is_the_sources_alone(model, source, target, result):
    assert result.attention.shape == (1, 4, 12, 12) and np.allclose(result.attention.sum(-1), 1)
    assert np.array_equal(model(source, source).attention, result.attention)
    assert not np.allclose(model(target, target).attention, result.attention, atol=1e-3)
