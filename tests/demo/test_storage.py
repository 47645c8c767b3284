"""What the demo keeps of its visitors, on disk and in memory, and for how long."""

import os
import sys
import threading
import time
import weakref

import numpy as np
import pytest

from rafswap import OptionError
from rafswap.demo import budget
from rafswap.demo import storage as storage_module
from rafswap.demo.storage import Storage

pytestmark = pytest.mark.slow  # it imports Gradio


@pytest.fixture
def start(tmp_path, monkeypatch):
    started = []

    def start():
        monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
        started.append(Storage())
        return started[-1]

    yield start
    for storage in started:
        storage.close()


def aged(path, seconds):
    path.parent.mkdir(exist_ok=True)
    path.write_text("photo")
    os.utime(path, (time.time() - seconds,) * 2)
    return path


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_the_folder_is_private_and_goes_at_the_end(start, tmp_path):
    storage = start()
    assert storage.folder.stat().st_mode & 0o777 == 0o700 and os.environ["GRADIO_TEMP_DIR"] == str(storage.folder)
    aged(storage.folder / "a/upload.jpg", 0)
    storage.close()
    assert not list(tmp_path.iterdir()) and os.environ["GRADIO_TEMP_DIR"] == str(tmp_path)


def test_a_sweep_goes_by_age_and_spares_the_examples(start):
    storage = start()
    example = aged(storage.folder / "a/example.jpg", 9000)
    storage.keep_present_files()
    old, new = aged(storage.folder / "b/old.jpg", 46 * 60), aged(storage.folder / "b/new.jpg", 44 * 60)
    storage.sweep()
    assert [path.exists() for path in (example, old, new)] == [True, False, True]


def test_the_sweeper_survives_an_error(start, monkeypatch):
    calls, again = [], threading.Event()

    def sweep(_):
        calls.append(1)
        if len(calls) == 1:
            raise RuntimeError("Set changed size during iteration")
        again.set()

    monkeypatch.setattr(Storage, "sweep", sweep)
    monkeypatch.setattr(storage_module, "SWEEP_SECONDS", 0.01)
    start()
    assert again.wait(30)


def test_a_start_clears_what_a_crash_left_and_nothing_else(start, tmp_path):
    crashed, running = start(), start()
    files = [aged(folder / "upload.jpg", 0) for folder in (crashed.folder, running.folder, tmp_path / "another app")]
    crashed.lock.release()  # as the system does for a process that dies
    (crashed.folder / ".lock").touch()
    start()
    assert [file.exists() for file in files] == [False, True, True]


def test_analysed_photos_are_few_and_soon_forgotten(start, monkeypatch):
    storage = start()
    for key in "abc":
        storage.remember(key, key.upper(), 0.5)
    assert [storage.recall(key) for key in "abc"] == [None, "B", "C"]
    monkeypatch.setattr(storage_module, "KEEP_SECONDS", 0.01)
    brief, value = start(), np.zeros(1)
    brief.remember("a", value, 0.1)
    kept = weakref.ref(value)
    del value
    time.sleep(0.02)
    brief.sweep()
    assert kept() is None


def test_large_requests_take_turns_and_small_ones_do_not(tmp_path, target):
    (large := tmp_path / "large.pgm").write_bytes(b"P5 10900 10900 255 ")  # a header alone
    pixels, entered = budget.PixelBudget(), threading.Event()

    def request():
        with pixels.holding(large):
            entered.set()

    with pixels.holding(target), pixels.holding(target):
        (thread := threading.Thread(target=request)).start()
        assert not entered.wait(0.2)
    thread.join(30)
    assert entered.is_set()
    with pytest.raises(OptionError, match="650 megapixels"), pixels.holding(*[large] * 6):
        pass
