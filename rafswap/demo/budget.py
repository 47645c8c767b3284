"""Bound the demo's memory, by the pixels that its requests hold at one time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rafswap.errors import OptionError
from rafswap.imaging.photos import MOST_PIXELS, OPENING_ERRORS, open_picture

MOST_REQUEST_PIXELS = 650_000_000  # thirteen photos of 50 megapixels
SHARED_PIXELS = 100_000_000  # requests run side by side up to this sum, and a larger one runs alone


def pixels_in(photo: Path) -> int:
    """From the header. A file that cannot be read counts for nothing: the request will say what is wrong with it."""
    with suppress(*OPENING_ERRORS), open_picture(photo, "") as image:
        return min(image.width * image.height, MOST_PIXELS)
    return 0


class PixelBudget:
    def __init__(self) -> None:
        self.in_use, self.changed, self.queue = 0, threading.Condition(), threading.Lock()

    @contextmanager
    def holding(self, *photos: Path) -> Iterator[None]:
        """Wait until there is room for these photos. Later requests wait behind this one."""
        pixels = sum(map(pixels_in, photos))
        if pixels > MOST_REQUEST_PIXELS:
            raise OptionError(
                f"The photos have over {MOST_REQUEST_PIXELS // 10**6} megapixels together. Use fewer or smaller ones."
            )
        with self.queue, self.changed:
            self.changed.wait_for(lambda: not self.in_use or self.in_use + pixels <= SHARED_PIXELS)
            self.in_use += pixels
        try:
            yield
        finally:
            with self.changed:
                self.in_use -= pixels
                self.changed.notify_all()


BUDGET = PixelBudget()  # one for the process, as its memory is
