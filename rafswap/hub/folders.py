"""The files of a model folder, and the bundled ones."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from rafswap.errors import ModelError

FORMAT_VERSION = 1
PACKAGE = Path(__file__).parents[1]
TOP_LEVEL = PACKAGE / "top_level" if (PACKAGE / "top_level").is_dir() else PACKAGE.parent  # see setup.py
BUNDLED = PACKAGE / "weights/lite"
BUNDLED_MAKEUP, BUNDLED_FSGAN = BUNDLED.with_name("makeup"), BUNDLED.with_name("fsgan")
BUNDLED_MODELS = {folder.name: folder for folder in (BUNDLED, BUNDLED_MAKEUP, BUNDLED_FSGAN)}
PAPER = TOP_LEVEL / "hub_configs/paper"  # no weights
INDEX, THRESHOLDS, CARD, DETECTOR = "model_index.json", "thresholds.json", "README.md", "detector/scrfd.onnx"
CONFIG, WEIGHTS = "config.json", "diffusion_pytorch_model.safetensors"
FILES = [INDEX, THRESHOLDS, CARD, DETECTOR, f"*/{CONFIG}", f"*/{WEIGHTS}"]


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise ModelError(f"{path} is missing. Give a complete RAFSwap model folder.") from error
    except (OSError, ValueError) as error:
        raise ModelError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} must hold a JSON object.")
    return content


def index_of(pipeline: str, parts: Mapping[str, type]) -> dict[str, Any]:
    named = {name: ["rafswap", part.__name__] for name, part in parts.items()}
    return {"_class_name": pipeline, "format_version": FORMAT_VERSION} | named


def check_index(folder: Path, pipeline: str, parts: Mapping[str, type]) -> None:
    index = read_json(folder / INDEX)
    version = index.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelError(f"The model in {folder} has format {version}, from a newer RAFSwap. Upgrade to load it.")
    for key, expected in index_of(pipeline, parts).items():
        if index.get(key) != expected:
            raise ModelError(
                f"{folder / INDEX} is not a {pipeline} model's: {key} is {index.get(key)}, not {expected}."
            )


def owner(folder: Path, part: str) -> Path:
    """The model whose part this one uses: itself if its index names that part, else the bundled one that has it."""
    return next(model for model in (folder, *BUNDLED_MODELS.values()) if part in read_json(model / INDEX))


def check_vacant(folder: Path, pipeline: str) -> None:
    if (folder / INDEX).is_file():
        check_kind(folder / INDEX, pipeline, folder)


def check_kind(index: Path, pipeline: str, place: Path | str) -> None:
    if (held := read_json(index).get("_class_name")) != pipeline:
        raise ModelError(f"{place} holds a {held} model, which would be lost. Put this one somewhere else.")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def add_to_index(folder: Path, name: str, part: type) -> None:
    """A model that borrowed this part has its own from now on."""
    write_json(folder / INDEX, read_json(folder / INDEX) | {name: ["rafswap", part.__name__]})


def unwritable(folder: Path, error: Exception) -> ModelError:
    return ModelError(f"Could not write {folder}: {error}. Choose another folder, or free some space.")


def in_use(folder: Path) -> bool:
    """Hidden files, such as a fresh clone's, do not count."""
    return folder.is_file() or any(folder.glob("[!.]*"))


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A place to write a model, from which it moves into a new or empty folder once it is whole."""
    partial, was_there = folder / ".partial", folder.exists()
    if in_use(folder):
        raise ModelError(f"{folder} exists and is not an empty folder. Give a new one.")
    try:
        shutil.rmtree(partial, ignore_errors=True)  # a killed run's
        partial.mkdir(parents=True)
        yield partial
        for path in sorted(partial.iterdir(), key=lambda path: path.name == INDEX):
            path.rename(folder / path.name)
    except (OSError, SafetensorError) as error:
        raise unwritable(folder, error) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if not was_there:
            with suppress(OSError):
                folder.rmdir()  # only if it is empty
