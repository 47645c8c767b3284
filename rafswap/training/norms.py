"""Batch norm over the examples of all processes. PyTorch's SyncBatchNorm does not run on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn


class MeanOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        share = x / torch.distributed.get_world_size()
        torch.distributed.all_reduce(share)
        return share

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return MeanOverProcesses.forward(ctx, gradient.contiguous())


class SharedBatchNorm(nn.BatchNorm2d):
    """Every process must give it the same number of examples."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        variance, mean = (moment.double() for moment in torch.var_mean(x.float(), (0, 2, 3), correction=0))
        mean, square = MeanOverProcesses.apply(torch.stack([mean, variance + mean.square()]))
        mean, variance = mean.float(), (square - mean.square()).float()
        with torch.no_grad():
            count = x[:, 0].numel() * torch.distributed.get_world_size()
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * count / (count - 1), self.momentum)
            self.num_batches_tracked += 1
        gain = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul((self.bias - mean * gain)[:, None, None], x, gain[:, None, None]).to(x.dtype)


def share_batch_norms(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.__class__ = SharedBatchNorm
