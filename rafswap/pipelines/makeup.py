"""Transfer makeup: read what the reference wears, fit it to the target, and recolour the photo."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import torch
from diffusers import ModelMixin

from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis
from rafswap.analysis.views import nearest_views
from rafswap.analysis.warnings import makeup_warnings, sentence
from rafswap.errors import OptionError, naming_memory_errors
from rafswap.geometry.uv import zones
from rafswap.hub import folders
from rafswap.imaging.photos import Photo, PhotoInput, read_photo
from rafswap.makeup.inputs import makeup_inputs
from rafswap.makeup.layers import Makeup, in_greys
from rafswap.makeup.lenses import through_lenses
from rafswap.makeup.light import LitFace, in_white_light
from rafswap.makeup.maps import MakeupMaps, make_placement, recolour_photo
from rafswap.makeup.reading import REGIONS, ReadLook, read_look
from rafswap.makeup.shades import gloss_of, is_shade, shade_makeup
from rafswap.makeup.uv_map import to_uv
from rafswap.networks.makeup.network import MakeupNetwork
from rafswap.networks.makeup.pigments import PigmentEstimator
from rafswap.pipelines.base import Pipeline, Source
from rafswap.pipelines.choices import Faces, Regions, by_face, check_strength, role
from rafswap.pipelines.fitting import FittedFace, Fitting, MakeupResult, Strengths
from rafswap.pipelines.screening import Checks
from rafswap.pipelines.video import Progress, VideoPath, VideoResult
from rafswap.runtime import beside, channels_last, check_numbers, running_on
from rafswap.video.keyframes import EditedFace

type Look = PhotoInput | Source[ReadLook] | Sequence[PhotoInput | Source[ReadLook]]
type Reference = Look | Mapping[str, Look]
type Served = list[tuple[Source[ReadLook] | Makeup, list[str]]]  # each reference or shade, and its regions
PRODUCTS = {"lips": "lipstick", "eyes": "eye makeup", "skin": "blush"}


class MakeupTransfer(Pipeline[MakeupNetwork, ReadLook]):
    """Put the reference's makeup on the target."""

    NAME, BUNDLED, PARTS = "MakeupTransfer", folders.BUNDLED_MAKEUP, {"makeup": MakeupNetwork}
    SOURCE_ROLE, SECTION = "reference", "makeup"

    @staticmethod
    def assemble(parts: dict[str, ModelMixin]) -> MakeupNetwork:
        channels_last(parts["makeup"])
        return parts["makeup"]

    @staticmethod
    def helpers_of(network: MakeupNetwork) -> dict[str, type[ModelMixin]]:
        return {"pigments": PigmentEstimator}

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
        finish: str | None = None,
    ) -> MakeupResult:
        """Make up the target's largest face, or its `faces`. Each region's strength goes from 0 to 1.5.

        `reference` is a picture or a list of one look's pictures, or one for each of "lips", "eyes" and "skin"; or
        it gives each face its own, as in {0: red, 2: smoky}. `strength` scales all regions, and one that the
        reference or `regions` leaves out stays as it is. A region's reference may be a colour, such as "#9b1b30".
        `finish` is the lips' shine, "matte", "satin" or "gloss", in place of the reference's.
        """
        check_strength(strength)
        gloss_of(finish)
        strengths = Strengths(lips, eyes, skin).limited(regions)
        with naming_memory_errors():
            photo = read_photo(target, "target")
        return Fitting(photo, self.fit_faces(reference, photo, faces), strength, finish).at(strengths)

    def video(
        self,
        reference: Reference | Mapping[int, Reference],
        target: VideoPath,
        output: VideoPath,
        lips: float = 1.0,
        eyes: float = 1.0,
        skin: float = 1.0,
        *,
        faces: Faces = None,
        strength: float = 1.0,
        regions: Regions = None,
        finish: str | None = None,
        progress: Progress | None = None,
        job: str = "",
    ) -> VideoResult:
        """Make up a face in a video file. The options are those of a photo, and of a swap's `video`."""
        check_strength(strength)
        strengths, gloss = Strengths(lips, eyes, skin).limited(regions).times(strength), gloss_of(finish)
        given, choice = by_face(reference, faces)
        with running_on(self.device):
            looks = {number: self.looks(one, role("reference", number)) for number, one in given.items()}

        def edit(model: MakeupTransfer, number: int, target: Portrait) -> EditedFace:
            face, pixels = model.fit_face(looks.get(number) or looks[None], target), target.photo.pixels.copy()
            recolour_photo(pixels, face.placement, face.at(strengths, gloss))
            return EditedFace(pixels, None, face.warnings)

        with self.going_through(target, "target", choice, edit) as run:
            return run.write(output, [], progress, job)

    def fit_faces(
        self, reference: Reference | Mapping[int, Reference], target: Photo, faces: Faces
    ) -> list[FittedFace]:
        """All the work of a call that needs the networks."""
        given, choice = by_face(reference, faces)

        def fit(looks: dict[int | None, Served], portraits: dict[int, Portrait]) -> list[FittedFace]:
            return [self.fit_face(looks.get(number) or looks[None], one) for number, one in portraits.items()]

        with running_on(self.device):
            return self.with_target(given, self.looks, partial(self.portraits, target, choice), fit)

    def fit_face(self, looks: Served, target: Portrait) -> FittedFace:
        """The makeup for one analysed face, before it is put on."""
        config, maps, warnings = self.thresholds.makeup, dict[str, MakeupMaps](), list[str]()
        face = in_white_light(self.helpers["pigments"], to_uv(target.face, self.network.config["size"]), config)
        for look, served in looks:
            if isinstance(look, Makeup):
                maps[served[0]] = self.predict(ReadLook(face, look, served), face, exactly=True)
                warnings += makeup_warnings(target, target, self.thresholds.warnings, "eyes" in served)
                continue
            nearest = nearest_views([one.face for one in look.portraits], target.face, config.mirror_penalty)[0].photo
            portrait, read = look.portraits[nearest], look.encoded[nearest]
            maps |= dict.fromkeys(served, self.predict(read, face))
            warnings += [*look.warnings, *makeup_warnings(portrait, target, self.thresholds.warnings, "eyes" in served)]
            if not set(served) & set(read.worn):
                missing = "makeup" if len(served) == len(REGIONS) else " or ".join(map(PRODUCTS.__getitem__, served))
                warnings.append(
                    sentence(portrait, f"shows no {missing}, so none was put on. Use a clearer look, or a colour.")
                )
        return FittedFace(make_placement(target.transform, target.face, face.white), maps, warnings)

    def looks(self, reference: Reference, name: str, postponed: Checks | None = None) -> Served:
        """Each reference once, with the regions that it serves."""
        if is_shade(reference):
            raise OptionError(f'A colour needs its region. Write {{"lips": {reference!r}}}, or "eyes" or "skin".')
        given = reference if isinstance(reference, Mapping) else dict.fromkeys(REGIONS, reference)
        if not given or not set(given) <= set(REGIONS):
            raise OptionError(f"The references are for {list(given)}. Give one for any of lips, eyes and skin.")
        groups = defaultdict(list)
        looks: Served = []
        for region, one in given.items():
            if is_shade(one):
                looks.append((shade_makeup(str(one), region, self.network.config["size"]), [region]))
            else:
                groups[str(one) if isinstance(one, str | os.PathLike) else id(one)].append(region)
        for served in groups.values():
            called = name + f" for the {' and '.join(served)}" * (len(groups) > 1)
            looks.append((self.gather(given[served[0]], called, postponed), served))
        return looks

    def crop(self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis]) -> Portrait:
        portrait = self.analyzer.portrait(photo, analysis, everyone, 5 * self.network.config["size"] // 2)
        return portrait._replace(face=through_lenses(portrait.face, self.thresholds.makeup))

    def encode(self, face: Face) -> ReadLook:
        return read_look(self.helpers["pigments"], to_uv(face, self.network.config["size"]), self.thresholds.makeup)

    @torch.inference_mode()
    def predict(self, look: ReadLook, target: LitFace, exactly: bool = False) -> MakeupMaps:
        """A look that is known `exactly` takes only the lips' outline from the network."""
        inputs = makeup_inputs(look.face.uv_map, look.makeup, target)
        output = self.network(**{name: beside(self.network, x[None]) for name, x in inputs.items()})
        check_numbers(*output)
        maps = [x[0] for x in output]
        if exactly:
            maps[:2] = sum(inputs["guide"].split(3)[:4]), inputs["lipstick"]
        powder, lipstick, outline = (x.permute(1, 2, 0).float().contiguous().cpu().numpy() for x in maps)
        lipstick[..., :3] /= max(1, target.white.mean()) ** 0.7  # a camera rolls off what is bright, or it would glow
        if look.face.colourless or target.colourless:
            powder, lipstick = in_greys(powder, lipstick, target.uv_map)
        return MakeupMaps(powder, lipstick, 2 * outline[..., 0] - 60 * (1 - zones(len(outline)).lips))
