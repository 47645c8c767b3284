"""The mean colours that a target's lips and lids should take from a reference."""

import cv2
import numpy as np

from rafswap.arrays import Array
from rafswap.faces.chart import Chart, zones
from rafswap.faces.filters import blur, ramp
from rafswap.faces.look import LUMA, complexion, mean_colour
from rafswap.faces.parts import FACE, Part


def lip_colour(chart: Chart) -> Array:
    """The mean away from the lips' edge, of which the parser is unsure."""
    return mean_colour(chart.colour, blur(chart.mask(Part.LIPS), 0.008 * len(chart.parts)) ** 3 * chart.facing)


def wanted_lips(reference: Chart, target: Chart) -> Array:
    """The reference's, a little nearer to the target's brightness. Lips far paler than their face look like chalk."""
    theirs, ours = (complexion(chart) @ LUMA + 0.05 for chart in (reference, target))
    lips = lip_colour(reference) * (ours / theirs) ** 0.15
    return (lips * (1 - 0.5 * (lips @ LUMA - ours).clip(0) / (lips @ LUMA + 0.01))).clip(0, 1)


def lids(chart: Chart) -> Array:
    return zones(len(chart.parts)).lids * chart.mask(*FACE) * chart.facing


def wanted_lids(reference: Chart, target: Chart) -> Array:
    """As far from the target's complexion, in CIELAB, as the reference's lids are from its own."""
    shown = [lids(chart) for chart in (reference, target)]
    colours = [mean_colour(reference.colour, shown[0]), complexion(reference), complexion(target)]
    theirs, their_skin, skin = cv2.cvtColor(np.array([colours], np.float32), cv2.COLOR_RGB2LAB)[0]
    wanted = skin + theirs - their_skin
    darkest = 0.4 * min(theirs[0], skin[0]) + 2  # a dark skin has less room below it, and must not go black
    wanted[0] = darkest + 2 * np.logaddexp(0, (wanted[0] - darkest) / 2)
    # From a more colourful face, the difference alone would overshoot, and turn a brown shadow blue.
    hues = np.stack([theirs[1:], skin[1:] * min(1, wanted[0] / (skin[0] + 1))])
    wanted[1:] = wanted[1:].clip(hues.min(0) - 2, hues.max(0) + 7)
    own = mean_colour(target.colour, shown[1])
    sure = ramp(min(mask.mean() for mask in shown) / zones(len(target.parts)).lids.mean(), 0.15, 0.35)
    return (own + sure * (cv2.cvtColor(wanted[None, None], cv2.COLOR_LAB2RGB)[0, 0] - own)).astype(np.float32)
