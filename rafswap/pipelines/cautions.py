"""Say where a good result is out of reach."""

from collections.abc import Iterator

from rafswap.faces.face import Face, Portrait
from rafswap.faces.mesh import LEFT_EYE, OVAL, RIGHT_EYE, area, eye_span, yaw
from rafswap.faces.parts import FACE, Part

PROFILE = 45  # degrees. The mesh reads a full profile as less than it is


def share(face: Face, outlines: list[list[int]], *parts: Part) -> float:
    inside = area(face.mesh, len(face.parts), *outlines)
    return float((inside * face.mask(*parts)).sum() / max(inside.sum(), 1))


def wears_glasses(face: Face) -> bool:
    return share(face, [LEFT_EYE, RIGHT_EYE], Part.GLASSES) > 0.3


def span(portrait: Portrait) -> float:
    """The distance between the outer eye corners, in the photo's pixels."""
    return eye_span(portrait.face.mesh) * portrait.frame.side / len(portrait.face.pixels)


def sentence(portrait: Portrait, rest: str) -> str:
    return f"{portrait.photo.name[0].upper()}{portrait.photo.name[1:]} {rest}"


def out_of_sight(*portraits: Portrait) -> Iterator[str]:
    for portrait in portraits:
        if abs(yaw(portrait.face.mesh)) > PROFILE:
            yield sentence(portrait, "is in profile, so the result may be distorted. Use a more frontal photo.")
        elif share(portrait.face, [OVAL], *FACE, Part.GLASSES) < 0.6:
            yield sentence(portrait, "is much covered or cut off, so only part of the face is edited.")


def swap_warnings(source: Portrait, target: Portrait, guided: bool) -> Iterator[str]:
    """The paper's network paints the face itself, glasses and all, from a crop of a fixed size."""
    yield from out_of_sight(source, target)
    if PROFILE >= abs(yaw(source.face.mesh)) > abs(yaw(target.face.mesh)) + 28:
        yield sentence(source, f"is turned far more than {target.photo.name}. Use a photo in a closer pose.")
    if 2.5 * span(source) < (span(target) if guided else min(span(target), 90)):
        yield sentence(source, f"is far smaller than {target.photo.name}, so the face is soft. Use a larger photo.")
    if guided and wears_glasses(target.face):
        yield sentence(target, "wears glasses, so the eyes behind them stay.")
    elif guided and wears_glasses(source.face):
        yield sentence(source, "wears glasses, so what they hide is made up. Use a photo without them.")


def makeup_warnings(reference: Portrait, target: Portrait, for_eyes: bool) -> Iterator[str]:
    yield from out_of_sight(reference, target)
    if 2.5 * span(reference) < min(span(target), 125):
        yield sentence(
            reference, f"is far smaller than {target.photo.name}, so fine lines are lost. Use a larger photo."
        )
    for portrait in (reference, target):
        if for_eyes and wears_glasses(portrait.face):
            yield sentence(portrait, "wears glasses, so the eyes get no makeup.")
