"""Faces as the networks take them, in use and in training alike."""

import numpy as np
import torch
from torch import Tensor

from rafswap.arrays import Array, planes, to_tensor
from rafswap.faces.chart import Chart, zones
from rafswap.faces.draft import make_draft
from rafswap.faces.face import Face
from rafswap.faces.filters import ramp
from rafswap.faces.guide import Guide
from rafswap.faces.look import LUMA, better_half, carried, change_between, from_look, local_looks
from rafswap.faces.parts import FACE, POWDERED, Part, regions_of
from rafswap.faces.reenact import Warped, heatmaps
from rafswap.faces.shades import lids, lip_colour, wanted_lids, wanted_lips
from rafswap.networks.fsgan import Completer
from rafswap.networks.retouch import from_log


def face_inputs(pixels: Array, parts: Array, guided: bool) -> tuple[Tensor, Tensor]:
    """A crop at the network's size, and its regions. The paper's network takes those at a quarter of the size."""
    return to_tensor(pixels), torch.from_numpy(regions_of(parts if guided else parts[2::4, 2::4]))


def guide_input(guide: Guide) -> Tensor:
    return planes(guide.face, guide.base, guide.share, guide.support, guide.eyes, *guide.chart)


def network_inputs(source: Face, target: Face, guide: Guide, size: int) -> dict[str, Tensor]:
    """One pair's arguments for a guided `SwapNetwork`, without the batch dimension."""
    inputs = {"guide": guide_input(guide)}
    for role, face in (("source", source.resized(size)), ("target", target.resized(size))):
        inputs[role], inputs[f"{role}_regions"] = face_inputs(face.pixels, face.parts, guided=True)
    return inputs


def reenactor_inputs(warped: Warped) -> dict[str, Tensor]:
    """One face's arguments for Gr, without the batch dimension. So are the next two functions' for Gc and Gb."""
    face = warped.face
    return {
        "warped": to_tensor(face.pixels),
        "stretch": planes(warped.stretch),
        "heatmaps": planes(*heatmaps(face.mesh, len(face.pixels))),
    }


def completer_inputs(face: Face, known: Array, wanted: Array, completer: Completer) -> dict[str, Tensor]:
    colours = make_draft(face, known, completer.average.float().cpu().numpy())
    draft, folded = (from_log(planes(colour)).clamp(-1, 1) for colour in colours)
    return {"draft": draft, "average": folded, "known": planes(known), "wanted": planes(wanted)}


def blender_inputs(face: Array, target: Array, mask: Array) -> dict[str, Tensor]:
    pasted = np.where(mask[..., None] > 0, face, target)
    return {"pasted": to_tensor(pasted), "target": to_tensor(target), "mask": planes(mask > 0)}


def makeup_regions(chart: Chart) -> Tensor:
    """PSGAN's lips, skin and skin around the eyes, and the brows."""
    zone, skin = zones(len(chart.parts)), chart.mask(Part.SKIN, Part.NOSE)
    near = zone.from_eye < 0.12
    return planes(chart.mask(Part.LIPS), skin * ~near, skin * near, chart.mask(Part.BROWS))


def makeup_inputs(reference: Chart, target: Chart) -> dict[str, Tensor]:
    """One pair's arguments for `MakeupNetwork`, without the batch dimension."""
    zone, their_skin, skin = zones(len(target.parts)), reference.complexion, target.complexion
    theirs, ours = (ramp(zone.from_eye, -0.004, 0.006) * chart.mask(*POWDERED) for chart in (reference, target))
    wanted, own = local_looks(reference, theirs, 0.008, 0.025), local_looks(target, ours, 0.008, 0.025)
    changes = [
        sure * known * change_between(from_look(has, skin), carried(wants, their_skin, skin))
        for (wants, sure), (has, known) in zip(wanted, own, strict=True)
    ]
    ((lines, _),) = local_looks(reference, theirs * better_half(reference), 0.003)
    dark = ramp(lines @ LUMA, -0.15, -0.55)  # liner is as black on any skin
    ink = dark * own[0][1] * change_between(from_look(own[0][0], skin), from_look(lines, their_skin))
    tint = change_between(lip_colour(target), wanted_lips(reference, target))
    return {
        "reference": planes(reference.colour, lines, reference.mask(Part.LIPS), reference.mask(*FACE)),
        "target": planes(target.colour, target.mask(Part.LIPS), target.mask(Part.BROWS), target.mask(*FACE)),
        "reference_regions": makeup_regions(reference),
        "target_regions": makeup_regions(target),
        "guide": planes(*changes, ink, lids(target)),
        "shades": torch.tensor(np.array([tint, wanted_lids(reference, target), skin])).view(9, 1, 1),
        "places": planes(2 * zone.y, 4 * zone.x - 1.5, np.tanh(15 * zone.from_eye)),
    }
