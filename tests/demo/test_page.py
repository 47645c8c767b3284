"""The page, in a browser. What it shows and downloads always belongs to the inputs on screen."""

import os
import re
import shutil
import sys
import threading
from io import BytesIO
from urllib.parse import urlparse

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from rafswap.demo import backend

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=flags
        )


class Visitor:
    def __init__(self, page):
        self.page, self.outside = page, []
        self.editor = page.locator(".editor:visible")
        self.status, self.result = self.editor.locator(".status"), self.editor.get_by_alt_text("Blended result")
        self.consent = self.editor.get_by_label("The people shown agreed")

    def button(self, name):
        return self.editor.get_by_role("button", name=name, exact=True)

    def open(self, tab):
        self.page.get_by_role("tab", name=tab).click()
        expect(self.button("Apply makeup" if tab == "Makeup" else "Swap")).to_be_visible()

    def add(self, label, file):
        self.editor.get_by_label(f"{label}: choose a photo").set_input_files(file)

    def swap(self, source, target):
        self.add("Source", source)
        self.add("Target", target)
        self.consent.check()
        self.button("Swap").click()

    def shown(self):
        expect(self.status).to_have_text("Done.")
        return Image.open(BytesIO(httpx.get(self.result.get_attribute("src")).content))

    def download(self, kind="PNG"):
        with self.page.expect_download() as download:
            self.button(f"Download {kind}").click()
        return download.value.path()

    def expect_nothing(self):
        expect(self.result).to_be_hidden()
        expect(self.button("Download")).to_be_disabled()


@pytest.fixture
def visitor(browser, demo):
    demo.storage.cache.clear()
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    visitor = Visitor(page)
    page.route(
        lambda url: urlparse(url).hostname not in ("127.0.0.1", None),
        lambda route: (visitor.outside.append(route.request.url), route.abort()),
    )
    page.on("dialog", lambda dialog: visitor.outside.append(dialog.message))
    page.goto(demo.local_url)
    yield visitor
    page.close()
    assert visitor.outside == []


@pytest.fixture
def slow(monkeypatch):
    """Make a function wait until the test lets it go on."""
    begun, go_on = threading.Event(), threading.Event()

    def slow(owner, name, visitor):
        work = getattr(owner, name)

        def waiting(*args, **kwargs):
            begun.set()
            assert go_on.wait(60)
            return work(*args, **kwargs)

        def wait_until_begun():
            for _ in range(1200):
                if begun.is_set():
                    return
                visitor.page.wait_for_timeout(50)
            raise TimeoutError(name)

        monkeypatch.setattr(owner, name, waiting)
        return wait_until_begun, go_on.set

    yield slow
    go_on.set()


@pytest.fixture
def alike(change):
    """For a preview, which is a JPEG."""
    return lambda shown, expected: change(shown, expected.image)[: round(0.85 * shown.height)].mean() < 2


def test_an_example_takes_one_click_and_fits_the_first_screen(visitor, result, alike, is_marked):
    visitor.expect_nothing()
    visitor.button("Example: Portrait").click()
    assert alike(visitor.shown(), result)
    for name in ("Raw output", "Mask", "Blended result"):
        picture = visitor.editor.get_by_alt_text(name)
        expect(picture).to_be_in_viewport(ratio=1)
        assert is_marked(BytesIO(httpx.get(picture.get_attribute("src")).content))
    expect(visitor.consent).not_to_be_checked()
    visitor.button("Swap").click()
    assert alike(visitor.shown(), result)
    with Image.open(file := visitor.download("JPEG")) as image:
        assert image.format == "JPEG" and is_marked(file)


def test_on_a_phone_the_result_comes_into_view_and_all_is_large_enough_to_touch(visitor):
    visitor.page.set_viewport_size({"width": 375, "height": 667})
    visitor.editor.get_by_text("Strength, regions").click()
    visitor.button("Example: Group").click()
    visitor.shown()
    expect(visitor.result).to_be_in_viewport(ratio=1)
    assert visitor.page.evaluate("document.documentElement.scrollWidth") <= 375
    sizes = [one.bounding_box() for one in visitor.editor.locator(":is(button, input, select, summary):visible").all()]
    assert len(sizes) > 20 and min(min(size["width"], size["height"]) for size in sizes) >= 24


def test_consent_is_needed_and_does_not_outlast_its_photos(visitor, source, mine, result, same, is_marked):
    visitor.add("Source", source)
    visitor.add("Target", mine)
    visitor.button("Swap").click()
    expect(visitor.status).to_contain_text("Confirm that the people shown agreed")
    visitor.consent.check()
    file = visitor.download()
    assert same(file, result) and is_marked(file)
    expect(visitor.button("Download JPEG")).to_have_count(0)

    visitor.consent.uncheck()
    visitor.expect_nothing()
    visitor.consent.check()
    visitor.shown()
    visitor.add("Source", mine)
    expect(visitor.consent).not_to_be_checked()
    visitor.expect_nothing()


def test_a_later_example_wins_over_a_slow_run(visitor, model, examples, slow, alike, same):
    expected = model(examples / "d.jpg", examples / "turned.jpg")
    wait_until_begun, go_on = slow(model, "swap_face", visitor)
    visitor.button("Example: Portrait").click()
    wait_until_begun()
    visitor.result.evaluate("""picture => {
        window.sources = new Set();
        new MutationObserver(() => picture.src && sources.add(picture.src)).observe(picture, {attributes: true});
    }""")
    visitor.button("Example: Skin tones").click()
    visitor.button("Example: Turned head").click()
    go_on()
    assert alike(visitor.shown(), expected) and same(visitor.download(), expected)
    assert visitor.page.evaluate("sources.size") == 1


def test_a_photo_that_is_removed_during_a_run_gets_no_result(visitor, model, slow):
    wait_until_begun, go_on = slow(model, "swap_face", visitor)
    visitor.button("Example: Portrait").click()
    wait_until_begun()
    visitor.button("Remove: Target").click()
    visitor.button("Swap").click()
    go_on()
    expect(visitor.status).to_have_text("Add the target photo first.")
    visitor.expect_nothing()


def test_other_settings_give_their_own_result_and_explanation(visitor, fsgan, source, target, slow, same):
    expected = fsgan(source, target, strength=0.5)
    visitor.button("Example: Portrait").click()
    visitor.editor.get_by_text("Look inside").click()
    expect(visitor.editor.locator(".attention td")).to_have_count(144)
    wait_until_begun, go_on = slow(fsgan, "swap_face", visitor)
    visitor.editor.get_by_label("FSGAN").check()
    wait_until_begun()
    expect(visitor.button("Download PNG")).to_be_disabled()
    visitor.editor.get_by_text("Strength, regions").click()
    visitor.editor.get_by_label("Strength").fill("0.5")
    go_on()
    assert same(visitor.download(), expected)
    expect(visitor.editor.get_by_alt_text(re.compile(r"G[srcb]: "))).to_have_count(4)
    expect(visitor.editor.get_by_text("FRA reads")).to_have_count(0)

    for box in visitor.editor.locator("[name=regions]").all():
        box.uncheck()
    expect(visitor.status).to_have_text("Tick at least one region.")


def test_sliders_that_move_during_the_makeup_count_and_need_no_network(
    visitor, transfer, reference, target, slow, same, monkeypatch
):
    expected = transfer(reference, target, lips=0.4)
    visitor.open("Makeup")
    wait_until_begun, go_on = slow(transfer, "fit_face", visitor)
    visitor.button("Example: Red lips").click()
    wait_until_begun()
    visitor.editor.get_by_role("slider", name="Lips").fill("0.4")
    go_on()
    assert same(visitor.download(), expected)
    monkeypatch.setattr(transfer, "fit_faces", None)
    visitor.editor.get_by_role("slider", name="Eyes").fill("0")
    assert same(visitor.download(), expected.adjust(eyes=0))


def test_a_makeup_example_drops_the_earlier_references_and_a_tab_keeps_its_result(visitor, examples, made_up, same):
    visitor.button("Example: Portrait").click()
    visitor.shown()
    visitor.open("Makeup")
    visitor.editor.get_by_text("More references").click()
    visitor.add("Reference for the lips", examples / "violet.jpg")
    visitor.add("Reference 2", examples / "teal.jpg")
    visitor.button("Example: Red lips").click()
    assert same(visitor.download(), made_up)
    visitor.open("Swap")
    expect(visitor.result).to_be_visible()


def test_an_iphones_photo_is_taken_and_does_not_come_back_over_its_successor(visitor, group, mine, slow, tmp_path):
    Image.open(group).save(tmp_path / "party.heic", quality=95)
    heic = {"name": "IMG_0002.HEIC", "mimeType": "", "buffer": (tmp_path / "party.heic").read_bytes()}
    wait_until_begun, go_on = slow(backend, "screened", visitor)
    visitor.add("Target", heic)
    wait_until_begun()
    visitor.add("Target", mine)
    go_on()
    picture = visitor.editor.get_by_alt_text("Target", exact=True)
    expect(picture).to_have_js_property("naturalWidth", 512)
    expect(visitor.button("Face 0")).to_have_count(0)
    visitor.add("Target", heic)
    expect(picture).to_have_js_property("naturalWidth", 900)
    expect(visitor.button("Face 1")).to_have_attribute("aria-pressed", "true")


def test_faces_are_chosen_by_a_click_and_each_gets_its_own_source(
    visitor, model, source, group, change, within, monkeypatch
):
    found, reads, read = model.detect(group), [], backend.read_photo
    monkeypatch.setattr(backend, "read_photo", lambda *args: reads.append(args) or read(*args))
    visitor.swap(group, group)
    visitor.shown()
    visitor.button("All").click()
    expect(visitor.editor.locator(".gets label")).to_have_count(3)
    outlines = visitor.editor.locator("[data-key=target] .view span")
    for number in (1, 2):
        outlines.nth(number).click()
    visitor.editor.get_by_role("group", name="Source: the face to take").get_by_label("Face 2").click()
    expected = model(group, group, faces=[0], source_face=2)
    swapped = Image.open(visitor.download())
    assert [bool(within(change(swapped, Image.open(group)), face.box).any()) for face in found] == [True, False, False]
    assert within(change(swapped, expected.image), found[0].box).mean() < 3

    visitor.editor.get_by_text("Strength, regions").click()
    visitor.add("Source 2", source)
    visitor.consent.check()
    visitor.button("Swap").click()
    expect(visitor.status).to_have_text(re.compile(r"another person.*Give each face a source of its own"))
    visitor.editor.get_by_label("Face 0 gets").select_option("Source 2")
    expected = model(source, group, faces=[0])
    assert within(change(Image.open(visitor.download()), expected.image), found[0].box).mean() < 3
    assert len(reads) == 3


def test_a_swap_is_made_and_compared_by_keyboard(visitor):
    def tab_to(field):
        for _ in range(40):
            visitor.page.keyboard.press("Tab")
            if field.evaluate("node => node.matches(':focus')"):
                return
        raise AssertionError(f"{field} is out of the keyboard's reach")

    tab_to(visitor.button("Example: Group"))
    visitor.page.keyboard.press("Enter")
    before = np.asarray(visitor.shown())
    tab_to(visitor.editor.get_by_label("Show the original"))
    visitor.page.keyboard.press("End")
    expect(visitor.editor.get_by_alt_text("before the edit")).to_have_css("clip-path", re.compile(r"inset\(0px 0% "))
    tab_to(visitor.button("Face 0"))
    visitor.page.keyboard.press("Space")
    expect(visitor.button("Face 0")).to_be_focused()
    assert not np.array_equal(visitor.shown(), before)


def test_a_warning_is_shown_and_an_expired_upload_is_explained(visitor, demo, reference, mine, tmp_path):
    Image.open(reference).resize((80, 80)).save(tmp_path / "tiny.png")
    visitor.swap(tmp_path / "tiny.png", mine)
    expect(visitor.editor.get_by_text("(tiny.png) is far smaller than")).to_be_visible()
    demo.storage.sweep(age=-1)
    visitor.button("Download PNG").click()
    expect(visitor.status).to_have_text(re.compile(r"The source photo has expired[^/]*Add it again\.$"))
    visitor.button("Example: Portrait").click()
    visitor.shown()


def test_a_refused_photo_is_neither_shown_nor_edited(visitor, source, flagged):
    visitor.swap(source, flagged)
    expect(visitor.status).to_contain_text("nudity")
    expect(visitor.editor.get_by_alt_text("Target", exact=True)).to_be_hidden()
    visitor.expect_nothing()


def test_after_a_fault_of_the_server_the_page_goes_on(visitor, model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model, "swap_face", None)
        visitor.button("Example: Portrait").click()
        expect(visitor.status).to_contain_text("Try again")
    visitor.button("Swap").click()
    visitor.shown()


@pytest.mark.skipif(sys.platform == "win32", reason="no such file name")
def test_a_files_name_stays_text(visitor, source, tmp_path):
    (odd := tmp_path / "<img src=x onerror=alert(1)>*a*&amp;.jpg").write_text("no picture")
    visitor.swap(odd, source)
    expect(visitor.status).to_have_text(re.compile("Could not read the source .*onerror.*Choose another file"))
    assert visitor.page.locator("img[src=x]").count() == 0


def test_a_colour_needs_no_reference_and_follows_its_picker(visitor, transfer, mine, same):
    visitor.open("Makeup")
    visitor.add("Target", mine)
    visitor.editor.get_by_label("Colour of the lipstick").fill("#602080")
    visitor.consent.check()
    visitor.button("Apply makeup").click()
    visitor.shown()
    visitor.editor.get_by_label("gloss").check()
    visitor.shown()
    assert same(visitor.download(), transfer({"lips": "#602080"}, mine, finish="gloss"))


def test_the_video_tab_edits_its_example_and_can_be_cancelled(visitor, demo):
    page = visitor.page
    page.get_by_role("tab", name="Video").click()
    page.get_by_role("button", name="Example", exact=True).click()
    expect(page.get_by_label("clip.mp4")).to_be_visible()
    page.get_by_role("button", name="Edit video").click()
    expect(page.get_by_text(re.compile("Editing"))).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text(re.compile("Editing"))).to_be_hidden()
    page.wait_for_timeout(1500)  # for the cancelling to reach the server, or it would stop the next job
    page.get_by_role("button", name="Edit video").click()
    expect(page.locator("video:visible")).to_have_count(1)
    assert len(list(demo.storage.folder.rglob("edited.mp4"))) == 1 and not list(demo.storage.folder.glob("video-*"))
    page.get_by_label("FSGAN").filter(visible=True).check()
    expect(page.locator("video:visible")).to_have_count(0)


def test_the_verify_tab_answers_without_consent(visitor, result, mine, tmp_path):
    visitor.page.get_by_role("tab", name="Verify").click()
    panel = visitor.page.get_by_role("tabpanel").filter(visible=True)
    panel.locator("input[type=file]").set_input_files(result.save(tmp_path / "found.jpg"))
    expect(panel.get_by_label("Finding")).to_have_value(re.compile("found.jpg: Edited: RAFSwap's watermark"))
