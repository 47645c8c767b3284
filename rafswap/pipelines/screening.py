"""Find a photo's faces and refuse nudity. Every photo that a pipeline uses has been through here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.errors import NoFaceError
from rafswap.imaging.photos import Photo
from rafswap.safeguards import nudity

type Checks = list[Callable[[], None]]  # for nudity, which `Pipeline.with_target` runs before it gives anything


@dataclass(frozen=True)
class ScreenedPhoto(Photo):
    """It stands wherever a picture can, and is not searched or screened again."""

    faces: list[FaceAnalysis] = field(default_factory=list)  # from left to right


def screened(
    photo: Photo, analyzer: FaceAnalyzer, closely: bool, as_source: bool = False, postponed: Checks | None = None
) -> ScreenedPhoto:
    """A photo with at least one face. Unless it is searched `closely`, one quick survey finds all but the largest."""
    if isinstance(photo, ScreenedPhoto):
        return photo
    shown = photo.as_source() if as_source else photo
    faces = analyzer.find(shown, closely)
    faces = faces if closely or not faces else analyzer.with_others(shown, faces)
    if postponed is not None and faces:
        postponed.append(partial(nudity.screen, photo, analyzer, faces))
    else:
        nudity.screen(photo, analyzer, faces)
    if not faces:
        raise NoFaceError(f"No face found in {photo.name}. Use a photo where the face is at least 40 px wide.")
    return ScreenedPhoto(**vars(shown), faces=faces)
