import json
import shutil

import onnx
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from rafswap import MakeupTransfer, ModelError, RAFSwap
from rafswap.hub import folders
from rafswap.hub.folders import TOP_LEVEL
from rafswap.hub.parts import build_part
from rafswap.networks.makeup.network import TARGET_CHANNELS, MakeupNetwork


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(folders.BUNDLED, tmp_path / "model")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_saved_model_stands_alone(model, source, target, result, tmp_path, monkeypatch):
    model.save_pretrained(tmp_path)
    monkeypatch.setattr(folders, "BUNDLED_MODELS", {})
    assert RAFSwap.from_pretrained(tmp_path, device="cpu")(source, target).image == result.image
    assert (tmp_path / "README.md").read_bytes() == (folders.BUNDLED / "README.md").read_bytes()


def test_a_model_of_another_size_opens_from_its_configs(model, tiny_network, source, target, tmp_path):
    tiny = RAFSwap(RAFSwap.assemble(dict(tiny_network.named_children())), model.analyzer, **model.helpers)
    tiny.save_pretrained(tmp_path)
    assert RAFSwap.from_pretrained(tmp_path, device="cpu")(source, target).image == tiny(source, target).image


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model_index.json", {"encoder": ["this", "s"]}, "encoder is"),
        ("model_index.json", {"format_version": 2}, "newer RAFSwap"),
        ("fusion/config.json", {"hidden": 7}, "does not fit"),
        ("fusion/config.json", {"colour": 7}, "colour"),
        ("fusion/config.json", {"sizes": [32.0, 16.0, 8.0]}, "does not describe"),
    ],
)
def test_a_foreign_folder_is_refused(folder, file, change, message):
    edit(folder / file, **change)
    with pytest.raises(ModelError, match=message):
        RAFSwap.from_pretrained(folder)


def test_a_folder_without_gs_and_gc_borrows_them_but_one_that_lost_its_own_says_so(model, folder):
    borrowed = {"appearance", "completer", "conditions", "facial_hair", "mixer", "priors"}
    assert set(RAFSwap.from_pretrained(folder).helpers) == borrowed
    model.save_pretrained(folder)
    shutil.rmtree(folder / "segmenter")
    with pytest.raises(ModelError, match=r"segmenter.* is missing"):
        RAFSwap.from_pretrained(folder)


def test_a_pickle_is_never_a_fallback(folder):
    weights = folder / "encoder" / folders.WEIGHTS
    torch.save(load_file(weights), weights.with_suffix(".bin"))
    weights.unlink()
    with pytest.raises(ModelError, match="missing or damaged"):
        RAFSwap.from_pretrained(folder)


def test_configs_saved_by_windows_tools_load(folder, model):
    for file, encoding in (("model_index.json", "utf-8-sig"), ("fusion/config.json", "utf-16")):
        (folder / file).write_text((folder / file).read_text(), encoding, newline="\r\n")
    assert RAFSwap.from_pretrained(folder).network.fusion.config["width"] == model.network.fusion.config["width"]


def test_a_detector_comes_from_a_file_or_an_insightface_pack(folder, monkeypatch, tmp_path, source, target, result):
    pack = tmp_path / ".insightface/models/buffalo_l"
    pack.mkdir(parents=True)
    (folder / folders.DETECTOR).rename(pack / "det_10g.onnx")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for detector in ("buffalo_l", pack / "det_10g.onnx"):
        assert RAFSwap.from_pretrained(folder, detector=detector, device="cpu")(source, target).image == result.image


@pytest.mark.parametrize(
    "options", [{"detector": "missing.onnx"}, {"detector": __file__}, {"device": "abacus"}, {"name": "./no/such"}]
)
def test_bad_options_are_explained(options):
    with pytest.raises(ModelError):
        RAFSwap.from_pretrained(**options)


def test_a_detector_with_a_fixed_input_size_finds_large_faces(tmp_path, source, target):
    detector = onnx.load(folders.BUNDLED / folders.DETECTOR)
    for axis in detector.graph.input[0].type.tensor_type.shape.dim[2:]:
        axis.dim_value = 640
    onnx.save(detector, tmp_path / "fixed.onnx")
    left, _, right, _ = RAFSwap.from_pretrained(detector=tmp_path / "fixed.onnx")(source, target).mask.getbbox()
    assert right - left > 200


def test_the_papers_makeup_network_has_its_size():
    network = build_part(MakeupNetwork, TOP_LEVEL / "hub_configs/makeup-paper/makeup")
    assert round(network.num_parameters() / 1e6, 1) == 13.6
    *_, deepest = network.target_encoder.to("meta")(torch.empty(1, TARGET_CHANNELS, 256, 256, device="meta"))
    assert deepest.shape == (1, 256, 64, 64)


def test_a_saved_makeup_model_stands_alone(transfer, reference, target, made_up, tmp_path, monkeypatch):
    transfer.save_pretrained(tmp_path)
    monkeypatch.setattr(folders, "BUNDLED_MODELS", {})
    assert MakeupTransfer.from_pretrained(tmp_path, device="cpu")(reference, target).image == made_up.image


def test_a_makeup_model_of_another_size_opens_from_its_config(transfer, tiny_makeup, reference, target, tmp_path):
    tiny = MakeupTransfer(MakeupTransfer.assemble({"makeup": tiny_makeup}), transfer.analyzer, **transfer.helpers)
    tiny.save_pretrained(tmp_path)
    opened = MakeupTransfer.from_pretrained(tmp_path, device="cpu")
    assert opened(reference, target).image == tiny(reference, target).image != Image.open(target).copy()


def test_one_kind_of_model_is_not_taken_for_the_other(transfer, folder):
    with pytest.raises(ModelError, match="not a MakeupTransfer model"):
        MakeupTransfer.from_pretrained(folder)
    with pytest.raises(ModelError, match="not a RAFSwap model"):
        RAFSwap.from_pretrained(folders.BUNDLED_MAKEUP)
    with pytest.raises(ModelError, match="would be lost"):
        transfer.save_pretrained(folder)
    assert not (folder / "makeup").exists()
