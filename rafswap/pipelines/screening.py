"""Find a photo's faces and refuse nudity. Every photo that a pipeline uses has been through here."""

from collections.abc import Callable
from dataclasses import dataclass, field

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.overlaps import largest, touch
from rafswap.errors import NoFaceError
from rafswap.imaging.photos import Photo
from rafswap.safeguards import nudity

type Checks = list[Callable[[], None]]  # which `Pipeline.with_target` runs before it gives anything


class MissedFaceError(Exception):
    """A postponed survey found a face that might have been chosen, or that an edit must spare."""


@dataclass(frozen=True)
class ScreenedPhoto(Photo):
    """It stands wherever a picture can, and is not searched or screened again."""

    faces: list[FaceAnalysis] = field(default_factory=list)  # from left to right


def screened(
    photo: Photo,
    analyzer: FaceAnalyzer,
    closely: bool,
    as_source: bool = False,
    postponed: Checks | None = None,
    rival_size: float = 1,
) -> ScreenedPhoto:
    """A photo with at least one face. Unless it is searched `closely`, one quick survey finds all but the largest.

    That survey and the nudity check can be `postponed`: they are added to the list, for the caller to run. A face
    that it then finds matters if it touches the largest, or has over `rival_size` of its size.
    """
    if isinstance(photo, ScreenedPhoto):
        return photo
    shown = photo.as_source() if as_source else photo
    faces = analyzer.find(shown, closely)

    def screen() -> list[FaceAnalysis]:
        everyone = faces if closely or not faces else analyzer.with_others(shown, faces)
        nudity.screen(photo, analyzer, everyone)
        return everyone

    def check() -> None:
        best, others = largest(faces).transform, [one.transform for one in screen() if one not in faces]
        if any(other.side > rival_size * best.side or touch(other, best) for other in others):
            raise MissedFaceError

    if postponed is not None and faces:
        postponed.append(check)
    else:
        faces = screen()
    if not faces:
        raise NoFaceError(f"No face found in {photo.name}. Use a photo where the face is at least 40 px wide.")
    return ScreenedPhoto(**vars(shown), faces=faces)
