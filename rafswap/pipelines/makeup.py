"""Transfer makeup: read, screen, analyse, unwrap, run the network, recolour."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import torch
from diffusers import ModelMixin

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.parts import Part
from rafswap.analysis.uv_map import UVMap, to_uv
from rafswap.analysis.views import nearest_views
from rafswap.analysis.warnings import makeup_warnings
from rafswap.errors import OptionError, naming_memory_errors
from rafswap.geometry.uv import zones
from rafswap.hub import folders
from rafswap.imaging.filters import smoothstep
from rafswap.imaging.photos import Photo, PhotoInput, read_photo
from rafswap.makeup.inputs import makeup_inputs
from rafswap.makeup.maps import MakeupMaps, make_placement
from rafswap.makeup.relative_colour import LUMA, exposure, is_colourless, readable
from rafswap.makeup.shades import lip_colour
from rafswap.networks.makeup.network import MakeupNetwork
from rafswap.pipelines.base import Pipeline, Source
from rafswap.pipelines.choices import Faces, Regions, by_face, check_strength
from rafswap.pipelines.fitting import REGIONS, FittedFace, Fitting, MakeupResult, Strengths
from rafswap.runtime import channels_last, check_numbers, running_on

Look: TypeAlias = PhotoInput | Source[UVMap] | Sequence[PhotoInput | Source[UVMap]]
Reference: TypeAlias = Look | Mapping[str, Look]


class MakeupTransfer(Pipeline[MakeupNetwork, UVMap]):
    """Put the reference's makeup on the target."""

    NAME, BUNDLED, PARTS = "MakeupTransfer", folders.BUNDLED_MAKEUP, {"makeup": MakeupNetwork}
    SOURCE_ROLE, SECTION = "reference", "makeup"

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
        check_strength(strength)
        strengths = Strengths(lips, eyes, skin).limited(regions)
        with naming_memory_errors():
            photo = read_photo(target, "target")
        return Fitting(photo, self.fit_faces(reference, photo, faces), strength).at(strengths)

    def fit_faces(
        self, reference: Reference | Mapping[int, Reference], target: Photo, faces: Faces
    ) -> list[FittedFace]:
        """All the work of a call that needs the networks."""
        given, choice = by_face(reference, faces)
        with running_on(self.device):
            looks, portraits = self.with_target(given, self.looks, lambda: self.portraits(target, choice))
            return [self.fit_face(looks.get(number) or looks[None], one) for number, one in portraits.items()]

    def fit_face(self, looks: list[tuple[Source[UVMap], list[str]]], target: Portrait) -> FittedFace:
        """The makeup for one analysed face, before it is put on."""
        config, maps, warnings = self.thresholds.makeup, dict[str, MakeupMaps](), list[str]()
        light = exposure(target.face, config)
        uv_map = to_uv(target.face, self.network.config["size"], light)
        for look, served in looks:
            nearest = nearest_views([one.face for one in look.portraits], target.face, config.mirror_penalty)[0].photo
            maps |= dict.fromkeys(served, self.predict(look.encoded[nearest], uv_map))
            warnings += look.warnings
            warnings += makeup_warnings(look.portraits[nearest], target, self.thresholds.warnings, "eyes" in served)
        return FittedFace(make_placement(target.transform, target.face, lip_colour(uv_map), light), maps, warnings)

    def looks(self, reference: Reference, name: str) -> list[tuple[Source[UVMap], list[str]]]:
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

    def crop(self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]) -> Portrait:
        # All a UV map needs.
        return self.analyzer.portrait(photo, analysis, everyone, 5 * self.network.config["size"] // 2)

    def encode(self, face: Face) -> UVMap:
        return to_uv(face, self.network.config["size"], exposure(face, self.thresholds.makeup))

    @torch.inference_mode()
    def predict(self, reference: UVMap, target: UVMap) -> MakeupMaps:
        weight, inputs = next(self.network.parameters()), makeup_inputs(reference, target)
        output = self.network(**{name: x[None].to(weight) for name, x in inputs.items()})
        check_numbers(*output)
        powder, lipstick, outline = (x[0].permute(1, 2, 0).float().contiguous().cpu().numpy() for x in output)

        zone, config = zones(len(outline)), self.thresholds.makeup
        powder *= readable(reference)[..., None]  # what the reference hides is not guessed
        lipstick *= smoothstep(reference.mask(Part.LIPS).mean(), *config.visible_lips)
        if is_colourless(reference, config) or is_colourless(target, config):
            powder[:], lipstick[..., :3] = powder @ LUMA, lipstick[..., :3] @ LUMA
        return MakeupMaps(powder, lipstick, 2 * outline[..., 0] - 60 * (1 - zone.lips))
