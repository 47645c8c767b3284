"""The kernel distance between swaps and real faces, on DINOv2's features. It needs the `evaluate` extra."""

import argparse
from contextlib import suppress
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from baselines import GuideAlone, warp_and_clone
from tqdm import tqdm

from rafswap import RAFSwap, RAFSwapError
from rafswap.analysis.face import Portrait
from rafswap.evaluation.frechet import Dino
from rafswap.imaging.arrays import Array
from rafswap.pipelines.base import Source
from rafswap.pipelines.swapper import paste_face
from rafswap.training.data.corpus import Corpus


def swapped(model: RAFSwap, source: Source, target: Portrait) -> Array:
    """A call's picture, for photos that are already screened and analysed."""
    face, pixels = model.swap_face(source, model.renderer.prepare(target)), target.photo.pixels.copy()
    paste_face(pixels, np.zeros(pixels.shape[:2], np.uint8), target, face)
    return pixels


def kernel_distance(made: Array, real: Array, pairs: Array) -> float:
    """KID's unbiased estimate (Bińkowski et al. 2018). Two pictures that share a photo are never compared."""
    ours, theirs = np.eye(len(real))[pairs].sum(1), np.eye(len(real))  # the photos in each picture

    def mean(first: Array, second: Array, shared: Array) -> float:
        return float(((first @ second.T / real.shape[1] + 1) ** 3)[shared == 0].mean())

    return mean(made, made, ours @ ours.T) + mean(real, real, theirs) - 2 * mean(made, real, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the folder that `rafswap train label` wrote")
    parser.add_argument("--models", nargs="+", default=["warp", "guide", "lite"], help="warp, guide or any model")
    parser.add_argument("--swaps", type=int, default=1000)
    args = parser.parse_args()
    corpus, lite, people = Corpus(args.labels, held_out=True), RAFSwap.from_pretrained(), []
    for index in tqdm(np.flatnonzero(corpus.parsed), unit="face", disable=None):
        with suppress(RAFSwapError):
            people.append(lite.analyse(corpus.paths[index]))
    dino = Dino(torch.device("cpu"))
    real = np.array([dino(person.photo.pixels, person.transform) for person in people])
    pairs = np.random.default_rng(0).permutation(list(permutations(range(len(people)), 2)))[: args.swaps]

    for name in args.models:
        kind, folder = (GuideAlone, None) if name in ("warp", "guide") else (RAFSwap, name)
        model, made, done = kind.from_pretrained(folder), [], []
        sources = [model.source_of([person]) for person in people]
        for first, second in tqdm(pairs, unit="swap", disable=None):
            source, target = sources[first], people[second]
            with suppress(RAFSwapError):
                pixels = warp_and_clone(people[first], target) if name == "warp" else swapped(model, source, target)
                made.append(dino(pixels, target.transform))
                done.append((first, second))
        distance = kernel_distance(np.array(made), real, np.array(done))
        print(f"{name}: {distance:.3f}, between {len(made)} swaps and {len(real)} real faces", flush=True)


if __name__ == "__main__":
    main()
