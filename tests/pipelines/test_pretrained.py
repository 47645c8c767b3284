"""`PreTrainedModel`'s habits, and what a model folder pins."""

import json
import math
import shutil

import pytest
import torch

from rafswap import FSGAN, MakeupTransfer, ModelError, RAFSwap
from rafswap.hub import remote
from rafswap.swap.priors import Priors


@pytest.mark.parametrize("kind", [RAFSwap, FSGAN, MakeupTransfer])
def test_a_model_is_moved_in_place_and_describes_itself(kind, reference, target, change):
    model = kind.from_pretrained(device="cpu")
    prepared = model.prepare(reference)
    before = model(prepared, target).image
    assert model.to("cpu") is model.to(torch.bfloat16) is model
    assert (model.device, model.dtype) == (torch.device("cpu"), torch.bfloat16)
    assert next(model.analyzer.landmarker.parameters()).dtype == torch.float32
    assert 0 < change(model(prepared, target).image, before).mean() < 0.5
    assert model.to(device="cpu", dtype=torch.float32).dtype == torch.float32
    assert model.config.reader.size == 128 and model.config["thresholds"]["warnings"]["profile_yaw"] == 45
    assert repr(model).startswith(f"{kind.__name__}(\n  device=cpu, dtype=torch.float32\n") and "FaceReader" in repr(
        model
    )
    with pytest.raises(ModelError, match="abacus"):
        model.to("abacus")


@pytest.fixture
def saved(model, tmp_path):
    model.save_pretrained(tmp_path / "inner")
    return tmp_path / "inner"


def test_a_folders_thresholds_and_priors_decide_its_results(saved, source, target, result, change):
    def swapped():
        return RAFSwap.from_pretrained(saved.parent, subfolder="inner", device="cpu")(source, target)

    stored = json.loads((saved / "thresholds.json").read_text())
    stored["warnings"]["size_ratio"] = 0.1
    (saved / "thresholds.json").write_text(json.dumps(stored))
    assert swapped().image == result.image and "far smaller" in swapped().warnings[0]
    Priors().save_pretrained(saved / "priors")
    assert change(swapped().image, result.image).max() > 20


def test_a_folder_without_thresholds_and_priors_takes_the_bundled_ones(saved, source, target, result):
    """So 0.7.0 saved it."""
    index = json.loads((saved / "model_index.json").read_text())
    del index["priors"], index["conditions"]
    (saved / "model_index.json").write_text(json.dumps(index))
    (saved / "thresholds.json").unlink()
    shutil.rmtree(saved / "priors")
    shutil.rmtree(saved / "conditions")
    assert RAFSwap.from_pretrained(saved, device="cpu")(source, target).image == result.image


@pytest.mark.parametrize(
    "swap",
    [{"colour": 1}, {"jaw_motion": "1"}, {"jaw_motion": math.nan}, {"eyes": 1}, {"eyes": {"gaze_offset": [1, 1]}}],
)
def test_a_wrong_threshold_is_named(saved, swap):
    (saved / "thresholds.json").write_text(json.dumps({"swap": swap}))
    with pytest.raises(ModelError, match=rf"thresholds.json: swap.{next(iter(swap))}"):
        RAFSwap.from_pretrained(saved)


def test_saving_onto_a_file_is_explained(model, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ModelError, match=r"Could not write .*notes"):
        model.save_pretrained(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_xet_transfer_that_breaks_off_is_explained(model, monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("Data processing error: CAS service error")

    monkeypatch.setattr(remote, "snapshot_download", broken)
    monkeypatch.setattr(remote, "create", broken)
    for transfer in (RAFSwap.from_pretrained, model.push_to_hub):
        with pytest.raises(ModelError, match="me/model"):
            transfer("me/model")
