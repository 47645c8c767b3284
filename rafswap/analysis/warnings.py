"""Say where a good result is out of reach."""

import math
from collections.abc import Iterator

from rafswap.analysis.config import WarningConfig
from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.expression import expression_of
from rafswap.geometry.mesh import LEFT_EYE, OVAL, RIGHT_EYE, eye_span, polygon_mask, yaw_degrees

FINEST_MAKEUP = 125  # the eye span in pixels that makeup's UV map can hold


def share(face: Face, outlines: list[list[int]], *parts: Part) -> float:
    inside = polygon_mask(face.mesh, len(face.parts), *outlines)
    return float((inside * face.mask(*parts)).sum() / max(inside.sum(), 1))


def wears_glasses(face: Face, config: WarningConfig) -> bool:
    return share(face, [LEFT_EYE, RIGHT_EYE], Part.GLASSES) > config.glasses_share


def span(portrait: Portrait) -> float:
    """The distance between the outer eye corners, in the photo's pixels."""
    return eye_span(portrait.face.mesh) * portrait.transform.side / len(portrait.face.pixels)


def sentence(portrait: Portrait, rest: str) -> str:
    return f"{portrait.photo.name[0].upper()}{portrait.photo.name[1:]} {rest}"


def visibility_warnings(source: Portrait, target: Portrait, config: WarningConfig) -> Iterator[str]:
    for portrait in (source, target):
        if abs(yaw_degrees(portrait.face.mesh)) > config.profile_yaw:
            yield sentence(portrait, "is in profile, so the result may be distorted. Use a more frontal photo.")
        elif share(portrait.face, [OVAL], *FACE, Part.GLASSES) < config.least_visible:
            yield sentence(portrait, "is much covered or cut off, so only part of the face is edited.")


def swap_warnings(source: Portrait, target: Portrait, config: WarningConfig, finest: float = math.inf) -> Iterator[str]:
    """`finest` is the eye span, in pixels, beyond which a method gains nothing from a larger source."""
    yield from visibility_warnings(source, target, config)
    if (
        config.profile_yaw
        >= abs(yaw_degrees(source.face.mesh))
        > abs(yaw_degrees(target.face.mesh)) + config.yaw_excess
    ):
        yield sentence(source, f"is turned far more than {target.photo.name}. Use a photo in a closer pose.")
    if config.size_ratio * span(source) < min(span(target), finest):
        yield sentence(source, f"is far smaller than {target.photo.name}, so the face is soft. Use a larger photo.")


def warp_warnings(source: Portrait, target: Portrait, config: WarningConfig) -> Iterator[str]:
    """For a swap that is made of the source's own pixels."""
    yield from swap_warnings(source, target, config)
    has, wants = expression_of(source.face.mesh), expression_of(target.face.mesh)
    if abs(math.degrees(math.asin(has.pitch) - math.asin(wants.pitch))) > config.pitch_gap:
        seen_from = "above" if has.pitch > wants.pitch else "below"
        yield sentence(source, f"is seen more from {seen_from} than {target.photo.name}. Use a photo in a closer pose.")
    if wants.gap - has.gap > config.mouth_excess:
        yield sentence(target, "has a wide-open mouth, so the lips may be distorted. Use a source with an open mouth.")
    if wears_glasses(target.face, config):
        yield sentence(target, "wears glasses, so the eyes behind them stay.")
    elif wears_glasses(source.face, config):
        yield sentence(source, "wears glasses, so what they hide is made up. Use a photo without them.")


def makeup_warnings(reference: Portrait, target: Portrait, config: WarningConfig, for_eyes: bool) -> Iterator[str]:
    yield from visibility_warnings(reference, target, config)
    if config.size_ratio * span(reference) < min(span(target), FINEST_MAKEUP):
        yield sentence(
            reference, f"is far smaller than {target.photo.name}, so fine lines are lost. Use a larger photo."
        )
    for portrait in (reference, target):
        if for_eyes and wears_glasses(portrait.face, config):
            yield sentence(portrait, "wears tinted or glaring glasses, so the eyes get no makeup.")
