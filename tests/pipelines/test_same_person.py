"""Several photos of one source must show one person."""

import pytest
from PIL import Image, ImageOps

from rafswap import OptionError


def test_photos_of_different_people_are_refused_with_advice(swapper, source, target, examples):
    for strangers in ([source, examples / "d.jpg"], [swapper.prepare(source), swapper.prepare(examples / "d.jpg")]):
        with pytest.raises(OptionError, match=r"\(d.jpg\) seems to show another person than .*\(a.jpg\).*--face 0="):
            swapper(strangers, target)


def test_one_person_passes_in_makeup_in_grey_and_in_a_mirror(model, source, reference):
    assert len(model.prepare([source, reference, ImageOps.mirror(Image.open(source)).convert("L")]).portraits) == 3


def test_one_look_may_be_worn_by_several_people(transfer, reference, examples):
    assert len(transfer.prepare([reference, examples / "violet.jpg"]).portraits) == 2
