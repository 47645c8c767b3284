"""Edit a video file: decoding, tracking, editing and encoding all go on at once, a few intervals apart."""

import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import torch

from rafswap.analysis.overlaps import largest
from rafswap.analysis.tracking import Sighting, Tracker
from rafswap.errors import NoFaceError, NudityError, OptionError
from rafswap.imaging.photos import Photo
from rafswap.imaging.videos import Frame, Video
from rafswap.pipelines.choices import Choice, DetectedFace
from rafswap.pipelines.same_person import identity_of
from rafswap.runtime import running_on, workers
from rafswap.safeguards import nudity
from rafswap.video.intervals import Interval, intervals
from rafswap.video.keyframes import Keyframe, KeyframeEditor
from rafswap.video.report import Report
from rafswap.video.writing import writing

type VideoPath = str | os.PathLike[str]
type Progress = Callable[[float, float | None], object]  # the seconds that are done, and all if that is known


@dataclass(frozen=True)
class VideoResult:
    path: Path
    frames: int
    warnings: list[str]
    """Why the edit may look poor, and when a face was left as it is."""


@dataclass(frozen=True)
class DetectedPerson(DetectedFace):
    """The box and the size are those in the frame in which the person first appears."""

    start: float
    end: float
    """The seconds at which the person is first and last seen."""


@dataclass
class VideoRun:
    """One pass through one video."""

    video: Video
    editor: KeyframeEditor
    choice: Choice
    device: torch.device
    count: int  # of the threads that edit
    report: Report = field(default_factory=Report)

    def __post_init__(self) -> None:
        self.tracker = Tracker(self.editor.analyzer, identity_of)

    def follow(self, interval: Interval) -> tuple[Sighting, list[int]]:
        """The default is the largest of the first faces to appear."""
        frame = interval.frames[-1]
        with running_on(self.device):
            sighting = self.tracker.update(Photo(frame.pixels, self.video.name), frame.time, interval.cut)
        if self.choice == "largest" and sighting.people:
            face = largest(list(sighting.people.values()))
            self.choice = [number for number, one in sighting.people.items() if one is face]
        return sighting, [number for number in sighting.people if isinstance(self.choice, str) or number in self.choice]

    def keyframe(self, interval: Interval, followed: Future, earlier: Future | None) -> Keyframe:
        sighting, chosen = followed.result()
        with running_on(self.device):
            keyframe = self.editor.keyframe(interval.frames[-1], sighting, chosen)
        return self.editor.steadied(keyframe, earlier.result()) if earlier and not interval.cut else keyframe

    def finish(self, interval: Interval, first: Future, last: Future) -> tuple[list[Frame], Keyframe]:
        ends = first.result(), last.result()
        with running_on(self.device):
            return self.editor.finish(interval, *ends), ends[1]

    def in_order(self) -> Generator[tuple[list[Frame], Keyframe], None, None]:
        """A job waits only for those before it, so the threads cannot block each other."""
        pending = deque[Future]()
        last: Future | None = None
        with workers(self.count) as editing, workers(1, self.count) as tracking:
            for interval in intervals(self.video.frames()):
                first, last = (
                    last,
                    editing.submit(self.keyframe, interval, tracking.submit(self.follow, interval), last),
                )
                pending.append(editing.submit(self.finish, interval, first or last, last))
                if len(pending) > self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def frames(self) -> Generator[Frame, None, None]:
        keyframes = flagged = 0
        with closing(self.in_order()) as finished:
            for frames, keyframe in finished:
                self.report.add(keyframe, frames[-1].time)
                keyframes, flagged = keyframes + 1, flagged + keyframe.flagged
                yield from frames
        if keyframes == flagged == 1:
            raise NudityError(nudity.refusal(self.video.name, "video"))

    def check_edited(self) -> None:
        name, count = self.video.name, len(self.tracker.tracks)
        if not count:
            raise NoFaceError(f"No face found in {name}. Use a video where the face is at least 40 px wide.")
        if isinstance(self.choice, list) and max(self.choice) >= count:
            there = "one person, who is number 0" if count == 1 else f"{count} people, numbered from 0"
            raise OptionError(f"There is no face {max(self.choice)} in {name}. It shows {there}.")
        if not self.report.edits:
            raise NoFaceError(f"Too little of the face shows in {name}. Use a video in which it is uncovered.")

    def write(self, output: VideoPath, warnings: list[str], progress: Progress | None, job: str) -> VideoResult:
        path, count = Path(os.path.expanduser(output)), 0  # noqa: PTH111
        with writing(self.video, path, job) as writer, closing(self.frames()) as frames:
            for frame in frames:
                writer.write(frame)
                count += 1
                if progress:
                    progress(frame.time, self.video.seconds)
            self.check_edited()
        return VideoResult(path, count, list(dict.fromkeys(warnings + self.report.warnings())))

    def people(self) -> list[DetectedPerson]:
        """It goes through the video just as an edit does, so the numbers are the same."""
        (last,) = deque(self.frames(), maxlen=1)
        photo = Photo(last.pixels, self.video.name)
        return [
            DetectedPerson(**vars(DetectedFace.of(track.first, photo)), start=track.start, end=track.end)
            for track in self.tracker.tracks
        ]
