"""The Fréchet distance between two sets of faces, on DINOv2's features."""

import cv2
import numpy as np
import torch

from rafswap.errors import ModelError
from rafswap.geometry.crop import CropTransform
from rafswap.imaging.arrays import Array, to_tensor
from rafswap.networks.resnet import imagenet_normalised

MODEL, FEATURES = "facebook/dinov2-small", 384
GROUPS = 10  # of pictures, each of which the jackknife leaves out once


class Dino:
    def __init__(self, device: torch.device) -> None:
        from transformers import Dinov2Model

        try:
            self.model = torch.nn.Module.to(Dinov2Model.from_pretrained(MODEL, use_kernels=False), device).eval()
        except OSError as error:
            raise ModelError(
                f"Could not get {MODEL}. Check the connection, or leave the Fréchet distance out."
            ) from error
        self.device = device

    @torch.inference_mode()
    def __call__(self, pixels: Array, transform: CropTransform) -> Array:
        """The class token of a face's crop."""
        crop = to_tensor(transform.crop(pixels, 224, cv2.INTER_CUBIC))[None].to(self.device)
        return self.model(imagenet_normalised(crop)).pooler_output[0].cpu().double().numpy()


def frechet_distance(first: Array, second: Array) -> float:
    """Of two sets of rows. With R from the QR of the centred rows, the covariance is RᵀR, so no root is needed."""
    ours, theirs = (np.asarray(np.linalg.qr((x - x.mean(0)) / np.sqrt(len(x) - 1), "r")) for x in (first, second))
    spread = np.square(ours).sum() + np.square(theirs).sum() - 2 * np.linalg.norm(ours @ theirs.T, "nuc")
    return max(0.0, float(np.square(first.mean(0) - second.mean(0)).sum() + spread))


def frechet_error(first: Array, second: Array) -> float | None:
    """The distance's standard error, by a grouped jackknife. It says nothing of the bias that few pictures give."""
    if min(len(first), len(second)) < GROUPS:
        return None
    without = [
        frechet_distance(*(x[np.arange(len(x)) % GROUPS != group] for x in (first, second))) for group in range(GROUPS)
    ]
    return float(np.std(without) * np.sqrt(GROUPS - 1))
