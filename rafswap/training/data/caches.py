"""What is worked out once for each portrait, and kept in memory."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import cv2
from cachetools import LRUCache
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

MOST_KEPT = 20_000  # portraits


class Cache[Value]:
    """A function of a portrait's number. Unlike `lru_cache`, it can be given what another process found."""

    def __init__(self, make: Callable[[int], Value]) -> None:
        self.make, self.values = make, LRUCache[int, Value](MOST_KEPT)

    def __call__(self, index: int) -> Value:
        if index not in self.values:
            self.values[index] = self.make(index)
        return self.values[index]


class Entries(Dataset[list[Any]]):
    def __init__(self, caches: Sequence[Cache]) -> None:
        self.caches = caches

    def __getitem__(self, index: int) -> list[Any]:
        return [cache(index) for cache in self.caches]


def forked(workers: int) -> dict[str, Any]:
    """A `DataLoader`'s options for so many processes. They are forked, since caches cannot be pickled."""
    options = {"multiprocessing_context": "fork", "worker_init_fn": lambda _: cv2.setNumThreads(0)}
    return {"num_workers": workers} | (options if workers else {})


def preload(caches: Sequence[Cache], portraits: int, workers: int) -> None:
    """Fill caches with several processes. Those that are forked later share them, and need not each fill their own."""
    indices = range(min(portraits, MOST_KEPT))
    loader = DataLoader(Entries(caches), 32, sampler=indices, collate_fn=list, **forked(workers))
    entries = (entry for chunk in loader for entry in deepcopy(chunk))  # a shared tensor would hold a file open
    for index, entry in zip(tqdm(indices, "Reading", unit="face", delay=2), entries, strict=True):
        for cache, value in zip(caches, entry, strict=True):
            cache.values[index] = value
