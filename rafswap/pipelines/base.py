"""What all pipelines share: loading, saving, and the screened way from a photo to its face."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import torch
from diffusers import ModelMixin
from torch import Tensor, nn

from rafswap import hub, safety
from rafswap.arrays import Array
from rafswap.errors import ModelError, NoFaceError, OptionError
from rafswap.faces.align import Frame
from rafswap.faces.analyse import Reading, reach
from rafswap.faces.cover import segment, with_cover
from rafswap.faces.detect import Detector, detector_file
from rafswap.faces.face import Face, Portrait
from rafswap.faces.search import find_faces, without_neighbours
from rafswap.networks.reader import FaceReader
from rafswap.networks.segmenter import Segmenter
from rafswap.photos import Photo, PhotoInput, read_photo
from rafswap.pipelines.choices import Choice, DetectedFace, pick
from rafswap.runtime import channels_last, choose_device

Network = TypeVar("Network", bound=nn.Module)
Encoded = TypeVar("Encoded")
Loaded = TypeVar("Loaded", bound="Pipeline")


@dataclass(frozen=True, eq=False, repr=False)
class Source(Generic[Encoded]):
    """Photos of one person, or of one look, that have been screened, analysed and encoded."""

    portraits: list[Portrait]
    encoded: list[Encoded]
    network: nn.Module


class Pipeline(ABC, Generic[Network, Encoded]):
    """A call keeps no state, so threads can share one model."""

    NAME: ClassVar[str]  # in the model's index
    GIVER: ClassVar[str]  # what messages call the first argument
    BUNDLED: ClassVar[Path]
    PARTS: ClassVar[Mapping[str, type[ModelMixin]]]  # the network's, by folder

    def __init__(
        self, network: Network, reader: FaceReader, detector: Detector, card: bytes = b"", **helpers: ModelMixin
    ) -> None:
        self.network, self.reader, self.detector, self.card = network.eval(), reader, detector, card
        self.helpers = helpers
        for part in (reader, *helpers.values()):
            channels_last(part.eval())

    @staticmethod
    @abstractmethod
    def assemble(parts: dict[str, ModelMixin]) -> Network:
        """The network that its `PARTS` make."""

    @abstractmethod
    def parts(self) -> dict[str, ModelMixin]:
        """Undo `assemble`."""

    @staticmethod
    def helped_by(network: Network) -> dict[str, type[ModelMixin]]:
        """The networks of FSGAN that deal with covered faces for this one, by folder."""
        return {"segmenter": Segmenter}

    @classmethod
    def from_pretrained(
        cls: type[Loaded],
        name: str | os.PathLike[str] | None = None,
        *,
        detector: str | Path | None = None,
        device: str | torch.device | None = None,
        dtype: torch.dtype = torch.float32,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
    ) -> Loaded:
        """Load the bundled model, a folder, or a Hub id.

        `detector` is an SCRFD file or the name of an insightface pack, in place of the model's own. `dtype` is
        the network's; faces are always read in float32, since half precision would shake the mesh.
        """
        device = choose_device(device)
        folder = hub.find_folder(
            cls.BUNDLED if name is None else name,
            revision=revision,
            token=token,
            cache_dir=cache_dir,
            local_files_only=local_files_only,
        )
        hub.check_index(folder, cls.NAME, cls.PARTS)
        network = cls.assemble({part: hub.load_part(kind, folder / part) for part, kind in cls.PARTS.items()})
        faces = hub.owner(folder, "reader")
        helpers = {
            name: hub.load_part(kind, hub.owner(folder, name) / name) for name, kind in cls.helped_by(network).items()
        }
        return cls(
            nn.Module.to(network, device, dtype).requires_grad_(False),
            hub.load_part(FaceReader, faces / "reader").to(device),
            Detector(detector_file(detector or faces / hub.DETECTOR)),
            (folder / hub.CARD).read_bytes() if (folder / hub.CARD).is_file() else b"",
            **{name: helper.to(device) for name, helper in helpers.items()},
        )

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        folder, parts = Path(folder).expanduser(), self.parts() | {"reader": self.reader} | self.helpers
        hub.check_vacant(folder, self.NAME)
        for name, part in parts.items():
            part.save_pretrained(folder / name)
        (folder / hub.DETECTOR).parent.mkdir(exist_ok=True)
        (folder / hub.DETECTOR).write_bytes(self.detector.onnx)
        if self.card and not (folder / hub.CARD).exists():
            (folder / hub.CARD).write_bytes(self.card)
        hub.write_index(folder, self.NAME, {name: type(part) for name, part in parts.items()})

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, token: str | bool | None = None) -> str:
        """Upload the model, making its repository if need be, and return the commit's address."""
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return hub.upload(Path(folder), repo_id, private, token)

    def detect(self, photo: PhotoInput) -> list[DetectedFace]:
        """The faces in a photo from left to right. Their places in this list are the numbers that choose them."""
        (read,) = screened({"photo": photo})
        return [DetectedFace.of(found, read) for found in find_faces(self.detector, self.reader, read, everyone=True)]

    def prepare(self, source: PhotoInput | Source[Encoded] | Sequence[PhotoInput | Source[Encoded]]) -> Source[Encoded]:
        """Do the share of the work that belongs to a picture, or a list of them, once for many targets."""
        return self.gather(source, self.GIVER)

    def gather(self, given: Any, role: str) -> Source[Encoded]:
        if isinstance(given, list | tuple):
            if not given:
                raise OptionError(f"The {role} is an empty list. Give at least one picture.")
            each = [self.gather(one, f"{role}'s photo {n}" if given[1:] else role) for n, one in enumerate(given, 1)]
            portraits = [portrait for one in each for portrait in one.portraits]
            return Source(portraits, [encoded for one in each for encoded in one.encoded], self.network)
        if isinstance(given, Source):
            if given.network is not self.network:
                raise OptionError(f"The {role} was prepared by another model. Prepare it with this one.")
            return given
        (portrait,) = self.analyse({role: given})
        return Source([portrait], [self.encode(portrait.face)], self.network)

    def analyse(self, pictures: Mapping[str, PhotoInput]) -> list[Portrait]:
        """The largest face in each role's picture."""
        return [self.portraits(photo)[0] for photo in screened(pictures)]

    def portraits(self, photo: Photo, faces: Choice = "largest") -> dict[int, Portrait]:
        """The chosen faces by their numbers. The largest alone is not counted among the others, and has number 0."""
        found = find_faces(self.detector, self.reader, photo, everyone=faces != "largest")
        if not found:
            raise NoFaceError(f"No face found in {photo.name}. Use a photo where the face is at least 40 px wide.")
        portraits = {}
        for number, reading in pick(found, faces, photo.name).items():
            frame, face = self.cut(photo.pixels, reading)
            safety.screen_body(photo, reading.frame)
            if "segmenter" in self.helpers:
                chances = segment(self.helpers["segmenter"], face.pixels)
                face = with_cover(face, chances, reach(photo.pixels, frame, len(chances)))
            named = replace(photo, name=f"face {number} in {photo.name}") if faces != "largest" else photo
            portraits[number] = Portrait(named, frame, without_neighbours(face, frame, reading, found))
        return portraits

    def cut(self, pixels: Array, reading: Reading) -> tuple[Frame, Face]:
        """A face as this pipeline works on it."""
        return reading.frame, reading.face(pixels)

    @abstractmethod
    def encode(self, face: Face) -> Encoded:
        """What this pipeline takes from a face that gives."""


def screened(pictures: Mapping[str, PhotoInput]) -> list[Photo]:
    photos = [read_photo(picture, role) for role, picture in pictures.items()]
    for photo in photos:
        safety.screen(photo)
    return photos


def run(generator: nn.Module, inputs: Mapping[str, Tensor]) -> Tensor:
    """What one of FSGAN's generators makes of one face."""
    device = next(generator.parameters()).device
    output = generator(**{name: x[None].to(device) for name, x in inputs.items()})
    check_numbers(output)
    return output[0].cpu()


def check_numbers(*outputs: Tensor) -> None:
    if not all(output.isfinite().all() for output in outputs):
        raise ModelError("The network gave values that are not numbers. Use dtype=torch.float32, or other weights.")
