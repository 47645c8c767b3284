"""A run's state, from which it resumes exactly."""

import json
from pathlib import Path
from typing import Any

import torch
from diffusers import ConfigMixin

from rafswap.errors import ModelError, TrainingError
from rafswap.hub.published import read_file
from rafswap.training.average import WeightAverage
from rafswap.training.recipe import Recipe

FORMAT_VERSION = 3
CHECKPOINT = "checkpoint.pt"
KEYS = {"format_version", "recipe", "step", "model", "optimizer"}  # that every format has
# A checkpoint without "steps" is of a run whose default length was this.
UNSTATED_STEPS = {"DetectorRecipe": 3000, "ReaderRecipe": 5200, "SwapRecipe": 20_750, "SegmenterRecipe": 9100}
Setting = tuple[str, str, Any]  # a part, a key of its config, and its value


def settings(recipe: Recipe) -> dict[str, str]:
    """The parts' configs. The weights' shapes do not show them all: the paper's SFA has no weights."""
    parts = [(name, part) for name, part in recipe.model.named_modules() if isinstance(part, ConfigMixin)]
    return {
        f"{name}.{key}": json.dumps(value)
        for name, part in parts
        for key, value in part.config.items()
        if key[0] != "_"
    }


def save_checkpoint(
    path: Path,
    step: int,
    steps: int,
    recipe: Recipe,
    average: WeightAverage,
    optimizer: torch.optim.Optimizer,
    scaler: torch.GradScaler | None,
) -> None:
    state = {
        "format_version": FORMAT_VERSION,
        "recipe": type(recipe).__name__,
        "settings": settings(recipe),
        "step": step,
        "steps": steps,
        "model": recipe.model.state_dict(),
        "average": average.means,
        "critic": recipe.auxiliary.state_dict(),
        "optimizer": optimizer.state_dict(),
    }
    try:
        torch.save(state | ({"scaler": scaler.state_dict()} if scaler else {}), path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    except (OSError, RuntimeError) as error:
        raise TrainingError(f"Could not write {path}: {error}. Free some space, and run the command again.") from error


def read_checkpoint(path: Path) -> dict[str, Any]:
    damaged = TrainingError(
        f"{path} is cut off or damaged. Restore it, or start a new run from its folder's model with --model."
    )
    try:
        state = read_file(path)
    except ModelError as error:
        raise damaged from error
    if isinstance(state.get("format_version"), int) and state["format_version"] > FORMAT_VERSION:
        raise TrainingError(f"{path} was written by a newer RAFSwap. Upgrade to resume from it.")
    if not state.keys() >= KEYS:
        raise damaged
    return state


def stored_length(path: Path) -> int | None:
    """The steps that a run was to take."""
    state = read_checkpoint(path)
    return state.get("steps") or UNSTATED_STEPS.get(state["recipe"])


def stored_settings(path: Path) -> list[Setting]:
    """The configs that a run began with. The earliest runs stored none, and had the constructors' defaults."""
    stored = read_checkpoint(path).get("settings", {})
    return [(name.partition(".")[0], name.partition(".")[2], json.loads(value)) for name, value in stored.items()]


def load_checkpoint(
    path: Path,
    recipe: Recipe,
    average: WeightAverage,
    optimizer: torch.optim.Optimizer,
    scaler: torch.GradScaler | None,
) -> int:
    state = read_checkpoint(path)
    if state["recipe"] != type(recipe).__name__:
        raise TrainingError(f"{path} belongs to another model's run. Give this run a folder of its own.")
    refusal = TrainingError(f"{path} holds another configuration. Resume with the run's own options.")
    if not state.get("settings", {}).items() <= settings(recipe).items():
        raise refusal
    if state["format_version"] < 3:  # a swap's run has one discriminator or none, and new ones join it
        groups = state["optimizer"]["param_groups"]
        groups += optimizer.state_dict()["param_groups"][len(groups) :]
        state["critic"] = recipe.auxiliary.state_dict() | state.get("critic", {})
    try:
        recipe.model.load_state_dict(state["model"])
        average.restore(state.get("average", {}))
        recipe.auxiliary.load_state_dict(state["critic"])
        optimizer.load_state_dict(state["optimizer"])
    except (RuntimeError, ValueError, KeyError) as error:
        raise refusal from error
    if scaler and state.get("scaler"):
        scaler.load_state_dict(state["scaler"])
    return int(state["step"])
