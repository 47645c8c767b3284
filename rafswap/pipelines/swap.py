"""Swap a face: read, screen, analyse, guide, run the network, paste."""

import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import HfApi
from PIL import Image

from rafswap import hub, safety
from rafswap.arrays import Array, to_pixels
from rafswap.errors import ModelError, NoFaceError
from rafswap.faces.align import Frame
from rafswap.faces.analyse import largest_face
from rafswap.faces.detect import Detector, detector_file
from rafswap.faces.face import Face
from rafswap.faces.guide import Guide, make_guide
from rafswap.faces.paste import paste
from rafswap.networks.reader import FaceReader
from rafswap.networks.swap import PARTS, SwapNetwork
from rafswap.photos import Photo, PhotoInput, read_photo
from rafswap.pipelines.inputs import network_inputs
from rafswap.pipelines.result import SwapResult
from rafswap.runtime import choose_device

FOLDERS = PARTS | {"reader": FaceReader}


class RAFSwap:
    """Put the source's face on the target. A call keeps no state, so threads can share one model."""

    def __init__(self, network: SwapNetwork, reader: FaceReader, detector: Detector, card: bytes = b"") -> None:
        self.network, self.reader, self.detector, self.card = network.eval(), reader.eval(), detector, card

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str] | None = None,
        *,
        detector: str | Path | None = None,
        device: str | torch.device | None = None,
        dtype: torch.dtype = torch.float32,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
    ) -> "RAFSwap":
        """Load the bundled model, a folder, or a Hub id.

        `detector` is an SCRFD file or the name of an insightface pack, in place of the model's own. `dtype` is
        the swap network's; faces are always read in float32, since half precision would shake the mesh.
        """
        device = choose_device(device)
        folder = hub.find_folder(
            name, revision=revision, token=token, cache_dir=cache_dir, local_files_only=local_files_only
        )
        hub.check_index(folder, "RAFSwap", FOLDERS)
        network = SwapNetwork(*(hub.load_part(kind, folder / part) for part, kind in PARTS.items()))
        return cls(
            network.to(device, dtype),
            hub.load_part(FaceReader, folder / "reader").to(device),
            Detector(detector_file(detector or folder / hub.DETECTOR)),
            (folder / hub.CARD).read_bytes() if (folder / hub.CARD).is_file() else b"",
        )

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        folder = Path(folder).expanduser()
        for name in PARTS:
            getattr(self.network, name).save_pretrained(folder / name)
        self.reader.save_pretrained(folder / "reader")
        (folder / hub.DETECTOR).parent.mkdir(exist_ok=True)
        (folder / hub.DETECTOR).write_bytes(self.detector.onnx)
        if self.card and not (folder / hub.CARD).exists():
            (folder / hub.CARD).write_bytes(self.card)
        hub.write_index(folder, "RAFSwap", FOLDERS)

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

    def __call__(self, source: PhotoInput, target: PhotoInput) -> SwapResult:
        """Swap the source's largest face onto the target's largest. Each is a path, a PIL image or an RGB array."""
        source_photo, photo = read_photo(source, "source"), read_photo(target, "target")
        safety.screen(source_photo)
        safety.screen(photo)
        _, source_face = self.find_face(source_photo)
        frame, face = self.find_face(photo)

        guide = make_guide(source_face, face)
        if np.vdot(guide.share, guide.support) < 0.05 * guide.support.size:
            raise NoFaceError(
                f"Too little of the face shows in both {source_photo.name} and {photo.name}. "
                "Use photos in which the faces are uncovered and turned more to the camera."
            )
        raw, mask = self.generate(source_face, face, guide)
        blended, levels = paste(photo.pixels, frame, raw, mask)
        return SwapResult(photo.with_pixels(blended), Image.fromarray(raw), Image.fromarray(levels))

    def find_face(self, photo: Photo) -> tuple[Frame, Face]:
        found = largest_face(self.detector, self.reader, photo.pixels)
        if found is None:
            raise NoFaceError(
                f"No face found in {photo.name}. Use a photo where the face is upright and at least 40 px wide."
            )
        safety.screen_body(photo, found[0])
        return found

    @torch.inference_mode()
    def generate(self, source: Face, target: Face, guide: Guide) -> tuple[Array, Array]:
        """The raw face and its soft mask, in the target's crop."""
        weight = next(self.network.parameters())
        inputs = network_inputs(source, target, guide, self.network.size)
        output = self.network(**{name: value[None].to(weight.device) for name, value in inputs.items()})
        raw = output.raw[0]
        if not (raw.isfinite().all() and output.mask.isfinite().all()):
            raise ModelError("The network gave values that are not numbers. Use dtype=torch.float32, or other weights.")
        if np.ptp(target.pixels[guide.support > 0], axis=1).max() <= 2:  # a grey photo stays grey
            raw = raw.mean(0).expand_as(raw)
        return to_pixels(raw), output.mask[0, 0].cpu().numpy()
