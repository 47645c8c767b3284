"""Follow people through a video, by their landmarks from one keyframe to the next and by who they look like."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.detector import FIRST_SIZES, survey_sizes
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.overlaps import explains, repeats, same_face
from rafswap.geometry.crop import CropTransform
from rafswap.geometry.mesh import head_pose
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import Photo


@dataclass(eq=False)
class Track:
    first: FaceAnalysis
    last: FaceAnalysis
    start: float  # seconds
    end: float
    identity: Array  # the sum of its identity vectors
    pose: Array  # it lags behind the head's, so that the choice of a source's view does not waver
    seen_with: set[int] = field(default_factory=set)


class Sighting(NamedTuple):
    """A keyframe's faces."""

    everyone: list[FaceAnalysis]
    people: dict[int, FaceAnalysis]  # those who are known, by their numbers
    poses: dict[int, Array]


class Tracker:
    """People are numbered as they first appear, and from the left within one frame."""

    def __init__(self, analyzer: FaceAnalyzer, identify: Callable[[Array, Array], Array]) -> None:
        """`identify` gives the unit identity vector of a mesh's face in a picture."""
        self.analyzer, self.identify, self.config = analyzer, identify, analyzer.config.tracking
        self.tracks, self.visible, self.shot_start = list[Track](), dict[int, FaceAnalysis](), 0.0
        self.false_alarms, self.forgotten_at = list[CropTransform](), 0.0

    def faces(self, photo: Photo, time: float, cut: bool) -> tuple[list[FaceAnalysis], dict[int, FaceAnalysis]]:
        """All faces, and those among them to which a person's landmarks led."""
        analyzer, followed = self.analyzer, dict[int, FaceAnalysis]()
        for number, last in {} if cut else self.visible.items():
            now = analyzer.track(photo.pixels, last.mesh)
            if now and not any(repeats(now, other, analyzer.config) for other in followed.values()):
                followed[number] = now
        if cut or time - self.forgotten_at > self.config.false_alarm_seconds or len(followed) < len(self.visible):
            self.false_alarms, self.forgotten_at = [], time
        sizes = [*FIRST_SIZES[: 1 if followed else 2], *survey_sizes(max(photo.pixels.shape[:2]))]
        found = analyzer.search(photo, sizes, list(followed.values()), everyone=True, tried=self.false_alarms)
        self.false_alarms = [
            head for head in self.false_alarms if not any(explains(one, head, analyzer.config) for one in found)
        ]
        return found, followed

    def likelihoods(
        self, found: list[FaceAnalysis], identities: Array, followed: dict[int, FaceAnalysis], time: float
    ) -> Array:
        """People, faces: the cosine, with a bonus for being where that person just was."""
        config = self.config
        known = np.array([track.identity / np.linalg.norm(track.identity) for track in self.tracks])
        scores = (cosines := known @ identities.T).copy()
        for number, track in enumerate(self.tracks):
            recent = track.end >= max(self.shot_start, time - config.memory_seconds)
            for place, face in enumerate(found):
                near = recent and same_face(face.head, track.last.head, self.analyzer.config)
                scores[number, place] += config.continuity * (face is followed.get(number) or near)
                # Someone who was numbered twice, after a poor view, goes back to the first number.
                elders = set(np.flatnonzero(cosines[:number, place] > config.sure_cosine).tolist()) - track.seen_with
                scores[number, place] -= 2 * config.continuity * bool(elders)
        return scores

    def update(self, photo: Photo, time: float, cut: bool) -> Sighting:
        self.shot_start = time if cut else self.shot_start
        (found, followed), config = self.faces(photo, time, cut), self.config
        identities, numbers = np.array([self.identify(photo.pixels, face.mesh) for face in found]), dict[int, int]()
        if found and self.tracks:
            gains = (self.likelihoods(found, identities, followed, time) - config.same_cosine).clip(0)
            matches = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
            numbers = {int(place): int(number) for number, place in matches if gains[number, place] > 0}
        for place, face in enumerate(found):
            if place not in numbers and face.agreement >= config.clear_agreement:
                numbers[place] = len(self.tracks)
                self.tracks.append(Track(face, face, time, time, identities[place], head_pose(face.mesh)))
        for place, number in numbers.items():
            track, face = self.tracks[number], found[place]
            track.last, track.end, pose = face, time, head_pose(face.mesh)
            track.identity = track.identity + identities[place] * (face.agreement >= config.clear_agreement)
            track.pose = pose if cut or np.abs(pose - track.pose).max() > config.pose_hysteresis else track.pose
            track.seen_with |= set(numbers.values())
        self.visible = {number: found[place] for place, number in numbers.items()}
        return Sighting(found, self.visible, {number: self.tracks[number].pose for number in self.visible})
