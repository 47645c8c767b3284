"""Where the networks run."""

import onnxruntime
import torch
from torch import Tensor, nn

from rafswap.errors import ModelError


def choose_device(device: str | torch.device | None) -> torch.device:
    """The device asked for, or else the best one present."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise ModelError(f"This PyTorch cannot use the device {device}. Leave the choice out, or use cpu.") from error


def onnx_session(model: bytes) -> onnxruntime.InferenceSession:
    """A CPU session whose threads rest between runs, and so leave the cores to PyTorch."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def beside(model: nn.Module, x: Tensor) -> Tensor:
    """On a model's device, and in its precision. diffusers' own `device` and `dtype` search all its layers."""
    return x.to(next(model.parameters()))


def channels_last(model: nn.Module) -> None:
    """The layout in which a CPU convolves fastest."""
    nn.Module.to(model, memory_format=torch.channels_last)  # type: ignore[call-overload]
