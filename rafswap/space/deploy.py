"""Upload the demo to a Hugging Face Space."""

from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from rafswap import hub
from rafswap.demo import makeup, swap
from rafswap.errors import ModelError

PACKAGE = Path(__file__).parents[1]
TOP = ["README.md", "app.py", "packages.txt", "requirements.txt"]
MODULES = ["__init__", "arrays", "credentials", "errors", "hub", "marking", "photos", "runtime", "safety"]
FOLDERS = ["demo/*.py", "faces/*.npy", "faces/*.py", "faces/*.txt", "networks/*.py", "pipelines/*.py"]


def space_files() -> dict[str, Path]:
    """What the demo needs, by its path in the Space. It is listed, so that nothing else in a clone is published."""
    files = [PACKAGE / f"{name}.py" for name in MODULES]
    files += [file for pattern in FOLDERS for file in PACKAGE.glob(pattern)]
    files += [file for pair in swap.EXAMPLES + makeup.EXAMPLES for file in pair]
    for model in hub.BUNDLED_MODELS.values():
        files += [file for pattern in hub.FILES for file in model.glob(pattern)]
    for_training = {hub.BUNDLED / "detector" / name for name in (hub.CONFIG, hub.WEIGHTS)}
    inner = {file.relative_to(PACKAGE.parent).as_posix(): file for file in files if file not in for_training}
    return {name: Path(__file__).with_name(name) for name in TOP} | inner


def deploy(space: str, private: bool, hardware: str) -> str:
    """Make or update a Space in one commit, and return its address."""
    api, files = HfApi(), space_files()
    try:
        address = hub.create(api, space, private or None, "space", space_sdk="gradio", space_hardware=hardware)
        there = api.list_repo_files(address.repo_id, repo_type="space")
        if set(there) - {".gitattributes", "README.md"} and "rafswap/__init__.py" not in there:
            raise ModelError(f"The Space {space} holds another app, which would be lost. Choose another name.")
        stale = [CommitOperationDelete(name) for name in there if name.startswith("rafswap/") and name not in files]
        changes = [CommitOperationAdd(name, file) for name, file in files.items()]
        api.create_commit(address.repo_id, [*stale, *changes], commit_message="Deploy RAFSwap", repo_type="space")
    except hub.HUB_ERRORS as error:
        raise ModelError(
            f"Could not deploy to {space}. Check the name and the hardware, and log in with write access. ({error})"
        ) from error
    return str(address)
