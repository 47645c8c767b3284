"""The one training loop: a schedule, a time budget, sample sheets and exact resume."""

import math
import shutil
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import ModelMixin
from huggingface_hub import hf_hub_download
from numpy.random import Generator
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from tqdm import tqdm

from rafswap.arrays import Array
from rafswap.errors import TrainingError
from rafswap.hub import CARD

CHECKPOINT_VERSION = 1
SAVE_EVERY = 200  # steps
Batch = dict[str, Tensor]


class Recipe(ABC):
    """What is particular to training one model."""

    model: nn.Module
    learning_rate: float

    @abstractmethod
    def batch(self, rng: Generator) -> Batch:
        """One step's examples. All chance comes from `rng`."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, which the loop adds up."""

    @abstractmethod
    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of pictures that show what the model makes of a batch."""

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write this model's part of a model folder."""

    def groups(self) -> list[dict[str, Any]]:
        """The optimiser's parameter groups, each with its peak learning rate."""
        return [{"params": [p for p in self.model.parameters() if p.requires_grad], "lr": self.learning_rate}]

    def to(self, device: torch.device) -> None:
        """Move the model, and the frozen networks that its losses use."""
        for module in vars(self).values():
            if isinstance(module, nn.Module):
                module.to(device)


def imagenet_weights(name: str) -> dict[str, Tensor]:
    return load_file(hf_hub_download(f"timm/{name}", "model.safetensors"))


def export_half(part: ModelMixin, folder: Path) -> None:
    compact = deepcopy(part).cpu().half()
    for parameter in compact.parameters():
        parameter.data = parameter.data.contiguous()
    compact.save_pretrained(folder)


def schedule(step: int, steps: int) -> float:
    """The share of the learning rate: a short rise, a plateau, and a fall over the last 60%."""
    return min(1, (step + 1) / min(100, steps / 10), (steps - step) / (0.6 * steps))


def save_checkpoint(path: Path, step: int, recipe: Recipe, optimizer: torch.optim.Optimizer) -> None:
    state = {
        "format_version": CHECKPOINT_VERSION,
        "recipe": type(recipe).__name__,
        "step": step,
        "model": recipe.model.state_dict(),
        "optimizer": optimizer.state_dict(),
    }
    torch.save(state, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def load_checkpoint(path: Path, recipe: Recipe, optimizer: torch.optim.Optimizer) -> int:
    state = torch.load(path, map_location="cpu", weights_only=True)
    if state["format_version"] > CHECKPOINT_VERSION:
        raise TrainingError(f"{path} was written by a newer RAFSwap. Upgrade to resume from it.")
    if state["recipe"] != type(recipe).__name__:
        raise TrainingError(f"{path} belongs to another model's run. Give this run a folder of its own.")
    recipe.model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return int(state["step"])


def train(
    recipe: Recipe,
    run: Path,
    steps: int,
    *,
    minutes: float = math.inf,
    seed: int = 0,
    device: str | torch.device = "cpu",
    start: Path | None = None,
) -> int:
    """Train until step `steps` or until the time is up, and return the step reached.

    A step's examples depend on its number and the seed alone, so a resumed run goes exactly as an unbroken one.
    The parts of the model folder `start` that are not being trained are copied beside the one that is.
    """
    deadline = time.monotonic() + 60 * minutes
    (run / "sheets").mkdir(parents=True, exist_ok=True)
    recipe.to(torch.device(device))
    optimizer = torch.optim.AdamW(recipe.groups(), betas=(0.9, 0.99), weight_decay=0.02, fused=True)
    peaks = [group["lr"] for group in optimizer.param_groups]
    checkpoint = run / "checkpoint.pt"
    step = load_checkpoint(checkpoint, recipe, optimizer) if checkpoint.exists() else 0
    recent = defaultdict(list)

    def batch(*key: int) -> Batch:
        return {name: value.to(device) for name, value in recipe.batch(np.random.default_rng(key)).items()}

    with tqdm(initial=step, total=steps, unit="step", mininterval=1) as progress:
        while step < steps:
            recipe.model.train()
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * schedule(step, steps)
            losses = recipe.losses(batch(seed, step + 1))
            optimizer.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            if not nn.utils.clip_grad_norm_(recipe.model.parameters(), 5).isfinite():
                raise TrainingError(f"The loss stopped being a number at step {step}. Resume with another seed.")
            optimizer.step()
            step += 1
            progress.update()
            for name, value in losses.items():
                recent[name].append(value.item())

            out_of_time = time.monotonic() > deadline
            if out_of_time or step % SAVE_EVERY == 0 or step == steps:
                save_checkpoint(checkpoint, step, recipe, optimizer)
                if start and not (run / "model").exists():  # its card is left: it describes other weights
                    others = shutil.ignore_patterns(CARD, ".*")
                    shutil.copytree(start, run / "model", ignore=others, copy_function=shutil.copyfile)
                recipe.model.eval()
                with torch.no_grad():
                    rows = recipe.sheet(batch(seed, 0))
                    recipe.export(run / "model")
                Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(
                    run / f"sheets/{step:06}.jpg", quality=92
                )
                progress.write(
                    f"step {step}: " + "  ".join(f"{name} {np.mean(recent.pop(name)):.4f}" for name in losses)
                )
            if out_of_time:
                break
    return step
