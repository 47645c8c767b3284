"""Two faces as the makeup network takes them, in use and in training alike."""

import numpy as np
import torch
from torch import Tensor

from rafswap.analysis.parts import FACE, POWDERED, Part
from rafswap.analysis.uv_map import UVMap
from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import planes
from rafswap.imaging.filters import smoothstep
from rafswap.makeup.relative_colour import (
    LUMA,
    better_half,
    carried,
    change_between,
    from_relative,
    local_relative_colours,
)
from rafswap.makeup.shades import lids, lip_colour, wanted_lids, wanted_lips


def makeup_regions(uv_map: UVMap) -> Tensor:
    """PSGAN's lips, skin and skin around the eyes, and the brows."""
    zone, skin = zones(len(uv_map.parts)), uv_map.mask(Part.SKIN, Part.NOSE)
    near = zone.from_eye < 0.12
    return planes(uv_map.mask(Part.LIPS), skin * ~near, skin * near, uv_map.mask(Part.BROWS))


def makeup_inputs(reference: UVMap, target: UVMap) -> dict[str, Tensor]:
    """One pair's arguments for `MakeupNetwork`, without the batch dimension."""
    zone, their_skin, skin = zones(len(target.parts)), reference.complexion, target.complexion
    theirs, ours = (smoothstep(zone.from_eye, -0.004, 0.006) * uv_map.mask(*POWDERED) for uv_map in (reference, target))
    wanted = local_relative_colours(reference, theirs, 0.008, 0.025)
    own = local_relative_colours(target, ours, 0.008, 0.025)
    changes = [
        sure * known * change_between(from_relative(has, skin), carried(wants, their_skin, skin))
        for (wants, sure), (has, known) in zip(wanted, own, strict=True)
    ]
    ((lines, _),) = local_relative_colours(reference, theirs * better_half(reference), 0.003)
    dark = smoothstep(lines @ LUMA, -0.15, -0.55)  # liner is as black on any skin
    liner = dark * own[0][1] * change_between(from_relative(own[0][0], skin), from_relative(lines, their_skin))
    tint = change_between(lip_colour(target), wanted_lips(reference, target))
    return {
        "reference": planes(reference.colour, lines, reference.mask(Part.LIPS), reference.mask(*FACE)),
        "target": planes(target.colour, target.mask(Part.LIPS), target.mask(Part.BROWS), target.mask(*FACE)),
        "reference_regions": makeup_regions(reference),
        "target_regions": makeup_regions(target),
        "guide": planes(*changes, liner, lids(target)),
        "shades": torch.tensor(np.array([tint, wanted_lids(reference, target), skin])).view(9, 1, 1),
        "coordinates": planes(2 * zone.y, 4 * zone.x - 1.5, np.tanh(15 * zone.from_eye)),
    }
