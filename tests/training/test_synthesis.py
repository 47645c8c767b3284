"""Made-up training examples keep their labels right."""

from dataclasses import replace

import numpy as np
import pytest

from rafswap.analysis.parts import Part
from rafswap.geometry.expression import expression_of
from rafswap.geometry.mesh import five_points
from rafswap.training.recipes.encoder import bent
from rafswap.training.synthesis.expressions import blink, fitted_to_labels, gape


@pytest.mark.parametrize("seed", range(3))
def test_a_bent_faces_mesh_moves_with_its_pixels(model, source, seed, face_of):
    face = face_of(model, source)
    moved = bent(np.random.default_rng(seed), face)
    _, transform, read = model.analyse(moved.pixels)
    seen = five_points(transform.to_photo(read.mesh, len(read.pixels)))
    stale, error = (np.abs(five_points(one.mesh) - seen).mean() for one in (face, moved))
    assert error < 0.7 * stale


@pytest.mark.parametrize("seed", range(3))
def test_a_blink_narrows_the_eyes_in_the_mesh_and_in_the_parse(model, source, seed, face_of):
    face = face_of(model, source)
    blinked = blink(np.random.default_rng(seed), face)
    assert min(expression_of(blinked.mesh)[3:5]) < 0.45 * min(expression_of(face.mesh)[3:5])
    assert blinked.mask(Part.EYES).sum() < 0.75 * face.mask(Part.EYES).sum()


@pytest.mark.parametrize("seed", range(3))
def test_labels_give_back_a_wide_mouth_that_the_mesh_missed(model, source, priors, seed, face_of):
    face = face_of(model, source)
    opened = gape(np.random.default_rng(seed), face, priors)
    gap = expression_of(opened.mesh).gap
    assert gap > expression_of(face.mesh).gap + 0.07
    assert expression_of(fitted_to_labels(replace(opened, mesh=face.mesh), priors).mesh).gap == pytest.approx(
        gap, abs=0.04
    )
