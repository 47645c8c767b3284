"""How the source's identity reaches `lite`'s result: the recogniser and the identity residuals."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps

from rafswap.geometry.uv import uv_layout
from rafswap.geometry.warp import centres
from rafswap.imaging.arrays import planes
from rafswap.networks.rafswap.identity_residual import IdentityResidual

FLAT_UV = planes(*centres(32) / 32)[None]


@pytest.fixture(scope="module")
def people(examples):
    return [examples / f"{name}.jpg" for name in "abcdef"]


def identity(model, picture):
    return F.normalize(model.prepare(picture).encoded[0].identity.overall)[0]


def test_the_encoder_knows_each_person_in_a_mirror_and_in_grey(model, people):
    known = torch.stack([identity(model, path) for path in people])
    seen = torch.stack([identity(model, ImageOps.mirror(Image.open(path)).convert("L")) for path in people])
    likeness = seen @ known.T
    assert likeness.diagonal().min() > likeness.fill_diagonal_(0).max() + 0.1


@pytest.mark.parametrize("branch", ["fra_sketch", "sfa_sketch"])
@pytest.mark.slow
def test_each_residual_brings_the_result_nearer_to_the_source(model, branch, people):
    def likeness():
        return np.mean([identity(model, model(a, b).image) @ identity(model, a) for a, b in pairwise(people)])

    whole = likeness()
    with model.network.fusion.get_submodule(branch).draw.register_forward_hook(lambda _, __, output: 0 * output):
        assert likeness() < whole - 0.005


def test_a_face_and_its_mirror_image_have_one_identity(tiny_lite):
    faces, regions = torch.randn(1, 3, 64, 64), torch.rand(1, 4, 64, 64)
    plain, mirrored = (tiny_lite.eval().read(faces.flip(axes), regions.flip(axes)) for axes in ((), (3,)))
    torch.testing.assert_close(plain.overall, mirrored.overall)
    torch.testing.assert_close(plain.tokens, mirrored.tokens)


def test_a_residual_is_the_same_in_a_mirror():
    torch.manual_seed(0)
    residual = IdentityResidual(5, 4, cells=8)
    torch.nn.init.normal_(residual.draw.weight)
    maps = residual(torch.randn(1, 5), torch.randn(1, 5), FLAT_UV).maps[0]
    assert maps.abs().mean() > 0.1
    torch.testing.assert_close(maps.flip(2), maps * torch.tensor([1, -1, 1])[:, None, None])


def test_fra_adds_only_near_the_regions_and_sfa_anywhere(tiny_lite):
    fusion, regions = tiny_lite.fusion, torch.zeros(1, 4, 64, 64)
    regions[:, 0, 44:52, 24:40] = 1
    for residual in (fusion.sfa_sketch, fusion.fra_sketch):
        torch.nn.init.normal_(residual.draw.weight)
    source, composite = torch.randn(2, 1, 3, 64, 64)
    read = tiny_lite.eval().read(source, regions)
    broad, fine = (one.maps[0, 0] for one in fusion.residuals(read, tiny_lite.encode(composite), regions, FLAT_UV))
    assert broad.all() and fine[22:26, 12:20].all() and not fine[:18].any()


def test_the_guides_uv_map_follows_the_faces_shape(model, source, target, face_of, make_guide):
    face, other = face_of(model, source), face_of(model, target)
    guide, _, _, shape = make_guide(face, other)
    x, y = shape[spots := [4, 50, 105, 152, 291], :2].astype(int).T
    assert np.abs(guide.uv[:, y, x].T - uv_layout()[spots, :2]).max() < 0.02
