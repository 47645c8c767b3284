"""Makeup that has been fitted to a face, and can be put on at any strength without more analysis."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np

from rafswap.faces.chart import zones
from rafswap.faces.coats import Canvas, Coats, put_on
from rafswap.photos import Photo
from rafswap.pipelines.choices import Regions, check_regions, check_strength
from rafswap.pipelines.result import Result

REGIONS = ("lips", "eyes", "skin")
STRONGEST = 1.5


@dataclass(frozen=True)
class Strengths:
    lips: float
    eyes: float
    skin: float

    def __post_init__(self) -> None:
        for region, value in asdict(self).items():
            check_strength(value, f"strength for the {region}", STRONGEST)

    def limited(self, strength: float, regions: Regions) -> "Strengths":
        check_strength(strength)
        chosen = check_regions(regions, REGIONS)
        return Strengths(**{region: value * strength * (region in chosen) for region, value in asdict(self).items()})


@dataclass(frozen=True)
class FittedFace:
    canvas: Canvas
    coats: dict[str, Coats]  # for each region, what its reference gave

    def at(self, strengths: Strengths) -> Coats:
        lips = self.coats.get("lips") or next(iter(self.coats.values()))
        zone, powder = zones(len(lips.outline)), np.zeros_like(lips.powder)
        for region, reach in (("eyes", zone.eyes), ("skin", zone.cheeks)):
            if region in self.coats:
                powder += getattr(strengths, region) * reach[..., None] * self.coats[region].powder
        return Coats(powder, lips.lipstick * np.float32(strengths.lips * ("lips" in self.coats)), lips.outline)


@dataclass(frozen=True)
class Fitting:
    photo: Photo
    faces: list[FittedFace]
    warnings: list[str]

    def at(self, strengths: Strengths) -> "MakeupResult":
        pixels = self.photo.pixels.copy()
        for face in self.faces:
            put_on(pixels, face.canvas, face.at(strengths))
        return MakeupResult(self.photo.with_pixels(pixels), list(self.warnings), strengths, self)


@dataclass(frozen=True)
class MakeupResult(Result):
    strengths: Strengths
    fitting: Fitting = field(repr=False, compare=False)

    def adjust(self, **strengths: float) -> "MakeupResult":
        """The same makeup with other strengths for any of `lips`, `eyes` and `skin`. Nothing is analysed again."""
        return self.fitting.at(replace(self.strengths, **strengths))
