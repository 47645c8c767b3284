"""Photograph the demo at work on a group: `python examples/make_screenshot.py docs/demo.jpg`."""

import io
import shutil
import sys

from PIL import Image
from playwright.sync_api import sync_playwright

from rafswap import FSGAN, MakeupTransfer, RAFSwap
from rafswap.demo import build, launch
from rafswap.safeguards.marking import save_marked

address = launch(
    build(RAFSwap.from_pretrained(), MakeupTransfer.from_pretrained(), other=FSGAN.from_pretrained()), block=False
)
with sync_playwright() as playwright:
    flags = ["--disable-background-networking"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(address)
    page.get_by_role("button", name="Example: Group").click()
    page.get_by_text("Done.").wait_for()
    page.wait_for_timeout(500)
    shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
save_marked(shot.crop((0, 0, 1280, 750)), sys.argv[1])
