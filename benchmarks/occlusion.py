"""Measure Gs and Gc on portraits and occluders that were not trained on. docs/results.md explains the figures."""

import argparse
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise, product
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from rafswap import FSGAN, RAFSwap, RAFSwapError
from rafswap.analysis.face import Face
from rafswap.analysis.landmarks import within_photo
from rafswap.analysis.occlusion import OcclusionConfig, known_part, segment, with_occlusion
from rafswap.analysis.parts import FACE, Part
from rafswap.geometry.crop import face_transform
from rafswap.geometry.mesh import OVAL, polygon_mask
from rafswap.hub.thresholds import Thresholds
from rafswap.imaging.arrays import Array, to_pixels, to_tensor
from rafswap.runtime import run_one
from rafswap.swap.config import SwapConfig
from rafswap.swap.inputs import completer_inputs
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import parsed_crop
from rafswap.training.losses.recogniser import MobileFaceNet, Recogniser, recogniser_crop
from rafswap.training.synthesis.glasses import wear_glasses
from rafswap.training.synthesis.holes import with_holes
from rafswap.training.synthesis.occluders import occlude

SIZE = 256


def parses(model: FSGAN, portrait: Face) -> dict[str, Face]:
    analyzer, transform = model.analyzer, face_transform(portrait.mesh)
    face, shown = parsed_crop(analyzer, portrait, transform, SIZE), within_photo(portrait.pixels, transform, SIZE)
    probabilities, least = segment(analyzer.segmenter, face.pixels), analyzer.config.occlusion_probability
    return {"parser": face, "parser and Gs": with_occlusion(face, probabilities, shown, least)}


def share(marked: Array, within: Array) -> float:
    return 100 * float((marked * within).sum() / within.sum()) if within.sum() > 200 else np.nan


def segmentation(model: FSGAN, corpus: Corpus, portrait: Face, rng: Generator) -> dict[str, float]:
    occluded, figures = occlude(rng, portrait, corpus), {}
    bare, truth = (face.crop(face_transform(face.mesh), SIZE) for face in (portrait, occluded))
    oval = polygon_mask(bare.mesh, SIZE, OVAL)
    for name, face in parses(model, occluded).items():
        figures[f"{name}: occluder found, %"] = share(1 - face.mask(*FACE), oval * (truth.parts != bare.parts))
        figures[f"{name}: face found beside it, %"] = share(face.mask(*FACE), oval * truth.mask(*FACE))
    for name, face in parses(model, portrait).items():
        figures[f"{name}: uncovered face found, %"] = share(face.mask(*FACE), oval * bare.mask(*FACE))
    return figures


@torch.inference_mode()
def completion(model: FSGAN, corpus: Corpus, portrait: Face, rng: Generator) -> dict[str, float]:
    face, completer = portrait.crop(face_transform(portrait.mesh), SIZE), model.parts()["completer"]
    holed = with_holes(rng, face, corpus)
    known, wanted = known_part(holed), polygon_mask(face.mesh, SIZE, OVAL)
    inputs = completer_inputs(holed, known, wanted, completer.average_face)
    holes = wanted * known_part(face) * (known == 0)
    return {
        f"{name}: error in the holes, levels": share(abs(to_pixels(fill) - face.pixels.astype(int)).mean(-1), holes)
        / 100
        for name, fill in (("initial fill", inputs["initial"]), ("Gc", run_one(completer, inputs)))
    }


@torch.inference_mode()
def identity(recogniser: Recogniser, pixels: Array, mesh: Array) -> Array:
    face = Face(pixels, mesh, pixels[..., 0]).crop(face_transform(mesh), 128)
    return recogniser(to_tensor(face.pixels)[None], torch.tensor(recogniser_crop(face.mesh, 128))[None])[0].numpy()


def swaps(
    models: dict[str, RAFSwap], recogniser: Recogniser, corpus: Corpus, source: Face, target: Face, rng: Generator
) -> dict[str, float]:
    """Likeness to the uncovered source and to the target, in %."""
    figures, people = {}, [identity(recogniser, face.pixels, face.mesh) for face in (source, target)]
    sources = {"as it is": source, "glasses": wear_glasses(rng, source), "occluder": occlude(rng, source, corpus)}
    for (condition, first), (name, model) in product(sources.items(), models.items()):
        result = identity(recogniser, np.asarray(model(first.pixels, target.pixels).image), target.mesh)
        for role, person in zip(("source", "target"), people, strict=True):
            figures[f"source {condition}, {name}: likeness to the {role}"] = 100 * float(result @ person)
    return figures


def glasses_kept(model: RAFSwap, source: Face, target: Face) -> dict[str, float]:
    kept = abs(np.asarray(model(source.pixels, target.pixels).image) - target.pixels.astype(int)).max(-1) <= 8
    return {"the target's glasses unchanged, %": share(kept, target.mask(Part.GLASSES))}


def ablations(fsgan: FSGAN) -> dict[str, RAFSwap]:
    """Gs and Gc are each left out by a threshold that is never passed."""
    lite = RAFSwap.from_pretrained(analyzer=fsgan.analyzer)
    no_gs = replace(fsgan.analyzer, config=replace(fsgan.analyzer.config, occlusion_probability=2))
    no_gc = Thresholds(swap=SwapConfig(occlusion=OcclusionConfig(hidden_feature=2)))
    choices = {"neither": (no_gs, no_gc), "Gs": (fsgan.analyzer, no_gc), "Gs and Gc": (fsgan.analyzer, Thresholds())}
    helpers = lite.helpers | {"completer": fsgan.parts()["completer"]}
    return {name: RAFSwap(lite.network, *choice, **helpers) for name, choice in choices.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the folder that `rafswap train label` wrote")
    parser.add_argument("--recogniser", type=Path, required=True, help="MobileFaceNet's weights, as safetensors")
    parser.add_argument("--pairs", type=int, default=60)
    parser.add_argument("--model", help="an FSGAN model")
    args = parser.parse_args()
    model, corpus = FSGAN.from_pretrained(args.model), Corpus(args.labels, held_out=True)
    indices, rng = np.flatnonzero(corpus.parsed).tolist(), np.random.default_rng
    rows = [measure(model, corpus, corpus[n], rng(n)) for measure in (segmentation, completion) for n in indices]
    models, recogniser = ablations(model), MobileFaceNet(args.recogniser)
    for source, target in islice(pairwise(indices), args.pairs):
        with suppress(RAFSwapError):  # a pair that fails with any model counts for none
            rows.append(swaps(models, recogniser, corpus, corpus[source], corpus[target], rng(source)))
    for first, second in pairwise(map(corpus.__getitem__, indices)):
        if Part.GLASSES in second.parts:
            with suppress(RAFSwapError):
                rows.append(glasses_kept(models["Gs and Gc"], first, second))
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name, np.nan) for row in rows]
        print(f"{name}: {np.nanmean(values):.1f} (of {np.isfinite(values).sum()})")


if __name__ == "__main__":
    main()
