"""What a crop is too small to hold of a large face: the photos' finest detail, and the target's grain.

The detail is brightness alone. It is read from the photos themselves, so that it is resampled only once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.align import Frame, resample, translation
from rafswap.faces.face import Face, Portrait
from rafswap.faces.filters import ramp, scaled
from rafswap.faces.parts import Part
from rafswap.faces.warp import warp

PATCHES = 16  # across a crop, in the search for calm skin
DARK = 20  # added to levels before they are divided


class Stroke(NamedTuple):
    """A photo's part in a crop."""

    portrait: Portrait
    places: Array  # 2, H, W: where each pixel was taken from in the portrait's crop, whose side counts as 1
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
        lost = 1 - (1 - mask) ** 2 - mask**2 * (1 - resample(self.missing, back, mask.shape))
        brightness, *colour = scatter(self.grain, mask.shape, rng)
        added, hidden = mask * added + np.sqrt(lost.clip(0)) * brightness, np.sqrt(1 - (1 - mask) ** 2)
        return cv2.merge([added + hidden * channel for channel in colour])


def scatter(squares: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Fill planes with copies of their squares, each shifted, so that no pattern shows."""
    side, doubled = squares.shape[-1], np.tile(squares, (2, 2))
    shifts = rng.integers(side, size=(-(-shape[0] // side), -(-shape[1] // side), 2))
    filled = np.block([[doubled[:, y : y + side, x : x + side] for y, x in row] for row in shifts])
    return filled[:, : shape[0], : shape[1]]


def calm_places(face: Face) -> Array:
    """The middles of patches that are all skin, or as much as any is."""
    skin = cv2.resize(face.mask(Part.SKIN), (PATCHES, PATCHES), interpolation=cv2.INTER_AREA)
    return (np.argwhere(skin >= skin.max() - 0.01)[:, ::-1] + 0.5) / PATCHES


def smoothed(image: Array, scale: float) -> Array:
    """What a smaller copy keeps."""
    extent = np.ceil(np.array(image.shape[1::-1]) * scale).astype(int)
    small = cv2.resize(image, extent.tolist(), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def band_of(portrait: Portrait, finest: float, coarsest: int) -> Band:
    """What lies between two resolutions of a face, each given as its crop's side."""
    photo, frame, face = portrait
    rows, columns = frame.bounds(photo.pixels.shape)
    grey = cv2.cvtColor(photo.pixels[rows, columns], cv2.COLOR_RGB2GRAY)
    extent = np.array(grey.shape[::-1])
    if finest < frame.side / 1.2:
        grey = scaled(grey, np.ceil(extent * finest / frame.side))
    levels = cv2.addWeighted(grey, 1, smoothed(grey, coarsest / frame.side * extent[0] / grey.shape[1]), -1, 128)
    from_photo = np.diag([*(grey.shape[::-1] / extent), 1]) @ translation(-columns.start, -rows.start)

    side = int(min(frame.side * from_photo[0, 0] / PATCHES, 128, *grey.shape))
    middles = frame.to_photo(calm_places(face), 1) @ from_photo[:2, :2] + from_photo[:2, 2]
    corners = (middles - side / 2).astype(int).clip(0, np.array(grey.shape[::-1]) - side)
    patches = sorted((np.s_[y : y + side, x : x + side] for x, y in corners), key=lambda patch: levels[patch].std())
    return Band(levels, from_photo, patches[len(patches) // 3])  # the very calmest may be burnt out


def grain_of(target: Portrait, band: Band, coarsest: int) -> Array:
    patch = target.photo.pixels[target.frame.bounds(target.photo.pixels.shape)][band.calm].astype(np.float32)
    colour = patch - cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY)[..., None]
    colour -= smoothed(colour, coarsest / target.frame.side)
    brightness = band.levels[band.calm].astype(np.float32)
    return np.stack([brightness - brightness.mean(), *cv2.split(colour)])


def quietened(band: Band, gain: float) -> Array:
    """A band's levels with its noise weakened. Lashes and edges stand out from the noise, and stay."""
    change, noise = np.arange(-128, 128), band.noise + 0.1
    kept = gain + (1 - gain) * ramp(abs(change), 2 * noise, 5 * noise)
    return cv2.LUT(band.levels, np.round(128 + change * kept).astype(np.uint8))


def lookup(stroke: Stroke, band: Band, frame: Frame, raw: Array) -> Array:
    """Where each pixel finds its detail in a band, and the gain that puts it in the new face's light."""
    (x, y), pixels = stroke.places, stroke.portrait.face.pixels
    before, after = (
        cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1.5) + DARK
        for image in (warp(pixels, stroke.places * len(pixels), cv2.INTER_LINEAR), raw)
    )
    onward = translation(-0.5, -0.5) @ band.from_photo @ np.linalg.inv(frame.matrix(1))
    places = [a * x + b * y + c for a, b, c in onward[:2].tolist()]
    return np.dstack([*places, stroke.weight * (after / before).clip(0.3, 2)]).astype(np.float32)


def outgrows(portrait: Portrait, size: int) -> bool:
    return portrait.frame.side >= 1.05 * size


def make_detail(target: Portrait, raw: Array, strokes: list[Stroke]) -> Detail | None:
    """None for a face that its crop holds whole."""
    size, side = len(raw), target.frame.side
    if not outgrows(target, size):
        return None
    own = band_of(target, side, size)
    bands, known, wanted = [], {id(target): own}, own.noise
    brought = np.zeros((size, size), np.float32)
    for stroke in strokes:
        giver = stroke.portrait
        if not outgrows(giver, size) or stroke.weight.max() < 0.05:
            continue
        if id(giver) not in known:
            known[id(giver)] = band_of(giver, side, size)
        band = known[id(giver)]
        gain = float(np.clip(wanted / band.noise, 0.4, 1))
        maps = lookup(stroke, band, giver.frame, raw)
        bands.append((quietened(band, gain) if gain < 0.95 else band.levels, maps))
        brought += (maps[..., 2] * (0.9 * gain * band.noise / wanted)) ** 2  # resampling loses a tenth
    return Detail(bands, grain_of(target, own, size), 1 - brought.clip(0, 1))
