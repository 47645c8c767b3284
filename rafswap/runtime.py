"""Where the networks run."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from functools import lru_cache

import onnxruntime
import torch
from torch import Tensor, nn

from rafswap.errors import ModelError, OutOfMemoryError, naming_memory_errors

MPS_LOCK = threading.RLock()  # two threads on MPS at once can abort the process (pytorch/pytorch#197805)


def probed(device: str | int | torch.device) -> torch.device:
    """A device that has run a kernel. A card that this PyTorch no longer supports still allocates tensors."""
    try:
        with running_on(torch.device(device)):
            ones = torch.ones(1, 1, 3, 3, device=device)
            torch.conv2d(ones, ones).item()
            return ones.device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise ModelError(
            f"This PyTorch cannot use the device {device}. Leave the choice out, or use cpu. ({reason})"
        ) from error


def choose_device(device: str | int | torch.device | None, training: bool = False) -> torch.device:
    """The device asked for, or else the best one that works.

    Training passes MPS over, since it has no backward pass for antialiased resizing.
    """
    if device is not None:
        return probed(device)
    for name, present in (
        ("cuda", torch.cuda.is_available()),
        ("mps", torch.backends.mps.is_available() and not training),
    ):
        try:
            if present:
                return probed(name)
        except (ModelError, OutOfMemoryError) as error:
            warnings.warn(f"The device {name} does not work, so it is not used: {error.__cause__}", stacklevel=2)
    return torch.device("cpu")


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """Surrounds all work that may use a device."""
    with MPS_LOCK if device.type == "mps" else nullcontext(), naming_memory_errors():
        yield


def thread_pool(count: int, among: int | None = None) -> ThreadPoolExecutor:
    """Threads that share PyTorch's among them. A small network gains little from more threads of its own."""
    threads, ready = torch.get_num_threads(), threading.Barrier(count + 1)

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first use of PyTorch would undo the next line
        torch.set_num_threads(max(1, threads // (among or count)))
        ready.wait()

    pool = ThreadPoolExecutor(count)
    try:
        for _ in range(count):
            pool.submit(take_share)
        ready.wait()
    except BaseException:
        ready.abort()
        raise
    torch.set_num_threads(threads)  # the setting is also the default for threads that start later
    return pool


@contextmanager
def workers(count: int, among: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """A `thread_pool` whose waiting jobs are dropped at the end."""
    pool = thread_pool(count, among)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@lru_cache(maxsize=1)
def two_threads(threads: int, process: int) -> ThreadPoolExecutor:
    """They are kept, as a new thread's first jobs take a fifth longer. Another setting, or a fork, needs new ones."""
    return thread_pool(2)


def side_by_side[First, Second](first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Do two jobs at once, each on half of PyTorch's threads. If both fail, the first's error is raised."""
    if torch.get_num_threads() < 2:
        return first(), second()
    pool = two_threads(torch.get_num_threads(), os.getpid())
    jobs = pool.submit(first), pool.submit(second)
    wait([jobs[1]])  # nothing of the call goes on after it has failed
    return jobs[0].result(), jobs[1].result()


def keep_freed_memory() -> None:
    """glibc keeps freed memory up to twice the largest block that it has let go. Fresh pages slow every call."""
    torch.empty(32_000_000, dtype=torch.uint8)


def onnx_session(model: bytes) -> onnxruntime.InferenceSession:
    """A CPU session whose threads rest between runs, and so leave the cores to PyTorch."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3  # errors alone
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def in_bfloat16(x: Tensor) -> torch.autocast:
    """For face analysis, on a CPU that has instructions for it. It moves a landmark by a thirtieth of a pixel."""
    return torch.autocast("cpu", enabled=x.is_cpu and torch.cpu._is_avx512_bf16_supported())


def beside(model: nn.Module, x: Tensor) -> Tensor:
    """On a model's device, and in its precision. diffusers' own `device` and `dtype` search all its layers."""
    return x.to(next(model.parameters()))


def channels_last(model: nn.Module) -> None:
    """The layout in which a CPU convolves fastest."""
    nn.Module.to(model, memory_format=torch.channels_last)


def check_numbers(*outputs: Tensor) -> None:
    if not all(output.sum(dtype=torch.float32).isfinite() for output in outputs):
        raise ModelError("The network gave values that are not numbers. Use dtype=torch.float32, or other weights.")


def run_one(network: nn.Module, inputs: Mapping[str, Tensor]) -> Tensor:
    """A network's picture for one example, on the CPU."""
    device = next(network.parameters()).device
    output = network(**{name: x[None].to(device) for name, x in inputs.items()})
    check_numbers(output)
    return output[0].cpu()
