"""Transfer makeup: read, screen, analyse, unfold, run the network, recolour."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import torch
from diffusers import ModelMixin

from rafswap import hub
from rafswap.arrays import Array
from rafswap.errors import OptionError
from rafswap.faces.align import Frame
from rafswap.faces.analyse import Reading
from rafswap.faces.chart import Chart, unfold, zones
from rafswap.faces.coats import Coats, make_canvas
from rafswap.faces.face import Face
from rafswap.faces.filters import ramp
from rafswap.faces.look import LUMA, exposure, is_colourless, readable
from rafswap.faces.parts import Part
from rafswap.faces.shades import lip_colour
from rafswap.faces.views import nearest_views
from rafswap.networks.makeup import MakeupNetwork
from rafswap.photos import PhotoInput
from rafswap.pipelines.base import Pipeline, Source, check_numbers, screened
from rafswap.pipelines.cautions import makeup_warnings
from rafswap.pipelines.choices import Faces, Regions, by_face, role
from rafswap.pipelines.fitting import REGIONS, FittedFace, Fitting, MakeupResult, Strengths
from rafswap.pipelines.inputs import makeup_inputs
from rafswap.runtime import channels_last

Look: TypeAlias = PhotoInput | Source[Chart] | Sequence[PhotoInput | Source[Chart]]
Reference: TypeAlias = Look | Mapping[str, Look]


class MakeupTransfer(Pipeline[MakeupNetwork, Chart]):
    """Put the reference's makeup on the target."""

    NAME, GIVER, BUNDLED, PARTS = "MakeupTransfer", "reference", hub.BUNDLED_MAKEUP, {"makeup": MakeupNetwork}

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> MakeupNetwork:
        channels_last(parts["makeup"])
        return parts["makeup"]

    def parts(self) -> dict[str, ModelMixin]:
        return {"makeup": self.network}

    def __call__(
        self,
        reference: Reference | Mapping[int, Reference],
        target: PhotoInput,
        lips: float = 1.0,
        eyes: float = 1.0,
        skin: float = 1.0,
        *,
        faces: Faces = None,
        strength: float = 1.0,
        regions: Regions = None,
    ) -> MakeupResult:
        """Make up the target's largest face, or its `faces`. Each region's strength goes from 0 to 1.5.

        `reference` is a picture or a list of one look's pictures, or one for each of "lips", "eyes" and "skin"; or
        it gives each face its own, as in {0: red, 2: smoky}. `strength` scales all regions, and one that the
        reference or `regions` leaves out stays as it is.
        """
        strengths = Strengths(lips, eyes, skin).limited(strength, regions)
        given, choice = by_face(reference, faces)
        (photo,) = screened({"target": target})
        looks = {number: self.looks(one, role("reference", number)) for number, one in given.items()}

        fitted, warnings = [], list[str]()
        for number, taker in self.portraits(photo, choice).items():
            light, coats = exposure(taker.face), dict[str, Coats]()
            chart = unfold(taker.face, self.network.config["size"], light)
            for look, served in looks.get(number) or looks[None]:
                nearest = nearest_views([portrait.face for portrait in look.portraits], taker.face)[0].photo
                coats |= dict.fromkeys(served, self.predict(look.encoded[nearest], chart))
                warnings += makeup_warnings(look.portraits[nearest], taker, "eyes" in served)
            fitted.append(FittedFace(make_canvas(taker.frame, taker.face, lip_colour(chart), light), coats))
        return Fitting(photo, fitted, list(dict.fromkeys(warnings))).at(strengths)

    def looks(self, reference: Reference, name: str) -> list[tuple[Source[Chart], list[str]]]:
        """Each reference once, with the regions that it serves."""
        given = reference if isinstance(reference, Mapping) else dict.fromkeys(REGIONS, reference)
        if not given or not set(given) <= set(REGIONS):
            raise OptionError(f"The references are for {list(given)}. Give one for any of lips, eyes and skin.")
        groups = defaultdict(list)
        for region, one in given.items():
            groups[str(one) if isinstance(one, str | os.PathLike) else id(one)].append(region)
        return [
            (self.gather(given[served[0]], name + f" for the {' and '.join(served)}" * (len(groups) > 1)), served)
            for served in groups.values()
        ]

    def cut(self, pixels: Array, reading: Reading) -> tuple[Frame, Face]:
        return reading.frame, reading.face(pixels, 5 * self.network.config["size"] // 2)  # all that a chart needs

    def encode(self, face: Face) -> Chart:
        return unfold(face, self.network.config["size"], exposure(face))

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
