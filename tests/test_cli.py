import shutil
import subprocess
import sys

import pytest
from PIL import Image

from rafswap.cli import main


def swap(*arguments):
    return main(["swap", *map(str, arguments)])


def test_swap_writes_the_result_without_loading_the_demo_or_training(source, target, result, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "rafswap",
        "swap",
        source,
        target,
        "-o",
        "out.png",
        "--device",
        "cpu",
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout == "out.png\n"
    assert "rafswap.training" not in run.stderr and "rafswap.demo" not in run.stderr
    assert Image.open(tmp_path / "out.png").tobytes() == result.image.tobytes()


def test_a_refusal_is_one_line_and_a_failure(source, flagged, tmp_path, capsys):
    assert swap(source, flagged, "-o", tmp_path / "out.png") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "flagged.png" in line and "nudity" in line
    assert not (tmp_path / "out.png").exists()


def test_an_input_is_never_overwritten(source, target, tmp_path, capsys):
    mine = shutil.copy(target, tmp_path / "mine.jpg")
    assert swap(source, mine, "-o", tmp_path / "." / "mine.jpg") == 1
    assert "is the target" in capsys.readouterr().err
    assert mine.read_bytes() == target.read_bytes()


def test_makeup_takes_strengths_and_references(transfer, reference, target, tmp_path):
    other = reference.with_name("teal.jpg")
    options = ["-o", tmp_path / "out.png", "--lips", 0.5, "--skin", 0, "--eyes-from", other, "--device", "cpu"]
    assert main(list(map(str, ["makeup", reference, target, *options]))) == 0
    expected = transfer({"lips": reference, "eyes": other}, target, lips=0.5)
    assert Image.open(tmp_path / "out.png").tobytes() == expected.image.tobytes()


def test_makeup_never_overwrites_a_reference(reference, target, tmp_path, capsys):
    mine = shutil.copy(reference, tmp_path / "mine.jpg")
    assert main(list(map(str, ["makeup", reference, target, "--lips-from", mine, "-o", mine]))) == 1
    assert "is the reference for the lips" in capsys.readouterr().err
    assert mine.read_bytes() == reference.read_bytes()


def test_faces_are_listed_and_chosen(model, source, group, tmp_path, capsys):
    assert main(["detect", str(group)]) == 0
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == [list(map(str, (number, *face.box))) for number, face in enumerate(model.detect(group))]

    other, out = source.with_name("e.jpg"), tmp_path / "out.png"
    for arguments, expected in (
        (
            [source, other, "--faces", "0,2", "--strength", 0.5],
            model([source, other], group, faces=[0, 2], strength=0.5),
        ),
        (
            [f"--face=0={source}", f"--face=2={other}", "--regions", "eyes, nose"],
            model({0: source, 2: other}, group, regions=["eyes", "nose"]),
        ),
    ):
        assert swap(*arguments, "-o", out, group, "--device", "cpu") == 0
        assert Image.open(out).tobytes() == expected.image.tobytes()


def test_warnings_are_shown(source, target, tmp_path, capsys):
    Image.open(source).resize((96, 96)).save(tmp_path / "tiny.png")
    assert swap(tmp_path / "tiny.png", target, "-o", tmp_path / "out.png") == 0
    assert capsys.readouterr().err.startswith("Warning: The source (tiny.png) is far smaller")


@pytest.mark.parametrize("arguments", ["a", "a b --pairs c", "a b --face 0=c", "a b --faces left", "a b --colour"])
def test_a_wrong_command_gets_the_usage(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        swap(*arguments.split(), "-o", "out.png")
    assert "usage: rafswap" in capsys.readouterr().err
