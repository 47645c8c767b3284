import shutil
import subprocess
import sys

import pytest
from PIL import Image

from rafswap import RAFSwap
from rafswap.cli import main
from rafswap.safeguards.marking import packet


def swap(*arguments):
    return main(["swap", *map(str, arguments)])


@pytest.mark.slow
def test_swap_writes_the_result_without_loading_the_demo_or_training(source, target, result, tmp_path, holds):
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
    assert all(line.startswith("import time") for line in run.stderr.splitlines())
    assert "rafswap.training" not in run.stderr and "rafswap.demo" not in run.stderr
    assert holds(tmp_path / "out.png", result)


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


def test_makeup_takes_strengths_and_references(transfer, reference, target, tmp_path, holds):
    other = reference.with_name("teal.jpg")
    options = ["-o", tmp_path / "out.png", "--lips", 0.5, "--skin", 0, "--eyes-from", other, "--device", "cpu"]
    assert main(list(map(str, ["makeup", reference, target, *options]))) == 0
    expected = transfer({"lips": reference, "eyes": other}, target, lips=0.5)
    assert holds(tmp_path / "out.png", expected)


def test_makeup_never_overwrites_a_reference(reference, target, tmp_path, capsys):
    mine = shutil.copy(reference, tmp_path / "mine.jpg")
    assert main(list(map(str, ["makeup", reference, target, "--lips-from", mine, "-o", mine]))) == 1
    assert "is the reference for the lips" in capsys.readouterr().err
    assert mine.read_bytes() == reference.read_bytes()


@pytest.mark.slow
def test_faces_are_listed_and_chosen(model, source, group, tmp_path, capsys, holds):
    assert main(["detect", str(group)]) == 0
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == [list(map(str, (number, *face.box))) for number, face in enumerate(model.detect(group))]

    other, out = source.with_name("e.jpg"), tmp_path / "out.png"
    again = source.with_name("red.jpg")  # the same person
    for arguments, expected in (
        (
            [source, again, "--faces", "0,2", "--strength", 0.5],
            model([source, again], group, faces=[0, 2], strength=0.5),
        ),
        (
            [f"--face=0={source}", f"--face=2={other}", "--regions", "eyes, nose"],
            model({0: source, 2: other}, group, regions=["eyes", "nose"]),
        ),
    ):
        assert swap(*arguments, "-o", out, group, "--device", "cpu") == 0
        assert holds(out, expected)


def test_warnings_are_shown(source, target, tmp_path, capsys):
    Image.open(source).resize((96, 96)).save(tmp_path / "tiny.png")
    assert swap(tmp_path / "tiny.png", target, "-o", tmp_path / "out.png") == 0
    assert capsys.readouterr().err.startswith("Warning: The source (tiny.png) is far smaller")


@pytest.mark.parametrize("arguments", ["a", "a b --pairs c", "a b --face 0=c", "a b --faces left", "a b --colour"])
def test_a_wrong_command_gets_the_usage(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        swap(*arguments.split(), "-o", "out.png")
    assert "usage: rafswap" in capsys.readouterr().err


def test_only_a_result_is_replaced_without_force(source, target, tmp_path, capsys, is_marked):
    precious, out = shutil.copy(target, tmp_path / "precious.jpg"), tmp_path / "out.jpg"
    Image.open(target).save(foreign := tmp_path / "foreign.jpg", xmp=packet("").replace("<rdf:D", " <rdf:D").encode())
    for kept in (precious, foreign):
        before = kept.read_bytes()
        assert swap(source, "-o", kept, target) == 1 and "--force" in capsys.readouterr().err
        assert kept.read_bytes() == before
    assert swap(source, target, "-o", out) == swap(target, source, "-o", out) == 0
    assert swap(source, precious, "-o", precious, "--force") == 1
    assert swap(source, target, "-o", precious, "--force") == 0 and is_marked(precious)


def test_strangers_are_not_taken_for_photos_of_the_source(source, target, examples, tmp_path, capsys):
    assert swap(source, examples / "d.jpg", target, "-o", tmp_path / "out.png") == 1
    assert "(d.jpg) seems to show another person" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("output", ["file/out.png", "folder.png", "x" * 300 + ".png", "file/results"])
def test_an_output_that_cannot_be_written_is_found_before_the_work(
    source, target, tmp_path, capsys, monkeypatch, output
):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "folder.png/b.png").mkdir(parents=True)
    monkeypatch.setattr(RAFSwap, "__call__", None)
    assert swap(source, target, "-o", tmp_path / output) == 1 and "Could not write" in capsys.readouterr().err


def test_help_imports_no_torch():
    for words in (["--help"], ["swap", "--help"], ["train", "swap", "--help"]):
        run = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "rafswap", *words], capture_output=True, text=True
        )
        assert run.stdout.startswith("usage:") and "torch" not in run.stderr


def test_the_sources_face_can_be_chosen(model, group, target, tmp_path, change):
    assert main(list(map(str, ["swap", group, target, "--source-face", 0, "-o", tmp_path / "a.png"]))) == 0
    assert change(Image.open(tmp_path / "a.png"), model(group, target, source_face=0).image).max() <= 1
