"""Download model folders from the Hub, and upload them."""

import os
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, RepoUrl, snapshot_download
from huggingface_hub.errors import HFValidationError, HTTPError

from rafswap.errors import ModelError
from rafswap.hub.folders import BUNDLED_MODELS, CARD, FILES, INDEX, check_kind, read_json

HUB_ERRORS = (OSError, ValueError, HTTPError, RuntimeError)  # the last two for a broken connection, by HTTP and by Xet


def find_folder(name: str | os.PathLike[str], subfolder: str | None = None, **download: Any) -> Path:
    """A folder, a bundled model, or the downloaded copy of a Hub repository."""
    path, inner = Path(os.path.expanduser(name)), Path(subfolder or "")  # noqa: PTH111 (Path's fails on "~a")
    if path.is_dir():
        return path / inner
    if name in BUNDLED_MODELS:
        return BUNDLED_MODELS[str(name)] / inner
    if not isinstance(name, str) or path.exists():
        raise ModelError(f"The model {name} is not a folder. Give the folder that holds {INDEX}.")
    try:
        patterns = [(inner / pattern).as_posix() for pattern in FILES]
        return Path(snapshot_download(name, allow_patterns=patterns, **download), inner)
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
