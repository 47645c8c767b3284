"""Devices, without having one, and running out of memory."""

import multiprocessing
import os
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from rafswap import FSGAN, MakeupTransfer, ModelError, OutOfMemoryError, RAFSwap, TrainingError, runtime
from rafswap.geometry.mesh import BROWS
from rafswap.networks.resampling import sample
from rafswap.runtime import choose_device, side_by_side
from rafswap.training.loop import make_accelerator

FAKE = torch.device("xla")


class FakeDevice(TorchFunctionMode):
    """Tensors that are sent to `FAKE` stay on the CPU, but may not meet other tensors or NumPy, as on a GPU."""

    MIXING = ("copy_", "_has_compatible_shallow_copy_type", "__set__", "_parse_to", "expand_as", "view_as")

    def __init__(self):
        super().__init__()
        self.storages, self.calls = weakref.WeakSet(), 0

    def holds(self, x):
        return isinstance(x, Tensor) and x.untyped_storage() in self.storages

    def is_fake(self, value):
        return isinstance(value, str | torch.device) and str(value).startswith(FAKE.type)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, leaves = func.__name__, tree_leaves((args, kwargs or {}))
        on_device = any(map(self.holds, leaves))
        if name == "__get__" and on_device and func.__self__.__name__ in ("device", "is_cpu"):
            return FAKE if func.__self__.__name__ == "device" else False
        if name == "_parse_to":
            return func(*args, **kwargs or {})
        if name == "to":
            places = [x for x in leaves[1:] if isinstance(x, str | torch.device | Tensor)]
            on_device = self.is_fake(places[0]) or self.holds(places[0]) if places else on_device
        elif name not in self.MIXING and on_device:
            strays = [x for x in leaves if isinstance(x, Tensor) and x.ndim and not self.holds(x)]
            assert not strays and name not in ("numpy", "__array__"), f"{name} mixes the CPU and the device"
            self.calls += 1
        on_device = (on_device or (name != "to" and any(map(self.is_fake, leaves)))) and name != "cpu"
        args, kwargs = tree_map(lambda x: "cpu" if self.is_fake(x) else x, (args, kwargs or {}))
        output = func(*args, **kwargs)
        if name in ("to", "cpu") and self.holds(output) != on_device:
            output = output.clone()
        if on_device and name not in self.MIXING:
            self.storages |= {x.untyped_storage() for x in tree_leaves(output) if isinstance(x, Tensor)}
        return output


@pytest.fixture
def fake_device(monkeypatch):
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda _, **options: autocast("cpu", **options))
    with FakeDevice() as mode:
        yield mode


def test_the_fake_device_notices_a_cpu_tensor(fake_device):
    with pytest.raises(AssertionError, match="mixes"):
        torch.ones(2).to(FAKE) + torch.ones(2)


@pytest.mark.parametrize("kind", [RAFSwap, FSGAN, MakeupTransfer, "paper"])
@pytest.mark.slow
def test_no_cpu_tensor_meets_one_on_a_device(
    kind, source, target, reference, request, change, painted, tiny_paper, whole, float32_analysis
):
    model = (
        RAFSwap(tiny_paper(), FSGAN.from_pretrained(device="cpu").analyzer)
        if kind == "paper"
        else kind.from_pretrained(device="cpu")
    )
    hidden = [painted(whole(model, source), BROWS, (20, 90, 60), (25, 90)), reference]  # so that Gc runs too
    expected = model(hidden, target, strength=0.9).image
    mode = request.getfixturevalue("fake_device")
    assert model.to(FAKE).device == FAKE
    assert change(model(hidden, target, strength=0.9).image, expected).mean() < 0.1 and mode.calls > 100


def test_analysis_in_bfloat16_changes_little_more_than_the_rounding(
    model, source, target, result, change, float32_analysis
):
    changes = change(model(source, target).image, result.image)
    assert changes.mean() < 0.6 and np.quantile(changes, 0.99) <= 5


def test_a_card_that_cannot_run_a_kernel_is_passed_over(monkeypatch):
    ones = torch.ones

    def no_kernel(*_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))  # allocating works
    monkeypatch.setattr(torch, "conv2d", no_kernel)
    with pytest.warns(UserWarning, match="no kernel image"):
        assert choose_device(None).type == "cpu"
    with pytest.raises(ModelError, match="no kernel image"):
        choose_device("cuda")


def test_training_leaves_mps_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(runtime, "probed", torch.device)
    assert (choose_device(None).type, choose_device(None, training=True).type) == ("mps", "cpu")
    with pytest.raises(TrainingError, match="MPS"):
        make_accelerator(tmp_path, "mps")


@pytest.mark.slow
def test_calls_on_mps_take_turns(editor, target, monkeypatch):
    model, first, _ = editor
    inside, crowded, find = threading.Lock(), [], model.analyzer.find

    def watched(*args, **options):
        crowded.append(inside.locked())
        with inside:
            time.sleep(0.05)
            return find(*args, **options)

    monkeypatch.setattr(type(model), "device", torch.device("mps"))
    monkeypatch.setattr(model.analyzer, "find", watched)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda call: call(target), [partial(model, first), model.detect, model.prepare]))
    assert crowded == [False] * 4


def test_sampling_on_mps_is_done_by_the_cpu(fake_device, monkeypatch):
    monkeypatch.setattr(Tensor, "is_mps", property(fake_device.holds), raising=False)
    monkeypatch.setattr(F, "grid_sample", lambda maps, grid, *_, **__: maps * (maps.is_cpu and grid.is_cpu))
    sampled = sample(torch.ones(1, 2, 3, 3).to(FAKE), torch.zeros(1, 3, 3, 2).to(FAKE))
    assert sampled.device == FAKE and sampled.all()


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(2**60, np.uint8),
        lambda: torch.empty(2**58),
        lambda: cv2.resize(np.zeros((2, 2)), (2**28, 2**28)),
    ],
)
def test_running_out_of_memory_is_named(editor, target, monkeypatch, allocate):
    model, first, _ = editor
    monkeypatch.setattr(model.analyzer, "find", lambda *_: allocate())
    with pytest.raises(OutOfMemoryError, match="not enough memory"):
        model(first, target)


def test_jobs_side_by_side_share_the_threads_and_leave_the_setting_as_it_was(four_threads):
    both = threading.Barrier(2, timeout=20)

    def job(name):
        both.wait()
        return name, torch.get_num_threads()

    assert side_by_side(partial(job, "first"), partial(job, "second")) == (("first", 2), ("second", 2))
    with ThreadPoolExecutor() as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_jobs_side_by_side_still_run_in_a_forked_process(four_threads):
    side_by_side(int, int)
    child = multiprocessing.get_context("fork").Process(target=side_by_side, args=(int, int), daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0


def test_of_two_failing_jobs_the_first_is_reported(four_threads):
    with pytest.raises(ValueError, match="first"):
        side_by_side(partial(int, "first"), partial(int, "second"))
