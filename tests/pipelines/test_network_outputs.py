"""The network's own inputs and outputs, for those who build on it."""

import numpy as np
import pytest
import torch
from PIL import Image

from rafswap import OptionError, RAFSwap
from rafswap.cli import main


@pytest.fixture(params=["lite", "paper"])
def either(request, model, tiny_paper):
    return model if request.param == "lite" else RAFSwap(tiny_paper(), model.analyzer)


def test_the_inputs_give_the_mask_that_a_result_has(either, source, target, change):
    result = either(source, target)
    with torch.inference_mode():
        mask = either.network(**either.network_inputs(source, target)).mask[0, 0].numpy()
    ours = Image.fromarray((255 * mask).round().astype(np.uint8)).resize(result.raw.size)
    assert result.fmp_mask.size == result.raw.size and np.abs(np.asarray(ours).astype(int) - result.fmp_mask).max() <= 2


@pytest.mark.parametrize("name", ["source", "target", "target_regions"])
@pytest.mark.parametrize("spoil", [lambda x: x[0], lambda x: x.permute(0, 2, 3, 1), lambda x: x.byte()])
def test_a_wrong_tensor_is_named(tiny_paper, name, spoil):
    faces, regions = torch.zeros(1, 3, 64, 64), torch.zeros(1, 4, 16, 16)
    inputs = {"source": faces, "target": faces, "source_regions": regions, "target_regions": regions}
    with pytest.raises(OptionError, match=f"`{name}` is .*network_inputs"):
        tiny_paper()(**inputs | {name: spoil(inputs[name])})


def test_the_command_saves_the_raw_face_and_the_mask(source, target, result, tmp_path, monkeypatch, is_marked, capsys):
    monkeypatch.chdir(tmp_path)
    swap = ["swap", str(source), str(target)]
    assert main([*swap, "-o", "a.png", "--raw", "raw.png", "--mask", "mask.png"]) == 0
    assert main([*swap, "-o", "out"]) == main([*swap, "-o", "out", "--raw", "raws", "--mask", "masks"]) == 0
    for files, image in ((("raw.png", "raws/b.png"), result.raw), (("mask.png", "masks/b.png"), result.mask)):
        assert all(
            is_marked(file) and np.abs(np.asarray(Image.open(file)).astype(int) - image).max() <= 1 for file in files
        )
    assert main([*swap, "-o", "a.png", "--mask", str(target)]) == 1 and "is the target" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main([*swap, "-o", "a.png", "--mask", "./a.png"])
