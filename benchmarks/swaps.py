"""Swap the pairs that a table lists (columns name, set, source, target), and time the calls.

In the set named makeup, the source is the reference.
"""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import torch
from baselines import GuideAlone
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


def first_result(row: dict[str, str], root: Path) -> float:
    """The seconds that a fresh command takes to swap one pair."""
    with tempfile.TemporaryDirectory() as folder:
        pictures, began = [root / row["source"], root / row["target"]], time.perf_counter()
        subprocess.check_output([sys.executable, "-m", "rafswap", "swap", *pictures, "-o", Path(folder, "a.png")])
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--sets", nargs="+", default=["studio", "wild", "turned", "covered", "makeup"])
    parser.add_argument("--model")
    parser.add_argument("--makeup-model")
    parser.add_argument("--guide-alone", action="store_true", help="leave lite's network out")
    parser.add_argument("--speed", action="store_true", help="also time prepared sources, and the command line")
    args = parser.parse_args()
    swapper = GuideAlone.from_pretrained(args.model) if args.guide_alone else load_swapper(args.model)
    transfer = MakeupTransfer.from_pretrained(args.makeup_model)
    times = defaultdict(list)
    with args.pairs.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["set"] in args.sets]

    for row in tqdm(rows, unit="pair", disable=None):
        model = transfer if row["set"] == "makeup" else swapper
        source, target = (args.pairs.parent / row[role] for role in ("source", "target"))
        began = time.perf_counter()
        try:
            result = model(source, target)
        except RAFSwapError as error:
            tqdm.write(f"{row['name']}: {error}")
            continue
        times[row["set"]].append((time.perf_counter() - began, unit()))  # a shared machine's speed drifts
        result.save(args.results / f"{row['name']}.png")
        if args.speed and model is swapper:
            prepared, began = swapper.prepare(source), time.perf_counter()
            swapper(prepared, target)
            times[f"{row['set']}, prepared"].append((time.perf_counter() - began, unit()))

    for name, calls in times.items():
        seconds, one = map(statistics.median, zip(*calls, strict=True))
        units = statistics.median(call / product for call, product in calls)
        print(f"{name}: median {seconds:.3f} s, {units:.2f} units of {one:.3f} s on {torch.get_num_threads()} threads")
    if args.speed:
        print(f"The command's first result: {first_result(rows[0], args.pairs.parent):.1f} s")


if __name__ == "__main__":
    main()
