"""What makes a swap pass for a photo: the jaw, the grain and the flow."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.mesh import LEFT_EYE, MOUTH, OVAL, RIGHT_EYE, eye_span, polygon_mask
from rafswap.geometry.warp import centres, warp
from rafswap.imaging.arrays import planes
from rafswap.imaging.colour import from_log
from rafswap.networks.rafswap.network import GuideMaps
from rafswap.networks.rafswap.retouch import MAPS, retouch
from rafswap.swap.grain import match_grain
from rafswap.swap.inputs import guide_maps
from rafswap.swap.renderers.base import network_inputs


def widened(face, amount):
    """A portrait whose lower half grows wider towards the chin."""
    grid, (middle, top), chin = centres(512), face.mesh[4, :2], face.mesh[152, 1]
    grid[0] = middle + (grid[0] - middle) / (1 + amount * (2 * (grid[1] - top) / (chin - top)).clip(0, 1))
    return warp(face.pixels, grid)


def test_the_result_has_the_sources_jaw(model, source, target, whole):
    meshes = [whole(model, model(widened(whole(model, source), amount), target).image).mesh for amount in (-0.1, 0.1)]
    narrow, wide = ((mesh[397, 0] - mesh[172, 0]) / eye_span(mesh) for mesh in meshes)
    assert wide > narrow + 0.035


def test_without_the_skin_nothing_beyond_the_outline_changes(model, source, target, whole):
    beyond = cv2.dilate(polygon_mask(whole(model, target).mesh, 512, OVAL), np.ones((5, 5))) == 0
    assert not np.asarray(model(source, target, regions=["eyes", "nose", "lips"]).mask)[beyond].any()


def test_a_cut_outs_jaw_stays_within_its_transparency(model, source, target, whole):
    face = whole(model, target)
    hull = cv2.convexHull(face.mesh[:, :2].astype(np.float32), returnPoints=False)[:, 0].tolist()
    shown, narrow = polygon_mask(face.mesh, 512, hull), widened(whole(model, source), -0.1)
    cutout = Image.fromarray(np.dstack([face.pixels, 255 * shown.astype(np.uint8)]))
    beyond = cv2.dilate(shown, np.ones((9, 9))) == 0
    assert np.asarray(model(narrow, cutout).mask)[beyond].max() < 30
    assert np.asarray(model(narrow, face.pixels).mask)[beyond].max() == 255


def test_the_teeth_keep_their_colour(model, target, result, whole):
    inside = [
        (face.pixels, polygon_mask(face.mesh, 512, MOUTH)) for face in (whole(model, x) for x in (target, result.image))
    ]
    before, after = (pixels[cv2.erode(mouth, np.ones((5, 5))) > 0].mean(0) for pixels, mouth in inside)
    assert np.ptp(after - before) < 8


def test_eyes_are_not_paled_with_the_skin(model, source, target, face_of, make_guide):
    face, other = face_of(model, source), face_of(model, target)
    eyes = cv2.dilate(face.mask(Part.EYES), np.ones((3, 3)))[..., None]
    dark = replace(face, pixels=(face.pixels * (eyes + (1 - eyes) * [0.5, 0.4, 0.35])).astype(np.uint8))
    shape = make_guide(face, other).shape
    inside = cv2.erode(polygon_mask(shape, len(other.pixels), LEFT_EYE, RIGHT_EYE), np.ones((3, 3))) > 0
    guides = [make_guide(one, other).guide for one in (face, dark)]
    assert np.abs((guides[1].face - guides[0].face)[inside].mean(0)).max() < 0.3  # the skin gains about 0.7


def test_the_network_leaves_the_eyes_colour_alone(model, source, target, face_of, make_guide):
    face, other = face_of(model, source), face_of(model, target)
    guide, _, jaw, _ = make_guide(face, other)
    maps = GuideMaps(*(x[None] for x in guide_maps(guide)))
    raw = model.network.swap(model.encode(face).identity, *network_inputs(model.network, jaw.face), maps).raw[0]
    changed = (raw - from_log(planes(guide.face))).abs().mean(0).numpy()
    assert changed[guide.kept > 0.99].mean() < 0.35 * changed[guide.support > 0.99].mean()


@pytest.mark.parametrize(("own", "photos"), [(0, 5), (8, 3)])
def test_a_face_gets_about_its_photos_grain(model, target, own, photos, face_of):
    face, rng = face_of(model, target), np.random.default_rng(0)
    raw, pixels = (
        (face.pixels + rng.normal(0, level, (*face.parts.shape, 1))).clip(0, 255).astype(np.uint8)
        for level in (own, photos)
    )
    skin = cv2.erode(face.mask(Part.SKIN), np.ones((15, 15))) > 0
    matched = match_grain(raw, replace(face, pixels=pixels), face.mask(*FACE), 1.06)
    before, after, wanted = (np.abs(cv2.Laplacian(x[..., 1], cv2.CV_32F))[skin].mean() for x in (raw, matched, pixels))
    assert 0.7 < after / wanted < 1.3 and not 0.5 < before / wanted < 2


def test_the_targets_wrinkle_is_not_borrowed_with_its_grain(model, target, change, face_of):
    face = face_of(model, target)
    x, y = face.mesh[50, :2].astype(int).tolist()
    wrinkled = cv2.line(face.pixels.copy(), (x - 15, y), (x + 15, y), (40, 20, 10))
    matched = match_grain(face.pixels, replace(face, pixels=wrinkled), face.mask(*FACE), 1.06)
    assert change(matched, face.pixels)[y, x - 10 : x + 10].max() < 8


def test_the_network_cannot_tint_the_faces_rim():
    grey, support, maps = torch.full((1, 3, 96, 96), -1.0), torch.zeros(1, 1, 96, 96), torch.zeros(1, MAPS, 64, 64)
    support[..., 16:80, 16:80], maps[:, 2] = 1, 1
    red, _, blue = retouch(grey, grey, support, maps)[0, :, 48]
    assert (blue - red)[18] < 0.15 * (blue - red)[48]
