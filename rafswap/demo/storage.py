"""Where the demo keeps visitors' photos, and how they are deleted.

Gradio's own sweeper knows only finished uploads, shares its folder with other apps, and dies of its first error.
"""

import atexit
import logging
import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachetools import TTLCache
from filelock import FileLock
from gradio.utils import get_upload_folder

SWEEP_SECONDS, KEEP_SECONDS = 5 * 60, 45 * 60  # together, under an hour
PREFIX, LOCK = "rafswap-demo-", ".lock"
VARIABLE = "GRADIO_TEMP_DIR"


def clear_abandoned(parent: Path) -> None:
    """Delete the folders of demos that crashed. A running demo holds its lock, which the system frees when it dies."""
    for lock in parent.glob(f"{PREFIX}*/{LOCK}"):
        with suppress(OSError):  # it is in use, or another user's
            if not (lock.is_symlink() or lock.parent.is_symlink()):
                with FileLock(lock, timeout=0):
                    pass
                shutil.rmtree(lock.parent)


class Storage:
    """A folder that only this user can open, which Gradio takes for its uploads and results, and a memory cache."""

    def __init__(self) -> None:
        self.earlier = os.environ.get(VARIABLE)
        parent = Path(self.earlier or tempfile.gettempdir())
        parent.mkdir(parents=True, exist_ok=True)
        clear_abandoned(parent)
        self.folder, self.owner = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)).resolve(), os.getpid()
        self.lock = FileLock(self.folder / LOCK, thread_local=False)
        self.lock.acquire()
        os.environ[VARIABLE] = str(self.folder)

        self.permanent = {self.folder / LOCK}
        self.cache: TTLCache = TTLCache(1, KEEP_SECONDS, getsizeof=lambda entry: entry[1])
        self.cache_lock, self.closed = threading.Lock(), threading.Event()
        threading.Thread(target=self.sweep_regularly, name="sweeper", daemon=True).start()
        atexit.register(self.close)

    def keep_present_files(self) -> None:
        """Before the first visitor, they are the page's examples."""
        self.permanent |= set(self.folder.rglob("*"))

    def remember(self, key: str, value: Any, weight: float) -> None:
        """Keep a value in memory for a while. The oldest make way once the weights add up to 1."""
        with self.cache_lock:
            self.cache[key] = value, weight

    def recall(self, key: str) -> Any:
        with self.cache_lock:
            return self.cache.get(key, [None])[0]

    def sweep(self, age: float = KEEP_SECONDS) -> None:
        with self.cache_lock:
            self.cache.expire()
        for parent, folders, files in os.walk(self.folder, topdown=False):
            for path in {Path(parent, name) for name in files + folders} - self.permanent:
                with suppress(OSError):  # it has just gone, or is a folder that is still in use
                    if time.time() - path.lstat().st_mtime > age:
                        path.rmdir() if path.is_dir() else path.unlink()

    def sweep_regularly(self) -> None:
        while not self.closed.wait(SWEEP_SECONDS):
            try:
                self.sweep()
            except Exception:
                logging.exception("A sweep of the demo's files failed. The next one tries again.")

    def close(self) -> None:
        if self.closed.is_set() or os.getpid() != self.owner:  # ZeroGPU's workers are forks
            return
        self.closed.set()
        self.lock.release()
        shutil.rmtree(self.folder, ignore_errors=True)
        if get_upload_folder() == str(self.folder):
            del os.environ[VARIABLE]
            os.environ.update({VARIABLE: self.earlier} if self.earlier else {})
