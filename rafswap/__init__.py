"""Region-Aware Face Swapping."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rafswap.errors import (
    ModelError,
    NoFaceError,
    NudityError,
    OptionError,
    OutOfMemoryError,
    RAFSwapError,
    SaveError,
    TrainingError,
    UnreadablePhotoError,
    UnreadableVideoError,
)

if TYPE_CHECKING:
    from rafswap.analysis.analyzer import FaceAnalyzer
    from rafswap.evaluation.report import Evaluation
    from rafswap.evaluation.scoring import evaluate
    from rafswap.pipelines.choices import DetectedFace
    from rafswap.pipelines.fitting import MakeupResult
    from rafswap.pipelines.fsgan import FSGAN
    from rafswap.pipelines.makeup import MakeupTransfer
    from rafswap.pipelines.result import SwapResult
    from rafswap.pipelines.swap import RAFSwap
    from rafswap.pipelines.verification import Verification, verify
    from rafswap.pipelines.video import DetectedPerson, VideoResult

__version__ = "0.8.0"
__all__ = [
    "FSGAN",
    "DetectedFace",
    "DetectedPerson",
    "Evaluation",
    "FaceAnalyzer",
    "MakeupResult",
    "MakeupTransfer",
    "ModelError",
    "NoFaceError",
    "NudityError",
    "OptionError",
    "OutOfMemoryError",
    "RAFSwap",
    "RAFSwapError",
    "SaveError",
    "SwapResult",
    "TrainingError",
    "UnreadablePhotoError",
    "UnreadableVideoError",
    "Verification",
    "VideoResult",
    "evaluate",
    "verify",
]

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads this when it is imported


def __getattr__(name: str) -> Any:
    """Import torch only when it is needed, so that `rafswap --help` answers at once."""
    modules = {
        "FaceAnalyzer": "analysis.analyzer",
        "RAFSwap": "pipelines.swap",
        "FSGAN": "pipelines.fsgan",
        "SwapResult": "pipelines.result",
        "MakeupTransfer": "pipelines.makeup",
        "MakeupResult": "pipelines.fitting",
        "DetectedFace": "pipelines.choices",
        "DetectedPerson": "pipelines.video",
        "VideoResult": "pipelines.video",
        "Verification": "pipelines.verification",
        "verify": "pipelines.verification",
        "Evaluation": "evaluation.report",
        "evaluate": "evaluation.scoring",
    }
    if name in modules:
        return getattr(import_module(f"rafswap.{modules[name]}"), name)
    raise AttributeError(f"module 'rafswap' has no attribute {name!r}")
