"""Find faces with any SCRFD model, through insightface."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from insightface.model_zoo import SCRFD
from insightface.utils import ensure_available

from rafswap.arrays import Array
from rafswap.errors import ModelError
from rafswap.runtime import onnx_session

SEARCH_SIZES = (128, 320, 640, 1280, 2560, 5120)


def detector_file(name: str | Path) -> Path:
    """The ONNX file that a path, or the name of one of insightface's model packs, stands for."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise ModelError(f"The detector {name} does not exist. Give an SCRFD .onnx file or a pack such as buffalo_l.")
    try:
        pack = Path(ensure_available("models", str(name)))
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"insightface could not download its pack {name}. Check the name and the connection."
        ) from error
    for file in sorted([*pack.rglob("det_*.onnx"), *pack.rglob("scrfd*.onnx")]):
        return file
    raise ModelError(f"insightface's pack {name} holds no SCRFD detector. Choose another, such as buffalo_l.")


class Detector:
    def __init__(self, file: Path) -> None:
        self.onnx = file.read_bytes()  # kept, so that a model can be saved after its folder is gone
        try:
            self.scrfd = SCRFD(session=onnx_session(self.onnx))
        except Exception as error:  # the runtime's errors have no common base
            raise ModelError(f"The detector {file} is not an ONNX model that can be run: {error}") from error
        if not self.scrfd.use_kps:
            raise ModelError(f"The detector {file} is not an SCRFD model with five points.")

    def detect(self, pixels: Array, size: int) -> list[Array]:
        """The five points of each face, largest first, with the photo scaled to `size` on its longer side."""
        extent = np.array(pixels.shape[1::-1])
        scaled = np.maximum(1, np.round(extent * size / extent.max())).astype(int)
        shrinks = size < extent.max()
        small = cv2.resize(pixels, scaled.tolist(), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        fixed = self.scrfd.static_input_size or (0, 0)  # insightface would enlarge a smaller picture to this
        spare = np.maximum(-scaled % 32, fixed - scaled)
        padded = cv2.copyMakeBorder(small, 0, int(spare[1]), 0, int(spare[0]), cv2.BORDER_CONSTANT)
        boxes, points = self.scrfd.detect(cv2.cvtColor(padded, cv2.COLOR_RGB2BGR), padded.shape[1::-1], det_thresh=0.5)
        areas = (boxes[:, 2:4] - boxes[:, :2]).prod(1)
        return [points[index] * extent / scaled for index in np.argsort(-areas)]

    def search(self, pixels: Array) -> Iterator[list[Array]]:
        """Look ever closer. Large faces turn up in the first, cheap passes."""
        for size in SEARCH_SIZES:
            yield self.detect(pixels, size)
            if size >= 0.7 * max(pixels.shape):
                break
