"""Judge a swap through the frozen landmark network: by its pose and expression, and by how real it looks.

A projected discriminator (Sauer et al. 2021) works on features that already know faces, so it learns in minutes.
"""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rafswap.geometry.expression import feature_gaps
from rafswap.geometry.mesh import SURFACE, mean_face
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.training.losses.image import unchanging, weighted
from rafswap.training.losses.recogniser import fold_norms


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


class ProjectedDiscriminator(nn.Module):
    def __init__(self, width: int, hidden: int = 64) -> None:
        """`width` is the landmark network's."""
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels, hidden, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(hidden, hidden, 3, padding=1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(hidden, 1, 3, padding=1),
            )
            for channels in (width + 48, 2 * width, 4 * width)
        )

    def forward(self, made: list[Tensor], real: list[Tensor], where: Tensor) -> tuple[Tensor, Tensor]:
        """The network's loss and its own, which each reach only their owner's weights."""
        fooling, judging = where.new_zeros(()), where.new_zeros(())
        for head, ours, theirs in zip(self.heads, made, real, strict=True):
            fooling = fooling + weighted(F.softplus(-unchanging(head, ours).float()), where)
            fake, true = head(torch.cat([ours.detach(), theirs])).float().chunk(2)
            judging = judging + weighted(F.softplus(fake) + F.softplus(-true), where)
        return fooling / len(made), judging / len(made)
