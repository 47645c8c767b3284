"""Put makeup on a photo's own pixels, from maps that were predicted on its chart."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from rafswap.arrays import Array, planes
from rafswap.faces.align import Frame, resample, translation
from rafswap.faces.chart import fold
from rafswap.faces.face import Face
from rafswap.faces.filters import blur, feather, ramp
from rafswap.faces.mesh import LEFT_EYE, MOUTH, RIGHT_EYE, area, eye_span
from rafswap.faces.parts import FACE, Part
from rafswap.faces.warp import warp
from rafswap.networks.coat import coat

STRIP = 128  # rows painted at a time, which bounds the memory that a huge face takes
FINEST = 700  # about how many pixels across a face its makeup is worked out for


@dataclass(frozen=True)
class Coats:
    """Square maps on a chart."""

    powder: Array  # the change in log colour around the eyes and on the cheeks
    lipstick: Array  # the lips' change in log colour, and their gloss
    outline: Array  # positive on the lips


@dataclass(frozen=True)
class Canvas:
    """The way from a chart to a face in its photo."""

    frame: Frame
    places: Array  # in a square crop: each pixel's x and y on the chart, and how far makeup may show there
    bare_lips: Array  # their mean colour
    exposure: float


def paintable(face: Face) -> Array:
    """The visible face, without the eyes' openings and the inside of the mouth."""
    size, span = len(face.pixels), eye_span(face.mesh)
    eyes = area(face.mesh, size, LEFT_EYE, RIGHT_EYE) * face.mask(Part.EYES)
    teeth = area(face.mesh, size, MOUTH) * face.mask(Part.MOUTH)
    outline = cv2.convexHull(face.mesh[:, :2].copy(), returnPoints=False).ravel().tolist()
    visible = feather(face.mask(*FACE) * area(face.mesh, size, outline), 0.03 * span)
    return visible * ramp(blur(eyes + teeth, 0.007 * span), 0.75, 0.2)


def make_canvas(frame: Frame, face: Face, bare_lips: Array, exposure: float) -> Canvas:
    return Canvas(frame, np.dstack([*fold(face.mesh, len(face.pixels)), paintable(face)]), bare_lips, exposure)


def put_on(photo: Array, canvas: Canvas, coats: Coats) -> None:
    """Recolour a photo's pixels where they are. They are never resampled."""
    size, step = len(coats.outline), max(1, round(canvas.frame.side / FINEST))
    maps = [coats.lipstick, np.dstack([coats.powder, coats.outline])]
    if canvas.frame.side < size:  # a small face would sample a thin line at random
        maps = [cv2.GaussianBlur(values, (0, 0), 0.5 * size / canvas.frame.side) for values in maps]
    rows, columns = canvas.frame.bounds(photo.shape)
    back = np.linalg.inv(canvas.frame.matrix(len(canvas.places)))

    for top in range(rows.start, rows.stop, STRIP * step):
        strip = photo[top : min(top + STRIP * step, rows.stop), columns]
        onward = np.diag([1 / step, 1 / step, 1]) @ translation(-columns.start, -top) @ back
        places = resample(canvas.places, onward, tuple(-(-side // step) for side in strip.shape))
        left, _, width, _ = cv2.boundingRect((places[..., 2] > 0).view(np.uint8))
        if width:
            strip, places = strip[:, left * step : (left + width) * step], places[:, left : left + width]
            strip[:] = recoloured(strip, partial(change_of, canvas, maps, places), places.shape[1::-1])


def change_of(canvas: Canvas, maps: list[Array], places: Array, levels: Array) -> Array:
    (x, y, shown), white = cv2.split(places), 255 * canvas.exposure
    lipstick, rest = (planes(warp(values, len(values) * np.stack([x, y]), cv2.INTER_LINEAR)) for values in maps)
    colour = planes(levels) / white
    change = coat(colour, rest[:3], lipstick, rest[3:].sigmoid(), planes(*canvas.bare_lips)) - colour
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
