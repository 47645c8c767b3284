"""The Hub, through its own client and a local stand-in, and Spaces."""

import multiprocessing
import os
import re
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from huggingface_hub import SpaceCard
from local_hub import TOKEN, LocalHub
from PIL import Image

from rafswap import MakeupTransfer, ModelError, RAFSwap
from rafswap.cli import main
from rafswap.hub import folders
from rafswap.hub.folders import PACKAGE, TOP_LEVEL

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with LocalHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("huggingface")


@contextmanager
def client_process(server, home, **variables):
    """Runs functions in a process of their own, since huggingface_hub reads its variables when it is imported."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
                patch.delenv(name)
            for name, value in {"HF_ENDPOINT": server.url, "HF_HOME": home, "NO_PROXY": "*", **variables}.items():
                patch.setenv(name, str(value))
            pool.submit(int).result()
        yield lambda work, *args, **options: pool.submit(work, *args, **options).result()


@pytest.fixture(scope="module")
def remote(server, home):
    with client_process(server, home, HF_TOKEN=TOKEN) as remote:
        yield remote


def push(kind, name, card=None, **options):
    model = kind.from_pretrained(device="cpu")
    model.card = card or model.card
    return model.push_to_hub(name, **options)


def card_of(name, **options):
    return MakeupTransfer.from_pretrained(name, device="cpu", **options).card


def edit_with(kind, name, *photos):
    return kind.from_pretrained(name, device="cpu")(*photos).image.tobytes()


def test_a_pushed_model_loads_by_its_id(target, remote, server, source, result, reference, made_up):
    for kind, name, first, expected in (
        (RAFSwap, "lite", source, result),
        (MakeupTransfer, "makeup", reference, made_up),
    ):
        assert remote(push, kind, name).startswith(f"{server.url}/me/{name}/commit/")
        assert remote(edit_with, kind, f"me/{name}", first, target) == expected.image.tobytes()
    with pytest.raises(ModelError, match="me/lite holds a RAFSwap model"):
        remote(push, MakeupTransfer, "me/lite")


def test_revisions_the_cache_and_offline_mode(remote, server, home):
    first = remote(push, MakeupTransfer, "me/looks", b"first").split("/")[-1]
    repo = server.repos["model", "me/looks"]
    repo.refs["v1"] = first
    server.commit(repo, server.files("me/looks") | {"README.md": b"edited", "extra/model.pkl": b"never wanted"})
    remote(push, MakeupTransfer, "me/looks", b"second")
    assert [remote(card_of, "me/looks", revision=name) for name in (None, "v1", first)] == [
        b"edited",
        b"first",
        b"first",
    ]
    assert "extra/model.pkl" not in server.downloads

    server.downloads.clear()
    assert remote(card_of, "me/looks") == remote(card_of, "me/looks", local_files_only=True) == b"edited"
    with client_process(server, home, HF_HUB_OFFLINE=1) as offline:
        server.commit(repo, server.files("me/looks") | {"README.md": b"newer"})
        assert offline(card_of, "me/looks") == b"edited" and offline(card_of, "me/looks", revision="v1") == b"first"
        with pytest.raises(ModelError, match=r"me/unseen.*cache"):
            offline(card_of, "me/unseen")
    assert server.downloads == []


def test_what_is_missing_or_not_allowed_is_named(remote, tmp_path):
    remote(push, MakeupTransfer, "me/secret", private=True)
    for name, options in (("me/missing", {}), ("me/secret", {"revision": "v9"}), ("me/secret", {"token": "hf_other"})):
        with pytest.raises(ModelError, match=name):
            remote(card_of, name, cache_dir=tmp_path, **options)
    assert remote(card_of, "me/secret")
    with pytest.raises(ModelError, match="write access"):
        remote(push, MakeupTransfer, "me/other", token="hf_other")


def test_a_private_push_never_lands_in_a_public_repository(remote, server):
    remote(push, MakeupTransfer, "me/open")
    with pytest.raises(ModelError, match="is public"):
        remote(push, MakeupTransfer, "me/open", private=True)
    assert len(server.repos["model", "me/open"].commits) == 2


def test_a_cut_off_download_is_an_error_and_the_next_try_mends_it(remote, server, tmp_path):
    remote(push, MakeupTransfer, "me/flaky", b"card")
    server.cut_off = f"makeup/{folders.WEIGHTS}"
    for options in ({}, {"local_files_only": True}):
        with pytest.raises(ModelError, match=r"me/flaky|missing or damaged"):
            remote(card_of, "me/flaky", cache_dir=tmp_path, **options)
    server.cut_off = None
    assert remote(card_of, "me/flaky", cache_dir=tmp_path) == b"card"


def test_the_repository_is_a_space():
    card, deployed = (
        SpaceCard(file.read_text("utf-8")).data for file in (TOP_LEVEL / "README.md", PACKAGE / "hub/space_card.md")
    )
    assert card.to_dict() == deployed.to_dict()
    assert (card.sdk, card.app_file) == ("gradio", "app.py") and card.python_version in ("3.10", "3.12")
    assert re.findall(r"^ *(?:import|from) (\w+)", (TOP_LEVEL / "app.py").read_text(), re.M)[0] == "spaces"
    requirements = (TOP_LEVEL / "requirements.txt").read_text()
    assert not re.search(r"^spaces\b", requirements, re.M) and f"gradio>={card.sdk_version[:-2]}," in requirements


def test_deploy_replaces_its_own_files_and_no_other_app(remote, server):
    assert remote(main, ["deploy", "me/again", "--private"]) == 0
    repo, files = server.repos["space", "me/again"], server.files("me/again", "space")
    server.commit(repo, files | {"rafswap/gone.py": b"", "notes.md": b"mine"})
    assert remote(main, ["deploy", "me/again"]) == 0
    assert server.files("me/again", "space") == files | {"notes.md": b"mine"} and repo.private

    server.commit(repo, {"app.py": b"another app"})
    assert remote(main, ["deploy", "me/again"]) == 1
    assert server.files("me/again", "space") == {"app.py": b"another app"}


@pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU forks")
def test_a_deployed_space_runs_under_zerogpu(
    remote, server, tmp_path, source, group, reference, result, target, monkeypatch, change, make_clip
):
    assert remote(main, ["deploy", "me/demo"]) == 0
    assert server.repos["space", "me/demo"].options.items() >= {"sdk": "gradio", "hardware": "zero-a10g"}.items()
    for name, content in server.files("me/demo", "space").items():
        assert len(content) < 10**7 and not re.search("training|tests|pycache", name)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)

    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    command = [sys.executable, "-u", Path(__file__).with_name("zero_gpu.py")]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = next(line.split()[-1] for line in app.stdout if "Running on local" in line)
            client = Client(address, download_files=tmp_path / "got", analytics_enabled=False)
            swapped = client.predict(handle_file(source), handle_file(target), True, api_name="/swap")[-1]
            assert change(Image.open(swapped), result.image)[:470].max() <= 1
            assert client.predict(handle_file(reference), handle_file(group), True, faces="all", api_name="/makeup")
            clip = handle_file(make_clip([Image.open(target).reduce(2)] * 3))
            assert client.predict(handle_file(source), clip, True, faces="", api_name="/video")[0]
            assert "Edited" in client.predict(handle_file(swapped), api_name="/verify")
            with pytest.raises(AppError, match="no face 5"):
                client.predict(handle_file(source), handle_file(group), True, faces=[5], api_name="/swap")
        finally:
            app.terminate()
        assert re.findall(r"asked for (\d+) s", app.stdout.read()) == ["6", "7", "7", "6"]


def run_script(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True)


def test_the_fine_tuning_example_publishes_privately(remote, server, examples, tmp_path):
    remote(
        run_script,
        TOP_LEVEL / "examples/fine_tune.py",
        examples,
        "-o",
        tmp_path,
        "--steps",
        "1",
        "--publish",
        "me/tuned",
    )
    assert (
        server.repos["model", "me/tuned"].private and b"fine-tuned for 1 steps" in server.files("me/tuned")["README.md"]
    )


def test_a_subfolder_is_fetched_alone_and_a_download_can_be_forced(remote, server):
    remote(push, MakeupTransfer, "me/many", b"top")
    files = server.files("me/many")
    server.commit(
        server.repos["model", "me/many"],
        files | {f"v2/{name}": it for name, it in files.items()} | {"v2/README.md": b"inner"},
    )
    server.downloads.clear()
    assert remote(card_of, "me/many", subfolder="v2") == b"inner"
    assert all(name.startswith("v2/") for name in server.downloads)
    for force in (False, True):
        server.downloads.clear()
        remote(card_of, "me/many", subfolder="v2", force_download=force)
        assert ("v2/README.md" in server.downloads) is force


def serve_once(name, *photos):
    os.environ |= {"RAFSWAP_MODEL": name, "GRADIO_ANALYTICS_ENABLED": "False"}
    app = runpy.run_path(str(TOP_LEVEL / "app.py"))
    try:
        client = Client(app["launch"](app["demo"], block=False), download_files=photos[-1], verbose=False)
        return client.predict(*map(handle_file, photos[:2]), True, api_name="/swap")[-1], app["swapper"].card
    finally:
        app["demo"].close()
        app["demo"].storage.close()


def test_the_bundled_model_is_published_and_then_served_from_the_hub(
    server, home, source, target, result, tmp_path, change
):
    with client_process(server, home, HF_TOKEN=TOKEN) as remote:
        remote(push, RAFSwap, "me/served", b"from the Hub")
        swapped, card = remote(serve_once, "me/served", source, target, tmp_path)
    assert card == b"from the Hub" and change(Image.open(swapped), result.image)[:470].max() <= 1
