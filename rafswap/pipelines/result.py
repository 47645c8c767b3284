"""What a pipeline returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from rafswap.arrays import Array
from rafswap.marking import marked, save_marked


@dataclass(frozen=True)
class Result:
    image: Image.Image
    """The whole photo, upright and at the target's size."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, Image.Image):
                marked(value)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the photo as PNG, JPEG or WebP, marked as edited."""
        return save_marked(self.image, path)


@dataclass(frozen=True)
class SwapResult(Result):
    raw: Image.Image
    """The generator's face before blending: an upright square crop."""
    mask: Image.Image
    """The soft mask, at the target's size. Where it is 0, the pixel is the target's."""
    source_regions: Image.Image
    """The source's crop, tinted where the parser saw lips, nose, brows and eyes."""
    target_regions: Image.Image
    attention: Array = field(compare=False)
    """FRA's attention between the source's twelve tokens: layers, heads, 12 queries, 12 keys."""
