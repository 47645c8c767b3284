"""Each shortcut gives the numbers of the plain layer."""

import pytest
import torch
import torch.nn.functional as F

from rafswap.networks.rafswap.generator import Block
from rafswap.networks.rafswap.mask import Merge
from rafswap.networks.rafswap.network import PARTS, SwapNetwork
from rafswap.networks.rafswap.shortcuts.convolutions import convolve
from rafswap.networks.rafswap.shortcuts.layers import FastMerge, apply_shortcuts


@torch.no_grad()
def test_bands_join_without_a_seam():
    torch.manual_seed(0)
    block, x, styles = Block(4, 3, 5, 200, 3), torch.randn(1, 4, 100, 100), torch.randn(1, 3, 5)
    apply_shortcuts(block)
    for layer in (block.up, block.conv):
        layer.noise_gain += 0.5
        layer.bias += 0.2
    detail, layers = block(x.expand(2, -1, -1, -1), styles.expand(2, -1, -1), None, [0, 1])
    whole = detail[:1], {layer: value[:1] for layer, value in layers.items()}
    torch.testing.assert_close(block.in_bands(x, styles, [0, 1]), whole, atol=1e-4, rtol=0)


def test_merging_equals_convolving_the_enlarged_maps():
    torch.manual_seed(0)
    merge, maps = Merge(12, 5, 3, bias=0.3), [torch.randn(2, 2, size, size) for size in (2, 4, 4, 8, 16, 32)]
    plain = merge(maps)
    apply_shortcuts(merge)
    assert type(merge) is FastMerge and torch.allclose(merge(maps), plain, atol=1e-5)


@pytest.mark.parametrize(("height", "width", "stride"), [(16, 16, 1), (70, 32, 1), (5, 7, 1), (8, 8, 2), (2, 2, 2)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_shortcut_is_a_convolution(height, width, stride, layout, monkeypatch):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 300, height, width), torch.randn(260, 300, 3, 3) / 52, torch.randn(260)
    plain = F.conv2d(x, weight, bias, stride, 1)
    monkeypatch.delattr(F, "conv2d")  # so that falling back on it fails
    assert torch.allclose(convolve(x, weight.contiguous(memory_format=layout), bias, stride), plain, atol=2e-5)


@torch.no_grad()
def test_the_network_with_shortcuts_equals_the_plain_one(tiny_paper):
    fast = tiny_paper().eval()
    configs = {
        name: {key: value for key, value in part.config.items() if key[0] != "_"}
        for name, part in fast.named_children()
    }
    plain = SwapNetwork(**{name: kind(**configs[name]) for name, kind in PARTS.items()}).eval()
    plain.load_state_dict(fast.state_dict())
    inputs = [*torch.rand(2, 1, 3, 64, 64), *(torch.rand(2, 1, 4, 16, 16) > 0.8).float()]
    assert fast.read(*inputs[::2]).filters and not plain.read(*inputs[::2]).filters
    torch.testing.assert_close(fast(*inputs)[:3], plain(*inputs)[:3], atol=1e-4, rtol=0)
