"""The scripts in examples/ that are meant for users."""

import json
import subprocess
import sys

import pytest
from PIL import Image

from rafswap.hub.folders import TOP_LEVEL

pytestmark = pytest.mark.slow


def run(script, *arguments):
    return subprocess.check_output([sys.executable, TOP_LEVEL / "examples" / script, *arguments], text=True)


def test_a_swap_step_by_step(source, target, result, tmp_path, is_marked, change):
    files = run("swap_step_by_step.py", source, target, "-o", tmp_path).splitlines()
    assert len(files) == 9 and all(map(is_marked, files)) and change(Image.open(files[-1]), result.image).max() <= 1


def test_comparing_two_methods(examples, tmp_path):
    rows = [f"{examples / first}.jpg,{examples / second}.jpg" for first, second in ("ab", "ce")]
    (tmp_path / "pairs.csv").write_text("\n".join(["source,target", *rows]))
    assert "difference" in run("compare_methods.py", tmp_path / "pairs.csv", "-o", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["differences"]["pose"]["value"] == pytest.approx(report["pose"] - report["against"]["pose"])
    assert report["frechet"] > 0 and any("too few" in note for note in report["notes"])
