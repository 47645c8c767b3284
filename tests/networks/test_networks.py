import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_map

from rafswap.imaging.colour import from_log
from rafswap.networks.fra import RegionProjector, RegionTokenizer
from rafswap.networks.rafswap.network import GuideMaps
from rafswap.networks.rafswap.stylegan2 import StyledConv, act, low_pass, upsample


def random_inputs(batch):
    torch.manual_seed(1)
    faces, regions = torch.rand(2, batch, 3, 64, 64) * 2 - 1, (torch.rand(2, batch, 4, 64, 64) > 0.7).float()
    return [
        *faces,
        *regions,
        GuideMaps(*-torch.rand(2, batch, 3, 96, 96), *torch.rand(4, batch, 1, 96, 96), torch.rand(batch, 2, 96, 96)),
    ]


@pytest.fixture(params=["tiny_network", "tiny_lite"])
def untrained(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def stirred(untrained):
    """A tiny network, with no weight left at zero."""
    for parameter in untrained.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return untrained.eval()


def test_an_untrained_network_returns_the_guide_at_its_size(untrained):
    inputs = random_inputs(2)
    output = untrained(*inputs)
    assert torch.allclose(output.raw, from_log(inputs[-1].face))
    assert (output.mask <= inputs[-1].support).all()


def test_a_batch_gives_each_pair_what_it_gets_alone(stirred):
    inputs = random_inputs(3)
    together, alone = stirred(*inputs), stirred(*tree_map(lambda x: x[1:2], inputs))
    for batched, single in zip(together[:4], alone[:4], strict=True):
        assert torch.allclose(batched[1:2], single, atol=1e-4)


def test_every_parameter_gets_a_gradient(stirred):
    output = stirred(*random_inputs(4))
    (output.raw * output.mask).sum().backward()
    assert [name for name, parameter in stirred.named_parameters() if parameter.grad is None] == []


def test_a_token_is_its_regions_mean_and_a_hidden_region_is_zero():
    tokenizer, features, regions = RegionTokenizer(5, 6), torch.randn(1, 5, 8, 8), torch.zeros(1, 2, 8, 8)
    regions[0, 0, :2, :3] = 1
    means = torch.stack([features[0, :, :2, :3].mean((1, 2)), torch.zeros(5)])
    assert torch.allclose(tokenizer(features, regions)[0], tokenizer.embed(means), atol=1e-6)


def test_the_projector_writes_only_inside_the_regions():
    features, regions = torch.randn(1, 6, 8, 8), torch.zeros(1, 4, 8, 8)
    regions[0, 2, 3:5, 1:4] = 1
    changed = (RegionProjector(6)(features, regions, torch.randn(1, 4, 6)) != features).any(1)
    assert torch.equal(changed, regions.any(1))


def test_styled_conv_equals_modulating_the_weight():
    layer, x, style = StyledConv(3, 5, 4, 8), torch.randn(1, 3, 8, 8), torch.randn(1, 4)
    weight = layer.scaled() * layer.modulation(style)[..., None, None]
    weight = weight / weight.square().sum((1, 2, 3), keepdim=True).sqrt()
    assert torch.allclose(layer(x, style), act(F.conv2d(x, weight, padding=1)), atol=1e-5)


@pytest.mark.parametrize(
    "part",
    [
        "encoder.stem",
        "fusion.fra.tokenizers.0",
        "fusion.fra.transformer.0.merge",
        "fusion.fra.projectors.1.value",
        "fusion.fra_sketch.draw",
        "fusion.sfa.mlp",
        "fusion.sfa_sketch.draw",
        "fusion.style_heads.4",
        "generator.conv",
        "mask_predictor.bottlenecks.2",
    ],
)
@pytest.mark.slow
def test_each_part_of_the_bundled_network_affects_the_result(model, source, target, part, make_guide):
    first, second = (model.analyse(source, "source"), model.analyse(target, "target"))
    guide = make_guide(first.face, second.face).guide
    raw, mask, _ = model.renderer.generate(model.encode(first.face).identity, second.face, guide)
    with model.network.get_submodule(part).register_forward_hook(lambda _, __, output: 0 * output):
        other_raw, other_mask, _ = model.renderer.generate(model.encode(first.face).identity, second.face, guide)
    assert max(abs(raw.astype(int) - other_raw).max(), 255 * abs(mask - other_mask).max()) >= 2


def test_upsampling_is_stylegan2s_at_the_edges_too():
    x = torch.randn(1, 3, 5, 5)
    assert torch.allclose(upsample(x), F.conv_transpose2d(x, low_pass(x), stride=2, padding=1, groups=3), atol=1e-6)


@torch.no_grad()
def test_large_styles_do_not_overflow_half_precision():
    torch.manual_seed(0)
    layer, x, style = StyledConv(8, 8, 4, 8), 300 * torch.randn(2, 8, 8, 8), 1000 * torch.randn(2, 4)
    exact = layer(x, style)
    assert (layer.half()(x.half(), style.half()) - exact).abs().max() < 0.005 * exact.abs().max()
