"""Transfer makeup: read, screen, analyse, unfold, run the network, recolour."""

import os
from collections.abc import Mapping

import torch
from diffusers import ModelMixin

from rafswap import hub
from rafswap.errors import OptionError
from rafswap.faces.chart import Chart, unfold, zones
from rafswap.faces.coats import Coats, make_canvas
from rafswap.faces.filters import ramp
from rafswap.faces.look import LUMA, exposure, is_colourless, readable
from rafswap.faces.parts import Part
from rafswap.faces.shades import lip_colour
from rafswap.networks.makeup import MakeupNetwork
from rafswap.photos import PhotoInput
from rafswap.pipelines.base import Pipeline, check_numbers
from rafswap.pipelines.fitting import REGIONS, Fitting, MakeupResult, Strengths
from rafswap.pipelines.inputs import makeup_inputs
from rafswap.runtime import channels_last


class MakeupTransfer(Pipeline[MakeupNetwork]):
    """Put the reference's makeup on the target."""

    NAME, BUNDLED, PARTS = "MakeupTransfer", hub.BUNDLED_MAKEUP, {"makeup": MakeupNetwork}

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> MakeupNetwork:
        channels_last(parts["makeup"])
        return parts["makeup"]

    def parts(self) -> dict[str, ModelMixin]:
        return {"makeup": self.network}

    def __call__(
        self,
        reference: PhotoInput | Mapping[str, PhotoInput],
        target: PhotoInput,
        lips: float = 1.0,
        eyes: float = 1.0,
        skin: float = 1.0,
    ) -> MakeupResult:
        """Make up the target's largest face. Each strength goes from 0 to 1.5.

        `reference` is one picture, or one for each of "lips", "eyes" and "skin". A region left out stays as it is.
        """
        strengths = Strengths(lips, eyes, skin)
        pictures, roles = by_role(reference)
        size = self.network.config["size"]
        *givers, (photo, frame, face) = self.analyse(pictures | {"target": target}, 5 * size // 2)  # all a chart needs

        light = exposure(face)
        chart = unfold(face, size, light)
        predicted = {
            role: self.predict(unfold(giver.face, size, exposure(giver.face)), chart)
            for role, giver in zip(pictures, givers, strict=True)
        }
        canvas = make_canvas(frame, face, lip_colour(chart), light)
        return Fitting(photo, canvas, {region: predicted[role] for region, role in roles.items()}).at(strengths)

    @torch.inference_mode()
    def predict(self, reference: Chart, target: Chart) -> Coats:
        weight, inputs = next(self.network.parameters()), makeup_inputs(reference, target)
        output = self.network(**{name: x[None].to(weight) for name, x in inputs.items()})
        check_numbers(*output)
        powder, lipstick, outline = (x[0].permute(1, 2, 0).float().contiguous().cpu().numpy() for x in output)

        zone = zones(len(outline))
        powder *= readable(reference)[..., None]  # what the reference hides is not guessed
        lipstick *= ramp(reference.mask(Part.LIPS).mean(), 0.004, 0.01)
        if is_colourless(reference) or is_colourless(target):
            powder[:], lipstick[..., :3] = powder @ LUMA, lipstick[..., :3] @ LUMA
        return Coats(powder, lipstick, 2 * outline[..., 0] - 60 * (1 - zone.lips))


def by_role(reference: PhotoInput | Mapping[str, PhotoInput]) -> tuple[dict[str, PhotoInput], dict[str, str]]:
    """The references under the names that messages give them, each once, and the name of each region's."""
    given = reference if isinstance(reference, Mapping) else dict.fromkeys(REGIONS, reference)
    if not given or not set(given) <= set(REGIONS):
        raise OptionError(f"The references are for {list(given)}. Give one for any of lips, eyes and skin.")
    keys = {region: str(one) if isinstance(one, str | os.PathLike) else id(one) for region, one in given.items()}
    roles = {}
    for region, key in keys.items():
        served = [other for other in keys if keys[other] == key]
        roles[region] = "reference" if len(served) == len(keys) else f"reference for the {' and '.join(served)}"
    return {roles[region]: one for region, one in given.items()}, roles
