"""What the two ways of swapping share: choose the faces, make each anew, and paste it."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from rafswap.arrays import Array, to_pixels
from rafswap.errors import NoFaceError
from rafswap.faces.detail import Stroke, make_detail
from rafswap.faces.face import Face, Portrait
from rafswap.faces.paste import paste
from rafswap.faces.regions import SWAP_REGIONS
from rafswap.photos import PhotoInput
from rafswap.pipelines.base import Encoded, Network, Pipeline, Source, screened
from rafswap.pipelines.choices import Faces, Regions, by_face, check_regions, check_strength, role
from rafswap.pipelines.result import SwapResult

Person: TypeAlias = PhotoInput | Source | Sequence[PhotoInput | Source]


class SwappedFace(NamedTuple):
    """In the target's crop."""

    raw: Array
    mask: Array
    strokes: list[Stroke]
    giver: Portrait  # the source's photo that led
    warnings: list[str]
    attention: Array
    stages: dict[str, Array]


class Swapper(Pipeline[Network, Encoded]):
    GIVER = "source"

    def __call__(
        self,
        source: Person | Mapping[int, Person],
        target: PhotoInput,
        *,
        faces: Faces = None,
        strength: float = 1.0,
        regions: Regions = None,
    ) -> SwapResult:
        """Swap the source's largest face onto the target's largest, or onto its `faces`: "all", or their numbers.

        A picture is a path, a PIL image or an RGB array. `source` may be a list of one person's pictures, or give
        each face its own, as in {0: ann, 2: bo}. `strength` goes from 0 to 1, and `regions` are any of "eyes",
        "brows", "nose", "lips" and "skin".
        """
        check_strength(strength)
        regions, (given, choice) = check_regions(regions, SWAP_REGIONS), by_face(source, faces)
        (photo,) = screened({"target": target})
        sources = {number: self.gather(one, role("source", number)) for number, one in given.items()}

        pixels, levels = photo.pixels.copy(), np.zeros(photo.pixels.shape[:2], np.uint8)
        portraits, warnings, shown = self.portraits(photo, choice), [], None
        for number, taker in sorted(portraits.items(), key=lambda item: item[1].frame.side):
            try:
                swapped = self.swap(sources.get(number) or sources[None], taker, strength, regions)
            except NoFaceError as error:
                if choice != "all":
                    raise
                warnings.append(str(error))
                continue
            detail = make_detail(taker, swapped.raw, swapped.strokes)
            paste(pixels, levels, taker.frame, swapped.raw, swapped.mask, detail)
            warnings += swapped.warnings
            shown = swapped, taker
        if shown is None:
            raise NoFaceError(warnings[-1])

        swapped, taker = shown
        raw, mask = Image.fromarray(swapped.raw), Image.fromarray(levels)
        stages = {name: Image.fromarray(stage) for name, stage in swapped.stages.items()}
        inside = swapped.attention, stages, (swapped.giver.face, taker.face)
        return SwapResult(photo.with_pixels(pixels), list(dict.fromkeys(warnings)), raw, mask, *inside)

    @abstractmethod
    def swap(self, source: Source[Encoded], taker: Portrait, strength: float, regions: Collection[str]) -> SwappedFace:
        """One face, before it is pasted."""


def check_overlap(shared: Array, giver: Portrait, taker: Portrait) -> None:
    """`shared` is 1 where the target's crop can take the source's own pixels."""
    if shared.mean() < 0.05:
        raise NoFaceError(
            f"Too little of the face shows in both {giver.photo.name} and {taker.photo.name}. "
            "Use photos in which the faces are uncovered and turned more to the camera."
        )


def pixels_for(target: Face, raw: Tensor, shown: Array) -> Array:
    """A network's face as levels. A photo that is grey where it is `shown` stays grey."""
    channels = cv2.split(target.pixels)
    grey = not (reduce(cv2.max, channels) - reduce(cv2.min, channels) > 2)[shown > 0].any()
    return to_pixels(raw.mean(0).expand_as(raw) if grey else raw)
