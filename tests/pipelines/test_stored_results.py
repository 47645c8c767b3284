"""The bundled models still give the results that are stored, whatever their own encoder thinks of them.

After a change that is meant to alter results, look at them, and store them with `pytest --store-results`.
"""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rafswap.safeguards.marking import save_marked

STORED = Path(__file__).parents[1] / "data/results"


@pytest.mark.parametrize(
    ("kind", "pair"),
    [
        ("model", "a b"),
        ("model", "e a"),
        ("model", "c e"),
        ("fsgan", "d f"),
        ("transfer", "red b"),
        ("transfer", "teal e"),
    ],
)
def test_a_bundled_model_gives_its_stored_result(kind, pair, request, change, examples, float32_analysis):
    first, second = (examples / f"{name}.jpg" for name in pair.split())
    edited = request.getfixturevalue(kind)(first, second).image.reduce(4)
    file = STORED / f"{kind}-{pair.replace(' ', '-')}.png"
    if request.config.getoption("--store-results"):
        save_marked(edited, file)
    error, edit = (change(image, Image.open(file)) for image in (edited, Image.open(second).reduce(4)))
    assert error.mean() < 0.05 * edit.mean() and np.quantile(error, 0.999) <= 6
