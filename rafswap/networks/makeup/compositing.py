"""Apply the makeup network's maps to colours (..., 3, H, W) from 0 to 1, at whatever size those have."""

from torch import Tensor

from rafswap.imaging.colour import LOG_OFFSET


def brightness(colour: Tensor) -> Tensor:
    return colour.mean(-3, keepdim=True)


def plain_gloss(tint: Tensor) -> Tensor:
    """The gloss that gives a highlight back what the tint takes from it."""
    return (1 - brightness(tint.exp())).relu()


def apply_makeup(colour: Tensor, powder: Tensor, lipstick: Tensor, lips: Tensor, bare_lips: Tensor) -> Tensor:
    """Pigment multiplies, so texture and shading stay. With powder and lipstick at zero, nothing changes.

    `lips` is their mask, and `bare_lips` their mean colour before.
    """
    tint, gloss = lipstick.split([3, 1], -3)
    pixels, bare, level = colour + LOG_OFFSET, bare_lips + LOG_OFFSET, brightness(colour)
    opacity = 1 - (-6 * brightness((tint - brightness(tint)).abs())).exp().detach()
    even = pixels.lerp(bare * (level + LOG_OFFSET) / brightness(bare), opacity)  # a new hue hides the lips' uneven one
    shine = gloss * (level - 1.1 * brightness(bare_lips)).relu()
    made_up = (pixels * powder.exp()).lerp(even * tint.exp() + shine, lips) - LOG_OFFSET
    excess = (made_up - colour.clamp_min(0.9)).relu()  # a clipped channel would be flat, so it spills into the others
    return made_up - 0.7 * excess + brightness(excess)
