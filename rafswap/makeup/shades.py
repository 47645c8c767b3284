"""Makeup from a colour: a lipstick, an eye shadow or a blush of that shade."""

import re
from dataclasses import replace

import numpy as np
from PIL import ImageColor

from rafswap.errors import OptionError
from rafswap.geometry.mesh import mean_face
from rafswap.geometry.uv import Zones, zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import smoothstep
from rafswap.makeup.layers import Makeup, layer

FINISHES = {"matte": -0.8, "satin": 0.6, "gloss": 2.0}  # as `Makeup.gloss`


def is_shade(given: object) -> bool:
    """A text such as "#9b1b30". One with a dot or a slash is a file's name."""
    return isinstance(given, str) and bool(re.fullmatch(r"#[^./\\]*", given))


def pigment_of(shade: str) -> Array:
    if not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", shade):
        raise OptionError(f"{shade!r} is no colour. Write six hexadecimal digits, as in '#9b1b30'.")
    return np.array(ImageColor.getrgb(shade)) / 255


def gloss_of(finish: object) -> float | None:
    if finish is not None and finish not in list(FINISHES):
        raise OptionError(f"The finish is {finish!r}. Give matte, satin or gloss.")
    return None if finish is None else FINISHES[str(finish)]


def patch(zone: Zones, x: float, y: float, width: float, height: float, slope: float = 0) -> Array:
    """A soft ellipse on each side of the face."""
    return np.exp(-(((zone.x - x) / width) ** 2) - ((zone.y - y + slope * (zone.x - x)) / height) ** 2)


def lid(zone: Zones, above: float = 0.14, below: float = 0.025, flare: float = 0.15, flat: float = 0.3) -> Array:
    """The coverage of a shadow that reaches so far above and below the eye, and `flare` more at its outer end."""
    upper = smoothstep(zone.y + 0.08 * (zone.x - 0.35), -0.32, -0.38)
    reach = upper * above * (1 + flare * smoothstep(zone.x, 0.3, 0.6)) + (1 - upper) * below
    return smoothstep(zone.from_eye / (reach * (0.45 + 0.55 * smoothstep(zone.x, 0.12, 0.3))), 1, flat)


def shine(zone: Zones) -> Array:
    """How a gloss is spread over the lips: most where they bulge towards a light from above."""
    upper, lower = (float(mean_face()[edges, 1].mean()) for edges in ([0, 13], [14, 17]))
    return (
        0.5
        + 1.3 * patch(zone, 0.06, lower - 0.005, 0.11, 0.022, 0.1)
        + 0.7 * patch(zone, 0.07, upper - 0.01, 0.05, 0.012)
    )


def shade_makeup(shade: str, region: str, size: int) -> Makeup:
    pigment, zone, none = pigment_of(shade), zones(size), Makeup.none(size)
    if region == "lips":
        return replace(none, lipstick=layer(pigment, np.full(2, 0.94)))
    if region == "eyes":
        return replace(none, powder=layer(pigment, 0.62 * lid(zone, flat=0.15) * zone.eyes))
    return replace(none, powder=layer(pigment, 0.3 * patch(zone, 0.5, 0.0, 0.18, 0.14, 0.3) * zone.cheeks))
