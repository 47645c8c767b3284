import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlparse

import httpx
import numpy as np
import pytest
from conftest import ROOT, tiny_paper
from gradio.route_utils import delete_files_created_by_app
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from test_safeguards import SOURCE_TYPE, source_type

from rafswap import RAFSwap
from rafswap.demo import build, launch
from rafswap.demo.inside import attention_html
from rafswap.demo.recent import Recent


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(folder := tmp_path_factory.mktemp("gradio")))
        yield folder


@pytest.fixture(scope="module")
def demo(model, transfer, cache):
    demo = build(model, transfer)
    launch(demo, block=False)
    yield demo
    demo.close()


@pytest.fixture
def client(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")  # the client heeds its argument only together with this
    client = Client(demo.local_url, verbose=False, download_files=tmp_path, analytics_enabled=False)
    yield client
    client.close()


@pytest.fixture
def page(demo):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page()
        page.outside = []
        page.route(
            lambda url: urlparse(url).hostname not in ("127.0.0.1", None),
            lambda route: (page.outside.append(route.request.url), route.abort()),
        )
        page.goto(demo.local_url)
        expect.set_options(timeout=60_000)
        yield page


def call(client, source, target, consent=True):
    return client.predict(handle_file(source), handle_file(target), consent, api_name="/swap")


def test_the_endpoint_returns_marked_and_labelled_files(client, source, target, result):
    raw, mask, blended, (_, after), download = call(client, source, target)
    assert {source_type(path) for path in (raw, mask, blended, after, download)} == {SOURCE_TYPE}
    for path, plain in ((raw, result.raw), (download, result.image)):
        rows, _ = np.nonzero((np.asarray(Image.open(path)) != np.asarray(plain)).any(-1))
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
    delete_files_created_by_app(demo, age=-1)  # what Gradio's timer calls
    assert {path.name for path in cache.rglob("*.*")} <= {path.name for path in source.parent.iterdir()}
    assert sum(demo.delete_cache) < 3600


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_the_app_serves_the_model_named_and_deletes_its_files_when_stopped(
    model, tmp_path, monkeypatch, source, target
):
    RAFSwap(tiny_paper(), model.reader, model.detector).save_pretrained(tmp_path / "paper")
    monkeypatch.setenv("RAFSWAP_MODEL", str(tmp_path / "paper"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    with subprocess.Popen([sys.executable, "-u", ROOT / "app.py"], stdout=subprocess.PIPE, text=True) as app:
        try:
            address = next(line.split()[-1] for line in app.stdout if "http://127.0.0.1" in line)
            monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
            call(Client(address, download_files=False, analytics_enabled=False), source, target)
            assert list(tmp_path.rglob("swap.png"))
            assert Image.open(next(tmp_path.rglob("raw.png"))).size == (128, 128)  # the tiny generator's
        finally:
            app.terminate()
    assert not list(tmp_path.rglob("*.png"))


def test_a_visitor_swaps_and_downloads_in_a_browser(page, source, target):
    for path in (source, target):
        page.locator(".image-container", has_text="Drop Image Here").first.locator("input[type=file]").set_input_files(
            path
        )
        expect(page.locator(f".image-frame img[src$='{path.name}']")).to_be_visible()
    page.get_by_role("button", name="Swap", exact=True).click()
    expect(page.get_by_text("Confirm that the people shown agreed")).to_be_visible()

    page.get_by_label("The people shown agreed").check()
    page.get_by_role("button", name="Swap", exact=True).click()
    for name, count in (("raw", 1), ("mask", 1), ("swap", 2)):
        expect(page.locator(f"img[src$='{name}.png']")).to_have_count(count)
    with page.expect_download() as download:
        page.get_by_text("Download", exact=True).click()
    assert source_type(Path(download.value.path())) == SOURCE_TYPE
    assert page.outside == []

    page.get_by_text("Look inside").click()
    expect(page.locator("img[src$='-regions.png']:visible")).to_have_count(2)
    expect(page.locator(".attention td")).to_have_count(144)

    page.get_by_label("The people shown agreed").uncheck()
    page.get_by_role("button", name="Swap", exact=True).click()
    expect(page.locator("img[src$='swap.png'], img[src$='-regions.png'], .attention")).to_have_count(0)


def test_the_panel_shows_each_layers_mean_with_queries_as_rows():
    attention = np.zeros((2, 4, 12, 12))
    attention[1, 0, 3, 5] = 1
    attention[0, :, 0, 0] = 0.5
    first, second = np.reshape(re.findall(r">(\d+)</td>", attention_html(attention + 1e-6)), (2, 12, 12))
    assert (first[0, 0], second[3, 5], second[5, 3]) == ("50", "25", "0")
    assert "no attention" in attention_html(attention[:0])


def test_an_example_takes_one_click(page):
    page.locator("table tbody tr").first.click()
    expect(page.locator("img[src$='swap.png']").first).to_be_visible()
    expect(page.get_by_label("The people shown agreed")).not_to_be_checked()


@pytest.fixture
def mine(target, tmp_path):
    """A photo that is not one of the examples."""
    Image.open(target).save(tmp_path / "mine.png")
    return tmp_path / "mine.png"


def make_up(client, reference, target, consent=True, **options):
    return client.predict(handle_file(reference), handle_file(target), consent, **options, api_name="/makeup")


def above_the_label(image):
    return np.asarray(image)[: round(0.85 * image.height)]


def test_the_makeup_endpoint_gives_the_marked_result(client, reference, mine, made_up):
    shown, (_, after), download = make_up(client, reference, mine)
    assert {source_type(path) for path in (shown, after, download)} == {SOURCE_TYPE}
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


def test_analysed_photos_are_few_and_soon_forgotten():
    recent = Recent(2, 600)
    for key in "abc":
        recent.put(key, key.upper())
    assert [recent.get(key) for key in "abc"] == [None, "B", "C"]
    brief = Recent(2, 0.5)
    brief.put("a", "A")
    for _, timer, _ in list(brief.kept.values()):
        timer.join()
    assert brief.get("a") is None


def test_a_visitor_tries_a_look_and_moves_a_slider(page, target):
    page.get_by_role("tab", name="Makeup").click()
    page.locator("table:visible tbody tr").first.click()
    shown = page.locator("img[src$='makeup.png']").first
    expect(shown).to_be_visible()
    for name in ("Lips", "Eyes", "Skin"):
        before = shown.get_attribute("src")
        page.get_by_label(f"number input for {name}").fill("0")
        expect(shown).not_to_have_attribute("src", before)
    with page.expect_download() as download:
        page.get_by_text("Download", exact=True).last.click()
    assert np.array_equal(above_the_label(Image.open(download.value.path())), above_the_label(Image.open(target)))
    assert page.outside == []
