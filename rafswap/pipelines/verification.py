"""Look in a photo or a video for the watermark, the metadata and the credentials that say it was edited."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.config import AnalysisConfig
from rafswap.analysis.tracking import Tracker
from rafswap.errors import NoFaceError, naming_memory_errors
from rafswap.hub.folders import BUNDLED
from rafswap.hub.parts import load_analyzer
from rafswap.imaging.photos import Photo, PhotoInput, open_picture, read_photo
from rafswap.imaging.videos import is_video, open_video
from rafswap.pipelines.choices import DetectedFace
from rafswap.pipelines.same_person import identity_of
from rafswap.safeguards import watermark
from rafswap.safeguards.credentials import Credentials, read_credentials, source_type_in
from rafswap.video.containers import comment_in
from rafswap.video.intervals import intervals

NO_PROOF = "That does not prove it real: other programs leave no such mark, and it can be lost or removed."
POOLED = 5  # a person's keyframes that are scored together, which averages the compression's noise out


@dataclass(frozen=True)
class ScoredFace:
    box: tuple[int, int, int, int]
    """Left, top, right and bottom. In a video, where the person first appears."""
    score: float
    watermarked: bool


@dataclass(frozen=True)
class Verification:
    edited: bool
    """Whether any of the three marks says so. False proves nothing."""
    faces: list[ScoredFace]
    source_type: str | None
    """IPTC's source type in the XMP or in a video's comment, such as "compositeWithTrainedAlgorithmicMedia"."""
    credentials: Credentials | None
    """None if the file has none."""

    def __str__(self) -> str:
        marked = [str(number) for number, face in enumerate(self.faces) if face.watermarked]
        which = (
            "the face"
            if len(self.faces) == 1
            else f"face{'s' * (len(marked) > 1)} {', '.join(marked)} of {len(self.faces)}"
        )
        found = [f"RAFSwap's watermark is in {which}"] * bool(marked)
        found += ["its metadata says that AI made or changed it"] * says_ai(self.source_type)
        about = [self.credentials.sentence] if self.credentials else []
        if self.edited:
            return f"Edited: {'; '.join(found + about)}."
        return f"No mark of an edit was found{''.join(f', and {one}' for one in about)}. {NO_PROOF}"


def says_ai(source_type: str | None) -> bool:
    return bool(re.search("trainedAlgorithmic|compositeSynthetic", source_type or "", re.IGNORECASE))


@cache
def bundled_analyzer() -> FaceAnalyzer:
    """The threshold was measured with this one, so no other model's is used."""
    return load_analyzer(BUNDLED, AnalysisConfig())


def faces_in_photo(photo: Photo) -> list[ScoredFace]:
    analyzer, faces = bundled_analyzer(), []
    for analysis in analyzer.find(photo, everyone=True):
        score = watermark.score(watermark.residual(analyzer.parsed_face(photo.pixels, analysis)))
        faces.append(ScoredFace(DetectedFace.of(analysis, photo).box, round(score, 1), score > watermark.THRESHOLD))
    return faces


def faces_in_video(path: str | os.PathLike[str]) -> list[ScoredFace]:
    """Each person's best second. A longer video has more chances of a false alarm, so it must score higher."""
    analyzer, recent, scores = bundled_analyzer(), defaultdict(list), defaultdict(list)
    tracker = Tracker(analyzer, identity_of)
    with open_video(path, "video") as video:
        for frames, cut in intervals(video.frames()):
            photo = Photo(frames[-1].pixels, video.name)
            for number, analysis in tracker.update(photo, frames[-1].time, cut).people.items():
                recent[number].append(watermark.residual(analyzer.parsed_face(photo.pixels, analysis)))
                if len(recent[number]) == POOLED:
                    scores[number].append(watermark.score(np.mean(recent.pop(number), 0)))
    for number, rest in recent.items():
        scores[number].append(watermark.score(np.mean(rest, 0)))
    best = [max(scores[number]) - float(np.log(len(scores[number]))) for number in range(len(tracker.tracks))]
    return [
        ScoredFace(DetectedFace.of(track.first, photo).box, round(score, 1), score > watermark.THRESHOLD)
        for track, score in zip(tracker.tracks, best, strict=True)
    ]


def xmp_of(image: Image.Image) -> Any:
    """A result that has not been saved yet holds its mark among the options for saving."""
    return image.info.get("xmp") or getattr(image, "encoderinfo", {}).get("xmp") or ""


@naming_memory_errors()
def verify(photo: PhotoInput) -> Verification:
    """Whether a path, a PIL image or an RGB array bears a mark of an edit. The path may be a video's."""
    path = Path(os.path.expanduser(photo)) if isinstance(photo, str | os.PathLike) else None  # noqa: PTH111
    if path and is_video(path):
        faces, metadata = faces_in_video(path), comment_in(path)
    else:
        try:
            faces = faces_in_photo(read_photo(photo, "photo"))
        except NoFaceError:  # it is too small to hold one
            faces = []
        metadata = xmp_of(photo) if isinstance(photo, Image.Image) else ""
        if path:
            with open_picture(path, "") as image:
                metadata = xmp_of(image)
    source_type, credentials = source_type_in(str(metadata)), read_credentials(path) if path else None
    stated = says_ai(source_type) or bool(credentials and says_ai(credentials.source_type))
    return Verification(stated or any(face.watermarked for face in faces), faces, source_type, credentials)
