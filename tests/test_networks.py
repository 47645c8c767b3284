import pytest
import torch
import torch.nn.functional as F

from rafswap.faces.guide import make_guide
from rafswap.networks.fra import RegionProjector, RegionTokenizer
from rafswap.networks.retouch import from_log
from rafswap.networks.stylegan2 import StyledConv, act


def random_inputs(batch):
    torch.manual_seed(1)
    faces, regions = torch.rand(2, batch, 3, 64, 64) * 2 - 1, (torch.rand(2, batch, 4, 64, 64) > 0.7).float()
    return [*faces, *regions, torch.cat([-torch.rand(batch, 6, 96, 96), torch.rand(batch, 5, 96, 96)], 1)]


@pytest.fixture(params=["tiny_network", "tiny_sketcher"])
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
    assert torch.allclose(output.raw, from_log(inputs[-1][:, :3]))
    assert (output.mask <= inputs[-1][:, 7:8]).all()


def test_a_batch_gives_each_pair_what_it_gets_alone(stirred):
    inputs = random_inputs(3)
    together, alone = stirred(*inputs), stirred(*(x[1:2] for x in inputs))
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
def test_each_part_of_the_bundled_network_affects_the_result(model, source, target, part):
    giver, taker = model.analyse({"source": source, "target": target})
    guide = make_guide(giver.face, taker.face, taker.face.mesh)
    raw, mask, _ = model.generate(model.encode(giver.face).identity, taker.face, guide)
    with model.network.get_submodule(part).register_forward_hook(lambda _, __, output: 0 * output):
        other_raw, other_mask, _ = model.generate(model.encode(giver.face).identity, taker.face, guide)
    assert max(abs(raw.astype(int) - other_raw).max(), 255 * abs(mask - other_mask).max()) >= 2
