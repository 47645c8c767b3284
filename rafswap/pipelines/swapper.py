"""What the two ways of swapping share: choose the faces, make each anew, and paste it."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.errors import NoFaceError
from rafswap.geometry.regions import SWAP_REGIONS
from rafswap.imaging.photos import Photo, PhotoInput, read_photo
from rafswap.pipelines.base import Pipeline, Source
from rafswap.pipelines.choices import Faces, Regions, by_face, check_regions, check_strength
from rafswap.pipelines.pretrained import Network
from rafswap.pipelines.result import SwapResult
from rafswap.pipelines.same_person import check_same_person
from rafswap.runtime import running_on
from rafswap.swap.detail import make_detail
from rafswap.swap.paste import paste
from rafswap.swap.renderers.base import Renderer, SwappedFace

Person: TypeAlias = PhotoInput | Source | Sequence[PhotoInput | Source]


class Swapper(Pipeline[Network, Any]):
    SOURCE_ROLE, SECTION = "source", "swap"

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
        with running_on(self.device):
            photo = read_photo(target, "target")
            sources, portraits = self.with_target(given, self.gather, photo, choice)

            pixels, levels, warnings, shown = photo.pixels.copy(), np.zeros(photo.pixels.shape[:2], np.uint8), [], None
            for number, portrait in sorted(portraits.items(), key=lambda item: item[1].transform.side):
                try:
                    swapped = self.swap_face(sources.get(number) or sources[None], portrait, strength, regions)
                except NoFaceError as error:
                    if choice != "all":
                        raise
                    warnings.append(str(error))
                    continue
                detail = make_detail(portrait, swapped.raw, swapped.detail_sources)
                paste(pixels, levels, portrait.transform, swapped.raw, swapped.mask, detail)
                warnings += swapped.warnings
                shown = swapped, portrait
            if shown is None:
                raise NoFaceError(warnings[-1])

            swapped, portrait = shown
            raw, mask = Image.fromarray(swapped.raw), Image.fromarray(levels)
            stages = {name: Image.fromarray(stage) for name, stage in swapped.stages.items()}
            inside = swapped.attention, stages, (swapped.source.face, portrait.face)
            return SwapResult(photo.with_pixels(pixels), list(dict.fromkeys(warnings)), raw, mask, *inside)

    def swap_face(
        self, source: Source, target: Portrait, strength: float = 1, regions: Collection[str] = SWAP_REGIONS
    ) -> SwappedFace:
        """One analysed face, before it is pasted."""
        return self.renderer.render(source.portraits, source.encoded, target, strength, regions)

    @property
    @abstractmethod
    def renderer(self) -> Renderer: ...

    def crop(self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]) -> Portrait:
        return self.renderer.crop(self.analyzer, photo, analysis, everyone)

    def encode(self, face: Face) -> Any:
        return self.renderer.encode(face)

    def check_together(self, first: Portrait, other: Portrait) -> None:
        check_same_person(first, other)
