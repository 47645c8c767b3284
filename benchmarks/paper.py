"""Time the paper's network from 256 px crops to its 1024 px face and mask, and give the process's peak memory."""

import argparse
import resource
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from swaps import unit

from rafswap import RAFSwap
from rafswap.networks.rafswap.network import SwapOutput


def seconds(call: Callable[[], SwapOutput]) -> float:
    began = time.perf_counter()
    call().mask.sum().item()  # waits for a GPU
    return time.perf_counter() - began


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder from `rafswap convert`; the time does not depend on its weights")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"], default="float32")
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=15)
    args = parser.parse_args()
    network = RAFSwap.from_pretrained(args.model, device=args.device, dtype=getattr(torch, args.dtype)).network

    torch.manual_seed(0)
    faces = torch.rand(args.batch_size, 3, network.size, network.size, device=args.device) * 2 - 1
    parts = torch.randint(9, (args.batch_size, network.size // 4, network.size // 4), device=args.device)
    regions = F.one_hot(parts).movedim(-1, 1)[:, :4].float()
    identity = network.read(faces[:1], regions[:1])
    for name, call in (
        ("pair", lambda: network(faces, faces, regions, regions)),
        ("source reused", lambda: network.swap(identity, faces, regions)),
    ):
        seconds(call)
        times = [(seconds(call) / args.batch_size, unit()) for _ in range(args.repeats)]
        median, one = map(statistics.median, zip(*times, strict=True))
        units = sorted(taken / product for taken, product in times)
        print(
            f"{name}: median {median:.3f} s, {statistics.median(units):.1f} units ({units[0]:.1f} to {units[-1]:.1f}) "
            f"of {one:.3f} s on {torch.get_num_threads()} threads"
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory: {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
