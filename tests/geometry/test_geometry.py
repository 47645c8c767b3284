"""Seeded property tests."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rafswap.analysis.face import Face
from rafswap.analysis.parts import NEIGHBOUR, Part
from rafswap.geometry.crop import CropTransform, face_transform, head_transform
from rafswap.geometry.expression import expression_of, hull_distance
from rafswap.geometry.mesh import (
    LIPS,
    OVAL,
    align,
    eye_span,
    five_points,
    mean_face,
    mirror,
    polygon_mask,
    with_surround,
    yaw_degrees,
)
from rafswap.geometry.uv import from_uv, uv_layout, zones
from rafswap.geometry.warp import render, warp
from rafswap.imaging.filters import feather
from rafswap.makeup.uv_map import to_uv
from rafswap.swap.config import SwapConfig
from rafswap.swap.jaw import with_jaw
from rafswap.swap.paste import paste


@pytest.fixture(params=range(10))
def rng(request):
    return np.random.default_rng(request.param)


def random_transform(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return CropTransform(rng.uniform(130, 170, 2), rng.uniform(20, 85) * np.array([np.cos(angle), np.sin(angle)]))


@pytest.fixture(scope="session")
def random_mesh(priors):
    def random_mesh(rng, angle=20):
        acted = mean_face() * rng.uniform(0.92, 1.08, 3) + priors.blendshapes[..., :2] @ rng.uniform(-0.03, 0.06, 2)
        rotation = Rotation.from_euler("xyz", rng.uniform(-angle, angle, 3), degrees=True).as_matrix()
        return (acted @ rotation * rng.uniform(45, 55) + (64, 64, 0)).astype(np.float32)

    return random_mesh


def test_points_return_from_a_crop(rng):
    transform, points = random_transform(rng), rng.uniform(0, 300, (20, 3))
    assert np.allclose(transform.to_photo(transform.to_crop(points, 77), 77), points, atol=1e-3)


@pytest.mark.parametrize("size", [24, 200])
def test_a_crop_shows_each_pixel_where_its_point_lands(rng, size):
    transform = random_transform(rng)
    positions = np.dstack(np.meshgrid(np.arange(300), np.arange(300))).astype(np.float32) + 0.5
    centres = np.dstack(np.meshgrid(np.arange(size), np.arange(size))).reshape(-1, 2) + 0.5
    error = transform.crop(positions, size).reshape(-1, 2) - transform.to_photo(centres, size)
    assert np.abs(error).mean() < 0.1


def test_shrinking_does_not_alias():
    checks = (np.indices((900, 900)).sum(0) % 2 * 255).astype(np.uint8)
    assert CropTransform(np.array([450, 450]), np.array([400, 30])).crop(checks, 64).std() < 3


def test_crops_follow_a_tilted_face(rng):
    spin = Rotation.from_euler("z", rng.uniform(-180, 180), degrees=True).as_matrix()
    upright, tilted = 50 * mean_face(), 80 * mean_face() @ spin + (5, 9, 0)
    for framing in (face_transform, lambda mesh: head_transform(five_points(mesh))):
        assert np.allclose(framing(upright).to_crop(upright, 128), framing(tilted).to_crop(tilted, 128), atol=0.01)


def test_align_undoes_a_rigid_motion(rng, random_mesh):
    mesh = random_mesh(rng)
    moved = 3 * mesh @ Rotation.random(random_state=rng).as_matrix() + 40
    assert np.allclose(align(moved, mesh), mesh, atol=1e-3)


def test_a_mirrored_face_turns_the_other_way(rng, random_mesh):
    mesh = random_mesh(rng)
    assert yaw_degrees(mirror(mesh, 128)) == pytest.approx(-yaw_degrees(mesh), abs=0.01)
    assert np.allclose(mirror(mirror(mesh, 128), 128), mesh, atol=1e-4)


def test_warping_a_mesh_to_itself_changes_nothing(rng, random_mesh):
    mesh = random_mesh(rng)
    picture, points = rng.integers(0, 256, (128, 128, 3), np.uint8), with_surround(mesh)
    inside = polygon_mask(mesh, 128, OVAL) > 0
    assert np.abs(warp(picture, render(points[:, :2], points, 128)).astype(int) - picture)[inside].max() <= 1


def test_the_swapped_shape_keeps_the_targets_outline_and_expression(rng, random_mesh, swapped_shape):
    source, target = random_mesh(rng), random_mesh(rng)
    shape = swapped_shape(source, target)
    assert np.allclose(shape[hull_distance(target) < 0.01], target[hull_distance(target) < 0.01], atol=1e-3)
    assert np.allclose(expression_of(shape)[:5], expression_of(target)[:5], atol=0.01)


def test_the_swapped_shape_has_the_sources_nose(rng, random_mesh, swapped_shape):
    target = random_mesh(rng, angle=0)
    source = target.copy()
    source[[64, 294], 0] += np.array([-0.05, 0.05]) * eye_span(target)
    nose = swapped_shape(source, target)[[64, 294], 0]
    assert np.allclose(nose, source[[64, 294], 0], atol=0.2)


@pytest.fixture(scope="session")
def with_wider_jaw(random_mesh):
    def with_wider_jaw(rng, occluder=None):
        """A picture that shows each pixel's own place, and the same with a jaw that is a tenth wider."""
        mesh = 2 * random_mesh(rng, angle=10)
        positions = np.dstack([*np.indices((256, 256))[::-1], np.zeros((256, 256))])
        face = Face(positions.astype(np.uint8), mesh, polygon_mask(mesh, 256, OVAL).astype(np.uint8))
        wider = mesh.mean(0) + (mesh - mesh.mean(0)) * (1.1, 1, 1)
        if occluder is not None:
            cv2.circle(face.parts, mesh[172, :2].astype(int).tolist(), 12, int(occluder), -1)
        return face, wider, with_jaw(face, wider, SwapConfig())

    return with_wider_jaw


def test_the_jaw_moves_with_its_pixels_and_the_features_stay(rng, with_wider_jaw):
    face, wider, jaw = with_wider_jaw(rng)
    x, y = jaw.face.mesh[[172, 397], :2].astype(int).T
    assert np.abs(jaw.face.mesh - wider)[[172, 397], 0].max() < 0.3 * np.abs(face.mesh - wider)[[172, 397], 0].min()
    assert np.abs(jaw.face.pixels[y, x, :2] + 0.5 - face.mesh[[172, 397], :2]).max() < 1.6
    assert np.allclose(jaw.face.mesh[[10, 133, 362, 168]], face.mesh[[10, 133, 362, 168]], atol=0.1)
    changed = (jaw.face.pixels != face.pixels).any(-1)
    assert jaw.moved[changed].min() > 0.5 and not jaw.moved[[0, -1]].any() and not jaw.moved[:, [0, -1]].any()


@pytest.mark.parametrize("occluder", [Part.OTHER, Part.GLASSES, NEIGHBOUR])
def test_the_jaw_stays_where_something_occludes_it(rng, occluder, with_wider_jaw):
    face, _, jaw = with_wider_jaw(rng, occluder)
    assert np.array_equal(
        *(one.pixels[(face.parts == occluder) & (polygon_mask(face.mesh, 256, OVAL) > 0)] for one in (face, jaw.face))
    )
    assert jaw.face.mesh[397, 0] > face.mesh[397, 0] + 3


def test_one_paste_lays_the_face_on_the_moved_jaw(rng, with_wider_jaw):
    face, _, jaw = with_wider_jaw(rng)
    raw, mask = rng.integers(0, 256, (256, 256, 3), np.uint8), rng.random((256, 256), np.float32)
    picture, whole = jaw.under(raw, mask)

    def over(ground, top, amount):
        return ground + amount[..., None] * (top - ground.astype(float))

    in_turn = over(over(face.pixels, jaw.face.pixels, jaw.moved), raw, mask)
    assert np.abs(over(face.pixels, picture, whole) - in_turn).max() < 1.5


def test_paste_changes_only_what_its_mask_covers(rng):
    photo, transform = rng.integers(0, 200, (150, 190, 3), np.uint8), random_transform(rng)  # the crop passes the edge
    mask = np.pad(np.ones((44, 44), np.float32), 10)
    blended, levels = photo.copy(), np.zeros(photo.shape[:2], np.uint8)
    paste(blended, levels, transform, np.full((64, 64, 3), 255, np.uint8), mask)
    assert np.array_equal(blended[levels == 0], photo[levels == 0])
    assert (blended[levels == 255] == 255).all()


def test_a_uv_map_warps_back_onto_its_face(rng, random_mesh):
    mesh = 2 * random_mesh(rng, angle=10)
    positions = np.dstack([*np.indices((256, 256))[::-1], np.zeros((256, 256))]).astype(np.uint8)
    uv_map = to_uv(Face(positions, mesh, positions[..., 2]), 128)
    back = 255 * warp(uv_map.colour, 128 * from_uv(mesh, 256))
    inner = feather(polygon_mask(mesh, 256, OVAL), 20) == 1
    assert np.abs(back - positions)[inner].mean() < 0.3


def test_a_uv_map_has_the_lips_in_one_place_on_every_face(rng, random_mesh):
    mesh = 2 * random_mesh(rng)
    parts = (polygon_mask(mesh, 256, LIPS) * Part.LIPS).astype(np.uint8)
    found = to_uv(Face(np.zeros((256, 256, 3), np.uint8), mesh, parts), 128).mask(Part.LIPS)
    expected = polygon_mask(128 * uv_layout(), 128, LIPS)
    assert (found * expected).sum() / np.maximum(found, expected).sum() > 0.85
    assert (found * zones(128).lips).sum() > 0.999 * found.sum()
