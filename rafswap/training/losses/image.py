"""Losses on faces in [-1, 1]. `where` weighs the pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from rafswap.networks.rafswap.identity_residual import Residual
from rafswap.networks.resampling import smooth

LAB = [[13, 32, 2], [51, -70, 15], [20, 43, -67]]  # how CIELAB follows RGB, near a middling skin tone


def weighted(error: Tensor, where: Tensor) -> Tensor:
    where = F.adaptive_avg_pool2d(where, (error.shape[2], error.shape[3]))
    return (error.abs().mean(1, keepdim=True) * where).sum() / where.sum().clamp_min(1)


def unchanging(discriminator: nn.Module, x: Tensor) -> Tensor:
    """A discriminator's verdict, whose gradient reaches what it judged and not its own weights."""
    return functional_call(
        discriminator, {name: weight.detach() for name, weight in discriminator.named_parameters()}, x
    )


def edges(images: Tensor) -> Tensor:
    """Differences between neighbours, across and down."""
    images = images.contiguous()  # the gradient is many times as slow in mixed layouts
    return torch.cat([F.pad(images.diff(dim=3), (0, 1)), F.pad(images.diff(dim=2), (0, 0, 0, 1))], 1)


def pyramid(result: Tensor, ground_truth: Tensor, where: Tensor) -> Tensor:
    """The distance in colours, and in edges at three scales."""
    error = result - ground_truth
    return weighted(error, where) + 0.6 * sum(weighted(edges(F.avg_pool2d(error, scale)), where) for scale in (1, 2, 4))


def detail(result: Tensor, model: Tensor, where: Tensor) -> Tensor:
    """How far the amount of detail, not its place, is from the model's: for each face, at two scales."""
    total = result.new_zeros(())
    for scale in (1, 4):
        ours, theirs, weight = (F.avg_pool2d(x, scale) for x in (result.mean(1, True), model.mean(1, True), where))
        surplus = ((edges(ours).abs() - edges(theirs).abs()) * weight).mean((1, 2, 3))
        total = total + (surplus / weight.mean((1, 2, 3)).clamp_min(0.01)).abs().mean() / scale**0.5
    return total


def light(result: Tensor, target: Tensor, where: Tensor) -> Tensor:
    """The distance in broad colour, in about CIELAB's units. It is squared, as one bad face is worse than two fair."""
    error = torch.einsum("bchw,lc->blhw", smooth(result - target, 11), result.new_tensor(LAB)).float()
    distances = (error.norm(dim=1, keepdim=True) * where).sum((1, 2, 3)) / where.sum((1, 2, 3)).clamp_min(1)
    return distances.square().mean()


def mean_colour(result: Tensor, ground_truth: Tensor, where: Tensor) -> Tensor:
    """The distance between the two's mean colours in a region, face by face."""
    return (((result - ground_truth) * where).mean((2, 3)) / where.mean((2, 3)).clamp_min(0.01)).abs().mean()


def ghosts(raw: Tensor, target: Tensor, mask: Tensor, support: Tensor, regions: Tensor) -> Tensor:
    """How much a half-open mask shows the target's brows, eyes, nose and lips beside the raw face's."""
    opening = mask / support.clamp_min(1e-3)
    near = smooth(regions.sum(1, keepdim=True), 24).mul(3).clamp_max(1)
    return weighted(opening * (1 - opening) * near * edges(raw.detach() - target), support)


def restraint(maps: Tensor) -> Tensor:
    """Keeps the identity loss from drawing fine patterns that please the recogniser and no one else."""
    return edges(maps[:, :3]).abs().mean() + 0.2 * edges(maps[:, 3:]).abs().mean()


def likeness(identity: Tensor, wanted: Tensor, unwanted: Tensor) -> dict[str, Tensor]:
    """How far faces are from their sources, and how much more like their targets than the sources themselves are."""
    return {
        "identity": (1 - (identity * wanted).sum(1)).mean(),
        "not_target": F.relu(((identity - wanted) * unwanted).sum(1)).mean(),
    }


def identity_residuals(
    residuals: list[Residual], identity: Tensor, wanted: Tensor, where: Tensor
) -> tuple[Tensor, Tensor]:
    """The error of the embedding gaps, and a penalty for strong or rough residuals."""
    if not residuals:
        return where.new_zeros(()), where.new_zeros(())
    missing = (wanted - (wanted * identity).sum(1, keepdim=True) * identity) * wanted.shape[1] ** 0.5
    errors = [F.mse_loss(residual.embedding_gap, missing) for residual in residuals]
    maps = torch.stack([residual.maps for residual in residuals]).sum(0)
    shading, flow = maps.split([1, 2], 1)  # a face that is bent looks real for longer than one that is shaded
    penalty = weighted(shading.square() + 0.25 * flow.square(), where) + 1.5 * weighted(edges(shading), where)
    return torch.stack(errors).sum(), penalty
