"""Muon (Jordan et al. 2024): a filter's step is its momentum, with all singular values brought near 1."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalised(matrix: Tensor) -> Tensor:
    """Four Newton-Schulz steps, with Muon's published coefficients."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


class Muon(torch.optim.AdamW):
    """Groups that are not marked `orthogonal` take AdamW's steps. Both kinds of step are about equally long."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if group.get("orthogonal") else []:
                state = self.state[weight]
                if not state:
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))  # AdamW loads a `step`
                direction = orthogonalised(weight.grad.lerp(state["momentum"].lerp_(weight.grad, 0.1), 0.9).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(weight.shape), alpha=0.2 * group["lr"] * max(direction.shape) ** 0.5)
                weight.grad = None
        return super().step(closure)


def muon_groups(inner: Iterable[Tensor], everything: Iterable[Tensor]) -> list[dict[str, Any]]:
    """Muon's steps for the 3×3 filters among the `inner` weights, and AdamW's for all the rest."""
    filters = [p for p in inner if p.shape[2:] == (3, 3)]
    return [
        {"params": [p for p in everything if not any(p is f for f in filters)]},
        {"params": filters, "orthogonal": True},
    ]
