"""The package's layout, and what an installed copy holds."""

import ast
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from rafswap.hub.deploy import TOP_FILES, space_files
from rafswap.hub.folders import PACKAGE, TOP_LEVEL

# Each folder imports only those before it.
ORDER = "errors runtime imaging networks geometry analysis swap makeup safeguards video hub pipelines"
ORDER += " evaluation training demo cli"


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    rank, backwards = {name: number for number, name in enumerate(ORDER.split())}, []
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).with_suffix("").parts[0]
        used = {name.split(".")[1] for name in imported_modules(file) if name.startswith("rafswap.")}
        backwards += [(file.name, other) for other in used if not own.startswith("__") and rank[other] > rank[own]]
    assert backwards == []


def test_no_folder_has_more_than_16_modules():
    assert max(Counter(file.parent for file in PACKAGE.rglob("*.py")).values()) <= 16


def test_no_file_is_there_twice():
    files = [file for folder in (PACKAGE, TOP_LEVEL / "hub_configs") for file in folder.rglob("*") if file.is_file()]
    files = [file for file in files if "__pycache__" not in file.parts] + [TOP_LEVEL / name for name in TOP_FILES]
    contents = Counter(file.read_bytes() for file in files)
    assert [file for file in files if contents[file.read_bytes()] > 1 or file.is_symlink()] == []


@pytest.mark.slow
def test_a_wheel_holds_what_deploying_and_converting_need(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "tests", "docs")
    source = shutil.copytree(TOP_LEVEL, tmp_path / "source", ignore=unwanted)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = (
        "from rafswap.hub import deploy, folders; print(*deploy.space_files([]).values(), folders.PAPER, sep='\\n')"
    )
    needed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site", text=True).splitlines()
    assert len(needed) == len(space_files([])) + 1
    assert all(Path(file).exists() and Path(file).is_relative_to(tmp_path / "site") for file in needed)
