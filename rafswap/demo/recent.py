"""A short memory, so that moving a slider does not analyse the photos again."""

from collections.abc import Hashable
from threading import Lock, Timer
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the last few values, none for longer than `seconds`: they hold people's photos."""

    def __init__(self, most: int, seconds: float) -> None:
        self.most, self.seconds, self.lock = most, seconds, Lock()
        self.kept: dict[Hashable, tuple[Value, Timer]] = {}

    def get(self, key: Hashable) -> Value | None:
        kept = self.kept.get(key)
        return kept[0] if kept else None

    def put(self, key: Hashable, value: Value) -> None:
        self.forget(key)
        timer = Timer(self.seconds, self.forget, [key])
        timer.daemon = True
        with self.lock:
            self.kept[key] = value, timer
            surplus = list(self.kept)[: -self.most]
        timer.start()
        for oldest in surplus:
            self.forget(oldest)

    def forget(self, key: Hashable) -> None:
        with self.lock:
            if kept := self.kept.pop(key, None):
                kept[1].cancel()
