"""The answer for two real faces: PSGAN's histogram match on the lips, and EleGANt's warp elsewhere."""

from dataclasses import replace

import numpy as np

from rafswap.arrays import Array
from rafswap.faces.chart import Chart, mean_colour, zones
from rafswap.faces.filters import blur, ramp
from rafswap.faces.look import LUMA, carried, change_between, from_look, local_looks, to_look
from rafswap.faces.parts import Part
from rafswap.faces.shades import lids, lip_colour, wanted_lids, wanted_lips
from rafswap.training.cosmetics import ROSE, bare_skin, lips_of, lipstick_on, recoloured


def towards(has: Array, wants: Array, theirs: Array, skin: Array) -> Array:
    """The change from one look to another. What is dark may be the target's own shadow, so it is hardly lifted."""
    wants = wants - 0.75 * ((wants - has) @ LUMA).clip(0)
    return change_between(from_look(has, skin), carried(wants, theirs, skin))


def eyes_change(reference: Chart, target: Chart) -> Array:
    """Close to the lashes the match is fine, for liner. Further out it is broad, and leaves creases behind."""
    zone, skin = zones(len(target.parts)), target.complexion
    around = [bare_skin(chart) * ramp(blur(chart.mask(Part.BROWS), 1.5), 0.3, 0.05) for chart in (reference, target)]
    fine = ramp(zone.from_eye, 0.07, 0.025)[..., None]
    change = np.zeros_like(target.colour)
    theirs, ours = local_looks(reference, around[0], 0.009, 0.03), local_looks(target, around[1], 0.009, 0.03)
    for share, (wants, sure), (has, known) in zip((fine, 1 - fine), theirs, ours, strict=True):
        change += share * sure * known * towards(has, wants, reference.complexion, skin)

    # Under the eye and beside the nose, a difference is mostly bags and sockets, and those belong to the person.
    cover = ramp(zone.from_eye / (0.08 + 0.11 * ramp(zone.y, -0.3, -0.42)), 1.15, 0.6) * zone.eyes
    cover *= (1 - (0.55 - 0.3 * fine[..., 0]) * ramp(zone.y, -0.37, -0.32)) * (1 - 0.5 * ramp(zone.x, 0.26, 0.14))
    return (change - 0.35 * (1 - fine) * (change @ LUMA)) * cover[..., None]


def brows_change(reference: Chart, target: Chart) -> Array:
    """The target's brows keep their shape, and go part of the way to the reference's colour."""
    brows = [chart.mask(Part.BROWS) for chart in (reference, target)]
    if min(mask.mean() for mask in brows) < 0.005:
        return np.zeros(3, np.float32)
    wants, has = (
        to_look(mean_colour(chart.colour, mask), chart.complexion)
        for chart, mask in zip((reference, target), brows, strict=True)
    )
    return 0.6 * towards(has, wants, reference.complexion, target.complexion)


def blush_change(reference: Chart, target: Chart) -> Array:
    """As much rose as the reference's cheeks have more than the target's."""
    (wants, sure), (has, known) = (local_looks(chart, chart.mask(Part.SKIN), 0.04)[0] for chart in (reference, target))
    redness = ((wants - has) @ np.array([1, -1, 0], np.float32))[..., None] / (ROSE[0] - ROSE[1])
    zone, skin = zones(len(target.parts)), target.complexion
    apples = zone.cheeks * ramp(zone.x, 0.25, 0.42) * ramp(zone.y, 0.3, 0.1)
    return change_between(skin, from_look(ROSE * (redness - 0.15).clip(0, 1) * sure * known * apples[..., None], skin))


def matched_lips(reference: Chart, target: Chart) -> Array:
    """Partly a histogram match, which gives the finish, and mostly a tint, which keeps the target's highlights."""
    theirs, ours = (chart.colour[chart.parts == Part.LIPS] for chart in (reference, target))
    if min(len(theirs), len(ours)) < 0.005 * target.parts.size:
        return target.colour

    shade = wanted_lips(reference, target)
    theirs = recoloured(theirs, change_between(lip_colour(reference), shade))

    def by_brightness(colours: Array) -> Array:
        return np.array([band.mean(0) for band in np.array_split(colours[np.argsort(colours.sum(1))], 16)])

    levels, wanted = by_brightness(ours).sum(1), by_brightness(theirs)
    histogram = np.dstack([np.interp(target.colour.sum(-1), levels, channel) for channel in wanted.T])
    return 0.3 * histogram + 0.7 * lipstick_on(target, shade)


def with_lips(reference: Chart, target: Chart) -> Chart:
    colour = target.colour + lips_of(target)[..., None] * (matched_lips(reference, target) - target.colour)
    return replace(target, colour=colour.astype(np.float32))


def with_powder(reference: Chart, target: Chart) -> Chart:
    brows = blur(target.mask(Part.BROWS), len(target.parts) / 100)[..., None]
    change = (1 - brows) * eyes_change(reference, target) + brows * brows_change(reference, target)
    change = (change + blush_change(reference, target)) * bare_skin(target)[..., None]
    return replace(target, colour=recoloured(target.colour, change))


def with_lids(reference: Chart, target: Chart) -> Chart:
    """A wash that gives the lids their mean colour. It lightens only what is darker than bare skin."""
    zone, colour, goal = zones(len(target.parts)), target.colour, wanted_lids(reference, target)
    cover = ramp(zone.from_eye, 0.19, 0.06) * ramp(zone.y, -0.29, -0.38) * ramp(zone.x, 0.68, 0.52)
    cover *= ramp(zone.x, 0.08, 0.2) * ramp(zone.from_eye, -0.015, 0.02) * bare_skin(target)
    cover = (cover * (1 - 0.6 * blur(target.mask(Part.BROWS), 0.01 * len(cover))))[..., None]
    skin = target.complexion @ LUMA + 0.01
    cover *= 0.2 + 0.8 * ramp(colour @ LUMA / skin, 0.1, 0.35)  # lashes and liner stay black
    for _ in range(2):
        change = change_between(mean_colour(colour, lids(target)), goal)
        room = ramp(blur(colour, 0.015 * len(cover)) @ LUMA / skin, 1.0, 0.55)
        colour = recoloured(colour, cover * (change - (1 - room) * (change @ LUMA).clip(0)))
    return replace(target, colour=colour)
