"""What all pipelines share: the screened way from a photo to its faces, and prepared sources."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import torch
from torch import nn

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.warnings import sentence
from rafswap.errors import NoFaceError, OptionError, naming_memory_errors
from rafswap.imaging.photos import Photo, PhotoInput, read_photo
from rafswap.imaging.videos import open_video
from rafswap.networks.batching import in_batches
from rafswap.pipelines.choices import Choice, DetectedFace, check_source_face, pick, role
from rafswap.pipelines.pretrained import PretrainedModel
from rafswap.pipelines.screening import Checks, MissedFaceError, screened
from rafswap.pipelines.video import DetectedPerson, VideoPath, VideoRun
from rafswap.runtime import running_on, side_by_side
from rafswap.safeguards import nudity
from rafswap.video.keyframes import EditedFace, KeyframeEditor

MOST_CPU_WORKERS = 8
GPU_WORKERS, BATCHED_CROP = 12, 384  # threads that feed a GPU with keyframes, and the pixels across their faces


@dataclass(frozen=True, eq=False, repr=False)
class Source[Encoded]:
    """Photos of one person, or of one look, that have been screened, analysed and encoded."""

    portraits: list[Portrait]
    encoded: list[Encoded]
    network: nn.Module
    encoded_on: tuple[torch.device, torch.dtype]
    warnings: list[str]


class Pipeline[Network: nn.Module, Encoded](PretrainedModel[Network]):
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

    def detect_people(self, video: VideoPath) -> list[DetectedPerson]:
        """The people in a video as they first appear. Their places in this list are the numbers that choose them."""
        with self.going_through(video, "video", [], None) as run:
            return run.people()

    def prepare(
        self,
        source: PhotoInput | Source[Encoded] | Sequence[PhotoInput | Source[Encoded]],
        *,
        source_face: int | None = None,
    ) -> Source[Encoded]:
        """Do the share of the work that belongs to a picture, or a list of them, once for many targets.

        `source_face` is the number of the face to take from each, by default the largest.
        """
        with running_on(self.device):
            return self.gather(source, self.SOURCE_ROLE, face=check_source_face(source_face))

    def gather(
        self, given: Any, role: str, postponed: Checks | None = None, face: Choice = "largest"
    ) -> Source[Encoded]:
        if isinstance(given, list | tuple):
            if not given:
                raise OptionError(f"The {role} is an empty list. Give at least one picture.")
            each: list[Source[Encoded]] = []
            for number, one in enumerate(given, 1):
                each.append(self.gather(one, f"{role}'s photo {number}" if given[1:] else role, postponed, face))
                if number > 1:
                    self.check_together(each[0].portraits[0], each[-1].portraits[0])
            return replace(
                each[0],
                portraits=[portrait for one in each for portrait in one.portraits],
                encoded=[encoded for one in each for encoded in one.encoded],
                warnings=[warning for one in each for warning in one.warnings],
            )
        if not isinstance(given, Source):
            portrait, warnings = self.source_portrait(given, role, postponed, face)
            return self.source_of([portrait], warnings)
        if given.network is not self.network:
            raise OptionError(f"The {role} was prepared by another model. Prepare it with this one.")
        if face != "largest":
            raise OptionError(f"The {role} is prepared, so its face is chosen. Give `source_face` to `prepare`.")
        moved = given.encoded_on != (self.device, self.dtype)
        return self.source_of(given.portraits, given.warnings) if moved else given

    def with_target[Gathered, Target, Rendered](
        self,
        given: Mapping[int | None, Any],
        gather: Callable[[Any, str, Checks | None], Gathered],
        target: Callable[[Checks | None], Target],
        render: Callable[[dict[int | None, Gathered], Target], Rendered],
    ) -> Rendered:
        """Gather each face's source, analyse the `target` and `render` the faces. Nothing comes of a refused photo.

        A CPU does the first two side by side, and surveys and screens the photos while it renders. In the rare case
        that a survey finds a face that matters, all is done again in order.
        """
        of_sources: Checks = []
        of_target: Checks = []

        def sources(postponed: Checks | None) -> dict[int | None, Gathered]:
            return {number: gather(one, role(self.SOURCE_ROLE, number), postponed) for number, one in given.items()}

        def screen() -> None:
            for check in pending:
                check()

        def render_and_screen() -> Rendered:
            rendered = render(*analysed)
            screen()  # what the other thread has not begun
            return rendered

        if self.is_small and self.device.type == "cpu":
            if all(isinstance(one, Source | Mapping) for one in given.values()):
                analysed = sources(of_sources), target(of_target)
            else:
                analysed = side_by_side(partial(sources, of_sources), partial(target, of_target))
            if not of_sources + of_target:
                return render(*analysed)
            pending = iter(of_sources + of_target)
            with suppress(MissedFaceError):
                return side_by_side(screen, render_and_screen)[1]
        return render(sources(None), target(None))

    @property
    def is_small(self) -> bool:
        """Whether its networks run almost as fast on half of the threads."""
        return True

    def source_of(self, portraits: list[Portrait], warnings: Sequence[str] = ()) -> Source[Encoded]:
        encoded = [self.encode(one.face) for one in portraits]
        return Source(portraits, encoded, self.network, (self.device, self.dtype), list(warnings))

    def analyse(self, picture: PhotoInput, role: str = "photo") -> Portrait:
        """The largest face in a picture, as a source gives it."""
        return self.source_portrait(picture, role)[0]

    def source_portrait(
        self, picture: PhotoInput, role: str, postponed: Checks | None = None, face: Choice = "largest"
    ) -> tuple[Portrait, list[str]]:
        """The face that a source gives, and a warning if another might have been meant."""
        photo, rival = read_photo(picture, role), self.thresholds.warnings.other_source
        photo = screened(photo, self.analyzer, face != "largest", as_source=True, postponed=postponed, rival_size=rival)
        (portrait,), sides = self.portraits(photo, face).values(), sorted(one.transform.side for one in photo.faces)
        doubt = face == "largest" and len(sides) > 1 and sides[-2] > rival * sides[-1]
        warning = (
            f"shows {len(sides)} faces, and the largest was used. Choose another by its number, or crop the photo."
        )
        return portrait, [sentence(portrait, warning)] * bool(doubt)

    def portraits(
        self, photo: Photo, faces: Choice = "largest", postponed: Checks | None = None
    ) -> dict[int, Portrait]:
        """Screen a photo, and give the chosen faces by their numbers. The largest alone has number 0."""
        numbered = faces != "largest"
        photo = screened(photo, self.analyzer, closely=numbered, postponed=postponed)
        return {
            number: self.crop(
                replace(photo, name=f"face {number} in {photo.name}") if numbered else photo, analysis, photo.faces
            )
            for number, analysis in pick(photo.faces, faces, photo.name).items()
        }

    @contextmanager
    def going_through(
        self, path: VideoPath, role: str, choice: Choice, edit: Callable[[Self, int, Portrait], EditedFace] | None
    ) -> Iterator[VideoRun]:
        """`edit` takes the pipeline that is to do the work, a person's number and that person's face."""
        model, count = self, min(torch.get_num_threads() + 1, MOST_CPU_WORKERS) if self.is_small else 1
        if self.device.type == "cuda":
            model, count = self.in_batches(), GPU_WORKERS
        with naming_memory_errors("Use a smaller video, or close other programs"), open_video(path, role) as video:
            editor = KeyframeEditor(video.name, model.analyzer, model.crop, edit and partial(edit, model))
            yield VideoRun(video, editor, choice, self.device, count)

    def in_batches(self) -> Self:
        """One with the same weights, whose networks join the calls of several threads. Its crops have one size."""
        twin, analyzer = copy(self), self.analyzer
        twin.network, twin.helpers = (
            in_batches(self.network),
            {name: in_batches(part) for name, part in self.helpers.items()},
        )
        twin.analyzer = replace(
            analyzer,
            landmarker=in_batches(analyzer.landmarker),
            segmenter=in_batches(analyzer.segmenter),
            config=replace(analyzer.config, crop_size=(BATCHED_CROP, BATCHED_CROP)),
        )
        return twin

    def check_together(self, first: Portrait, other: Portrait) -> None:
        """Refuse two photos that cannot belong to one source."""

    @abstractmethod
    def crop(self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]) -> Portrait:
        """A face as this pipeline works on it."""

    @abstractmethod
    def encode(self, face: Face) -> Encoded:
        """What this pipeline takes from a source or a reference."""
