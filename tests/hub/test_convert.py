import json
import shutil
from functools import partial
from pathlib import Path

import conformance
import numpy as np
import pytest
import torch

from rafswap import ModelError, RAFSwap
from rafswap.cli import main
from rafswap.hub import folders
from rafswap.hub.convert import convert, read_checkpoint
from rafswap.hub.published import read_file

pytestmark = pytest.mark.slow
CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("paper")
    torch.save(conformance.checkpoint(), root / "authors.pt")
    assert main(["convert", str(root / "authors.pt"), "-o", str(root / "model")]) == 0
    (root / "authors.pt").unlink()
    yield root / "model"
    shutil.rmtree(root)  # pytest would keep the gigabyte


@pytest.fixture(scope="module")
def paper(folder):
    return RAFSwap.from_pretrained(folder, device="cpu")


def test_it_computes_what_the_authors_code_does(paper):
    output = paper.network(*conformance.inputs())
    assert (output.raw.shape, output.mask.shape) == ((1, 3, 1024, 1024), (1, 1, 256, 256))
    assert max(conformance.errors(output).values()) < 1e-4


def test_the_steps_between_agree_too(paper):
    source, target, source_regions, target_regions = conformance.inputs()
    identity, features = paper.network.read(source, source_regions), paper.network.encode(target)
    fused, _ = paper.network.fusion(identity, features, target_regions)
    ours = {"tokens_mixed": identity.tokens[0]}
    for size, plain, mixed in zip((64, 32, 16), features, fused, strict=True):
        ours |= {f"target_features_{size}": plain[0, :4], f"fused_{size}": mixed[0, :4]}
    for name, value in ours.items():
        assert np.abs(value.numpy() - conformance.CASE[name]).max() < 1e-4, name


def test_a_batch_gives_each_pair_what_it_gets_alone(paper):
    source, target, source_regions, target_regions = conformance.inputs()
    other = [target, source.flip(3), target_regions * torch.tensor([1, 1, 0, 1.0])[:, None, None], source_regions]
    together = paper.network(*map(torch.cat, zip(conformance.inputs(), other, strict=True)))
    assert max(conformance.errors(together).values()) < 1e-4
    for batched, alone in zip(together[:4], paper.network(*other)[:4], strict=True):
        assert (batched[1:] - alone).abs().max() < 1e-4


def test_the_way_that_training_takes_agrees_too(paper):
    output = paper.network(*(x.requires_grad_() for x in conformance.inputs()))
    assert output.raw.requires_grad and max(conformance.errors(output).values()) < 1e-4


@CUDA
@pytest.mark.parametrize(("dtype", "limit"), [(torch.float32, 1e-4), (torch.float16, 0.02)])
def test_it_agrees_on_cuda(folder, dtype, limit):
    network = RAFSwap.from_pretrained(folder, device="cuda", dtype=dtype).network
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        output = network(*(x.cuda().expand(2, -1, -1, -1) for x in conformance.inputs()))
    assert max(conformance.errors(output).values()) < limit


def test_the_folder_swaps_an_ordinary_photo(paper, source, target, result):
    swapped = paper(source, target)
    assert (swapped.image.size, swapped.raw.size) == (result.image.size, (1024, 1024))
    assert swapped.attention.shape == (1, 8, 12, 12)


def test_the_folder_has_its_card_and_the_published_configs(folder):
    assert not list(folder.glob(".*"))
    for path in folders.PAPER.rglob("*.*"):
        name = path.relative_to(folders.PAPER)
        if name.name == folders.CONFIG:
            version = {"_diffusers_version": None}
            assert json.loads((folder / name).read_text()) | version == json.loads(path.read_text()) | version
    assert "stand-in weights" in (folder / folders.CARD).read_text()


def test_every_fault_is_named_and_nothing_is_left(tmp_path, capsys):
    content = conformance.checkpoint(conformance.hollow)
    tensors = content["state_dict"]
    del tensors["encoder.body.7.res_layer.1.weight"], tensors["decoder.style.3.bias"], content["latent_avg"]
    tensors["encoder.surprise"] = torch.ones(1)
    tensors["decoder.convs.2.conv.weight"] = torch.ones(1).expand(512, 512, 3, 3)
    tensors["mask.convs.0.1.bias"] = torch.full([32], torch.nan)
    tensors["decoder.convs.0.conv.blur.kernel"] = torch.ones(4, 4)
    tensors["decoder.input.input"] = "constant"
    torch.save(content, tmp_path / "bad.pt")
    assert main(["convert", str(tmp_path / "bad.pt"), "-o", str(tmp_path / "model")]) == 1
    assert sorted(line.strip() for line in capsys.readouterr().err.splitlines()[1:]) == [
        "decoder.convs.0.conv.blur.kernel is not StyleGAN2's filter",
        "decoder.convs.2.conv.weight has the shape [512, 512, 3, 3], not [1, 512, 512, 3, 3]",
        "decoder.input.input is a str, not a tensor",
        "decoder.style.3.bias is missing",
        "encoder.body.7.res_layer.1.weight is missing",
        "encoder.surprise is extra",
        "latent_avg is missing",
        "mask.convs.0.1.bias holds values that are not numbers",
    ]
    assert not (tmp_path / "model").exists()


def test_the_files_options_configure_the_network(tmp_path):
    content = conformance.checkpoint(conformance.hollow)
    content["opts"] |= {"depth": 2, "start_from_latent_avg": False}
    tensors = content["state_dict"]
    tensors |= {name.replace("trans.0", "trans.1"): value for name, value in tensors.items()}
    torch.save(content, tmp_path / "deeper.pt")
    fusion = read_checkpoint(tmp_path / "deeper.pt").fusion
    assert len(fusion.fra.transformer) == 2 and fusion.mean_style is None


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_file_from_before_pytorch_1_6_is_read_whole(tmp_path):
    numbers, norm = torch.arange(12.0).view(3, 4), torch.nn.BatchNorm2d(3)
    content = {"state_dict": norm.state_dict(), "views": [numbers.T, numbers[1:, ::2]], "weight": norm.weight}
    content |= {"half": numbers.half(), "empty": torch.ones(0), "depth": 2}
    torch.save(content, tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_file(tmp_path / "old.pt"), content, rtol=0, atol=0)


@pytest.mark.parametrize("zipped", [True, False])
def test_other_files_are_explained_and_never_run(tmp_path, target, zipped):
    save = partial(torch.save, _use_new_zipfile_serialization=zipped)
    save({"state_dict": {}, "opts": Trap(tmp_path / "sprung")}, tmp_path / "code.pt")
    save({"g_ema": {"a": torch.ones(900)}}, tmp_path / "stylegan.pt")
    save({"state_dict": {}, "opts": {}}, tmp_path / "psp.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "stylegan.pt").read_bytes()[:2000])
    for path, message in (
        (tmp_path / "code.pt", "more than tensors"),
        (tmp_path / "stylegan.pt", "no dict named opts"),
        (tmp_path / "psp.pt", "lack depth"),
        (tmp_path / "cut.pt", "cut off"),
        (tmp_path / "none.pt", "No such file"),
        (target, "not a PyTorch file"),
    ):
        with pytest.raises(ModelError, match=message):
            convert(path, tmp_path / "model")
    assert not (tmp_path / "sprung").exists() and not (tmp_path / "model").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match="not an empty folder"):
        convert(tmp_path / "authors.pt", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_full_disk_leaves_nothing(tmp_path):
    with pytest.raises(ModelError, match="No space"), folders.filling(tmp_path / "model") as partial:
        (partial / folders.INDEX).write_text("{}")
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())
