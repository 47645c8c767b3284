"""The labelled pictures that every recipe draws from."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from rafswap.analysis.face import Face
from rafswap.analysis.parts import Part
from rafswap.errors import TrainingError, UnreadablePhotoError
from rafswap.geometry.crop import CropTransform
from rafswap.geometry.mesh import yaw_degrees
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import open_picture, upright

LABELS, UNLABELLED = "labels.npz", 255
CELEBAMASK = {
    1: Part.SKIN, 2: Part.NOSE, 3: Part.GLASSES, 4: Part.EYES, 5: Part.EYES, 6: Part.BROWS, 7: Part.BROWS,
    8: Part.EARS, 9: Part.EARS, 10: Part.MOUTH, 11: Part.LIPS, 12: Part.LIPS, 13: Part.HAIR, 17: Part.NECK,
}  # fmt: skip
FROM_CELEBAMASK = np.array([CELEBAMASK.get(value, Part.OTHER) for value in range(256)], np.uint8)


def read(path: str, mode: str = "RGB") -> Array:
    try:
        with open_picture(Path(path), path) as image:
            return np.asarray(upright(image, path).convert(mode))
    except (OSError, UnreadablePhotoError) as error:
        raise TrainingError(f"Could not read {path}. Restore it, or label the folders again without it.") from error


def parts_file(portrait: str) -> Path:
    """Where a portrait's CelebAMask-HQ classes are, if it has any."""
    return Path(portrait).parent.with_name("labels") / f"{Path(portrait).stem}.png"


class Corpus:
    """The training or the held-out share of what `rafswap train label` wrote."""

    def __init__(self, folder: Path, held_out: bool = False) -> None:
        if not (folder / LABELS).is_file():
            raise TrainingError(f"{folder} holds no labels. Make them with `rafswap train label`.")
        self.folder = folder
        with np.load(folder / LABELS) as labels:
            chosen = labels["portraits_held_out"] == held_out
            self.paths: list[str] = labels["portraits"][chosen].tolist()
            self.meshes: Array = labels["meshes"][chosen]
            self.scenes: list[str] = labels["scenes"][labels["scenes_held_out"] == held_out].tolist()
            every_tenth = np.arange(len(labels["occluders"])) % 10 == 9
            self.occluders: list[str] = labels["occluders"][every_tenth == held_out].tolist()
        self.yaws = np.array([yaw_degrees(mesh) for mesh in self.meshes])
        self.parsed = np.array([parts_file(path).is_file() for path in self.paths])

    def __getitem__(self, index: int) -> Face:
        pixels = read(self.paths[index])
        return Face(pixels, self.meshes[index], self.parts(index, pixels.shape[1::-1]))

    def parts(self, index: int, size: tuple[int, int]) -> Array:
        if not self.parsed[index]:
            return np.full(size[::-1], UNLABELLED, np.uint8)
        with Image.open(parts_file(self.paths[index]), formats=["PNG"]) as file:
            return FROM_CELEBAMASK[np.asarray(file.resize(size, Image.Resampling.NEAREST))]

    def odds(self, turned: float, labelled: float = 1) -> Array:
        """Each portrait's probability. A head turned by 40° is up to `1 + turned` times as likely as a frontal one.

        One with labelled parts, which is a real photo, is `labelled` times as likely as one without.
        """
        weights = (1 + turned * np.minimum(np.abs(self.yaws) / 40, 1) ** 3) * np.where(self.parsed, labelled, 1)
        return weights / weights.sum()

    def draw(self, rng: Generator, odds: Array) -> Face:
        portrait = self[rng.choice(len(odds), p=odds)]
        return portrait.mirrored() if rng.random() < 0.5 else portrait

    def scene(self, rng: Generator, size: int) -> Array:
        """A random square of a picture without a face."""
        pixels = read(self.scenes[rng.integers(len(self.scenes))])
        extent = np.array(pixels.shape[1::-1])
        reach = extent.min() * rng.uniform(0.15, 0.5)
        angle = rng.normal(0, 0.3) + np.pi / 2 * rng.choice(4, p=[0.7, 0.1, 0.1, 0.1])
        transform = CropTransform(rng.uniform(reach, extent - reach), reach * np.array([np.cos(angle), np.sin(angle)]))
        return transform.crop(pixels, size)
