"""Put makeup on a photo's own pixels, from maps that were predicted on its chart."""

from dataclasses import dataclass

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
    size, white = len(coats.outline), 255 * canvas.exposure
    maps = [coats.lipstick, np.dstack([coats.powder, coats.outline])]
    if canvas.frame.side < size:  # a small face would sample a thin line at random
        maps = [cv2.GaussianBlur(values, (0, 0), 0.5 * size / canvas.frame.side) for values in maps]
    rows, columns = canvas.frame.bounds(photo.shape)
    back = np.linalg.inv(canvas.frame.matrix(len(canvas.places)))

    for top in range(rows.start, rows.stop, STRIP):
        strip = photo[top : min(top + STRIP, rows.stop), columns]
        places = resample(canvas.places, translation(-columns.start, -top) @ back, strip.shape)
        left, _, width, _ = cv2.boundingRect((places[..., 2] > 0).view(np.uint8))
        if not width:
            continue
        strip, (x, y, shown) = strip[:, left : left + width], cv2.split(places[:, left : left + width])
        lipstick, rest = (planes(warp(values, size * np.stack([x, y]), cv2.INTER_LINEAR)) for values in maps)
        colour = planes(strip) / white
        change = coat(colour, rest[:3], lipstick, rest[3:].sigmoid(), planes(*canvas.bare_lips)) - colour
        strip[:] = (strip + white * shown[..., None] * change.permute(1, 2, 0).numpy()).round().clip(0, 255)
