"""The demo's endpoints, and how it is served."""

import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import gradio as gr
import httpx
import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from rafswap import RAFSwap
from rafswap.demo import QUEUE
from rafswap.demo.inside import attention_html
from rafswap.demo.storage import KEEP_SECONDS, SWEEP_SECONDS
from rafswap.hub.folders import TOP_LEVEL

pytestmark = pytest.mark.slow


@pytest.fixture
def client(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")  # the client heeds its argument only together with this
    client = Client(demo.local_url, verbose=False, download_files=tmp_path, analytics_enabled=False)
    yield client
    client.close()


def call(client, source, target, consent=True, **options):
    return client.predict(handle_file(source), handle_file(target), consent, **options, api_name="/swap")


def test_the_endpoint_returns_marked_and_labelled_files(client, source, target, result, is_marked, change):
    raw, mask, blended, (_, after), download = call(client, source, target)
    assert all(map(is_marked, (raw, mask, blended, after, download)))
    for path, plain in ((raw, result.raw), (download, result.image)):
        rows, _ = np.nonzero(change(Image.open(path), plain) > 3)
        assert len(rows) > 200 and rows.min() > 0.85 * plain.height  # the label, and nothing else


def test_the_endpoint_needs_consent(client, source, target):
    with pytest.raises(AppError, match="agreed"):
        call(client, source, target, consent=False)


def test_the_endpoint_refuses_nudity(client, source, flagged):
    with pytest.raises(AppError, match=r"target \(flagged.png\).*nudity"):
        call(client, source, flagged)


def test_the_endpoint_names_an_unreadable_file(client, source, tmp_path):
    (tmp_path / "notes.jpg").write_text("not a picture")
    with pytest.raises(AppError, match=r"source \(notes.jpg\)"):
        call(client, tmp_path / "notes.jpg", source)


def test_the_endpoint_reads_only_uploads(client, source, target):
    with pytest.raises(AppError):
        client.predict({"path": str(source)}, {"path": str(target)}, True, api_name="/swap")


def test_it_is_local_and_sends_no_analytics(demo):
    assert demo.server.config.host == "127.0.0.1"
    assert httpx.get(f"{demo.local_url}config").json()["analytics_enabled"] is False


def test_uploads_and_results_are_deleted_within_an_hour(demo, client, cache, source, target, tmp_path):
    call(client, shutil.copy(source, tmp_path / "mine.jpg"), shutil.copy(target, tmp_path / "yours.jpg"))
    assert {"mine.jpg", "swap.png"} <= {path.name for path in cache.rglob("*")}
    demo.storage.sweep(age=-1)
    assert {path.name for path in cache.rglob("[!.]*.*")} <= {path.name for path in source.parent.iterdir()}
    assert SWEEP_SECONDS + KEEP_SECONDS < 3600


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_the_app_serves_the_model_named_and_deletes_its_files_when_stopped(
    model, tmp_path, monkeypatch, source, target, tiny_paper
):
    RAFSwap(tiny_paper(), model.analyzer).save_pretrained(tmp_path / "paper")
    monkeypatch.setenv("RAFSWAP_MODEL", str(tmp_path / "paper"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    with subprocess.Popen([sys.executable, "-u", TOP_LEVEL / "app.py"], stdout=subprocess.PIPE, text=True) as app:
        try:
            address = next(line.split()[-1] for line in app.stdout if "http://127.0.0.1" in line)
            monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
            call(Client(address, download_files=False, analytics_enabled=False), source, target)
            assert list(tmp_path.rglob("swap.png"))
            assert Image.open(next(tmp_path.rglob("raw.png"))).size == (128, 128)  # the tiny generator's
        finally:
            app.terminate()
    assert not list(tmp_path.rglob("*.png"))


def test_the_endpoint_takes_a_method(client, fsgan, source, target, same):
    assert same(call(client, source, target, method="FSGAN")[-1], fsgan(source, target))
    with pytest.raises(AppError, match="Choose RAFSwap or FSGAN"):
        call(client, source, target, method="other")


def test_the_panel_shows_each_layers_mean_with_queries_as_rows():
    attention = np.zeros((2, 4, 12, 12))
    attention[1, 0, 3, 5] = 1
    attention[0, :, 0, 0] = 0.5
    first, second = np.reshape(re.findall(r">(\d+)</td>", attention_html(attention + 1e-6)), (2, 12, 12))
    assert (first[0, 0], second[3, 5], second[5, 3]) == ("50", "25", "0")
    assert "no attention" in attention_html(attention[:0])


def make_up(client, reference, target, consent=True, **options):
    return client.predict(handle_file(reference), handle_file(target), consent, **options, api_name="/makeup")


def above_the_label(image):
    return np.asarray(image)[: round(0.85 * image.height)]


def test_the_makeup_endpoint_gives_the_marked_result(client, reference, mine, made_up, is_marked):
    shown, (_, after), download = make_up(client, reference, mine)
    assert all(map(is_marked, (shown, after, download)))
    assert np.array_equal(above_the_label(Image.open(download)), above_the_label(made_up.image))
    assert not np.array_equal(Image.open(download), made_up.image)


def test_another_strength_analyses_nothing(client, transfer, reference, mine, monkeypatch):
    other = reference.with_name("teal.jpg")
    expected = transfer({"lips": reference, "eyes": other, "skin": reference}, mine, lips=0.4)
    make_up(client, reference, mine, eyes_reference=handle_file(other))
    monkeypatch.setattr(transfer, "portraits", None)
    shown, *_ = make_up(client, reference, mine, lips=0.4, eyes_reference=handle_file(other))
    assert np.array_equal(above_the_label(Image.open(shown)), above_the_label(expected.image))


def test_the_makeup_endpoint_keeps_the_safeguards(client, reference, target, mine, flagged):
    make_up(client, reference, mine)
    for arguments, options, message in (
        ((reference, mine, False), {}, "agreed"),
        ((reference, target, False), {"lips_reference": handle_file(mine)}, "agreed"),
        ((flagged, target), {}, "nudity"),
        ((reference, mine), {"eyes": 9}, "from 0 to 1.5"),
    ):
        with pytest.raises(AppError, match=message):
            make_up(client, *arguments, **options)


def test_the_endpoints_take_faces_and_several_photos(client, model, transfer, source, reference, group, examples, same):
    other, options = examples / "teal.jpg", {"strength": 0.5, "regions": ["eyes", "nose"]}
    more, each = [handle_file(other)], {"faces": [0, 2], "one_each": True}
    got = call(client, source, group, faces="all", more_sources=[handle_file(reference)], **options)
    assert same(got[-1], model([source, reference], group, faces="all", **options))
    assert same(call(client, source, group, more_sources=more, **each)[-1], model({0: source, 2: other}, group))
    assert same(
        make_up(client, reference, group, more_references=more, **each)[-1], transfer({0: reference, 2: other}, group)
    )
    with pytest.raises(AppError, match="another person"):
        call(client, source, group, more_sources=[handle_file(examples / "d.jpg")])
    with pytest.raises(AppError, match="as many faces"):
        call(client, source, group, **each)
    with pytest.raises(AppError, match="agreed"):
        make_up(client, reference, source, False, more_references=[handle_file(group)])


def test_a_phones_photo_comes_back_upright_and_without_its_place(
    client, source, target, result, tmp_path, change, same
):
    exif = Image.Exif()
    exif[0x0112], exif.get_ifd(0x8825)[2] = 6, (52.0, 5.0, 0.0)
    Image.open(target).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "写真 1.PNG", exif=exif)
    *_, (before, _), download = call(client, source, tmp_path / "写真 1.PNG")
    assert same(download, result) and change(Image.open(before), Image.open(target)).mean() < 3
    assert not Image.open(download).getexif() and not Image.open(before).getexif()


def test_twenty_visitors_at_once_each_get_their_own_result(demo, client, model, transfer, tmp_path, examples, same):
    pairs = [(examples / f"{a}.jpg", examples / f"{b}.jpg") for a, b in permutations("abcde", 2)]
    together = threading.Barrier(20)

    def visit(number):
        (folder := tmp_path / str(number)).mkdir()
        mine = Client(demo.local_url, verbose=False, download_files=folder, analytics_enabled=False)
        files = [
            shutil.copy(photo, folder / name) for photo, name in zip(pairs[number], ("s.jpg", "t.jpg"), strict=True)
        ]
        together.wait(120)
        return (make_up if number % 4 == 0 else call)(mine, *files)[-1]

    with ThreadPoolExecutor(20) as pool:
        for number, got in enumerate(pool.map(visit, range(20))):
            assert same(got, (transfer if number % 4 == 0 else model)(*pairs[number]))


def test_the_queue_is_bounded(demo, monkeypatch):
    go_on, number = threading.Event(), next(number for number, it in demo.fns.items() if it.api_name == "swap")

    def busy(*_):
        go_on.wait(60)
        raise gr.Error("Done.", print_exception=False)

    monkeypatch.setattr(demo.fns[number], "fn", busy)
    request = {"fn_index": number, "data": [None] * len(demo.fns[number].inputs), "session_hash": "crowd"}
    with httpx.Client(base_url=f"{demo.local_url}gradio_api/queue") as http:
        answers = [http.post("join", json=request).status_code for _ in range(QUEUE + 10)]
        go_on.set()
        http.get("data", params={"session_hash": "crowd"}, timeout=60)  # until all are through
    assert set(answers[:QUEUE]) == {200} and answers[-1] == 503


def test_an_upload_that_breaks_off_is_swept(demo):
    head = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a.jpg"\r\n\r\n'
    request = b"POST /gradio_api/upload HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n"
    request += b"Content-Type: multipart/form-data; boundary=x\r\n\r\n"
    with socket.create_connection(("127.0.0.1", demo.server_port)) as connection:
        connection.sendall(request + head + bytes(200_000))
        deadline = time.monotonic() + 30
        while (
            not (left := [path for path in demo.storage.folder.glob("tmp*") if path.is_file()])
            and time.monotonic() < deadline
        ):
            time.sleep(0.02)
    demo.storage.sweep(age=-1)
    assert left and not left[0].exists()


def test_the_video_endpoint_needs_consent_and_keeps_its_limit(client, mine, target, make_clip, frames_of):
    def edit(clip, consent=True, **options):
        return client.predict(
            handle_file(mine), handle_file(clip), consent, **{"faces": ""} | options, api_name="/video"
        )

    frames = [Image.open(target).reduce(2)] * 3
    assert len(frames_of(edit(make_clip(frames), method="FSGAN", faces="0")[0])) == 3
    with pytest.raises(AppError, match="agreed"):
        edit(make_clip(frames), False)
    with pytest.raises(AppError, match="up to 30 seconds"):
        edit(make_clip(frames, times=[0, 20, 40]))


def test_a_colour_that_is_a_path_is_refused(client, reference, target):
    with pytest.raises(AppError, match="no colour"):
        client.predict(None, handle_file(target), True, lips_colour=str(reference), api_name="/makeup")
