"""Mesh and parse of a face, from one pass through a shared backbone."""

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor

from rafswap.networks.analysis.bisenet import BiSeNet
from rafswap.networks.analysis.mesh_head import MeshHead
from rafswap.networks.resnet import ResNet


class FaceReader(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(
        self,
        size: int = 128,
        width: int = 64,
        classes: int = 11,
        points: int = 478,
        components: int = 160,
        corrections: int = 3,
    ) -> None:
        super().__init__()
        self.backbone = ResNet(3, width)
        self.parser = BiSeNet(width, classes)
        self.mesher = MeshHead(width, (size // 16) ** 2, points, components, corrections)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Ever better meshes (B, stages, points, 3), and class scores (B, classes, size, size)."""
        features = self.backbone(crops)
        fused, scores = self.parser(crops, features)
        with torch.autocast(crops.device.type, enabled=False):  # half precision would shake the mesh
            return self.mesher(features[-1].float(), fused.float()), scores
