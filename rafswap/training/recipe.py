"""What is particular to training one model. The loop does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from diffusers import ModelMixin
from huggingface_hub import hf_hub_download
from numpy.random import Generator
from safetensors.torch import load_file
from torch import Tensor, nn

from rafswap.errors import TrainingError
from rafswap.hub import folders
from rafswap.hub.remote import HUB_ERRORS
from rafswap.imaging.arrays import Array
from rafswap.training.muon import Muon

Batch = dict[str, Tensor]


class Recipe(ABC):
    model: nn.Module
    # What is trained beside the model and is no part of it, such as a discriminator.
    auxiliary: nn.Module = nn.Identity()
    learning_rate: float
    weight_decay = 0.02
    largest_gradient: float = 5
    smallest_batch = 2  # most batches mix two kinds of example
    averaged_steps = 1  # over which its weights are averaged, in a long run
    held_out: "Recipe | None" = None  # the same recipe on the held-out pictures, which only makes examples

    @abstractmethod
    def batch(self, rngs: list[Generator]) -> Batch:
        """One example for each generator, from which all of its randomness comes.

        It may run in a forked worker, so it uses no network that is on a GPU.
        """

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, which the loop adds up."""

    @abstractmethod
    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of pictures that show what the model makes of a batch."""

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write this model's part of a model folder."""

    def preload(self, workers: int) -> None:  # noqa: B027
        """Work out, with so many processes, what all the workers that make examples will need."""

    def groups(self) -> list[dict[str, Any]]:
        """The optimiser's parameter groups, each with its peak learning rate."""
        return [{"params": [p for p in self.model.parameters() if p.requires_grad], "lr": self.learning_rate}]

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.groups(), betas=(0.9, 0.99), weight_decay=self.weight_decay, fused=True)

    def schedule(self, step: int, steps: int) -> float:
        """The share of the learning rate: a short rise, a plateau, and a fall over the last 60%."""
        return min(1, (step + 1) / min(100, steps / 10), (steps - step) / (0.6 * steps))

    def to(self, device: torch.device) -> None:
        """Move the model, and the frozen networks that its losses use. Those that make examples are kept elsewhere."""
        for module in vars(self).values():
            if isinstance(module, nn.Module):
                module.to(device)


class MuonRecipe(Recipe):
    """The groups that it marks `orthogonal` take Muon's steps."""

    def optimizer(self) -> torch.optim.Optimizer:
        return Muon(self.groups(), self.learning_rate, betas=(0.9, 0.99), weight_decay=self.weight_decay)


def stacked(examples: Iterable[Batch]) -> Batch:
    examples = list(examples)
    return {name: torch.stack([example[name] for example in examples]) for name in examples[0]}


def imagenet_weights(name: str) -> dict[str, Tensor]:
    try:
        return load_file(hf_hub_download(f"timm/{name}", "model.safetensors"))
    except HUB_ERRORS as error:
        raise TrainingError(f"Could not get timm/{name} from the Hub or its cache. Check the connection.") from error


def export_half(part: ModelMixin, folder: Path) -> None:
    compact = deepcopy(part).cpu().half()
    for parameter in compact.parameters():
        parameter.data = parameter.data.contiguous()
    compact.save_pretrained(folder)


def export_named(part: ModelMixin, folder: Path) -> None:
    """Write a part that the starting model may only have borrowed."""
    export_half(part, folder)
    if (folder.parent / folders.INDEX).is_file():
        folders.add_to_index(folder.parent, folder.name, type(part))
