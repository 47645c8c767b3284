"""Put makeup on colours (..., 3, H, W), at whatever size those have. They are in white light, in which white is 1."""

from torch import Tensor

from rafswap.imaging.colour import LOG_OFFSET

LASHES = 0.12  # the brightness below which no powder lightens a pixel fully
CREASES = 1.3  # the power by which lipstick deepens them


def brightness(colour: Tensor) -> Tensor:
    return colour.mean(-3, keepdim=True)


def apply_powder(colour: Tensor, powder: Tensor) -> Tensor:
    """`powder` is a change in log colour, so texture and shading stay."""
    gain = powder.expm1()
    return colour + (colour + LOG_OFFSET) * (gain - gain.relu() * (1 - brightness(colour) / LASHES).clamp(0, 1))


def apply_lipstick(colour: Tensor, lipstick: Tensor) -> Tensor:
    """`lipstick` is its pigment times its coverage, that coverage, its gloss, and the bare lips' local brightness.

    The pigment takes the lips' own creases. Their highlights stay white, and the gloss adds to them or takes from them.
    """
    pigment, coverage, gloss, bare = lipstick.split([3, 1, 1, 1], -3)
    level = brightness(colour)
    highlight = (level - 1.06 * bare - 0.005).relu()
    sheen = (level - (1.06 - 0.045 * gloss.relu()) * bare - 0.005).relu()  # a gloss also widens them
    texture = ((level - 0.8 * highlight).clamp_min(0) + 0.02) / (bare + 0.02)
    return (1 - coverage) * colour + pigment * texture**CREASES + 0.8 * coverage * highlight + gloss * sheen


def apply_makeup(colour: Tensor, powder: Tensor, lipstick: Tensor, lips: Tensor) -> Tensor:
    """`lips` is their mask. With no powder, coverage or gloss, nothing changes."""
    return apply_powder(colour, powder).lerp(apply_lipstick(colour, lipstick), lips)
