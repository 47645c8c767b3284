"""Build, load and save a model's parts.

diffusers writes each part. They are read here, because its loader imports whichever classes a folder names and
falls back on pickles.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from diffusers import ModelMixin
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.config import AnalysisConfig
from rafswap.analysis.detector import Detector, detector_file
from rafswap.errors import ModelError, naming_memory_errors
from rafswap.hub.folders import (
    CARD,
    CONFIG,
    DETECTOR,
    INDEX,
    THRESHOLDS,
    WEIGHTS,
    check_vacant,
    index_of,
    owner,
    read_json,
    unwritable,
    write_json,
)
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.networks.analysis.segmenter import Segmenter


def stored_config(folder: Path) -> dict[str, Any]:
    return {key: value for key, value in read_json(folder / CONFIG).items() if not key.startswith("_")}


def build_part[Module: nn.Module](kind: type[Module], folder: Path, **changes: Any) -> Module:
    """An untrained part, sized by the folder's config."""
    return construct(kind, stored_config(folder), changes, folder / CONFIG)


def construct[Module: nn.Module](
    kind: type[Module], config: dict[str, Any], changes: dict[str, Any], origin: Path
) -> Module:
    try:
        with naming_memory_errors("Close other programs, or use a smaller model"):
            return kind(**config | changes)
    except (TypeError, ValueError, AttributeError, IndexError, RuntimeError) as error:
        changed = f" with {changes}" * bool(changes)
        raise ModelError(f"{origin}{changed} does not describe a {kind.__name__}: {error}.") from error


def load_part[Module: nn.Module](kind: type[Module], folder: Path) -> Module:
    with torch.device("meta"):  # drawing 300 million random numbers would take seconds
        part = build_part(kind, folder)
    try:
        with naming_memory_errors("Close other programs, or use a smaller model"):
            part.to_empty(device="cpu").load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / WEIGHTS} is missing or damaged. Fetch or save the model again.") from error
    except RuntimeError as error:
        raise ModelError(f"{folder / WEIGHTS} does not fit its config: {error}") from error
    return part.eval()


def load_shared[Module: nn.Module](kind: type[Module], model: Path, name: str) -> Module:
    """A part that a model may borrow from a bundled one."""
    return load_part(kind, owner(model, name) / name)


def load_analyzer(model: Path, config: AnalysisConfig, detector: str | Path | None = None) -> FaceAnalyzer:
    """`detector` is an SCRFD file or the name of an insightface pack, in place of the model's own."""
    return FaceAnalyzer(
        Detector(detector_file(detector or owner(model, "reader") / DETECTOR)),
        load_shared(FaceReader, model, "reader"),
        load_shared(Segmenter, model, "segmenter"),
        config,
    )


def save_model(
    folder: Path,
    pipeline: str,
    parts: Mapping[str, ModelMixin],
    detector: Detector,
    thresholds: Mapping[str, Any],
    card: bytes,
) -> None:
    """Write a whole model. A card that is already there stays, since its owner may have edited it."""
    try:
        check_vacant(folder, pipeline)
        (folder / DETECTOR).parent.mkdir(parents=True, exist_ok=True)
        (folder / DETECTOR).write_bytes(detector.onnx)
        for name, part in parts.items():
            (folder / name).mkdir(exist_ok=True)  # diffusers would only log that a file is in the way
            part.save_pretrained(folder / name)
        if card and not (folder / CARD).exists():
            (folder / CARD).write_bytes(card)
        write_json(folder / THRESHOLDS, thresholds)
        write_json(folder / INDEX, index_of(pipeline, {name: type(part) for name, part in parts.items()}))
    except (OSError, SafetensorError) as error:
        raise unwritable(folder, error) from error
