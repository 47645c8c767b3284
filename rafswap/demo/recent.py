"""A short memory, so that moving a slider does not analyse the photos again."""

from collections.abc import Hashable
from itertools import accumulate
from threading import Lock, Timer
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the last values up to a weight of `most`, none for over `seconds`: they hold people's photos."""

    def __init__(self, most: float, seconds: float) -> None:
        self.most, self.seconds, self.lock = most, seconds, Lock()
        self.kept: dict[Hashable, tuple[Value, Timer, float]] = {}

    def get(self, key: Hashable) -> Value | None:
        kept = self.kept.get(key)
        return kept[0] if kept else None

    def put(self, key: Hashable, value: Value, weight: float = 1) -> None:
        self.forget(key)
        timer = Timer(self.seconds, self.forget, [key])
        timer.daemon = True
        with self.lock:
            self.kept[key] = value, timer, weight
            newest = list(self.kept)[::-1]
            totals = accumulate(self.kept[key][2] for key in newest)
            surplus = [key for key, total in zip(newest, totals, strict=True) if total > self.most]
        timer.start()
        for oldest in surplus:
            self.forget(oldest)

    def forget(self, key: Hashable) -> None:
        with self.lock:
            if kept := self.kept.pop(key, None):
                kept[1].cancel()
