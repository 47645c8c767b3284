import os
import shutil
import socket
import subprocess
import sys

import pytest
from PIL import Image

import rafswap
from rafswap import OptionError, RAFSwap
from rafswap.cli import main
from rafswap.cli.jobs import table_jobs
from rafswap.safeguards import marking

pytestmark = pytest.mark.slow


def run(*arguments):
    return main([*map(str, arguments), "--device", "cpu"])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def folder(tmp_path, examples):
    (folder := tmp_path / "holiday ü").mkdir()
    for name in "bc":
        shutil.copy(examples / f"{name}.jpg", folder)
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("command", ["swap", "makeup"])
def test_a_bad_file_is_reported_and_the_rest_go_on(
    command, source, reference, result, made_up, flagged, folder, out, capsys, is_marked, holds
):
    shutil.copy(flagged, folder)
    shutil.copy(folder / "c.jpg", folder / "c.wrong")
    for name in ("a broken.JPG", "notes.txt", "._b.jpg"):
        (folder / name).write_text("no picture")
    first, expected = (source, result) if command == "swap" else (reference, made_up)
    assert run(command, first, folder, "-o", out) == 1

    printed = capsys.readouterr()
    assert printed.out == "3 written, 0 already done, 2 failed.\n"
    assert "a broken.JPG" in printed.err and "nudity" in printed.err and "5/5" in printed.err
    assert names(out) == ["b.png", "c.jpg.png", "c.wrong.png"]
    assert holds(out / "b.png", expected) and is_marked(out / "b.png")


@pytest.fixture
def tally(folder, out, capsys):
    def tally(*options):
        run("swap", *options, folder, "-o", out)
        return capsys.readouterr().out.strip()

    return tally


@pytest.mark.parametrize("kind", ["png", "jpg", "webp"])
def test_a_rerun_skips_what_is_done_and_keeps_the_result_of_other_photos(source, folder, out, tally, kind, examples):
    options = source, "--format", kind
    assert tally(*options) == "2 written, 0 already done, 0 failed."
    assert tally(*options) == "0 written, 2 already done, 0 failed."
    before = (out / f"c.{kind}").read_bytes()
    shutil.copy(examples / "d.jpg", folder / "c.jpg")
    assert tally(*options) == "0 written, 1 already done, 1 failed."
    assert tally(examples / "e.jpg", *options[1:]) == "0 written, 0 already done, 2 failed."
    assert (out / f"c.{kind}").read_bytes() == before
    assert tally(*options, "--force") == "1 written, 1 already done, 0 failed. 1 replaced."


@pytest.mark.parametrize("what", ["strength", "dtype", "version", "weights", "thresholds"])
def test_a_result_is_not_done_once_its_settings_change(model, source, tally, tmp_path, monkeypatch, what):
    model.save_pretrained(saved := tmp_path / "model")
    assert tally(source, "--model", saved) == "2 written, 0 already done, 0 failed."
    if what == "version":
        monkeypatch.setattr(rafswap, "__version__", "99")
    elif what == "weights":
        other = RAFSwap.from_pretrained(saved)
        other.network.generator.to_image.bias += 0.01
        other.save_pretrained(saved)
    elif what == "thresholds":
        (saved / "thresholds.json").write_text('{"swap": {"jaw_motion": 0.01}}')
    options = {"strength": ["--strength", 0.5], "dtype": ["--dtype", "bfloat16"]}.get(what, [])
    assert tally(source, "--model", saved, *options) == "2 written, 0 already done, 0 failed. 2 replaced."


@pytest.mark.parametrize("kind", ["png", "jpg"])
def test_a_result_that_was_cut_short_is_made_again(source, out, tally, kind):
    tally(source, "--format", kind)
    content = (out / f"c.{kind}").read_bytes()
    (out / f"c.{kind}").write_bytes(content[:-2000])
    assert tally(source, "--format", kind) == "1 written, 1 already done, 0 failed. 1 replaced."
    assert (out / f"c.{kind}").read_bytes() == content


@pytest.mark.parametrize("count", [1, 2])
def test_with_a_folder_as_output_the_files_after_the_source_are_targets(source, folder, out, result, count, holds):
    assert run("swap", source, *sorted(folder.iterdir())[:count], "-o", out) == 0
    assert names(out) == ["b.png", "c.png"][:count] and holds(out / "b.png", result)


def test_a_tables_path_may_start_at_home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    (tmp_path / "pairs.csv").write_text("source,target\n~/a.jpg,~b.jpg")
    (job,) = table_jobs(tmp_path / "pairs.csv", tmp_path, ".png", "source")
    assert job.photos == [tmp_path / "home/a.jpg", tmp_path / "~b.jpg"]


def test_an_interrupted_write_leaves_nothing(source, folder, out, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(marking.os, "fsync", interrupt)
    assert run("swap", source, folder, "-o", out) == 130
    assert names(out) == []


def test_inputs_and_other_files_are_never_overwritten(source, folder, out, capsys):
    assert run("swap", source, folder, "-o", folder) == 1 and names(folder) == ["b.jpg", "c.jpg"]
    assert run("swap", source, folder, "-o", out) == 0
    Image.open(source).save(out / "c.png")
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert run("swap", out / "b.png", folder, "-o", out) == 1
    errors = capsys.readouterr().err
    assert "b.png is an input" in errors and "c.png exists and is not a result" in errors
    assert before == {path: path.read_bytes() for path in out.iterdir()}


def test_a_bad_source_or_option_stops_at_once(source, folder, out, capsys):
    for arguments in (["missing.jpg"], [source, "--strength", 2], [source, "--regions", "ears"]):
        assert run("swap", *arguments, folder, "-o", out) == 1
        assert len(capsys.readouterr().err.splitlines()) == 1


def test_pairs_come_from_a_table_and_each_source_is_read_once(source, folder, out, result, monkeypatch, capsys, holds):
    encode, encoded = RAFSwap.encode, []
    monkeypatch.setattr(RAFSwap, "encode", lambda model, face: encoded.append(1) or encode(model, face))
    rows = [
        "note,target,source,name",
        f"x,b.jpg,{source},first v1.2",
        f"y,c.jpg,{source}",
        f"z,c.jpg,{source},../escape",
    ]
    (folder / "pairs.csv").write_text("\n".join(rows))
    assert run("swap", "--pairs", folder / "pairs.csv", "-o", out) == 1
    assert names(out) == ["a_c.png", "first v1.2.png"] and len(encoded) == 1
    assert holds(out / "first v1.2.png", result)
    assert "Line 4 of pairs.csv has the name '../escape'" in capsys.readouterr().err and not list(
        out.parent.glob("esc*")
    )


def jobs_of(content, folder):
    (folder / "pairs.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    jobs = table_jobs(folder / "pairs.csv", folder, ".png", "reference")
    return [job.fault or (job.source.name, job.target.name, job.output.name) for job in jobs]


@pytest.mark.parametrize(
    "content",
    [
        "source,target\nä 1.jpg,b.jpg\n",
        "\ufeffSource,Target,Name\r\n\r\nä 1.jpg,b.jpg,\r\n,,\r\n",
        '"reference";"target"\n"ä 1.jpg";"b.jpg"',
        "sep=|\r\nsource|target\r\nä 1.jpg|b.jpg",
        '\ufeff"sep=;"\nsource;target\nä 1.jpg;b.jpg',
        "\ntarget\tsource\rb.jpg \t ä 1.jpg",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, content):
    assert jobs_of(content, tmp_path) == [("ä 1.jpg", "b.jpg", "ä 1_b.png")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "first row"),
        ("a.jpg,b.jpg", "first row"),
        ("source,target", "no pairs"),
        ("source".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, content, cause):
    with pytest.raises(OptionError, match=cause):
        jobs_of(content, tmp_path)


def test_no_row_takes_anothers_name(tmp_path):
    first, second, third, fourth = jobs_of("source,target,name\na,x/b\na,y/b\na,c,A_B\na,,d", tmp_path)
    assert (first[2], second[2]) == ("a_b.png", "a_b_3.png")
    assert "another result is named A_B.png" in third and "Line 5" in fourth


def test_two_launched_processes_share_the_work(source, folder, out, result, examples):
    (folder / "a.jpg").write_text("no picture")
    shutil.copy(examples / "d.jpg", folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["accelerate.commands.launch", "--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1"]
    command = [sys.executable, "-m", *launch, "--main_process_port", port, "-m", "rafswap", "swap", source, folder]
    done = subprocess.run(
        list(map(str, [*command, "-o", out, "--device", "cpu"])),
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    assert done.returncode != 0 and done.stdout.count("3 written, 0 already done, 1 failed.") == 1
    assert "2/2" in done.stderr and "4/4" not in done.stderr
    assert names(out) == ["b.png", "c.png", "d.png"]
