"""A small face detector whose outputs are laid out as SCRFD's, so that insightface can decode them."""

import torch
import torch.nn.functional as F
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from rafswap.networks.resnet import ResNet, conv_norm_relu

STRIDES = (8, 16, 32)


class DetectorNetwork(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.backbone = ResNet(2, width)
        wide = 3 * width // 2
        self.down16 = nn.Sequential(conv_norm_relu(2 * width, wide, 3, 2), conv_norm_relu(wide, wide))
        self.down32 = nn.Sequential(conv_norm_relu(wide, wide, 3, 2), conv_norm_relu(wide, wide))
        self.lateral = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in (2 * width, wide, wide))
        self.heads = nn.ModuleList(
            nn.Sequential(conv_norm_relu(width, width), nn.Conv2d(width, 15, 1)) for _ in STRIDES
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """For each stride, B, cells, 15: a logit, then four distances to the box and five offsets, in strides."""
        by8 = self.backbone(images)[-1]
        by16 = self.down16(by8)
        top = self.lateral[2](self.down32(by16))
        middle = self.lateral[1](by16) + F.interpolate(top, scale_factor=2.0)
        bottom = self.lateral[0](by8) + F.interpolate(middle, scale_factor=2.0)
        prior = images.new_tensor([-4.0, 2, 2, 2, 2] + [0] * 10)
        levels = zip(self.heads, (bottom, middle, top), strict=True)
        return [head(features).flatten(2).transpose(1, 2) + prior for head, features in levels]


class AsSCRFD(nn.Module):
    """Nine outputs for one picture: scores, boxes and points at each stride, for two anchors a cell."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> list[Tensor]:
        scores, boxes, points = [], [], []
        for level in self.network(image):
            cells = torch.cat([level[0, :, :1].sigmoid(), level[0, :, 1:]], 1)
            anchors = torch.cat([cells, 0 * cells], 1).reshape(-1, 15)  # the second anchor never fires
            scores.append(anchors[:, :1])
            boxes.append(anchors[:, 1:5])
            points.append(anchors[:, 5:])
        return scores + boxes + points
