"""The ground truth for two real faces: PSGAN's histogram match on the lips, and EleGANt's warp elsewhere."""

from dataclasses import replace

import numpy as np

from rafswap.analysis.parts import Part
from rafswap.analysis.uv_map import UVMap, mean_colour
from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.makeup.relative_colour import (
    LUMA,
    carried,
    change_between,
    from_relative,
    local_relative_colours,
    to_relative,
)
from rafswap.makeup.shades import lids, lip_colour, wanted_lids, wanted_lips
from rafswap.training.synthesis.cosmetics import ROSE, bare_skin, lips_of, lipstick_on, recoloured


def towards(has: Array, wants: Array, theirs: Array, skin: Array) -> Array:
    """The change from one look to another. What is dark may be the target's own shadow, so it is hardly lifted."""
    wants = wants - 0.75 * ((wants - has) @ LUMA).clip(0)
    return change_between(from_relative(has, skin), carried(wants, theirs, skin))


def eyes_change(reference: UVMap, target: UVMap) -> Array:
    """Close to the lashes the match is fine, for liner. Further out it is broad, and leaves creases behind."""
    zone, skin = zones(len(target.parts)), target.complexion
    around = [
        bare_skin(uv_map) * smoothstep(blur(uv_map.mask(Part.BROWS), 1.5), 0.3, 0.05) for uv_map in (reference, target)
    ]
    fine = smoothstep(zone.from_eye, 0.07, 0.025)[..., None]
    change = np.zeros_like(target.colour)
    theirs = local_relative_colours(reference, around[0], 0.009, 0.03)
    ours = local_relative_colours(target, around[1], 0.009, 0.03)
    for share, (wants, sure), (has, known) in zip((fine, 1 - fine), theirs, ours, strict=True):
        change += share * sure * known * towards(has, wants, reference.complexion, skin)

    # Under the eye and beside the nose, a difference is mostly bags and sockets, and those belong to the person.
    coverage = smoothstep(zone.from_eye / (0.08 + 0.11 * smoothstep(zone.y, -0.3, -0.42)), 1.15, 0.6) * zone.eyes
    coverage *= (1 - (0.55 - 0.3 * fine[..., 0]) * smoothstep(zone.y, -0.37, -0.32)) * (
        1 - 0.5 * smoothstep(zone.x, 0.26, 0.14)
    )
    return (change - 0.35 * (1 - fine) * (change @ LUMA)) * coverage[..., None]


def brows_change(reference: UVMap, target: UVMap) -> Array:
    """The target's brows keep their shape, and go part of the way to the reference's colour."""
    brows = [uv_map.mask(Part.BROWS) for uv_map in (reference, target)]
    if min(mask.mean() for mask in brows) < 0.005:
        return np.zeros(3, np.float32)
    wants, has = (
        to_relative(mean_colour(uv_map.colour, mask), uv_map.complexion)
        for uv_map, mask in zip((reference, target), brows, strict=True)
    )
    return 0.6 * towards(has, wants, reference.complexion, target.complexion)


def blush_change(reference: UVMap, target: UVMap) -> Array:
    """As much rose as the reference's cheeks have more than the target's."""
    (wants, sure), (has, known) = (
        local_relative_colours(uv_map, uv_map.mask(Part.SKIN), 0.04)[0] for uv_map in (reference, target)
    )
    redness = ((wants - has) @ np.array([1, -1, 0], np.float32))[..., None] / (ROSE[0] - ROSE[1])
    zone, skin = zones(len(target.parts)), target.complexion
    apples = zone.cheeks * smoothstep(zone.x, 0.25, 0.42) * smoothstep(zone.y, 0.3, 0.1)
    return change_between(
        skin, from_relative(ROSE * (redness - 0.15).clip(0, 1) * sure * known * apples[..., None], skin)
    )


def matched_lips(reference: UVMap, target: UVMap) -> Array:
    """Partly a histogram match, which gives the finish, and mostly a tint, which keeps the target's highlights."""
    theirs, ours = (uv_map.colour[uv_map.parts == Part.LIPS] for uv_map in (reference, target))
    if min(len(theirs), len(ours)) < 0.005 * target.parts.size:
        return target.colour

    shade = wanted_lips(reference, target)
    theirs = recoloured(theirs, change_between(lip_colour(reference), shade))

    def by_brightness(colours: Array) -> Array:
        return np.array([band.mean(0) for band in np.array_split(colours[np.argsort(colours.sum(1))], 16)])

    levels, wanted = by_brightness(ours).sum(1), by_brightness(theirs)
    histogram = np.dstack([np.interp(target.colour.sum(-1), levels, channel) for channel in wanted.T])
    return 0.3 * histogram + 0.7 * lipstick_on(target, shade)


def with_lips(reference: UVMap, target: UVMap) -> UVMap:
    colour = target.colour + lips_of(target)[..., None] * (matched_lips(reference, target) - target.colour)
    return replace(target, colour=colour.astype(np.float32))


def with_powder(reference: UVMap, target: UVMap) -> UVMap:
    brows = blur(target.mask(Part.BROWS), len(target.parts) / 100)[..., None]
    change = (1 - brows) * eyes_change(reference, target) + brows * brows_change(reference, target)
    change = (change + blush_change(reference, target)) * bare_skin(target)[..., None]
    return replace(target, colour=recoloured(target.colour, change))


def with_lids(reference: UVMap, target: UVMap) -> UVMap:
    """A wash that gives the lids their mean colour. It lightens only what is darker than bare skin."""
    zone, colour, goal = zones(len(target.parts)), target.colour, wanted_lids(reference, target)
    coverage = smoothstep(zone.from_eye, 0.19, 0.06) * smoothstep(zone.y, -0.29, -0.38) * smoothstep(zone.x, 0.68, 0.52)
    coverage *= smoothstep(zone.x, 0.08, 0.2) * smoothstep(zone.from_eye, -0.015, 0.02) * bare_skin(target)
    coverage = (coverage * (1 - 0.6 * blur(target.mask(Part.BROWS), 0.01 * len(coverage))))[..., None]
    skin = target.complexion @ LUMA + 0.01
    coverage *= 0.2 + 0.8 * smoothstep(colour @ LUMA / skin, 0.1, 0.35)  # lashes and liner stay black
    for _ in range(2):
        change = change_between(mean_colour(colour, lids(target)), goal)
        room = smoothstep(blur(colour, 0.015 * len(coverage)) @ LUMA / skin, 1.0, 0.55)
        colour = recoloured(colour, coverage * (change - (1 - room) * (change @ LUMA).clip(0)))
    return replace(target, colour=colour)
