"""What large photos and long batches cost, on Linux. docs/results.md has the figures."""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import rafswap
from rafswap.cli import main as command

EXAMPLES = Path(rafswap.__file__).with_name("demo") / "examples"
SIZES = {4: (2310, 1732), 48: (8000, 6000)}
PORTRAITS = {
    "300 px face": lambda _: 560,
    "a third of the height": lambda height: height // 2,
    "close-up": lambda height: height,
}


def megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def write_photo(path: Path, size: tuple[int, int], side: int) -> None:
    photo = Image.merge("RGB", [Image.effect_noise(size, 4)] * 3)
    photo.paste(Image.open(EXAMPLES / "b.jpg").resize((side, side)), (size[0] // 8, 0))
    photo.save(path, quality=92)


def cost(kind: str, target: Path) -> tuple[float, int]:
    """A warm call's seconds from an array, and the peak memory from file to file."""
    model = getattr(rafswap, kind).from_pretrained(device="cpu")
    model(EXAMPLES / "red.jpg", target).save(target.with_name("result.png"))
    peak, pixels, times = megabytes(), np.asarray(Image.open(target)), []
    for _ in range(5):
        began = time.perf_counter()
        model(EXAMPLES / "red.jpg", pixels)
        times.append(time.perf_counter() - began)
    return statistics.median(times), peak


def batch(folder: Path, pairs: int) -> int:
    """The peak memory over pairs in which all sources and targets differ, in size too."""
    rng = np.random.default_rng(0)
    for number in range(pairs + 1):
        size = rng.integers(400, 1000) + rng.integers(0, 60, 2)
        Image.open(EXAMPLES / f"{'abcdef'[number % 6]}.jpg").resize(size.tolist()).save(folder / f"{number}.jpg")
    (folder / "pairs.csv").write_text("source,target\n" + "".join(f"{n}.jpg,{n + 1}.jpg\n" for n in range(pairs)))
    command(["swap", "--pairs", str(folder / "pairs.csv"), "-o", str(folder / str(pairs)), "--device", "cpu"])
    return megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["photos", "batch"])
    what = parser.parse_args().what

    def alone[Value](work: Callable[..., Value], *arguments: object) -> Value:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(work, *arguments).result()

    with tempfile.TemporaryDirectory() as folder:
        for pairs in (50, 500) if what == "batch" else ():
            print(f"{pairs} pairs: {alone(batch, Path(folder), pairs)} MB")
        for name, side in PORTRAITS.items() if what == "photos" else ():
            for megapixels, size in SIZES.items():
                alone(write_photo, target := Path(folder, "target.jpg"), size, side(size[1]))
                for kind in ("RAFSwap", "MakeupTransfer"):
                    seconds, peak = alone(cost, kind, target)
                    print(f"{kind}, {name}, {megapixels} megapixels: {seconds:.2f} s, {peak} MB")


if __name__ == "__main__":
    main()
