"""The thresholds of a makeup transfer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MakeupConfig:
    mirror_penalty: float = 0.3  # the sine of the yaw that a mirrored reference counts as further away
    visible_lips: tuple[float, float] = (0.004, 0.01)  # their share of the reference's UV map, as (starts, complete)
    colourless_spread: float = 0.008  # of the hue that brightness does not explain, below which a photo is toned
    dim_level: float = 170  # a photo whose brightest level is lower counts as underexposed
