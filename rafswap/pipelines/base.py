"""What all pipelines share: the screened way from a photo to its faces, and prepared sources."""

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import nn

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.errors import NoFaceError, OptionError
from rafswap.imaging.photos import Photo, PhotoInput, read_photo
from rafswap.pipelines.choices import Choice, DetectedFace, pick, role
from rafswap.pipelines.pretrained import Network, PretrainedModel
from rafswap.runtime import running_on, side_by_side
from rafswap.safeguards import nudity

Encoded = TypeVar("Encoded")
Gathered = TypeVar("Gathered")


@dataclass(frozen=True, eq=False, repr=False)
class Source(Generic[Encoded]):
    """Photos of one person, or of one look, that have been screened, analysed and encoded."""

    portraits: list[Portrait]
    encoded: list[Encoded]
    network: nn.Module
    encoded_on: tuple[torch.device, torch.dtype]


class Pipeline(PretrainedModel[Network], Generic[Network, Encoded]):
    """A call keeps no state, so threads can share one model."""

    SOURCE_ROLE: ClassVar[str]  # what messages call the first argument

    def detect(self, photo: PhotoInput) -> list[DetectedFace]:
        """The faces in a photo from left to right. Their places in this list are the numbers that choose them."""
        with running_on(self.device):
            try:
                read = read_photo(photo, "photo")
            except NoFaceError:  # it is too small to hold one
                return []
            faces = self.analyzer.find(read, everyone=True)
            nudity.screen(read, self.analyzer, faces)
            return [DetectedFace.of(face, read) for face in faces]

    def prepare(self, source: PhotoInput | Source[Encoded] | Sequence[PhotoInput | Source[Encoded]]) -> Source[Encoded]:
        """Do the share of the work that belongs to a picture, or a list of them, once for many targets."""
        with running_on(self.device):
            return self.gather(source, self.SOURCE_ROLE)

    def gather(self, given: Any, role: str) -> Source[Encoded]:
        if isinstance(given, list | tuple):
            if not given:
                raise OptionError(f"The {role} is an empty list. Give at least one picture.")
            each: list[Source[Encoded]] = []
            for number, one in enumerate(given, 1):
                each.append(self.gather(one, f"{role}'s photo {number}" if given[1:] else role))
                if number > 1:
                    self.check_together(each[0].portraits[0], each[-1].portraits[0])
            portraits = [portrait for one in each for portrait in one.portraits]
            return replace(each[0], portraits=portraits, encoded=[encoded for one in each for encoded in one.encoded])
        if not isinstance(given, Source):
            return self.source_of([self.analyse(given, role)])
        if given.network is not self.network:
            raise OptionError(f"The {role} was prepared by another model. Prepare it with this one.")
        return given if given.encoded_on == (self.device, self.dtype) else self.source_of(given.portraits)

    def with_target(
        self, given: Mapping[int | None, Any], gather: Callable[[Any, str], Gathered], target: Photo, faces: Choice
    ) -> tuple[dict[int | None, Gathered], dict[int, Portrait]]:
        """Each face's source, and the target's `portraits`. A CPU analyses a lone source picture beside the target."""
        portraits = None
        if self.device.type == "cpu" and isinstance(given.get(None), str | os.PathLike | Image.Image | np.ndarray):
            source, portraits = side_by_side(
                partial(self.analyse, given[None], self.SOURCE_ROLE), partial(self.portraits, target, faces)
            )
            given = {None: self.source_of([source])}
        sources = {number: gather(one, role(self.SOURCE_ROLE, number)) for number, one in given.items()}
        return sources, portraits or self.portraits(target, faces)

    def source_of(self, portraits: list[Portrait]) -> Source[Encoded]:
        return Source(portraits, [self.encode(one.face) for one in portraits], self.network, (self.device, self.dtype))

    def analyse(self, picture: PhotoInput, role: str = "photo") -> Portrait:
        """The largest face in a picture, as a source gives it."""
        photo = read_photo(picture, role)
        return self.portraits(photo, shown=photo.as_source())[0]

    def portraits(self, photo: Photo, faces: Choice = "largest", shown: Photo | None = None) -> dict[int, Portrait]:
        """Screen a photo, and give the chosen faces by their numbers. The largest alone has number 0.

        `shown` is the version of the photo that the faces are taken from, if that is another.
        """
        shown, everyone = shown or photo, faces != "largest"
        found = self.analyzer.find(shown, everyone)
        nudity.screen(photo, self.analyzer, found if everyone or not found else self.analyzer.with_others(shown, found))
        if not found:
            raise NoFaceError(f"No face found in {photo.name}. Use a photo where the face is at least 40 px wide.")
        return {
            number: self.crop(
                replace(shown, name=f"face {number} in {photo.name}") if everyone else shown, analysis, found
            )
            for number, analysis in pick(found, faces, photo.name).items()
        }

    def check_together(self, first: Portrait, other: Portrait) -> None:
        """Refuse two photos that cannot belong to one source."""

    @abstractmethod
    def crop(self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]) -> Portrait:
        """A face as this pipeline works on it."""

    @abstractmethod
    def encode(self, face: Face) -> Encoded:
        """What this pipeline takes from a source or a reference."""
