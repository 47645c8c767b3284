"""The thresholds that a model folder stores. Their defaults are the bundled models' values."""

import json
import math
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_args

from rafswap.analysis.config import AnalysisConfig, WarningConfig
from rafswap.errors import ModelError
from rafswap.hub.folders import THRESHOLDS, read_json
from rafswap.makeup.config import MakeupConfig
from rafswap.swap.config import SwapConfig


@dataclass(frozen=True)
class Thresholds:
    analysis: AnalysisConfig = field(default_factory=AnalysisConfig)
    warnings: WarningConfig = field(default_factory=WarningConfig)
    swap: SwapConfig = field(default_factory=SwapConfig)
    makeup: MakeupConfig = field(default_factory=MakeupConfig)

    def for_method(self, section: str) -> dict[str, Any]:
        """As JSON, with the section `swap` or `makeup` and not the other."""
        return {name: values for name, values in asdict(self).items() if name in ("analysis", "warnings", section)}


def read_thresholds(model: Path) -> Thresholds:
    """What a folder leaves out is as in the bundled models."""
    file = model / THRESHOLDS
    return updated(Thresholds(), read_json(file), f"{file}: ") if file.exists() else Thresholds()


def updated(config: Any, stored: dict[str, Any], where: str) -> Any:
    kinds, changes = {one.name: one.type for one in fields(config)}, {}
    for key, value in stored.items():
        if key not in kinds:
            raise ModelError(f"{where}{key} is no threshold that this RAFSwap knows. Correct it, or upgrade.")
        if is_dataclass(kinds[key]) and isinstance(value, dict):
            changes[key] = updated(getattr(config, key), value, f"{where}{key}.")
        elif fits(value, kinds[key]):
            changes[key] = tuple(value) if isinstance(value, list) else value
        else:
            raise ModelError(
                f"{where}{key} is {json.dumps(value)}. Give a value like the default, {getattr(config, key)}."
            )
    return replace(config, **changes)


def fits(value: Any, kind: Any) -> bool:
    if pair := get_args(kind):
        return isinstance(value, list) and len(value) == 2 and all(map(fits, value, pair)) and value[0] != value[1]
    if kind is int:
        return type(value) is int and value > 0
    return kind is float and type(value) in (int, float) and math.isfinite(value)
