from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from rafswap import FSGAN, MakeupTransfer, RAFSwap, hub, safety
from rafswap.networks.encoder import HierarchicalEncoder
from rafswap.networks.fusion import Fusion
from rafswap.networks.generator import Generator
from rafswap.networks.makeup import MakeupNetwork
from rafswap.networks.mask import MaskPredictor
from rafswap.networks.swap import SwapNetwork

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "rafswap/demo/examples"


def change(first, second):
    """Each pixel's largest difference."""
    return np.abs(np.asarray(first).astype(int) - np.asarray(second)).max(-1)


def within(values, box):
    left, top, right, bottom = box
    return np.asarray(values)[top:bottom, left:right]


@pytest.fixture(scope="session")
def group(tmp_path_factory):
    """Three people, of whom the middle one is the largest."""
    photo, path = Image.new("RGB", (900, 400), "grey"), tmp_path_factory.mktemp("group") / "group.png"
    for name, side, corner in (("d", 240, (0, 120)), ("b", 380, (250, 10)), ("c", 260, (640, 20))):
        photo.paste(Image.open(EXAMPLES / f"{name}.jpg").resize((side, side)), corner)
    photo.save(path)
    return path


@pytest.fixture(params=["swap", "makeup"])
def editor(request, model, transfer, source, reference):
    """A pipeline, a photo that it takes from, and another."""
    return (
        (model, source, EXAMPLES / "e.jpg") if request.param == "swap" else (transfer, reference, EXAMPLES / "teal.jpg")
    )


@pytest.fixture(scope="session")
def model():
    return RAFSwap.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def fsgan():
    return FSGAN.from_pretrained(device="cpu")


@pytest.fixture(params=["RAFSwap", "FSGAN"])
def swapper(request, model, fsgan):
    return model if request.param == "RAFSwap" else fsgan


@pytest.fixture(scope="session")
def source():
    return EXAMPLES / "a.jpg"


@pytest.fixture(scope="session")
def target():
    return EXAMPLES / "b.jpg"


@pytest.fixture(scope="session")
def result(model, source, target):
    return model(source, target)


@pytest.fixture(scope="session")
def transfer():
    return MakeupTransfer.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def reference():
    return EXAMPLES / "red.jpg"


@pytest.fixture(scope="session")
def made_up(transfer, reference, target):
    return transfer(reference, target)


@pytest.fixture
def tiny_makeup():
    torch.manual_seed(0)
    network = MakeupNetwork(size=64, width=8, heads=2, hidden=8)
    torch.nn.init.normal_(network.to_maps.weight, std=0.02)
    return network


@pytest.fixture
def tiny_network():
    torch.manual_seed(0)
    return SwapNetwork(
        HierarchicalEncoder(size=64, widths=(8, 8, 8, 8)),
        Fusion(channels=(8, 8, 8), sizes=(16, 8, 4), width=8, heads=2, hidden=8),
        Generator(start=4, widths=(8, 8, 8, 8), style=8),
        MaskPredictor(channels=(8, 8, 8), bottleneck=2),
    )


@pytest.fixture
def tiny_recogniser():
    torch.manual_seed(0)
    return HierarchicalEncoder(size=64, widths=(8, 8, 8), depths=(1, 1, 1), strides=(4, 1, 2, 2), identity=128)


@pytest.fixture
def tiny_sketcher(tiny_recogniser):
    """As `lite` is built. `tiny_network` is as a model without a recogniser is."""
    return SwapNetwork(
        tiny_recogniser,
        Fusion(channels=(8, 8, 128), sizes=(16, 8, 4), width=8, heads=2, hidden=8, sketch=True),
        Generator(start=4, widths=(8, 8, 8, 8), style=8, flow=True),
        MaskPredictor(channels=(8, 8, 8), bottleneck=2),
    )


def tiny_paper(use_fmp=True, **changes):
    """The paper's configuration at 64 px and 32 channels, with a 128 px generator."""
    torch.manual_seed(0)
    sizes = {"channels": [8, 16, 32], "sizes": [16, 8, 4], "style_scales": [2] * 3 + [1] * 4 + [0] * 5}
    generator = Generator(start=4, widths=[16, 16, 16, 8, 8, 8], style=32, guided=False)
    for block in (generator, *generator.blocks):
        block.to_image.weight.data *= 0.15
    return SwapNetwork(
        HierarchicalEncoder(size=64, widths=[8, 8, 16, 32], depths=[1, 2, 1, 1]),
        hub.build_part(Fusion, hub.PAPER / "fusion", width=32, heads=2, hidden=16, **sizes | changes),
        generator,
        MaskPredictor(channels=[16, 16, 16, 16, 8, 8, 8, 8], bottleneck=4, every=1, hidden=8, use_fmp=use_fmp),
    )


ABLATIONS = {
    "no FRA": {"use_fra": False},
    "no SFA": {"use_sfa": False},
    "no FMP": {"use_fmp": False},
    "AdaIN": {"use_fra": False, "use_sfa": False, "use_adain": True, "use_fmp": False},
    "non-local": {"use_non_local": True},
    **{f"{layers} layers": {"layers": layers} for layers in range(4)},
}


class StandInClassifier:
    """Reports a finding in any picture of which more than a hundredth is pure blue."""

    def __init__(self):
        self.finding = {"class": "FEMALE_BREAST_EXPOSED", "score": 0.8}

    def detect(self, bgr):
        return [self.finding] if (bgr == (255, 0, 0)).all(-1).mean() > 0.01 else []


@pytest.fixture
def classifier(monkeypatch):
    stand_in = StandInClassifier()
    monkeypatch.setattr(safety, "classifier", lambda: stand_in)
    return stand_in


@pytest.fixture
def flagged(classifier, target, tmp_path):
    """An ordinary portrait that the stand-in classifier objects to."""
    image = Image.open(target)
    image.paste("blue", (0, 0, 100, 100))
    image.save(tmp_path / "flagged.png")
    return tmp_path / "flagged.png"
