"""What the two ways of swapping share: choose the faces, make each anew, and paste it."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from PIL import Image
from torch import nn

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.errors import NoFaceError
from rafswap.geometry.regions import SWAP_REGIONS
from rafswap.geometry.warp import centres
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import Photo, PhotoInput, read_photo
from rafswap.pipelines.base import Pipeline, Source
from rafswap.pipelines.choices import (
    Choice,
    Faces,
    Regions,
    by_face,
    check_regions,
    check_source_face,
    check_strength,
    role,
)
from rafswap.pipelines.result import SwapResult
from rafswap.pipelines.same_person import check_same_person
from rafswap.pipelines.screening import Checks
from rafswap.pipelines.video import Progress, VideoPath, VideoResult
from rafswap.runtime import running_on
from rafswap.safeguards.watermark import watermark, with_watermark
from rafswap.swap.detail import make_detail
from rafswap.swap.paste import paste
from rafswap.swap.renderers.base import Renderer, SwappedFace
from rafswap.video.keyframes import EditedFace

type Person = PhotoInput | Source | Sequence[PhotoInput | Source]
type PreparedTarget = tuple[int, Portrait, Any]  # a face's number and portrait, and that as the renderer takes it
type Swaps = list[tuple[Portrait, SwappedFace]]


def paste_face(pixels: Array, levels: Array, target: Portrait, face: SwappedFace) -> None:
    paste(pixels, levels, target.transform, face.raw, face.mask, make_detail(target, face.raw, face.detail_sources))


def result_of(photo: Photo, swaps: Swaps, warnings: list[str]) -> SwapResult:
    """The photo with its faces pasted in. What is shown of the network's work is the last one's."""
    pixels, levels = photo.pixels.copy(), np.zeros(photo.pixels.shape[:2], np.uint8)
    for portrait, face in swaps:
        paste_face(pixels, levels, portrait, face)
    raw, mask = Image.fromarray(face.raw), Image.fromarray(levels)
    stages = {name: Image.fromarray(stage) for name, stage in face.stages.items()}
    own = None if face.fmp_mask is None else Image.fromarray(cv2.convertScaleAbs(face.fmp_mask, alpha=255))
    inside = face.attention, stages, own and own.resize(raw.size), (face.source.face, portrait.face)
    return SwapResult(photo.with_pixels(pixels), list(dict.fromkeys(warnings)), raw, mask, *inside)


class Swapper[Network: nn.Module](Pipeline[Network, Any]):
    SOURCE_ROLE, SECTION = "source", "swap"

    def __call__(
        self,
        source: Person | Mapping[int, Person],
        target: PhotoInput,
        *,
        faces: Faces = None,
        source_face: int | None = None,
        strength: float = 1.0,
        regions: Regions = None,
    ) -> SwapResult:
        """Swap the source's largest face onto the target's largest, or onto its `faces`: "all", or their numbers.

        A picture is a path, a PIL image or an RGB array. `source` may be a list of one person's pictures, or give
        each face its own, as in {0: ann, 2: bo}. `source_face` is the number of another face to take from the source.
        `strength` goes from 0 to 1, and `regions` are any of "eyes", "brows", "nose", "lips" and "skin".
        """
        check_strength(strength)
        regions, (given, choice) = check_regions(regions, SWAP_REGIONS), by_face(source, faces)
        gather = partial(self.gather, face=check_source_face(source_face))

        def render(sources: dict[int | None, Source], targets: list[PreparedTarget]) -> tuple[Swaps, list[str]]:
            swaps: Swaps = []
            warnings = [warning for one in sources.values() for warning in one.warnings]
            for number, portrait, prepared in targets:
                try:
                    face = self.swap_face(sources.get(number) or sources[None], prepared, strength, regions)
                except NoFaceError as error:
                    if choice != "all":
                        raise
                    warnings.append(str(error))
                else:
                    swaps.append((portrait, face))
                    warnings += face.warnings
            if not swaps:
                raise NoFaceError(warnings[-1])
            return swaps, warnings

        with running_on(self.device):
            photo = read_photo(target, "target")
            return result_of(photo, *self.with_target(given, gather, partial(self.targets, photo, choice), render))

    def video(
        self,
        source: Person | Mapping[int, Person],
        target: VideoPath,
        output: VideoPath,
        *,
        faces: Faces = None,
        source_face: int | None = None,
        strength: float = 1.0,
        regions: Regions = None,
        progress: Progress | None = None,
        job: str = "",
    ) -> VideoResult:
        """Swap a face in a video file, and write the result with its sound. The options are those of a photo.

        `faces` are people's numbers, as `detect_people` gives them. `progress` is called after each frame, and stops
        the work by raising. `job` is the hash by which a batch knows its results.
        """
        check_strength(strength)
        chosen, (given, choice) = check_regions(regions, SWAP_REGIONS), by_face(source, faces)
        with running_on(self.device):
            picked = check_source_face(source_face)
            sources = {number: self.gather(one, role("source", number), face=picked) for number, one in given.items()}

        def edit(model: Swapper, number: int, target: Portrait) -> EditedFace:
            face = model.swap_face(
                sources.get(number) or sources[None], model.renderer.prepare(target), strength, chosen
            )
            pixels = target.photo.pixels.copy()
            paste_face(pixels, np.zeros(pixels.shape[:2], np.uint8), target, face)
            offsets = None if face.grid is None else (face.grid - centres(len(face.raw)) / len(face.raw)) * face.mask
            return EditedFace(pixels, offsets, face.warnings)

        with self.going_through(target, "target", choice, edit) as run:
            return run.write(output, [warning for one in sources.values() for warning in one.warnings], progress, job)

    def targets(self, photo: Photo, faces: Choice, postponed: Checks | None) -> list[PreparedTarget]:
        """The chosen faces, of which the largest comes last."""
        portraits = sorted(self.portraits(photo, faces, postponed).items(), key=lambda item: item[1].transform.side)
        return [(number, portrait, self.renderer.prepare(portrait)) for number, portrait in portraits]

    def swap_face(
        self, source: Source, target: Any, strength: float = 1, regions: Collection[str] = SWAP_REGIONS
    ) -> SwappedFace:
        """One face that the renderer has prepared, before it is pasted. Every swap gets its watermark here."""
        face = self.renderer.render(source.portraits, source.encoded, target, strength, regions)
        levels = watermark(face.raw, face.mesh)
        stages = {
            name: stage if name == "segmented" else with_watermark(stage, levels) for name, stage in face.stages.items()
        }
        return face._replace(raw=with_watermark(face.raw, levels), stages=stages)

    @property
    @abstractmethod
    def renderer(self) -> Renderer: ...

    def crop(self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]) -> Portrait:
        return self.renderer.crop(self.analyzer, photo, analysis, everyone)

    def encode(self, face: Face) -> Any:
        return self.renderer.encode(face)

    def check_together(self, first: Portrait, other: Portrait) -> None:
        check_same_person(first, other)
