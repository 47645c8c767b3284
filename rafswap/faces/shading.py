"""The shading that belongs to an expression and a pose rather than to a person, such as a smile's folds."""

from functools import cache
from pathlib import Path

import numpy as np

from rafswap.arrays import Array
from rafswap.faces.shape import measures

CHART = 80  # pixels across
STRENGTH = 0.7  # a judgement: the model also holds how people who smile differ from those who do not


@cache
def shadings() -> Array:
    """How the log brightness of a face's chart changes with each of the `measures`: CHART, CHART, measures."""
    return np.load(Path(__file__).with_name("shadings.npy")).astype(np.float32)


def reshading(source: Array, target: Array) -> Array:
    """The chart of what the average face gains in log brightness, in going from one mesh's look to the other's."""
    return np.einsum(
        "yxm,m->yx", shadings(), STRENGTH * np.subtract(measures(target), measures(source), dtype=np.float32)
    )
