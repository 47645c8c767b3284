"""A moving average of a run's weights, which is steadier than the last step's. It is what the run exports."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class WeightAverage:
    def __init__(self, model: nn.Module, horizon: float) -> None:
        """`horizon` is about the number of steps that it spans. With 1 it follows the weights exactly."""
        self.weights = {
            name: weight for name, weight in model.named_parameters() if weight.requires_grad and horizon > 1
        }
        self.means, self.horizon = {name: weight.detach().clone() for name, weight in self.weights.items()}, horizon

    @torch.no_grad()
    def restore(self, stored: dict[str, torch.Tensor]) -> None:
        """What a checkpoint does not hold starts from the weights as they now are."""
        for name, mean in self.means.items():
            mean.copy_(stored.get(name, self.weights[name]))

    @torch.no_grad()
    def update(self) -> None:
        for name, mean in self.means.items():
            mean.lerp_(self.weights[name], 1 / self.horizon)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """The model has the averaged weights meanwhile."""
        latest = {name: weight.data for name, weight in self.weights.items()}
        try:
            for name, weight in self.weights.items():
                weight.data = self.means[name]
            yield
        finally:
            for name, weight in self.weights.items():
                weight.data = latest[name]
