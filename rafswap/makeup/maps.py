"""Put makeup on a photo's own pixels, from maps that were predicted on its UV map."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.crop import CropTransform, resample, translation
from rafswap.geometry.mesh import LEFT_EYE, MOUTH, RIGHT_EYE, eye_span, polygon_mask
from rafswap.geometry.uv import from_uv
from rafswap.geometry.warp import warp
from rafswap.imaging.arrays import Array, planes
from rafswap.imaging.filters import blur, feather, smoothstep
from rafswap.networks.makeup.compositing import apply_makeup

STRIP = 128  # rows painted at a time, which bounds the memory that a huge face takes
FINEST = 700  # about how many pixels across a face its makeup is worked out for


@dataclass(frozen=True)
class MakeupMaps:
    """Square maps on a UV map."""

    powder: Array  # the change in log colour around the eyes and on the cheeks
    lipstick: Array  # as `apply_lipstick` takes it
    outline: Array  # positive on the lips


@dataclass(frozen=True)
class Placement:
    """The way from a UV map to a face in its photo."""

    transform: CropTransform
    grid: Array  # in a square crop: each pixel's x and y on the UV map, and how far makeup may show there
    white: Array  # what white is in its light, from 0 to about 1 in each channel


def paintable(face: Face) -> Array:
    """The visible face, without the eyes' openings and the inside of the mouth."""
    size, span = len(face.pixels), eye_span(face.mesh)
    eyes = polygon_mask(face.mesh, size, LEFT_EYE, RIGHT_EYE) * face.mask(Part.EYES)
    teeth = polygon_mask(face.mesh, size, MOUTH) * face.mask(Part.MOUTH)
    outline = cv2.convexHull(face.mesh[:, :2].copy(), returnPoints=False).ravel().tolist()
    visible = feather(face.mask(*FACE) * polygon_mask(face.mesh, size, outline), 0.03 * span)
    return visible * smoothstep(blur(eyes + teeth, 0.007 * span), 0.75, 0.2)


def make_placement(transform: CropTransform, face: Face, white: Array) -> Placement:
    return Placement(transform, np.dstack([*from_uv(face.mesh, len(face.pixels)), paintable(face)]), white)


def recolour_photo(photo: Array, placement: Placement, makeup_maps: MakeupMaps) -> None:
    """Recolour a photo's pixels where they are. They are never resampled."""
    size, step = len(makeup_maps.outline), max(1, round(placement.transform.side / FINEST))
    stacked = np.dstack([makeup_maps.powder, makeup_maps.outline, makeup_maps.lipstick])
    maps = [np.ascontiguousarray(part) for part in np.split(stacked, [4, 7], -1)]  # OpenCV warps four channels at most
    if placement.transform.side < size:  # a small face would sample a thin line at random
        maps = [cv2.GaussianBlur(values, (0, 0), 0.5 * size / placement.transform.side) for values in maps]
    rows, columns = placement.transform.bounds(photo.shape)
    back = np.linalg.inv(placement.transform.matrix(len(placement.grid)))

    for top in range(rows.start, rows.stop, STRIP * step):
        strip = photo[top : min(top + STRIP * step, rows.stop), columns]
        onward = np.diag([1 / step, 1 / step, 1]) @ translation(-columns.start, -top) @ back
        grid = resample(placement.grid, onward, tuple(-(-side // step) for side in strip.shape))
        left, _, width, _ = cv2.boundingRect((grid[..., 2] > 0).view(np.uint8))
        if width:
            strip, grid = strip[:, left * step : (left + width) * step], grid[:, left : left + width]
            strip[:] = recoloured(strip, partial(change_of, placement, maps, grid), grid.shape[1::-1])


def change_of(placement: Placement, maps: list[Array], grid: Array, levels: Array) -> Array:
    (x, y, shown), white = cv2.split(grid), 255 * placement.white
    here = planes(*(warp(values, len(values) * np.stack([x, y]), cv2.INTER_LINEAR) for values in maps))
    (powder, outline, lipstick), colour = here.split([3, 1, 6]), planes(levels / white)
    change = apply_makeup(colour, powder, lipstick, outline.sigmoid()) - colour
    return white * shown[..., None] * change.permute(1, 2, 0).numpy()


def recoloured(strip: Array, change: Callable[[Array], Array], size: tuple[int, ...]) -> Array:
    """A strip that is larger than its makeup's `size` takes it as a gain and an offset, which keep its texture."""
    if strip.shape[1::-1] == size:
        return (strip + change(strip)).round().clip(0, 255)
    small = cv2.resize(strip, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    middle = change(small)
    slope = (middle - change(small - 4)) / 4
    gain, offset = (cv2.resize(values, strip.shape[1::-1]) for values in (1 + slope, middle - slope * small))
    return cv2.add(cv2.multiply(strip, gain, dtype=cv2.CV_32F), offset, dtype=cv2.CV_8U)
