"""Photograph the demo at work on a group: `python examples/make_screenshot.py docs/demo.jpg`."""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from rafswap import FSGAN, MakeupTransfer, RAFSwap
from rafswap.demo import build, launch
from rafswap.demo.page import EXAMPLE_FOLDER
from rafswap.safeguards.marking import save_marked

address = launch(
    build(RAFSwap.from_pretrained(), MakeupTransfer.from_pretrained(), other=FSGAN.from_pretrained()), block=False
)
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    group = Image.new("RGB", (1260, 512))
    for place, name in enumerate("dfb"):
        group.paste(Image.open(EXAMPLE_FOLDER / f"{name}.jpg").crop((46, 0, 466, 512)), (420 * place, 0))
    group.save(target := Path(folder, "group.png"))

    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto(address)
    for photo in (EXAMPLE_FOLDER / "c.jpg", target):
        page.locator(".image-container:visible", has_text="Drop Image").first.locator("input").set_input_files(photo)
        page.locator(f".image-frame img[src$='{photo.name}']").wait_for()
    for number in range(3):
        page.get_by_label(f"Face {number}").set_checked(number < 2)
    page.get_by_label("The people shown agreed").first.check()
    page.get_by_role("button", name="Swap", exact=True).click()
    result = page.locator("img[src$='swap.png']").first
    result.wait_for()
    page.wait_for_timeout(1500)
    shot = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    slider = page.get_by_text("Before and after").first.evaluate("label => label.getBoundingClientRect().top + scrollY")
save_marked(shot.crop((0, 0, shot.width, round(slider) - 6)), sys.argv[1])
