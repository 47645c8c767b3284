"""How the source's identity reaches `lite`'s result: the recogniser, the sketches, and how both are trained."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import EXAMPLES
from PIL import Image, ImageOps
from test_swap import face_of

from rafswap.arrays import planes
from rafswap.faces.chart import layout
from rafswap.faces.guide import make_guide
from rafswap.faces.mesh import five_points
from rafswap.faces.warp import centres
from rafswap.networks.sketch import Sketch
from rafswap.training.encoder import bent
from rafswap.training.muon import Muon, orthogonalised

PEOPLE = [EXAMPLES / f"{name}.jpg" for name in "abcdef"]
FLAT_CHART = planes(*centres(32) / 32)[None]


def identity(model, picture):
    return F.normalize(model.prepare(picture).encoded[0].identity.overall)[0]


def test_the_encoder_knows_each_person_in_a_mirror_and_in_grey(model):
    known = torch.stack([identity(model, path) for path in PEOPLE])
    seen = torch.stack([identity(model, ImageOps.mirror(Image.open(path)).convert("L")) for path in PEOPLE])
    likeness = seen @ known.T
    assert likeness.diagonal().min() > likeness.fill_diagonal_(0).max() + 0.1


@pytest.mark.parametrize("branch", ["fra_sketch", "sfa_sketch"])
def test_each_sketch_brings_the_result_nearer_to_the_source(model, branch):
    def likeness():
        return np.mean([identity(model, model(a, b).image) @ identity(model, a) for a, b in pairwise(PEOPLE)])

    whole = likeness()
    with model.network.fusion.get_submodule(branch).draw.register_forward_hook(lambda _, __, output: 0 * output):
        assert likeness() < whole - 0.005


def test_a_sketch_is_the_same_in_a_mirror():
    torch.manual_seed(0)
    sketch = Sketch(5, 4, cells=8)
    torch.nn.init.normal_(sketch.draw.weight)
    maps = sketch(torch.randn(1, 5), torch.randn(1, 5), FLAT_CHART).maps[0]
    assert maps.abs().mean() > 0.1
    torch.testing.assert_close(maps.flip(2), maps * torch.tensor([1, -1, 1])[:, None, None])


def test_fra_draws_only_near_the_regions_and_sfa_anywhere(tiny_sketcher):
    fusion, regions = tiny_sketcher.fusion, torch.zeros(1, 4, 64, 64)
    regions[:, 0, 44:52, 24:40] = 1
    for sketch in (fusion.sfa_sketch, fusion.fra_sketch):
        torch.nn.init.normal_(sketch.draw.weight)
    source, draft = torch.randn(2, 1, 3, 64, 64)
    read = tiny_sketcher.eval().read(source, regions)
    broad, fine = (one.maps[0, 0] for one in fusion.sketch(read, tiny_sketcher.encode(draft), regions, FLAT_CHART))
    assert broad.all() and fine[22:26, 12:20].all() and not fine[:18].any()


def test_the_guides_chart_follows_the_faces_shape(model, source, target):
    face, other = face_of(model, source), face_of(model, target)
    x, y = other.mesh[spots := [4, 50, 105, 152, 291], :2].astype(int).T
    assert np.abs(make_guide(face, other, other.mesh).chart[:, y, x].T - layout()[spots, :2]).max() < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_bent_faces_mesh_moves_with_its_pixels(model, source, seed):
    face = face_of(model, source)
    moved = bent(np.random.default_rng(seed), face)
    ((_, frame, read),) = model.analyse({"face": moved.pixels})
    seen = five_points(frame.to_photo(read.mesh, len(read.pixels)))
    stale, error = (np.abs(five_points(one.mesh) - seen).mean() for one in (face, moved))
    assert error < 0.7 * stale


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_muons_step_is_about_as_long_in_every_direction(shape):
    torch.manual_seed(0)
    gradient = torch.randn(shape) * torch.logspace(0, -1, shape[1]) * torch.logspace(0, -1, shape[0])[:, None]
    step = orthogonalised(gradient)
    assert torch.linalg.cond(step) < 2 < 5 < torch.linalg.cond(gradient) and (step * gradient).sum() > 0


def test_muon_leaves_unmarked_groups_to_adamw():
    torch.manual_seed(0)
    weights, gradient = [torch.ones(4, 6, requires_grad=True) for _ in range(3)], torch.randn(4, 6)
    for weight in weights:
        weight.grad = gradient.clone()
    Muon([{"params": weights[:1], "orthogonal": True}, {"params": weights[1:2]}]).step()
    torch.optim.AdamW(weights[2:]).step()
    assert torch.equal(weights[1], weights[2]) and not torch.allclose(weights[0], weights[2])
