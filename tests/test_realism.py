"""What makes a swap pass for a photo: the jaw, an expression's shading, the grain, the flow and the critic."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from conftest import change
from PIL import Image
from scipy.spatial.transform import Rotation
from test_faces import whole
from test_swap import face_of

from rafswap.arrays import planes
from rafswap.faces.chart import layout
from rafswap.faces.grain import match_grain
from rafswap.faces.guide import make_guide
from rafswap.faces.mesh import LEFT_EYE, MOUTH, OVAL, RIGHT_EYE, area, eye_span, mean_face
from rafswap.faces.parts import FACE, Part
from rafswap.faces.shading import CHART, reshading
from rafswap.faces.shape import expressions, swapped_shape
from rafswap.faces.usable import shadows
from rafswap.faces.warp import centres, warp
from rafswap.networks.retouch import MAPS, flow_from, from_log, retouch
from rafswap.training.critic import Critic, acting
from rafswap.training.swap import follow


def widened(face, share):
    """A portrait whose lower half grows wider towards the chin."""
    field, (middle, top), chin = centres(512), face.mesh[4, :2], face.mesh[152, 1]
    field[0] = middle + (field[0] - middle) / (1 + share * (2 * (field[1] - top) / (chin - top)).clip(0, 1))
    return warp(face.pixels, field)


def test_the_result_has_the_sources_jaw(model, source, target):
    meshes = [whole(model, model(widened(whole(model, source), share), target).image).mesh for share in (-0.1, 0.1)]
    narrow, wide = ((mesh[397, 0] - mesh[172, 0]) / eye_span(mesh) for mesh in meshes)
    assert wide > narrow + 0.05


def test_without_the_skin_nothing_beyond_the_outline_changes(model, source, target):
    beyond = cv2.dilate(area(whole(model, target).mesh, 512, OVAL), np.ones((5, 5))) == 0
    assert not np.asarray(model(source, target, regions=["eyes", "nose", "lips"]).mask)[beyond].any()


def test_a_cut_outs_jaw_stays_within_its_transparency(model, source, target):
    face = whole(model, target)
    hull = cv2.convexHull(face.mesh[:, :2].astype(np.float32), returnPoints=False)[:, 0].tolist()
    shown, narrow = area(face.mesh, 512, hull), widened(whole(model, source), -0.1)
    cutout = Image.fromarray(np.dstack([face.pixels, 255 * shown.astype(np.uint8)]))
    beyond = cv2.dilate(shown, np.ones((9, 9))) == 0
    assert np.asarray(model(narrow, cutout).mask)[beyond].max() < 30
    assert np.asarray(model(narrow, face.pixels).mask)[beyond].max() == 255


def test_the_shadow_of_a_fringe_stays_behind_and_a_dark_cheek_does_not(model, source):
    face = face_of(model, source)
    pixels, parts, spots = face.pixels.copy(), face.parts.copy(), face.mesh[[151, 205], :2].astype(int)
    parts[: spots[0, 1] - 8] = Part.HAIR
    for spot in spots.tolist():
        cv2.circle(pixels, spot, 12, (70, 45, 35), -1)
    assert shadows(replace(face, pixels=pixels, parts=parts))[spots[:, 1], spots[:, 0]] == pytest.approx(
        [1, 0], abs=0.1
    )


def test_the_teeth_keep_their_colour(model, target, result):
    inside = [(face.pixels, area(face.mesh, 512, MOUTH)) for face in (whole(model, x) for x in (target, result.image))]
    before, after = (pixels[cv2.erode(mouth, np.ones((5, 5))) > 0].mean(0) for pixels, mouth in inside)
    assert np.ptp(after - before) < 8


def test_eyes_are_not_paled_with_the_skin(model, source, target):
    face, other = face_of(model, source), face_of(model, target)
    eyes = cv2.dilate(face.mask(Part.EYES), np.ones((3, 3)))[..., None]
    dark = replace(face, pixels=(face.pixels * (eyes + (1 - eyes) * [0.5, 0.4, 0.35])).astype(np.uint8))
    shape = swapped_shape(face.mesh, other.mesh)
    inside = cv2.erode(area(shape, len(other.pixels), LEFT_EYE, RIGHT_EYE), np.ones((3, 3))) > 0
    guides = [make_guide(one, other, shape) for one in (face, dark)]
    assert guides[1].share[inside].mean() > 0.8
    assert np.abs((guides[1].face - guides[0].face)[inside].mean(0)).max() < 0.3  # the skin gains about 0.7


def test_the_network_leaves_the_eyes_colour_alone(model, source, target):
    face, other = face_of(model, source), face_of(model, target)
    guide = make_guide(face, other, swapped_shape(face.mesh, other.mesh))
    raw = model.run(model.encode(face).identity, other, guide).raw[0]
    changed = (raw - from_log(planes(guide.face))).abs().mean(0).numpy()
    assert changed[guide.eyes > 0.99].mean() < 0.2 * changed[guide.support > 0.99].mean()


def test_a_smile_darkens_its_folds_and_a_straight_face_takes_them_out():
    smiling, (x, y) = mean_face() + 0.06 * expressions()[..., 1], (CHART * layout()[[216, 436], :2]).astype(int).T
    assert reshading(mean_face(), smiling)[y, x].max() < -0.02
    assert np.array_equal(reshading(smiling, mean_face()), -reshading(mean_face(), smiling))


@pytest.mark.parametrize(("own", "photos"), [(0, 5), (8, 3)])
def test_a_face_gets_about_its_photos_grain(model, target, own, photos):
    face, rng = face_of(model, target), np.random.default_rng(0)
    raw, pixels = (
        (face.pixels + rng.normal(0, level, (*face.parts.shape, 1))).clip(0, 255).astype(np.uint8)
        for level in (own, photos)
    )
    skin = cv2.erode(face.mask(Part.SKIN), np.ones((15, 15))) > 0
    matched = match_grain(raw, replace(face, pixels=pixels), face.mask(*FACE))
    before, after, wanted = (np.abs(cv2.Laplacian(x[..., 1], cv2.CV_32F))[skin].mean() for x in (raw, matched, pixels))
    assert 0.7 < after / wanted < 1.3 and not 0.5 < before / wanted < 2


def test_the_targets_wrinkle_is_not_borrowed_with_its_grain(model, target):
    face = face_of(model, target)
    x, y = face.mesh[50, :2].astype(int).tolist()
    wrinkled = cv2.line(face.pixels.copy(), (x - 15, y), (x + 15, y), (40, 20, 10))
    matched = match_grain(face.pixels, replace(face, pixels=wrinkled), face.mask(*FACE))
    assert change(matched, face.pixels)[y, x - 10 : x + 10].max() < 8


def test_training_follows_a_flow_as_a_swap_does(target):
    torch.manual_seed(0)
    pixels, support = np.asarray(Image.open(target).resize((96, 96)), np.float32), torch.zeros(1, 1, 96, 96)
    support[..., 24:72, 24:72] = 1
    flow = flow_from(3 * torch.randn(1, MAPS + 2, 32, 32), support)
    moved = warp(pixels, centres(96) + 96 * flow[0].numpy())
    assert (follow(planes(pixels)[None], flow)[0] - planes(moved)).abs().mean() < 0.1 < change(moved, pixels).mean()
    assert 96 * (flow * (1 - support)).abs().max() < 1 < 96 * flow.abs().max()  # a cover is not dragged into the face
    assert not flow_from(torch.randn(1, MAPS, 32, 32), support).any()


def test_the_network_cannot_tint_the_faces_rim():
    grey, support, maps = torch.full((1, 3, 96, 96), -1.0), torch.zeros(1, 1, 96, 96), torch.zeros(1, MAPS, 64, 64)
    support[..., 16:80, 16:80], maps[:, 2] = 1, 1
    red, _, blue = retouch(grey, grey, support, maps)[0, :, 48]
    assert (blue - red)[18] < 0.15 * (blue - red)[48]


def test_acting_measures_a_nod_and_an_opened_mouth():
    still = mean_face() @ Rotation.from_euler("y", 25, degrees=True).as_matrix()
    nodded, opened = still @ Rotation.from_euler("x", 0.05).as_matrix(), still.copy()
    opened[14, 1] += 0.04
    wanted, *meshes = (torch.tensor(x[None], dtype=torch.float32) for x in (still, 2 * still + 1, nodded, opened))
    measured = [[float(distance) for distance in acting(mesh, wanted)] for mesh in meshes]
    assert np.allclose(measured, [[0, 0], [0.05, 0], [0, 0.045]], atol=0.002)


def test_each_of_the_critics_losses_reaches_only_its_owner():
    torch.manual_seed(0)
    critic, made = Critic(4, hidden=4), [torch.randn(2, count, 8, 8, requires_grad=True) for count in (52, 8, 16)]
    losses = critic(made, [x.detach() + 1 for x in made], torch.ones(2, 1, 16, 16))
    weights = [made[0], next(critic.parameters())]
    reached = [[grad is not None for grad in torch.autograd.grad(loss, weights, allow_unused=True)] for loss in losses]
    assert reached == [[True, False], [False, True]]
