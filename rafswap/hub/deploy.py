"""Upload the demo to a Hugging Face Space."""

from collections.abc import Iterable
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from rafswap.errors import ModelError
from rafswap.hub import folders, remote
from rafswap.hub.folders import PACKAGE, TOP_LEVEL

TOP_FILES = ["app.py", "packages.txt", "requirements.txt"]
MODULES = ["__init__.py", "errors.py", "runtime.py", "geometry/mean_face.txt"]
FOLDERS = [
    "analysis",
    "demo",
    "geometry",
    "hub",
    "imaging",
    "makeup",
    "networks",
    "pipelines",
    "safeguards",
    "swap",
    "video",
]


def space_files(examples: Iterable[Path]) -> dict[str, Path]:
    """What the demo needs, by its path in the Space. It is listed, so that nothing else in a clone is published."""
    files = [*(PACKAGE / name for name in MODULES), *examples, *(PACKAGE / "demo/static").glob("[!.]*")]
    files += [file for folder in FOLDERS for file in (PACKAGE / folder).rglob("*.py")]
    for model in folders.BUNDLED_MODELS.values():
        files += [file for pattern in folders.FILES for file in model.glob(pattern)]
    for_training = {folders.BUNDLED / "detector" / name for name in (folders.CONFIG, folders.WEIGHTS)}
    inner = {file.relative_to(PACKAGE.parent).as_posix(): file for file in files if file not in for_training}
    return (
        {"README.md": Path(__file__).with_name("space_card.md")}
        | {name: TOP_LEVEL / name for name in TOP_FILES}
        | inner
    )


def deploy(space: str, private: bool, hardware: str, examples: Iterable[Path]) -> str:
    """Make or update a Space in one commit, and return its address."""
    api, files = HfApi(), space_files(examples)
    try:
        address = remote.create(api, space, private or None, "space", space_sdk="gradio", space_hardware=hardware)
        there = api.list_repo_files(address.repo_id, repo_type="space")
        if set(there) - {".gitattributes", "README.md"} and "rafswap/__init__.py" not in there:
            raise ModelError(f"The Space {space} holds another app, which would be lost. Choose another name.")
        stale = [CommitOperationDelete(name) for name in there if name.startswith("rafswap/") and name not in files]
        changes = [CommitOperationAdd(name, file) for name, file in files.items()]
        api.create_commit(address.repo_id, [*stale, *changes], commit_message="Deploy RAFSwap", repo_type="space")
    except remote.HUB_ERRORS as error:
        raise ModelError(
            f"Could not deploy to {space}. Check the name and that your plan allows this hardware, "
            f"and log in with write access. ({error})"
        ) from error
    return str(address)
