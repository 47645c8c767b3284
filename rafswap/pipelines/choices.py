"""What a caller can choose: which faces, which regions, and how strongly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.overlaps import largest
from rafswap.errors import OptionError
from rafswap.imaging.photos import Photo

type Faces = str | int | Iterable[int] | None  # as a caller gives it
type Choice = Literal["largest", "all"] | list[int]
type Regions = str | Iterable[str] | None


@dataclass(frozen=True)
class DetectedFace:
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, in the upright photo and within it."""
    size: float
    """Its height from forehead to chin, in pixels. The face with the greatest is the default."""

    @classmethod
    def of(cls, analysis: FaceAnalysis, photo: Photo) -> "DetectedFace":
        left, top, right, bottom = np.round(analysis.box).clip(0, 2 * photo.pixels.shape[1::-1]).astype(int).tolist()
        return cls((left, top, right, bottom), round(analysis.transform.side / 1.2, 1))


def check_strength(value: object, name: str = "strength", most: float = 1) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= most):
        raise OptionError(f"The {name} is {value!r}. Give a number from 0 to {most}.")


def listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def check_regions(regions: Regions, known: Sequence[str]) -> list[str]:
    chosen = known if regions is None else ["lips" if name == "mouth" else name for name in listed(regions)]
    if not chosen or any(name not in known for name in chosen):
        raise OptionError(f"The regions are {chosen}. Give one or more of {', '.join(known)}.")
    return [name for name in known if name in chosen]


def check_faces(faces: Faces) -> Choice:
    if faces is None or (isinstance(faces, str) and faces in ("largest", "all")):
        return "all" if faces == "all" else "largest"
    numbers = listed(faces)
    if not numbers or not all(isinstance(n, Integral) and not isinstance(n, bool) and int(n) >= 0 for n in numbers):
        raise OptionError(f'The faces are {faces!r}. Give "all", or their numbers from the left, such as [0, 2].')
    return sorted(set(map(int, numbers)))


def check_source_face(number: object) -> Choice:
    if number is None:
        return "largest"
    if not isinstance(number, Integral) or isinstance(number, bool) or int(number) < 0:
        raise OptionError(f"The source_face is {number!r}. Give the face's number from the left, such as 0.")
    return [int(number)]


def by_face(given: Any, faces: Faces) -> tuple[dict[int | None, Any], Choice]:
    """What each face gets, under None if all get the same; and which faces those are."""
    if not isinstance(given, Mapping) or (given and all(isinstance(key, str) for key in given)):  # makeup's regions
        return {None: given}, check_faces(faces)
    if faces is not None:
        raise OptionError("The faces are chosen twice. Give each its own picture, or give `faces`.")
    return dict(given), check_faces(list(given))


def role(name: str, number: int | None) -> str:
    return name if number is None else f"{name} for face {number}"


def pick(found: list[FaceAnalysis], faces: Choice, name: str) -> dict[int, FaceAnalysis]:
    if faces == "largest":
        return {0: largest(found)}
    if faces == "all":
        return dict(enumerate(found))
    if max(faces) >= len(found):
        there = "one face, which is number 0" if len(found) == 1 else f"{len(found)} faces, numbered from 0"
        raise OptionError(f"There is no face {max(faces)} in {name}. It shows {there}.")
    return {number: found[number] for number in faces}
