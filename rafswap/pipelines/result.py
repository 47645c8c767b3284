"""What a swap returns."""

import os
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from rafswap.marking import marked, save_marked


@dataclass(frozen=True)
class SwapResult:
    image: Image.Image
    """The whole photo, upright and at the target's size."""
    raw: Image.Image
    """The generator's face before blending: an upright square crop."""
    mask: Image.Image
    """The soft mask, at the target's size. Where it is 0, the pixel is the target's."""

    def __post_init__(self) -> None:
        for picture in (self.image, self.raw, self.mask):
            marked(picture)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the photo as PNG, JPEG or WebP, marked as edited."""
        return save_marked(self.image, path)
