"""Give a folder of portraits meshes: the teacher's, or a model's own."""

import json
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.overlaps import largest
from rafswap.errors import NoFaceError, NudityError, TrainingError, UnreadablePhotoError
from rafswap.geometry.mesh import POINTS
from rafswap.imaging.arrays import Array
from rafswap.imaging.photos import read_photo
from rafswap.pipelines.screening import screened
from rafswap.training.data.corpus import LABELS
from rafswap.training.data.statistics import fit_priors

TEACHER = Path(__file__).with_name("teacher.py")


def pictures_in(folders: list[Path]) -> list[Path]:
    """Every picture under the folders, except parsing labels and hidden files."""
    readable = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    paths = [
        path
        for folder in folders
        for path in sorted(folder.resolve().rglob("[!.]*"))
        if path.suffix.lower() in readable and path.parent.name != "labels"
    ]
    if not paths:
        raise TrainingError(f"There are no pictures in {', '.join(map(str, folders))}.")
    return paths


def teach(paths: list[Path], python: str) -> Array:
    """The teacher's mesh of each picture, NaN where it sees no face. `python` must have MediaPipe."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "meshes.npy")
        listing = json.dumps(list(map(str, paths)))
        try:
            subprocess.run([python, "-I", TEACHER, output], input=listing, text=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise TrainingError(
                f"The teacher did not run. Check that {python} is a Python with mediapipe==0.10.21."
            ) from error
        return np.load(output)


def analysed(paths: list[Path], analyzer: FaceAnalyzer) -> Array:
    """Each picture's largest face as a model sees it. One that cannot be used is named, and has NaN."""
    meshes = np.full((len(paths), POINTS, 3), np.nan, np.float32)
    for mesh, path in zip(meshes, tqdm(paths, unit="photo", disable=None), strict=True):
        try:
            mesh[:] = largest(screened(read_photo(path, "portrait"), analyzer, closely=False).faces).mesh
        except (NoFaceError, NudityError, UnreadablePhotoError) as error:
            tqdm.write(f"Left out: {error}", sys.stderr)
    return meshes


def last_of_each_folder(paths: list[Path], share: float) -> Array:
    """Mark the pictures that are held out for validation."""
    sizes = [len(list(group)) for _, group in groupby(paths, lambda path: path.parent)]
    return np.array([place >= size - round(share * size) for size in sizes for place in range(size)], bool)


def write_labels(out: Path, portraits: list[Path], meshes: Array, scenes: list[Path], occluders: list[Path]) -> int:
    """Write what `Corpus` reads, and count the portraits that have a face."""
    found = ~np.isnan(meshes[:, 0, 0])
    if not found.any():
        raise TrainingError("No face was found in any picture. Give a folder of portraits.")
    held_out = last_of_each_folder(portraits, 0.06)
    if not held_out.any():  # every folder is small, as where each person has one
        held_out = np.arange(len(portraits)) >= len(portraits) - round(0.06 * len(portraits))
    out.mkdir(parents=True, exist_ok=True)
    np.savez(
        out / LABELS,
        portraits=np.array(portraits, str)[found],
        portraits_held_out=held_out[found],
        meshes=meshes[found],
        scenes=np.array(scenes, str),
        scenes_held_out=last_of_each_folder(scenes, 0.2),
        occluders=np.array(occluders, str),
    )
    fit_priors(meshes[found]).save_pretrained(out / "priors")
    return int(found.sum())
