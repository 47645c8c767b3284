"""Model folders, on disk and on the Hub.

diffusers writes each part. They are read here, because its loader imports whichever classes a folder names and
falls back on pickles.
"""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import HfApi, RepoUrl, snapshot_download
from huggingface_hub.errors import HFValidationError, HTTPError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from rafswap.errors import ModelError

FORMAT_VERSION = 1
BUNDLED = Path(__file__).with_name("weights") / "lite"
BUNDLED_MAKEUP, BUNDLED_FSGAN = BUNDLED.with_name("makeup"), BUNDLED.with_name("fsgan")
BUNDLED_MODELS = {folder.name: folder for folder in (BUNDLED, BUNDLED_MAKEUP, BUNDLED_FSGAN)}
PAPER = Path(__file__).with_name("configs") / "paper"  # no weights
INDEX, CARD, DETECTOR = "model_index.json", "README.md", "detector/scrfd.onnx"
CONFIG, WEIGHTS = "config.json", "diffusion_pytorch_model.safetensors"
FILES = [INDEX, CARD, DETECTOR, f"*/{CONFIG}", f"*/{WEIGHTS}"]
HUB_ERRORS = (OSError, ValueError, HTTPError)  # the last is for a broken connection

Part = TypeVar("Part", bound=nn.Module)


def find_folder(name: str | os.PathLike[str], **download: Any) -> Path:
    """A folder, a bundled model, or the downloaded copy of a Hub repository."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if name in BUNDLED_MODELS:
        return BUNDLED_MODELS[str(name)]
    if not isinstance(name, str) or path.exists():
        raise ModelError(f"The model {name} is not a folder. Give the folder that holds {INDEX}.")
    try:
        return Path(snapshot_download(name, allow_patterns=FILES, **download))
    except HFValidationError as error:
        raise ModelError(f"The model {name} is neither a folder nor a Hub id such as owner/name.") from error
    except HUB_ERRORS as error:
        raise ModelError(
            f"The model {name} is not a folder, and could not be had from the Hub or its cache. "
            f"Check the name, the revision, the token and the connection. ({type(error).__name__})"
        ) from error


def create(api: HfApi, repo_id: str, private: bool | None, kind: str | None = None, **options: Any) -> RepoUrl:
    """A repository, made if need be. The Hub would silently leave a public one public."""
    address = api.create_repo(repo_id, private=private, repo_type=kind, exist_ok=True, **options)
    if private and not api.repo_info(address.repo_id, repo_type=kind).private:
        raise ModelError(f"{repo_id} exists and is public. Make it private on the Hub, or choose another name.")
    return address


def upload(folder: Path, repo_id: str, private: bool | None, token: str | bool | None) -> str:
    """Commit a model folder, and return the commit's address."""
    api, kind = HfApi(token=token), read_json(folder / INDEX)["_class_name"]
    try:
        repo_id = create(api, repo_id, private).repo_id
        if api.file_exists(repo_id, INDEX):
            check_kind(Path(api.hf_hub_download(repo_id, INDEX)), kind, repo_id)
        kept = [CARD] if api.file_exists(repo_id, CARD) else None  # its owner may have edited it
        return api.upload_folder(repo_id=repo_id, folder_path=folder, ignore_patterns=kept).commit_url
    except HUB_ERRORS as error:
        raise ModelError(
            f"Could not upload to {repo_id}. Check the name, and log in with write access. ({error})"
        ) from error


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


def write_index(folder: Path, pipeline: str, parts: Mapping[str, type]) -> None:
    (folder / INDEX).write_text(json.dumps(index_of(pipeline, parts), indent=2) + "\n")


def add_to_index(folder: Path, name: str, part: type) -> None:
    """A model that borrowed this part has its own from now on."""
    index = read_json(folder / INDEX) | {name: ["rafswap", part.__name__]}
    (folder / INDEX).write_text(json.dumps(index, indent=2) + "\n")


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
        raise ModelError(f"Could not write {folder}: {error}. Choose another folder, or free some space.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if not was_there:
            with suppress(OSError):
                folder.rmdir()  # only if it is empty


def build_part(kind: type[Part], folder: Path, **changes: Any) -> Part:
    """An untrained part, sized by the folder's config."""
    config = {key: value for key, value in read_json(folder / CONFIG).items() if not key.startswith("_")}
    try:
        return kind(**config | changes)
    except (TypeError, ValueError, AttributeError, IndexError, RuntimeError) as error:
        changed = f" with {changes}" * bool(changes)
        raise ModelError(f"{folder / CONFIG}{changed} does not describe a {kind.__name__}: {error}.") from error


def load_part(kind: type[Part], folder: Path) -> Part:
    with torch.device("meta"):  # drawing 300 million random numbers would take seconds
        part = build_part(kind, folder)
    try:
        part.to_empty(device="cpu").load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / WEIGHTS} is missing or damaged. Fetch or save the model again.") from error
    except RuntimeError as error:
        raise ModelError(f"{folder / WEIGHTS} does not fit its config: {error}") from error
    return part.eval()
