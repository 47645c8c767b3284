"""Judge a swap by how real it looks, and through the frozen landmark network by its pose and expression.

A projected discriminator (Sauer et al. 2021) works on features that already know faces, so it learns in minutes.
"""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.geometry.expression import feature_gaps
from rafswap.geometry.mesh import SURFACE, mean_face
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.training.losses.image import unchanging, weighted
from rafswap.training.losses.recogniser import LENGTH, Recogniser, aligned, fold_norms
from rafswap.training.muon import muon_groups


class FrozenLandmarker(nn.Module):
    """The landmark and parsing network, as a loss needs it."""

    def __init__(self, landmarker: FaceReader) -> None:
        super().__init__()
        self.landmarker, self.size = deepcopy(landmarker).eval(), landmarker.config["size"]
        fold_norms(self.landmarker)
        self.requires_grad_(False)

    def forward(self, faces: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The meshes, and the features for the discriminator."""
        faces = F.interpolate(faces, self.size, mode="bilinear") if faces.shape[-1] != self.size else faces
        faces = faces.contiguous(memory_format=torch.channels_last)
        features = self.landmarker.backbone(faces)
        fused, _ = self.landmarker.parser(faces, features)
        with torch.autocast(faces.device.type, enabled=False):  # half precision would shake the mesh
            meshes = self.landmarker.mesher(features[-1].float(), fused.float())[:, -1]
        return meshes, [torch.cat([features[0], F.pixel_unshuffle(faces, 4).to(features[0].dtype)], 1), *features[1:]]


def pose_and_expression_errors(meshes: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Each face's distances in pose, in radians, and in expression, in eye spans. Both hold for small differences."""
    with torch.autocast(meshes.device.type, enabled=False):
        mean = torch.from_numpy(mean_face()).to(meshes)
        u, _, vt = torch.linalg.svd((wanted - wanted.mean(1, True)).mT @ mean)
        ours, theirs = (
            (x - x.mean(1, True)) @ u @ vt / (x[:, 33] - x[:, 263]).norm(dim=-1)[:, None, None]
            for x in (meshes, wanted)
        )
        change, surface = ours - theirs, mean[:SURFACE]
        inertia = surface.square().sum() * torch.eye(3, device=mean.device) - surface.T @ surface
        rotation = torch.linalg.cross(surface[None], change[:, :SURFACE]).sum(1) @ inertia.inverse()
        x, y, _ = (change - torch.linalg.cross(rotation[:, None], theirs)).permute(2, 1, 0)
        gap, smile, _, *eyes = feature_gaps(x, y)
        expression = torch.stack([gap, smile, *eyes], 1)
        return rotation.norm(dim=1), expression.norm(dim=1)


def projected_head(channels: int, hidden: int = 64) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, hidden, 1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(hidden, hidden, 3, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(hidden, 1, 3, padding=1),
    )


def pixel_head(
    widths: Sequence[int] = (48, 64, 96, 128, 128), strides: Sequence[int] = (2, 2, 1, 2, 1)
) -> nn.Sequential:
    head = nn.Sequential()
    for (inputs, outputs), stride in zip(pairwise([5, *widths]), strides, strict=True):
        head.extend([conv := nn.Conv2d(inputs, outputs, 3, stride, 1), nn.LeakyReLU(0.2)])
        nn.init.kaiming_normal_(conv.weight)
    return head.append(nn.Conv2d(widths[-1], 1, 1))


class Discriminator(nn.Module):
    """Each of its heads judges the patches of one feature map."""

    def __init__(self, heads: Iterable[nn.Module]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(heads)

    def forward(self, made: list[Tensor], real: list[Tensor], where: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The network's loss and its own, which each reach only their owner's weights.

        The network's is squared. A plain flaw should cost much, and a hint that only a discriminator sees little.
        """
        fooling, judging = made[0].new_zeros((), dtype=torch.float32), made[0].new_zeros((), dtype=torch.float32)
        for head, ours, theirs, weight in zip(self.heads, made, real, where, strict=True):
            fooling = fooling + weighted(F.softplus(-unchanging(head, ours).float()).square(), weight)
            fake, true = head(torch.cat([ours.detach(), theirs])).float().chunk(2)
            judging = judging + weighted(F.softplus(fake) + F.softplus(-true), weight)
        return fooling / len(made), judging / len(made)


class Judged(NamedTuple):
    """Faces, with their own geometry. A real face under a swap's would be told by how badly it fits."""

    faces: Tensor
    crops: Tensor  # the recogniser's
    uv: Tensor


class FaceDiscriminator(Discriminator):
    """It judges a face by its pixels, knowing where on the face each lies, and by a recogniser's features."""

    def __init__(self) -> None:
        super().__init__([pixel_head(), projected_head(LENGTH), projected_head(LENGTH)])

    def groups(self, learning_rate: float) -> list[dict[str, Any]]:
        groups = muon_groups([p for p in self.parameters() if len(p) > 1], self.parameters())
        return [group | {"lr": learning_rate, "betas": (0.5, 0.99), "weight_decay": 0.1} for group in groups]

    def judge(self, recogniser: Recogniser, made: Judged, real: Judged, where: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The made faces' identity vectors, and the two losses."""

        def features(faces: Tensor, crops: Tensor, uv: Tensor) -> tuple[Tensor, list[Tensor]]:
            identity, maps = recogniser.with_features(faces, crops)
            pixels = torch.cat([2 * faces, (2 * uv - 1).clamp(-1, 1)], 1).contiguous(memory_format=torch.channels_last)
            return identity.float(), [pixels, *(x * (x.detach().square().mean(1, True) + 1e-6).rsqrt() for x in maps)]

        (identity, ours), (_, theirs), in_crop = features(*made), features(*real), aligned(where, made.crops)
        fooling, judging = self(ours, theirs, [where, in_crop, in_crop])
        return identity, fooling, judging


class SwapDiscriminator(Discriminator):
    """Heads on the features of a landmark network of this `width`, and a `FaceDiscriminator` beside them."""

    def __init__(self, width: int) -> None:
        super().__init__(map(projected_head, (width + 48, 2 * width, 4 * width)))
        self.faces = FaceDiscriminator()
