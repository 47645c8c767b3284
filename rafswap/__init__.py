"""Region-Aware Face Swapping."""

import os
from typing import TYPE_CHECKING, Any

from rafswap.errors import (
    ModelError,
    NoFaceError,
    NudityError,
    RAFSwapError,
    SaveError,
    TrainingError,
    UnreadablePhotoError,
)

if TYPE_CHECKING:
    from rafswap.pipelines.result import SwapResult
    from rafswap.pipelines.swap import RAFSwap

__version__ = "0.1.0"
__all__ = [
    "ModelError",
    "NoFaceError",
    "NudityError",
    "RAFSwap",
    "RAFSwapError",
    "SaveError",
    "SwapResult",
    "TrainingError",
    "UnreadablePhotoError",
]

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads this when it is imported


def __getattr__(name: str) -> Any:
    """Import torch only when it is needed, so that `rafswap --help` answers at once."""
    if name in ("RAFSwap", "SwapResult"):
        from rafswap.pipelines import swap

        return getattr(swap, name)
    raise AttributeError(f"module 'rafswap' has no attribute {name!r}")
