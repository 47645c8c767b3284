"""Which of the target's faces get which photos, as the page or an endpoint asks for it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rafswap.demo.files import Upload, is_example, uploaded
from rafswap.errors import OptionError
from rafswap.makeup.shades import pigment_of
from rafswap.pipelines.base import Pipeline, Source
from rafswap.pipelines.choices import check_faces, check_source_face
from rafswap.pipelines.fitting import REGIONS
from rafswap.pipelines.screening import ScreenedPhoto

MOST_PHOTOS = 12
NO_CONSENT = "Confirm that the people shown agreed to this edit."


class Pick(NamedTuple):
    path: Path
    face: int | None = None  # by default the largest


@dataclass(frozen=True)
class Job:
    target: Path
    sources: Mapping[int | None, tuple[Pick, ...]]  # by the target's face, or under None for all of `faces`
    faces: Any = None
    by_region: Mapping[str, Pick] = field(default_factory=dict)  # makeup's own references
    closely: bool = False  # whether the faces are numbered as `detect` numbers them, or as the page shows them
    shades: Mapping[str, str] = field(default_factory=dict)  # makeup's colours, which come before any reference

    @classmethod
    def from_page(cls, request: dict[str, Any], role: str) -> "Job":
        def pick(photo: dict[str, Any]) -> Pick:
            check_source_face(photo["face"])
            return Pick(uploaded(photo, role), photo["face"])

        sources = {one["face"]: tuple(map(pick, one["photos"])) for one in request["sources"]}
        by_region = {region: pick(photo) for region, photo in request["regions"].items()}
        if not sources:
            raise OptionError("Choose at least one of the target's faces.")
        settings = request["settings"]
        shades = {region: settings[f"{region}_shade"][0] for region in REGIONS if region in settings.get("shades", [])}
        if not (by_region or shades or all(sources.values())):
            raise OptionError(f"Add the {role} photo first.")
        return cls(uploaded(request["target"], "target"), sources, None, by_region, shades=shades).checked(role)

    @classmethod
    def from_endpoint(
        cls,
        role: str,
        photos: list[Upload],
        target: Upload,
        faces: Any,
        one_each: bool,
        shades: Mapping[str, str] | None = None,
        **by_region: Upload,
    ) -> "Job":
        regions = {region: Pick(uploaded(photo, role)) for region, photo in by_region.items() if photo}
        picks = tuple(Pick(uploaded(photo, role)) for photo in photos if photo or not (regions or shades))
        faces, path = check_faces(None if faces == [] else faces), uploaded(target, "target")
        if not one_each:
            return cls(path, {None: picks}, faces, regions, faces != "largest", shades or {}).checked(role)
        if not (isinstance(faces, list) and len(faces) == len(picks)):
            raise OptionError(f"Choose as many faces as there are {role} photos, which is {len(picks)}.")
        sources: dict[int | None, tuple[Pick, ...]] = {face: (pick,) for face, pick in zip(faces, picks, strict=True)}
        return cls(path, sources, None, regions, True, shades or {}).checked(role)

    def checked(self, role: str) -> "Job":
        for shade in self.shades.values():
            pigment_of(str(shade))  # any other text would be taken for a file's name
        if max(map(len, self.sources.values())) > MOST_PHOTOS or len(self.photos) > MOST_PHOTOS + len(REGIONS):
            raise OptionError(f"Give at most {MOST_PHOTOS} {role} photos.")
        return self

    @property
    def photos(self) -> set[Path]:
        """All but the target."""
        return {pick.path for picks in (*self.sources.values(), self.by_region.values()) for pick in picks}

    def check_consent(self, consent: object) -> None:
        if consent is not True and not all(map(is_example, [self.target, *self.photos])):
            raise OptionError(NO_CONSENT)


class LoadedJob(NamedTuple):
    """A job with its photos decoded and screened, which is all that crosses over to ZeroGPU's worker."""

    job: Job
    target: ScreenedPhoto
    photos: Mapping[Path, ScreenedPhoto]

    def preparer(self, model: Pipeline) -> Callable[..., Source]:
        """It joins picks into one source, and prepares each only once."""
        one = cache(lambda pick: model.prepare(self.photos[pick.path], source_face=pick.face))
        return lambda *picks: model.prepare([one(pick) for pick in picks]) if picks[1:] else one(picks[0])

    def seconds(self, *_: object) -> int:
        """What to ask ZeroGPU for: time to start, and about twice what two CPU cores need."""
        chosen = self.job.faces if isinstance(self.job.faces, list) else self.job.sources
        faces = len(self.target.faces if self.job.faces == "all" else chosen)
        return math.ceil(4 + 0.5 * (faces + len(self.photos)) + self.target.pixels[..., 0].size / 10**7)
