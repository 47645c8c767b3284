"""Tell a grey or toned photo, and find its palette."""

from dataclasses import dataclass

import numpy as np

from rafswap.imaging.arrays import Array


@dataclass(frozen=True)
class ToningConfig:
    """A photo is grey or toned, as sepia is, if its brightness foretells its hue to within both of these."""

    levels: float = 1.05
    share: float = 0.014  # of that brightness, since a dim photo has little hue of any kind


def foretold(colours: Array, levels: Array) -> Array:
    """The colour at each of some levels of grey, on the smooth curve that best fits the `colours` (N, 3)."""
    grey = colours.mean(1, dtype=np.float64)
    toning = np.linalg.lstsq(np.vander(grey / 255, 4), colours - grey[:, None], rcond=1e-6)[0]
    return levels[:, None] + np.vander(levels.clip(grey.min(), grey.max()) / 255, 4) @ toning


def is_toned(patches: Array, config: ToningConfig) -> bool:
    """`patches` (N, 3) are mean levels, in which a file's noise does not pass for colour."""
    spread = (patches - foretold(patches, patches.mean(1))).std()
    return bool(spread <= min(config.levels, config.share * patches.mean()))
