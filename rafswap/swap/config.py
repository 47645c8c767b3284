"""The thresholds of a swap. A pair is (starts, complete), and lengths are in eye spans."""

from dataclasses import dataclass, field

from rafswap.analysis.occlusion import OcclusionConfig
from rafswap.imaging.toning import ToningConfig


@dataclass(frozen=True)
class EyeConfig:
    visible_iris: tuple[float, float] = (0.15, 0.35)  # the share that must show for its colour to count
    iris_brightening: tuple[float, float] = (-0.6, 0.6)  # the least and the most, in log brightness
    brightness_noise: float = 0.35  # by which the irises in one person's photos differ, in log colour
    hue_noise: float = 0.2
    shut_opening: tuple[float, float] = (0.035, 0.025)  # between the lids: this narrow, an eye may be shut
    opening_ratio: tuple[float, float] = (1.7, 2.0)  # the wider eye over the narrower: the target's lids stay


@dataclass(frozen=True)
class ConfidenceConfig:
    """Where the source's pixels are not used."""

    rim: tuple[float, float] = (0.3, 0.15)  # the distance from the outline within which stretching counts
    stretch: tuple[float, float] = (2, 4)  # the growth in area of a cheek that is seen edge-on
    reenactment_stretch: tuple[float, float] = (3, 5)  # the same for FSGAN, whose Gr mends some
    turned_away: tuple[float, float] = (0.25, 0.42)  # the sine of the yaw that a source has beyond its target's
    plain_rim: tuple[float, float] = (0.22, 0.14)  # the distance from the outline within which a change is limited
    rim_change: float = 0.045  # that limit, in log brightness
    beard: tuple[float, float] = (0.74, 0.84)  # the probability of facial hair, on either face
    stubble: tuple[float, float] = (0.4, 0.55)  # by which one face's probability exceeds the other's


@dataclass(frozen=True)
class ScratchConfig:
    width: float = 0.02  # the most
    length: float = 0.45  # the least
    contrast: float = 3  # over the upper quartile of the skin's own ridges
    least_levels: float = 20  # by which it is paler than what lies beside it


@dataclass(frozen=True)
class SwapConfig:
    scratches: ScratchConfig = field(default_factory=ScratchConfig)
    eyes: EyeConfig = field(default_factory=EyeConfig)
    confidence: ConfidenceConfig = field(default_factory=ConfidenceConfig)
    occlusion: OcclusionConfig = field(default_factory=OcclusionConfig)
    mirror_penalty: float = 0.3  # the sine of the yaw that a mirrored view counts as further away
    shadow_edge: tuple[float, float] = (1.5, 2.5)  # the slope of a source's light, in log brightness an eye span
    least_warmth: float = 0.7  # the share of the target's excess of red, over green and over blue, that stays
    strong_change: tuple[float, float] = (0, 0.35)  # in log brightness: a spot then takes that share of the skin's
    least_overlap: float = 0.05  # of the crop that both faces must show
    jaw_reach: float = 0.13  # how far around the outline the picture moves with it
    jaw_motion: float = 0.09  # the most
    straight_line: float = 0.4  # the length of a line in the background beside which the jaw stays
    soft_enlargement: float = 1.6  # of a source, beyond which its skin borrows the target's texture
    toning: ToningConfig = field(default_factory=lambda: ToningConfig(levels=1.5))  # an old print is toned unevenly
    sharpness: float = 1.1  # over the target's: cutting the crop out, the watermark and pasting each soften it
