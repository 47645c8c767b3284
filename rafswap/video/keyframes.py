"""Screen and edit a video's keyframes, and fill in the frames between them."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.overlaps import touch
from rafswap.analysis.tracking import Sighting
from rafswap.errors import NoFaceError, NudityError
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import Photo
from rafswap.imaging.videos import Frame
from rafswap.safeguards import nudity
from rafswap.video.edits import Between, Edit, add_edit, make_edit, steadied
from rafswap.video.intervals import Interval

NEIGHBOURS = 2  # frames on each side of a finding of nudity that can confirm it


class EditedFace(NamedTuple):
    pixels: Array  # the whole frame
    offsets: Array | None  # as `make_edit` takes them
    warnings: list[str]


class KeyEdit(NamedTuple):
    edit: Edit
    sighting: Sighting
    warnings: list[str]


class Keyframe(NamedTuple):
    everyone: list[FaceAnalysis]
    edits: dict[int, KeyEdit]  # by person
    flagged: bool  # by the nudity check


@dataclass(frozen=True)
class KeyframeEditor:
    """It keeps nothing of a frame, so threads can share it."""

    name: str  # the video's
    analyzer: FaceAnalyzer
    crop: Callable[[Photo, FaceAnalysis, list[FaceAnalysis]], Portrait]
    edit_face: Callable[[int, Portrait], EditedFace] | None  # as in a photo. None only screens and follows

    def is_flagged(self, frame: Frame, faces: list[FaceAnalysis]) -> bool:
        return nudity.is_found(frame.pixels, self.analyzer, faces)

    def edit(self, frame: Frame, sighting: Sighting, number: int) -> KeyEdit | None:
        """None if too little of the face shows."""
        photo = Photo(frame.pixels, f"face {number} in {self.name}")
        portrait = self.crop(photo, sighting.people[number], sighting.everyone)
        portrait = portrait._replace(face=replace(portrait.face, steady_pose=sighting.poses[number]))
        with suppress(NoFaceError):
            assert self.edit_face
            pixels, offsets, warnings = self.edit_face(number, portrait)
            return KeyEdit(make_edit(frame.pixels, pixels, portrait.transform, offsets), sighting, warnings)
        return None

    def keyframe(self, frame: Frame, sighting: Sighting, chosen: Collection[int]) -> Keyframe:
        edits = {number: edit for number in chosen if (edit := self.edit(frame, sighting, number))}
        return Keyframe(sighting.everyone, edits, self.is_flagged(frame, sighting.everyone))

    def steadied(self, keyframe: Keyframe, earlier: Keyframe) -> Keyframe:
        """Shape, light and mask change more slowly. A blink or a word does not: it is in the frame's own pixels."""
        share, edits = self.analyzer.config.tracking.steadiness, dict(keyframe.edits)
        for number in edits.keys() & earlier.edits.keys():
            edits[number] = edits[number]._replace(edit=steadied(edits[number].edit, earlier.edits[number].edit, share))
        return keyframe._replace(edits=edits)

    def confirm(self, interval: Interval, first: Keyframe, last: Keyframe) -> None:
        """One frame can be a false alarm. A video of one frame has no other to say so."""
        frames = interval.frames
        for key, others in ((first, frames[1:][:NEIGHBOURS]), (last, frames[:-1][-NEIGHBOURS:])):
            for frame in others * key.flagged:
                if self.is_flagged(frame, key.everyone):
                    raise NudityError(nudity.refusal(f"{self.name} at {frame.time:.1f} s", "video"))

    def edit_between(self, frame: Frame, number: int, ends: tuple[Sighting, Sighting], share: float) -> KeyEdit | None:
        """A further keyframe for one person, whose landmarks and whose neighbours' are followed from the ends'."""
        first, last = ends
        people = dict[int, FaceAnalysis]()
        for other in first.people.keys() & last.people.keys():
            if any(touch(one.people[other].head, one.people[number].head) for one in ends):
                mesh = (1 - share) * first.people[other].mesh + share * last.people[other].mesh
                found = self.analyzer.track(frame.pixels, mesh)
                reach = self.analyzer.config.tracking.most_detour * first.people[other].transform.side
                if found and np.linalg.norm((found.mesh - mesh)[:, :2].mean(0)) < reach:
                    people[other] = found
        return (
            self.edit(frame, Sighting(list(people.values()), people, first.poses), number) if number in people else None
        )

    def fill(
        self, frames: list[Frame], edited: list[Array], number: int, first: KeyEdit | None, last: KeyEdit | None
    ) -> None:
        """Edit one face in the frames between two ends. It fades towards an end at which it is not edited."""

        def share(index: int) -> float:
            return index / (len(frames) - 1)

        def between(index: int) -> Between:
            ends = (first, 1 - share(index)), (last, share(index))
            return Between(frames[index].pixels, [(key.edit, weight) for key, weight in ends if key])

        if len(frames) < 3:
            return
        halfway = between(middle := len(frames) // 2)
        if first and last and halfway.unexplained > self.analyzer.config.tracking.unexplained_share:
            key = self.edit_between(frames[middle], number, (first.sighting, last.sighting), share(middle))
            if key:
                add_edit(edited[middle], frames[middle].pixels, key.edit)
                self.fill(frames[: middle + 1], edited[: middle + 1], number, first, key)
                return self.fill(frames[middle:], edited[middle:], number, key, last)
        for index in range(1, len(frames) - 1):
            (halfway if index == middle else between(index)).add_to(edited[index])

    def finish(self, interval: Interval, first: Keyframe, last: Keyframe) -> list[Frame]:
        """An interval's frames after its first, edited."""
        self.confirm(interval, first, last)
        frames = interval.frames
        edited = [frame.pixels.copy() for frame in frames]
        for key in last.edits.values():
            add_edit(edited[-1], frames[-1].pixels, key.edit)
        for number in sorted(first.edits.keys() | last.edits.keys()):
            self.fill(frames, edited, number, first.edits.get(number), last.edits.get(number))
        return [frame._replace(pixels=pixels) for frame, pixels in zip(frames, edited, strict=True)][
            -max(1, len(frames) - 1) :
        ]
