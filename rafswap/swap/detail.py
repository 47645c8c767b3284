"""What a crop is too small to hold of a large face: the photos' finest detail, and the target's grain.

The detail is brightness alone. It is read from the photos themselves, so that it is resampled only once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.analysis.face import Portrait
from rafswap.geometry.crop import CropTransform, resample, translation
from rafswap.geometry.warp import warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import scaled, smoothstep
from rafswap.swap.grain import PATCHES, calm_patches, scatter, top_up

DARK = 20  # added to levels before they are divided


class DetailSource(NamedTuple):
    """A photo's part in a crop."""

    portrait: Portrait
    grid: Array  # 2, H, W: where each pixel was taken from in the portrait's crop, whose side counts as 1
    weight: Array


class Band(NamedTuple):
    """The fine detail of a photo, around its face."""

    levels: Array  # uint8, about 128
    from_photo: Array  # the 3×3 transform that leads here
    calm: tuple[slice, slice]  # a square of smooth skin

    @property
    def noise(self) -> float:
        return float(self.levels[self.calm].std()) + 1e-3


@dataclass(frozen=True)
class Detail:
    bands: list[tuple[Array, Array]]  # each one's levels, and for each pixel of the crop its x, y and gain
    grain: Array  # 4 squares: its brightness, and then its colour
    missing: Array  # for each pixel of the crop, the share of the grain that the bands do not bring

    def at(self, back: Array, mask: Array, rng: np.random.Generator) -> Array:
        """The levels to add to a blended tile of the photo, to which `back` leads from the crop."""
        added = np.zeros_like(mask)
        for levels, maps in self.bands:
            glance = resample(maps, np.diag([1 / 8, 1 / 8, 1]) @ back, tuple(side // 8 + 1 for side in mask.shape))
            if glance[..., 2].max() > 0.04:  # most tiles need only one band
                x, y, gain = cv2.split(resample(maps, back, mask.shape))
                added += gain * (cv2.remap(levels, x, y, cv2.INTER_CUBIC, borderValue=128) - np.float32(128))
        # Blending two grains weakens both, so make up the variance that is lost.
        kept = (1 - mask) ** 2 + mask**2 * (1 - resample(self.missing, back, mask.shape))
        brightness, *colour = scatter(self.grain, mask.shape, rng)
        added, hidden = mask * added + top_up(kept) * brightness, top_up((1 - mask) ** 2)
        return cv2.merge([added + hidden * channel for channel in colour])


def smoothed(image: Array, scale: float) -> Array:
    """What a smaller copy keeps."""
    extent = np.ceil(np.array(image.shape[1::-1]) * scale).astype(int)
    small = cv2.resize(image, extent.tolist(), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def band_of(portrait: Portrait, finest: float, coarsest: int) -> Band:
    """What lies between two resolutions of a face, each given as its crop's side."""
    photo, transform, face = portrait
    rows, columns = transform.bounds(photo.pixels.shape)
    grey = cv2.cvtColor(photo.pixels[rows, columns], cv2.COLOR_RGB2GRAY)
    extent = np.array(grey.shape[::-1])
    if finest < transform.side / 1.2:
        grey = scaled(grey, np.ceil(extent * finest / transform.side))
    levels = cv2.addWeighted(grey, 1, smoothed(grey, coarsest / transform.side * extent[0] / grey.shape[1]), -1, 128)
    from_photo = np.diag([*(grey.shape[::-1] / extent), 1]) @ translation(-columns.start, -rows.start)

    side = int(min(transform.side * from_photo[0, 0] / PATCHES, 128, *grey.shape))
    middles = transform.to_photo(calm_patches(face), 1) @ from_photo[:2, :2] + from_photo[:2, 2]
    corners = (middles - side / 2).astype(int).clip(0, np.array(grey.shape[::-1]) - side)
    patches = sorted((np.s_[y : y + side, x : x + side] for x, y in corners), key=lambda patch: levels[patch].std())
    return Band(levels, from_photo, patches[len(patches) // 3])  # the very calmest may be burnt out


def grain_of(target: Portrait, band: Band, coarsest: int) -> Array:
    patch = target.photo.pixels[target.transform.bounds(target.photo.pixels.shape)][band.calm].astype(np.float32)
    colour = patch - cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY)[..., None]
    colour -= smoothed(colour, coarsest / target.transform.side)
    brightness = band.levels[band.calm].astype(np.float32)
    return np.stack([brightness - brightness.mean(), *cv2.split(colour)])


def quietened(band: Band, gain: float) -> Array:
    """A band's levels with its noise weakened. Lashes and edges stand out from the noise, and stay."""
    change, noise = np.arange(-128, 128), band.noise + 0.1
    kept = gain + (1 - gain) * smoothstep(abs(change), 2 * noise, 5 * noise)
    return cv2.LUT(band.levels, np.round(128 + change * kept).astype(np.uint8))


def lookup(detail_source: DetailSource, band: Band, transform: CropTransform, raw: Array) -> Array:
    """Where each pixel finds its detail in a band, and the gain that puts it in the new face's light."""
    (x, y), pixels = detail_source.grid, detail_source.portrait.face.pixels
    before, after = (
        cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1.5) + DARK
        for image in (warp(pixels, detail_source.grid * len(pixels), cv2.INTER_LINEAR), raw)
    )
    onward = translation(-0.5, -0.5) @ band.from_photo @ np.linalg.inv(transform.matrix(1))
    grid = [a * x + b * y + c for a, b, c in onward[:2].tolist()]
    return np.dstack([*grid, detail_source.weight * (after / before).clip(0.3, 2)]).astype(np.float32)


def outgrows(portrait: Portrait, size: int) -> bool:
    return portrait.transform.side >= 1.05 * size


def make_detail(target: Portrait, raw: Array, detail_sources: list[DetailSource]) -> Detail | None:
    """None for a face that its crop holds whole."""
    size, side = len(raw), target.transform.side
    if not outgrows(target, size):
        return None
    own = band_of(target, side, size)
    bands, known, wanted = [], {id(target): own}, own.noise
    brought = np.zeros((size, size), np.float32)
    for detail_source in detail_sources:
        portrait = detail_source.portrait
        if not outgrows(portrait, size) or detail_source.weight.max() < 0.05:
            continue
        if id(portrait) not in known:
            known[id(portrait)] = band_of(portrait, side, size)
        band = known[id(portrait)]
        gain = float(np.clip(wanted / band.noise, 0.4, 1))
        maps = lookup(detail_source, band, portrait.transform, raw)
        bands.append((quietened(band, gain) if gain < 0.95 else band.levels, maps))
        brought += (maps[..., 2] * (0.9 * gain * band.noise / wanted)) ** 2  # resampling loses a tenth
    return Detail(bands, grain_of(target, own, size), 1 - brought.clip(0, 1))
