"""Find faces with any SCRFD model, through insightface."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, product
from pathlib import Path

import cv2
import numpy as np
from insightface.model_zoo import SCRFD
from insightface.utils import ensure_available

from rafswap.errors import ModelError
from rafswap.geometry.crop import CropTransform, head_transform
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import scaled
from rafswap.runtime import onnx_session

FIRST_SIZES = (128, 64, 320)  # 64 is for a face that is larger than its photo
SMALL_FACE_SCALE = 0.4  # at which a face of 40 px is still among the sizes that the detector was trained on
TILE, OVERLAP = 640, 64  # a face that is wider than the overlap was found in an earlier pass


def pack_file(name: str | Path, kind: str, patterns: Sequence[str], advice: str) -> Path:
    """The ONNX file that a path, or the name of one of insightface's model packs, stands for."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise ModelError(f"The {kind} {name} does not exist. {advice}")
    try:
        pack = Path(ensure_available("models", str(name)))
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"insightface could not download its pack {name}. Check the name and the connection."
        ) from error
    for file in sorted(file for pattern in patterns for file in pack.rglob(pattern)):
        return file
    raise ModelError(f"insightface's pack {name} holds no {kind}. {advice}")


def detector_file(name: str | Path) -> Path:
    return pack_file(
        name, "detector", ("det_*.onnx", "scrfd*.onnx"), "Give an SCRFD .onnx file or a pack such as buffalo_l."
    )


class Detector:
    def __init__(self, file: Path) -> None:
        self.onnx = file.read_bytes()  # kept, so that a model can be saved after its folder is gone
        try:
            self.scrfd = SCRFD(session=onnx_session(self.onnx))
        except Exception as error:  # the runtime's errors have no common base
            raise ModelError(f"The detector {file} is not an ONNX model that can be run: {error}") from error
        if not self.scrfd.use_kps:
            raise ModelError(f"The detector {file} is not an SCRFD model with five points.")

    def detect(self, pixels: Array, size: int, least_score: float) -> list[CropTransform]:
        """Each head, largest first, with the photo scaled to `size` on its longer side."""
        extent = np.array(pixels.shape[1::-1])
        small = scaled(pixels, np.maximum(1, np.round(extent * size / extent.max())))
        whole, heads = np.array(small.shape[1::-1]), []
        for corner in product(*(range(0, max(side - OVERLAP, 1), TILE - OVERLAP) for side in whole)):
            start, end = np.array(corner), np.add(corner, TILE)
            for box, points in zip(*self.run(small[start[1] : end[1], start[0] : end[0]], least_score), strict=True):
                if not (((box[0] < 2) & (start > 0)) | ((box[1] > TILE - 2) & (end < whole))).any():  # cut by the tile
                    heads.append(head_at(*((at + start) * extent / whole for at in (box, points))))
        return sorted(heads, key=lambda head: -head.side)

    def run(self, tile: Array, least_score: float) -> tuple[Array, Array]:
        """Each face's two corners and five points."""
        extent = np.array(tile.shape[1::-1])
        fixed = self.scrfd.static_input_size or (0, 0)  # insightface would enlarge a smaller picture to this
        spare = np.maximum(-extent % 32, fixed - extent)
        padded = cv2.copyMakeBorder(tile, 0, int(spare[1]), 0, int(spare[0]), cv2.BORDER_CONSTANT)
        boxes, points = self.scrfd.detect(
            cv2.cvtColor(padded, cv2.COLOR_RGB2BGR), padded.shape[1::-1], det_thresh=least_score
        )
        return boxes[:, :4].reshape(-1, 2, 2), points


def head_at(corners: Array, points: Array) -> CropTransform:
    """A detector that is unsure which way is up draws its points together. The box still gives the size."""
    head, least = head_transform(points), 1.4 * np.ptp(corners, axis=0).max()
    return head if head.side > least else CropTransform(corners.mean(0), head.axis * least / head.side)


def search_sizes(extent: int) -> Iterator[int]:
    """Ever larger sizes at which to detect in a photo. Large faces turn up in the first, cheap passes."""
    for size in chain(FIRST_SIZES, (TILE * 2**step for step in count())):
        size = min(size, max(2 * TILE, extent // 2))  # half the photo's size still shows a face of 40 px
        yield size
        if size >= (0.7 * extent if size < 2 * TILE else extent // 2) and size != FIRST_SIZES[0]:
            break


def survey_sizes(extent: int) -> list[int]:
    """The fewest sizes that between them show every face from 40 px up. One pass spans a factor of six."""
    sizes = (round(SMALL_FACE_SCALE * extent / 6**step) for step in reversed(range(8)))
    return [size for size in sizes if size >= FIRST_SIZES[0]]
