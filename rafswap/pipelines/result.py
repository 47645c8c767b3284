"""What a pipeline returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from rafswap.analysis.face import Face
from rafswap.analysis.parts import REGION_COLOURS
from rafswap.imaging.arrays import Array
from rafswap.safeguards.marking import marked, save_marked


@dataclass(frozen=True)
class Result:
    image: Image.Image
    """The whole photo, upright and at the target's size."""
    warnings: list[str]
    """Why the edit may look poor: a sentence for each cause."""

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *vars(self).get("stages", {}).values()):
            if isinstance(value, Image.Image):
                marked(value)

    def __setstate__(self, state: dict[str, object]) -> None:
        """Pillow drops the mark from a picture that is pickled."""
        vars(self).update(state)
        self.__post_init__()

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the photo as PNG, JPEG or WebP, marked as edited."""
        return save_marked(self.image, path)


@dataclass(frozen=True)
class SwapResult(Result):
    raw: Image.Image
    """The generator's face before blending: an upright square crop. Of several, the largest."""
    mask: Image.Image
    """The soft mask, at the target's size. Where it is 0, the pixel is the target's."""
    attention: Array = field(compare=False)
    """FRA's attention between the source's twelve tokens: layers, heads, 12 queries, 12 keys. FSGAN has no layers."""
    stages: dict[str, Image.Image]
    """FSGAN's crop when "segmented", "reenacted", "completed" and "blended". RAFSwap has none."""
    fmp_mask: Image.Image | None
    """The network's own mask over `raw`, without the jaw's motion, the strength and the regions. FSGAN has none."""
    _faces: tuple[Face, Face] = field(compare=False, repr=False)

    @property
    def source_regions(self) -> Image.Image:
        """The source's crop, tinted where the parser saw lips, nose, brows and eyes."""
        return regions_picture(self._faces[0])

    @property
    def target_regions(self) -> Image.Image:
        return regions_picture(self._faces[1])


def regions_picture(face: Face) -> Image.Image:
    face = face.resized(256)
    pixels = face.pixels.copy()
    for region, colour in REGION_COLOURS.items():
        pixels[face.parts == region] = 0.4 * pixels[face.parts == region] + 0.6 * np.array(colour)
    return marked(Image.fromarray(pixels))
