"""Makeup that has been fitted to a face, and can be put on at any strength without more analysis."""

from dataclasses import asdict, dataclass, field, replace
from numbers import Real

import numpy as np

from rafswap.errors import OptionError
from rafswap.faces.chart import zones
from rafswap.faces.coats import Canvas, Coats, put_on
from rafswap.photos import Photo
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
            if not (isinstance(value, Real) and 0 <= float(value) <= STRONGEST):
                raise OptionError(f"The strength for the {region} is {value!r}. Give a number from 0 to {STRONGEST}.")


@dataclass(frozen=True)
class Fitting:
    photo: Photo
    canvas: Canvas
    coats: dict[str, Coats]  # for each region, what its reference gave

    def at(self, strengths: Strengths) -> "MakeupResult":
        lips = self.coats.get("lips") or next(iter(self.coats.values()))
        zone, powder = zones(len(lips.outline)), np.zeros_like(lips.powder)
        for region, reach in (("eyes", zone.eyes), ("skin", zone.cheeks)):
            if region in self.coats:
                powder += getattr(strengths, region) * reach[..., None] * self.coats[region].powder
        lipstick = lips.lipstick * np.float32(strengths.lips * ("lips" in self.coats))
        pixels = put_on(self.photo.pixels, self.canvas, Coats(powder, lipstick, lips.outline))
        return MakeupResult(self.photo.with_pixels(pixels), strengths, self)


@dataclass(frozen=True)
class MakeupResult(Result):
    strengths: Strengths
    fitting: Fitting = field(repr=False, compare=False)

    def adjust(self, **strengths: float) -> "MakeupResult":
        """The same makeup with other strengths for any of `lips`, `eyes` and `skin`. Nothing is analysed again."""
        return self.fitting.at(replace(self.strengths, **strengths))
