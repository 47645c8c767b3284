"""What all pipelines share: loading, saving, and the screened way from a photo to its face."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar

import torch
from diffusers import ModelMixin
from huggingface_hub import HfApi
from torch import Tensor, nn

from rafswap import hub, safety
from rafswap.errors import ModelError, NoFaceError
from rafswap.faces.align import Frame
from rafswap.faces.analyse import largest_face
from rafswap.faces.detect import Detector, detector_file
from rafswap.faces.face import Face
from rafswap.networks.reader import FaceReader
from rafswap.photos import Photo, PhotoInput, read_photo
from rafswap.runtime import channels_last, choose_device

Network = TypeVar("Network", bound=nn.Module)
Loaded = TypeVar("Loaded", bound="Pipeline")


class Portrait(NamedTuple):
    photo: Photo
    frame: Frame
    face: Face


class Pipeline(ABC, Generic[Network]):
    """A call keeps no state, so threads can share one model."""

    NAME: ClassVar[str]  # in the model's index
    BUNDLED: ClassVar[Path]
    PARTS: ClassVar[Mapping[str, type[ModelMixin]]]  # the network's, by folder

    def __init__(self, network: Network, reader: FaceReader, detector: Detector, card: bytes = b"") -> None:
        self.network, self.reader, self.detector, self.card = network.eval(), reader.eval(), detector, card
        channels_last(reader)

    @staticmethod
    @abstractmethod
    def assemble(parts: dict[str, ModelMixin]) -> Network:
        """The network that its `PARTS` make."""

    @abstractmethod
    def parts(self) -> dict[str, ModelMixin]:
        """Undo `assemble`."""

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
        faces = hub.faces_folder(folder)
        return cls(
            nn.Module.to(network, device, dtype).requires_grad_(False),
            hub.load_part(FaceReader, faces / "reader").to(device),
            Detector(detector_file(detector or faces / hub.DETECTOR)),
            (folder / hub.CARD).read_bytes() if (folder / hub.CARD).is_file() else b"",
        )

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        folder, parts = Path(folder).expanduser(), self.parts() | {"reader": self.reader}
        hub.check_vacant(folder, self.NAME)
        for name, part in parts.items():
            part.save_pretrained(folder / name)
        (folder / hub.DETECTOR).parent.mkdir(exist_ok=True)
        (folder / hub.DETECTOR).write_bytes(self.detector.onnx)
        if self.card and not (folder / hub.CARD).exists():
            (folder / hub.CARD).write_bytes(self.card)
        hub.write_index(folder, self.NAME, {**self.PARTS, "reader": FaceReader})

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, token: str | bool | None = None) -> str:
        """Upload the model, making its repository if need be, and return the commit's address."""
        api = HfApi(token=token)
        try:
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            kept = [hub.CARD] if api.file_exists(repo_id, hub.CARD) else None  # its owner may have edited it
            with tempfile.TemporaryDirectory() as folder:
                self.save_pretrained(folder)
                return api.upload_folder(repo_id=repo_id, folder_path=folder, ignore_patterns=kept).commit_url
        except (OSError, ValueError) as error:
            raise ModelError(
                f"Could not upload to {repo_id}. Check the name, and log in with write access. ({error})"
            ) from error

    def analyse(self, pictures: Mapping[str, PhotoInput], size: int | None = None) -> list[Portrait]:
        """The largest face in each role's picture. All are screened before any is looked at closely."""
        photos = [read_photo(picture, role) for role, picture in pictures.items()]
        for photo in photos:
            safety.screen(photo)
        return [Portrait(photo, *self.find_face(photo, size)) for photo in photos]

    def find_face(self, photo: Photo, size: int | None = None) -> tuple[Frame, Face]:
        found = largest_face(self.detector, self.reader, photo.pixels, size)
        if found is None:
            raise NoFaceError(
                f"No face found in {photo.name}. Use a photo where the face is upright and at least 40 px wide."
            )
        safety.screen_body(photo, found[0])
        return found


def check_numbers(*outputs: Tensor) -> None:
    if not all(output.isfinite().all() for output in outputs):
        raise ModelError("The network gave values that are not numbers. Use dtype=torch.float32, or other weights.")
