"""Detection, landmarks, parsing and occlusion, behind one object that several pipelines can share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from diffusers import ModelMixin
from torch import nn

from rafswap.analysis.config import AnalysisConfig
from rafswap.analysis.detector import Detector, search_sizes, survey_sizes
from rafswap.analysis.face import Face, Portrait
from rafswap.analysis.landmarks import FaceAnalysis, analyse_head, cut_out, refine, whole_head, within_photo
from rafswap.analysis.occlusion import segment, with_occlusion
from rafswap.analysis.overlaps import explains, largest, repeats, same_face, touch, without_neighbours
from rafswap.geometry.crop import CropTransform
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import Photo
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.networks.analysis.segmenter import Segmenter
from rafswap.runtime import channels_last


@dataclass(eq=False, repr=False)
class FaceAnalyzer:
    """It keeps nothing of a photo, so threads can share it."""

    detector: Detector
    landmarker: FaceReader
    segmenter: Segmenter
    config: AnalysisConfig

    def __post_init__(self) -> None:
        for network in self.parts().values():
            channels_last(network.eval())

    def parts(self) -> dict[str, ModelMixin]:
        """Its PyTorch networks, by their folders in a model."""
        return {"reader": self.landmarker, "segmenter": self.segmenter}

    def to(self, device: torch.device) -> "FaceAnalyzer":
        """It stays in float32, since half precision would shake the landmarks."""
        for network in self.parts().values():
            nn.Module.to(network, device)
        return self

    def copy_on_cpu(self) -> "FaceAnalyzer":
        """For work that must not wait for a device. On ZeroGPU it must be made before the weights are packed away."""
        landmarker, segmenter = (network.from_config(network.config) for network in self.parts().values())
        for copy, network in zip((landmarker, segmenter), self.parts().values(), strict=True):
            copy.load_state_dict({name: weight.cpu() for name, weight in network.state_dict().items()})
        return replace(self, landmarker=landmarker, segmenter=segmenter)

    def find(self, photo: Photo, everyone: bool) -> list[FaceAnalysis]:
        """Faces from left to right. Without `everyone`, it stops once the largest and its neighbours are known."""
        return self.search(photo, search_sizes(max(photo.pixels.shape[:2])), [], everyone)

    def with_others(self, photo: Photo, known: list[FaceAnalysis]) -> list[FaceAnalysis]:
        """The faces that `find` gave, and all others that one quick survey of the photo shows."""
        return self.search(photo, survey_sizes(max(photo.pixels.shape[:2])), known, everyone=True)

    def track(self, pixels: Array, mesh: Array) -> FaceAnalysis | None:
        """A face from its landmarks in the previous frame, without the detector. None if it is no longer there."""
        analysis = refine(self.landmarker, pixels, mesh, self.config)
        return analysis if analysis.agreement >= self.config.plausible_agreement else None

    def search(
        self,
        photo: Photo,
        sizes: Iterable[int],
        known: list[FaceAnalysis],
        everyone: bool,
        tried: list[CropTransform] | None = None,
    ) -> list[FaceAnalysis]:
        """Detections like those in `tried` are passed over, and each new one is added to it."""
        found, tried, config = list(known), [] if tried is None else tried, self.config
        for size in sizes:
            scale, known_before = size / max(photo.pixels.shape[:2]), bool(found)
            for head in self.detector.detect(photo.pixels, size, config.detection_score):
                if any(same_face(head, one, config) for one in tried) or any(
                    explains(one, head, config) for one in found
                ):
                    continue
                if found and not everyone and not self.rivals(head, largest(found).head):
                    continue
                tried.append(head)
                analysis = analyse_head(self.landmarker, photo.pixels, head, config)
                if not analysis or (known_before and self.is_doubtful(analysis, scale)):
                    continue
                if photo.shows(analysis.mesh) and not any(repeats(analysis, one, config) for one in found):
                    found.append(analysis)
            if found and not everyone and largest(found).transform.side * scale > config.settled_size:
                break
        return sorted(found, key=lambda analysis: (sum(analysis.box[::2]), analysis.box[1]))

    def is_doubtful(self, analysis: FaceAnalysis, scale: float) -> bool:
        """A face this large in a pass shows in a coarser one too. Seen so closely, a shirt can pass for a face."""
        config = self.config
        return analysis.transform.side * scale > config.close_size and analysis.agreement < config.sure_agreement

    def rivals(self, head: CropTransform, best: CropTransform) -> bool:
        return head.side > self.config.rival_size * best.side or touch(head, best)

    def parsed_face(self, pixels: Array, analysis: FaceAnalysis, size: int | None = None) -> Face:
        """A face's crop as the parser alone sees it, by default at about the photo's own resolution."""
        size = size or int(np.clip(round(analysis.transform.side), *self.config.crop_size))
        return cut_out(pixels, analysis.transform, analysis.mesh, analysis.scores, size, self.config)

    def portrait(
        self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis], size: int | None = None
    ) -> Portrait:
        """A face's crop, without what occludes it."""
        face = self.parsed_face(photo.pixels, analysis, size)
        probabilities = segment(self.segmenter, face.pixels)
        in_photo = within_photo(photo.pixels, analysis.transform, len(probabilities))
        face = with_occlusion(face, probabilities, in_photo, self.config.occlusion_probability)
        return self.own_part(Portrait(photo, analysis.transform, face), analysis, everyone)

    def head_portrait(self, photo: Photo, analysis: FaceAnalysis, everyone: list[FaceAnalysis], size: int) -> Portrait:
        """The whole head in FFHQ's framing, for a network that decides for itself what is occluded."""
        face = self.parsed_face(photo.pixels, analysis, self.config.crop_size[0])
        return self.own_part(
            Portrait(photo, *whole_head(photo.pixels, analysis.transform, face, size)), analysis, everyone
        )

    def own_part(self, portrait: Portrait, analysis: FaceAnalysis, everyone: list[FaceAnalysis]) -> Portrait:
        """Neither another's face nor what is wholly transparent counts as part of a face."""
        photo, transform, face = portrait
        if photo.alpha is not None:
            face = replace(face, parts=face.parts * (transform.crop(photo.alpha, len(face.parts)) > 0))
        return Portrait(photo, transform, without_neighbours(face, transform, analysis, everyone, self.config))
