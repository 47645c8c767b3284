"""Seeded property tests."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rafswap.faces.align import Frame, face_frame, head_frame
from rafswap.faces.mesh import OVAL, align, area, eye_span, five_points, mean_face, mirror, with_surround, yaw
from rafswap.faces.paste import paste
from rafswap.faces.shape import expressions, inset, measures, swapped_shape
from rafswap.faces.warp import render, warp


@pytest.fixture(params=range(10))
def rng(request):
    return np.random.default_rng(request.param)


def random_frame(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return Frame(rng.uniform(130, 170, 2), rng.uniform(20, 85) * np.array([np.cos(angle), np.sin(angle)]))


def random_mesh(rng, turn=20):
    acted = mean_face() * rng.uniform(0.92, 1.08, 3) + expressions()[..., :2] @ rng.uniform(-0.03, 0.06, 2)
    rotation = Rotation.from_euler("xyz", rng.uniform(-turn, turn, 3), degrees=True).as_matrix()
    return (acted @ rotation * rng.uniform(45, 55) + (64, 64, 0)).astype(np.float32)


def test_points_return_from_a_crop(rng):
    frame, points = random_frame(rng), rng.uniform(0, 300, (20, 3))
    assert np.allclose(frame.to_photo(frame.to_crop(points, 77), 77), points, atol=1e-3)


@pytest.mark.parametrize("size", [24, 200])
def test_a_crop_shows_each_pixel_where_its_point_lands(rng, size):
    frame = random_frame(rng)
    positions = np.dstack(np.meshgrid(np.arange(300), np.arange(300))).astype(np.float32) + 0.5
    centres = np.dstack(np.meshgrid(np.arange(size), np.arange(size))).reshape(-1, 2) + 0.5
    error = frame.crop(positions, size).reshape(-1, 2) - frame.to_photo(centres, size)
    assert np.abs(error).mean() < 0.1


def test_shrinking_does_not_alias():
    checks = (np.indices((900, 900)).sum(0) % 2 * 255).astype(np.uint8)
    assert Frame(np.array([450, 450]), np.array([400, 30])).crop(checks, 64).std() < 3


def test_frames_follow_a_tilted_face(rng):
    spin = Rotation.from_euler("z", rng.uniform(-180, 180), degrees=True).as_matrix()
    upright, tilted = 50 * mean_face(), 80 * mean_face() @ spin + (5, 9, 0)
    for framing in (face_frame, lambda mesh: head_frame(five_points(mesh))):
        assert np.allclose(framing(upright).to_crop(upright, 128), framing(tilted).to_crop(tilted, 128), atol=0.01)


def test_align_undoes_a_rigid_motion(rng):
    mesh = random_mesh(rng)
    moved = 3 * mesh @ Rotation.random(random_state=rng).as_matrix() + 40
    assert np.allclose(align(moved, mesh), mesh, atol=1e-3)


def test_a_mirrored_face_turns_the_other_way(rng):
    mesh = random_mesh(rng)
    assert yaw(mirror(mesh, 128)) == pytest.approx(-yaw(mesh), abs=0.01)
    assert np.allclose(mirror(mirror(mesh, 128), 128), mesh, atol=1e-4)


def test_warping_a_mesh_to_itself_changes_nothing(rng):
    mesh = random_mesh(rng)
    picture, points = rng.integers(0, 256, (128, 128, 3), np.uint8), with_surround(mesh)
    inside = area(mesh, 128, OVAL) > 0
    assert np.abs(warp(picture, render(points[:, :2], points, 128)).astype(int) - picture)[inside].max() <= 1


def test_the_swapped_shape_keeps_the_targets_outline_and_expression(rng):
    source, target = random_mesh(rng), random_mesh(rng)
    shape = swapped_shape(source, target)
    assert np.allclose(shape[inset(target) < 0.01], target[inset(target) < 0.01], atol=1e-3)
    assert np.allclose(measures(shape)[:5], measures(target)[:5], atol=0.01)


def test_the_swapped_shape_has_the_sources_nose(rng):
    target = random_mesh(rng, turn=0)
    source = target.copy()
    source[[64, 294], 0] += np.array([-0.05, 0.05]) * eye_span(target)
    nose = swapped_shape(source, target)[[64, 294], 0]
    assert np.allclose(nose, source[[64, 294], 0], atol=0.2)


def test_paste_changes_only_what_its_mask_covers(rng):
    photo, frame = rng.integers(0, 200, (150, 190, 3), np.uint8), random_frame(rng)  # the frame passes the edge
    mask = np.pad(np.ones((44, 44), np.float32), 10)
    blended, levels = paste(photo, frame, np.full((64, 64, 3), 255, np.uint8), mask)
    assert np.array_equal(blended[levels == 0], photo[levels == 0])
    assert (blended[levels == 255] == 255).all()
