"""Apply the generator's smooth maps to the guide, at whatever size the guide has."""

import torch
from torch import Tensor

from rafswap.imaging.colour import from_log
from rafswap.networks.resampling import enlarge, shrink, smooth

MAPS = 7  # a colour change, and gains for two bands of each of the guide's two faces


def with_residuals(maps: Tensor, residuals: list[Tensor]) -> Tensor:
    """The generator's maps, with each residual's brightness added to their colour, and its flow to theirs."""
    for residual in residuals:
        brightness, flow = residual.split([1, 2], 1)
        added = [brightness.expand(-1, 3, -1, -1), torch.zeros_like(maps[:, 3:MAPS]), flow]
        maps = maps + torch.cat(added, 1)[:, : maps.shape[1]]
    return maps


def sparing(kept: Tensor, maps: Tensor) -> Tensor:
    """Only the flow reaches what is kept. Maps this coarse would please a recogniser by clouding the irises."""
    spared = (1.6 * shrink(kept, maps.shape[-1])).clamp_max(1)
    return torch.cat([maps[:, :MAPS] * (1 - spared), maps[:, MAPS:]], 1)


def retouch(face: Tensor, base: Tensor, support: Tensor, maps: Tensor) -> Tensor:
    """The finished face in [-1, 1]. With all maps at zero it is the guide's.

    A face's fine band is what 64 cells cannot hold, and its middle band what 12 cannot. All but the two products
    with the faces themselves is worked out on those 64 cells.
    """
    colour, gains = enlarge(maps[:, :MAPS].contiguous(), 64).split([3, 4], 1)
    # At the rim, a recogniser would have the background's hue painted in.
    interior = enlarge(shrink(support, 8), 64) ** 6
    colour = torch.lerp(colour.mean(1, True), colour, interior)
    fine, middle = gains[:, :, None].tanh().chunk(2, 1)  # B, face and base, 1, 64, 64
    coarse = torch.cat([shrink(face, 64), shrink(base, 64)], 1)
    coarse, broad = (x.unflatten(1, (2, 3)) for x in (coarse, smooth(coarse, 12)))
    rest = 0.25 * colour + (middle * (coarse - broad) - fine * coarse).sum(1)
    of_face, of_base = enlarge(fine[:, :, 0], face.shape[-1]).chunk(2, 1)
    return from_log(enlarge(rest, face.shape[-1]).addcmul(1 + of_face, face).addcmul(of_base, base))


def flow_from(maps: Tensor, support: Tensor, cells: int) -> Tensor:
    """How far off each pixel takes its colour, in the crop's sides. It is smooth, and fades where the support ends."""
    flow = maps[:, MAPS:].contiguous() if maps.shape[1] > MAPS else torch.zeros_like(maps[:, :2])
    return enlarge(0.03 * shrink(flow, cells).tanh() * enlarge(shrink(support, 20) ** 4, cells), support.shape[-1])
