"""The thresholds of a swap. A pair is (starts, complete), and lengths are in eye spans."""

from dataclasses import dataclass, field

from rafswap.analysis.occlusion import OcclusionConfig


@dataclass(frozen=True)
class EyeConfig:
    """Where the target's eyes take over from the source's."""

    gaze_offset: tuple[float, float] = (0.045, 0.055)  # of both faces together
    yaw_offset: float = 0.1  # times the squared sine of the target's yaw: an iris slides worse on a turned head
    opening_ratio: tuple[float, float] = (1.5, 1.65)  # the target's wider eye over the source's narrower one


@dataclass(frozen=True)
class ConfidenceConfig:
    """Where the source's pixels are not used."""

    rim: tuple[float, float] = (0.3, 0.15)  # the distance from the outline within which stretching counts
    stretch: tuple[float, float] = (2, 4)  # the growth in area of a cheek that is seen edge-on
    reenactment_stretch: tuple[float, float] = (3, 5)  # the same for FSGAN, whose Gr mends some
    turned_away: tuple[float, float] = (0.25, 0.42)  # the sine of the yaw that a source has beyond its target's
    hidden_brow: tuple[float, float] = (0.2, 0.3)  # the occluded share
    shadow_depth: tuple[float, float] = (0.1, 0.3)  # log brightness, beside hair or a hand


@dataclass(frozen=True)
class SwapConfig:
    eyes: EyeConfig = field(default_factory=EyeConfig)
    confidence: ConfidenceConfig = field(default_factory=ConfidenceConfig)
    occlusion: OcclusionConfig = field(default_factory=OcclusionConfig)
    mirror_penalty: float = 0.3  # the sine of the yaw that a mirrored view counts as further away
    least_overlap: float = 0.05  # of the crop that both faces must show
    jaw_reach: float = 0.13  # how far around the outline the picture moves with it
    jaw_motion: float = 0.09  # the most
    expression_shading: float = 0.7  # its strength: the prior also holds how people who smile differ from others
    toned_ratio: tuple[float, float] = (1.0, 1.6)  # the log ratio of colourfulness at which one photo is grey or toned
    grey_tolerance: int = 2  # levels between the channels of a grey photo
    sharpness: float = 1.06  # over the target's: cutting the crop out and pasting it back each soften it
