"""Makeup that has been fitted to a face, and can be put on at any strength without more analysis."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np

from rafswap.errors import OptionError, naming_memory_errors
from rafswap.geometry.uv import zones
from rafswap.imaging.filters import blur, smoothstep
from rafswap.imaging.photos import Photo
from rafswap.makeup.maps import MakeupMaps, Placement, recolour_photo
from rafswap.makeup.reading import REGIONS
from rafswap.makeup.shades import gloss_of, shine
from rafswap.pipelines.choices import Regions, check_regions, check_strength
from rafswap.pipelines.result import Result

STRONGEST = 1.5


@dataclass(frozen=True)
class Strengths:
    lips: float
    eyes: float
    skin: float

    def __post_init__(self) -> None:
        for region, value in asdict(self).items():
            check_strength(value, f"strength for the {region}", STRONGEST)

    def limited(self, regions: Regions) -> "Strengths":
        chosen = check_regions(regions, REGIONS)
        return Strengths(**{region: value * (region in chosen) for region, value in asdict(self).items()})

    def times(self, strength: float) -> "Strengths":
        return Strengths(**{region: value * strength for region, value in asdict(self).items()})


@dataclass(frozen=True)
class FittedFace:
    placement: Placement
    makeup_maps: dict[str, MakeupMaps]  # for each region, what its reference gave
    warnings: list[str]

    def at(self, strengths: Strengths, gloss: float | None) -> MakeupMaps:
        """`gloss` takes the place of the reference's."""
        lips = self.makeup_maps.get("lips") or next(iter(self.makeup_maps.values()))
        zone, powder, lipstick = zones(len(lips.outline)), np.zeros_like(lips.powder), lips.lipstick.copy()
        for region, reach in (("eyes", zone.eyes), ("skin", zone.cheeks)):
            if region in self.makeup_maps:
                powder += getattr(strengths, region) * reach[..., None] * self.makeup_maps[region].powder
        lipstick[..., :5] *= "lips" in self.makeup_maps
        lipstick[..., 4] = lipstick[..., 4] if gloss is None else gloss
        lipstick[..., :5] *= strengths.lips
        inside = blur((lips.outline > 0).astype(np.float32), 0.012 * len(powder))
        # The paler skin at their edge is no highlight.
        lipstick[..., 4] *= np.where(lipstick[..., 4] > 0, shine(zone) * smoothstep(inside, 0.6, 0.9), 1)
        return MakeupMaps(powder, lipstick, lips.outline)


@dataclass(frozen=True)
class Fitting:
    photo: Photo
    faces: list[FittedFace]
    strength: float  # the call's, which multiplies those of the regions
    finish: str | None = None

    @naming_memory_errors()
    def at(self, strengths: Strengths) -> "MakeupResult":
        pixels, warnings = self.photo.pixels.copy(), dict.fromkeys(one for face in self.faces for one in face.warnings)
        for face in self.faces:
            recolour_photo(pixels, face.placement, face.at(strengths.times(self.strength), gloss_of(self.finish)))
        return MakeupResult(self.photo.with_pixels(pixels), list(warnings), strengths, self)


@dataclass(frozen=True)
class MakeupResult(Result):
    strengths: Strengths
    fitting: Fitting = field(repr=False, compare=False)

    def adjust(self, **strengths: float) -> "MakeupResult":
        """The same makeup with other strengths for any of `lips`, `eyes` and `skin`. Nothing is analysed again."""
        if unknown := set(strengths) - set(REGIONS):
            raise OptionError(
                f"There is no strength for {' or '.join(sorted(unknown))}. Give any of lips, eyes and skin."
            )
        return self.fitting.at(replace(self.strengths, **strengths))
