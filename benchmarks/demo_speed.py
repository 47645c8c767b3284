"""How long a visitor waits for the demo with a 12-megapixel target, measured in a browser on the same computer."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Locator, Page, sync_playwright
from swaps import unit

from rafswap.hub.folders import PACKAGE

EXAMPLES = PACKAGE / "demo/examples"
# From a slider's move until the new picture has been fetched, decoded and shown.
MOVE = """(slider, value) => new Promise((resolve) => {
    const output = slider.getRootNode().querySelector(".output"), began = performance.now();
    const done = () => output.dataset.state === "done" && resolve((performance.now() - began) / 1000);
    new MutationObserver(done).observe(output, {attributes: true});
    slider.value = value;
    for (const name of ["input", "change"]) slider.dispatchEvent(new Event(name, {bubbles: true}));
})"""


def large_photo(file: Path) -> Path:
    """A face that is about two fifths of the photo's height, on a noisy ground."""
    photo = Image.fromarray(np.random.default_rng(0).normal(120, 6, (3000, 4000, 3)).astype(np.uint8))
    photo.paste(Image.open(EXAMPLES / "b.jpg").resize((2400, 2400)), (800, 400))
    photo.save(file, quality=92)
    return file


def edit(page: Page, tab: str, first: Path, target: Path) -> Locator:
    page.get_by_role("tab", name=tab).click()
    editor = page.locator(".editor:visible")
    editor.get_by_role("button", name="Apply makeup" if tab == "Makeup" else "Swap", exact=True).wait_for()
    for number, photo in enumerate((first, target)):
        editor.locator("input[type=file]").nth(number).set_input_files(photo)
    editor.get_by_label("The people shown agreed").check()
    editor.locator(".primary").click()
    editor.get_by_text("Done.").wait_for()
    return editor


def main() -> None:
    command = [sys.executable, "-u", "-m", "rafswap", "demo"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app,
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
    ):
        try:
            target, flags = large_photo(Path(folder, "large.jpg")), ["--disable-background-networking", "--disable-gpu"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
            page.goto(next(line.split()[-1] for line in app.stdout or [] if "http://127.0.0.1" in line))
            for tab, first, name in (("Swap", "a.jpg", "strength"), ("Makeup", "red.jpg", "lips")):
                slider = edit(page, tab, EXAMPLES / first, target).locator(f"[name={name}]")
                seconds = statistics.median(slider.evaluate(MOVE, 0.95 - step / 20) for step in range(7))
                print(f"{tab}: {seconds:.2f} s, {seconds / unit():.1f} units")
        finally:
            app.terminate()


if __name__ == "__main__":
    main()
