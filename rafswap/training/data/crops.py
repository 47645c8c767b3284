"""Heads in CelebA-HQ's framing with their parts, cut once from a folder of photos or from CelebAMask-HQ."""

import hashlib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from accelerate import Accelerator
from PIL import Image
from tqdm import tqdm

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import resize
from rafswap.analysis.parts import NEIGHBOUR, Part
from rafswap.errors import RAFSwapError, TrainingError
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import read_photo
from rafswap.pipelines.swap import RAFSwap
from rafswap.safeguards import nudity
from rafswap.training.data.corpus import FROM_CELEBAMASK, read
from rafswap.training.data.label import pictures_in

GREY = 25  # a part's number times this is its shade in a crop's file
MASKS = "CelebAMask-HQ-mask-anno"
CLASSES = "skin nose eye_g l_eye r_eye l_brow r_brow l_ear r_ear mouth u_lip l_lip hair hat ear_r neck_l neck cloth"
FIRST_HELD_OUT = 162_771  # CelebA's number, where CelebAMask-HQ's authors end its training share

Cutter = Callable[[Path], tuple[Array, Array]]  # a photo's pixels and parts


def from_photo(model: RAFSwap, path: Path) -> tuple[Array, Array]:
    """The same crop and parts that a swap would use."""
    head = model.analyse(path).face
    return head.pixels, np.where(head.parts == NEIGHBOUR, np.uint8(Part.OTHER), head.parts)


def from_celebamask(analyzer: FaceAnalyzer, masks: Path, size: int, path: Path) -> tuple[Array, Array]:
    """It is framed already. Its masks are a file for each class, and a later class covers an earlier one."""
    photo, classes, number = read_photo(path, "photo"), np.zeros((size, size), np.uint8), int(path.stem)
    nudity.screen(photo, analyzer, analyzer.find(photo, everyone=False))
    for value, name in enumerate(CLASSES.split(), start=1):
        if (file := masks / f"{number // 2000}/{number:05}_{name}.png").is_file():
            mask = cv2.resize(read(str(file), "L"), (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
            classes[mask > 0] = value
    if not classes.any():
        raise TrainingError(f"{masks} has no masks for {path.name}.")
    return resize(photo.pixels, size), FROM_CELEBAMASK[classes]


def celebamask_photos(root: Path) -> list[Path]:
    """Its training share, so that the validation and test faces stay unseen."""
    mapping = root / "CelebA-HQ-to-CelebA-mapping.txt"
    if not mapping.is_file():
        raise TrainingError(f"{mapping} is missing. Unpack the whole of CelebAMask-HQ.")
    rows = re.findall(r"^\s*(\d+)\s+(\d+)\s", mapping.read_text("utf-8-sig", "replace"), re.MULTILINE)
    if not rows:
        raise TrainingError(f"{mapping} lists no pictures. Use the file as it is published.")
    photos = [root / f"CelebA-HQ-img/{number}.jpg" for number, original in rows if int(original) < FIRST_HELD_OUT]
    return [photo for photo in photos if photo.is_file()]


def crop_file(photo: Path, size: int, cache: Path) -> Path:
    """A changed or moved photo gets another."""
    status = photo.stat()
    key = hashlib.sha256(ascii((str(photo), status.st_size, status.st_mtime_ns, size)).encode()).hexdigest()
    return cache / f"{key[:24]}.png"


def cut_crops(folder: Path, cache: Path, model: RAFSwap, accelerator: Accelerator) -> list[Path]:
    """Each usable photo's file in the cache. The processes share the cutting of those that are not there yet."""
    size, masks = model.network.size, next(folder.resolve().rglob(MASKS), None)
    cut: Cutter = partial(from_celebamask, model.analyzer, masks, size) if masks else partial(from_photo, model)
    photos = celebamask_photos(masks.parent) if masks else pictures_in([folder])
    ours = {cache.resolve(), Path(accelerator.project_dir).resolve() / "sheets"}
    files = {photo: crop_file(photo, size, cache) for photo in photos if photo.parent not in ours}
    own = list(files)[accelerator.process_index :: accelerator.num_processes]

    cache.mkdir(parents=True, exist_ok=True)
    for photo in tqdm([photo for photo in own if not files[photo].exists()], "Cutting", unit="photo", delay=2):
        try:
            pixels, parts = cut(photo)
        except RAFSwapError as error:
            tqdm.write(f"Left out. {error}")
            continue
        unfinished = files[photo].with_suffix(".partial")
        Image.fromarray(np.hstack([pixels, np.dstack([GREY * parts] * 3)])).save(unfinished, "PNG", compress_level=1)
        unfinished.replace(files[photo])
    accelerator.wait_for_everyone()

    crops = [file for file in files.values() if file.exists()]
    if len(crops) < 2:
        raise TrainingError(f"Fewer than two photos in {folder} can be used. Give a folder of portraits.")
    accelerator.print(f"Training on {len(crops)} of {len(files)} photos{' of CelebAMask-HQ' * bool(masks)}.")
    return crops


def read_crop(file: Path) -> tuple[Array, Array]:
    pixels, shades = np.hsplit(read(str(file)), 2)
    return pixels, shades[..., 0] // GREY
