"""The thresholds of a makeup transfer. A pair is (starts, complete)."""

from dataclasses import dataclass, field

from rafswap.analysis.occlusion import OcclusionConfig
from rafswap.imaging.toning import ToningConfig


@dataclass(frozen=True)
class MakeupConfig:
    mirror_penalty: float = 0.3  # the sine of the yaw that a mirrored reference counts as further away
    presence: tuple[float, float] = (0.35, 0.65)  # the probability that a region wears makeup
    visible_lips: tuple[float, float] = (0.004, 0.01)  # their share of the reference's UV map
    toning: ToningConfig = field(default_factory=ToningConfig)

    lenses: OcclusionConfig = field(default_factory=OcclusionConfig)
    # Glasses' frames differ from the skin behind the lens by either of these, in log colour.
    frame_brightness: float = 0.55
    frame_hue: float = 0.3
    frame_distance: float = 0.06  # eye spans from the eye, within which a dark line is its lashes
