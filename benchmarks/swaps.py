"""Swap the pairs that a table lists (columns name, set, source, target), and time the calls.

In the set named makeup, the source is the reference.
"""

import argparse
import csv
import statistics
import time
from collections import defaultdict
from pathlib import Path

import torch
from tqdm import tqdm

from rafswap import MakeupTransfer, RAFSwapError
from rafswap.pipelines.methods import load_swapper


def unit() -> float:
    """The seconds that one float32 product of two 2048×2048 matrices takes here."""
    matrix, times = torch.randn(2048, 2048), []
    for _ in range(3):
        began = time.perf_counter()
        torch.mm(matrix, matrix)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--sets", nargs="+", default=["studio", "wild", "turned", "covered", "makeup"])
    parser.add_argument("--model")
    parser.add_argument("--makeup-model")
    args = parser.parse_args()
    swapper, transfer = load_swapper(args.model), MakeupTransfer.from_pretrained(args.makeup_model)
    times = defaultdict(list)
    with args.pairs.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["set"] in args.sets]

    for row in tqdm(rows, unit="pair", disable=None):
        model = transfer if row["set"] == "makeup" else swapper
        began = time.perf_counter()
        try:
            result = model(args.pairs.parent / row["source"], args.pairs.parent / row["target"])
        except RAFSwapError as error:
            tqdm.write(f"{row['name']}: {error}")
            continue
        times[row["set"]].append((time.perf_counter() - began, unit()))  # a shared machine's speed drifts
        result.save(args.results / f"{row['name']}.png")

    for name, calls in times.items():
        seconds, one = map(statistics.median, zip(*calls, strict=True))
        units = statistics.median(call / product for call, product in calls)
        print(f"{name}: median {seconds:.3f} s, {units:.2f} units of {one:.3f} s on {torch.get_num_threads()} threads")


if __name__ == "__main__":
    main()
