"""Measure Gs and Gc on portraits and occluders that were not trained on. docs/results.md explains the figures."""

import argparse
from contextlib import suppress
from itertools import islice, pairwise, product
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from rafswap import FSGAN, RAFSwap, RAFSwapError
from rafswap.arrays import Array, to_pixels, to_tensor
from rafswap.faces.align import face_frame
from rafswap.faces.analyse import cut_out, look, reach
from rafswap.faces.cover import known_part, segment, with_cover
from rafswap.faces.face import Face
from rafswap.faces.mesh import OVAL, area
from rafswap.faces.parts import FACE, Part
from rafswap.pipelines.base import run
from rafswap.pipelines.inputs import completer_inputs
from rafswap.training.data import Corpus
from rafswap.training.glasses import wear_glasses
from rafswap.training.holes import with_holes
from rafswap.training.occluders import occlude
from rafswap.training.recogniser import Recogniser, recogniser_crop

SIZE = 256


def parses(model: FSGAN, portrait: Face) -> dict[str, Face]:
    frame = face_frame(portrait.mesh)
    face = cut_out(portrait.pixels, frame, portrait.mesh, look(model.reader, portrait.pixels, frame)[1], SIZE)
    chances = segment(model.helpers["segmenter"], face.pixels)
    return {"parser": face, "parser and Gs": with_cover(face, chances, reach(portrait.pixels, frame, SIZE))}


def share(marked: Array, within: Array) -> float:
    return 100 * float((marked * within).sum() / within.sum()) if within.sum() > 200 else np.nan


def segmentation(model: FSGAN, corpus: Corpus, portrait: Face, rng: Generator) -> dict[str, float]:
    covered, figures = occlude(rng, portrait, corpus), {}
    bare, truth = (face.crop(face_frame(face.mesh), SIZE) for face in (portrait, covered))
    oval = area(bare.mesh, SIZE, OVAL)
    for name, face in parses(model, covered).items():
        figures[f"{name}: occluder found, %"] = share(1 - face.mask(*FACE), oval * (truth.parts != bare.parts))
        figures[f"{name}: face found beside it, %"] = share(face.mask(*FACE), oval * truth.mask(*FACE))
    for name, face in parses(model, portrait).items():
        figures[f"{name}: uncovered face found, %"] = share(face.mask(*FACE), oval * bare.mask(*FACE))
    return figures


@torch.inference_mode()
def completion(model: FSGAN, corpus: Corpus, portrait: Face, rng: Generator) -> dict[str, float]:
    face, completer = portrait.crop(face_frame(portrait.mesh), SIZE), model.parts()["completer"]
    holed = with_holes(rng, face, corpus)
    known, wanted = known_part(holed), area(face.mesh, SIZE, OVAL)
    inputs, holes = completer_inputs(holed, known, wanted, completer), wanted * known_part(face) * (known == 0)
    return {
        f"{name}: error in the holes, levels": share(abs(to_pixels(fill) - face.pixels.astype(int)).mean(-1), holes)
        / 100
        for name, fill in (("draft", inputs["draft"]), ("Gc", run(completer, inputs)))
    }


@torch.inference_mode()
def identity(recogniser: Recogniser, pixels: Array, mesh: Array) -> Array:
    face = Face(pixels, mesh, pixels[..., 0]).crop(face_frame(mesh), 128)
    return recogniser(to_tensor(face.pixels)[None], torch.tensor(recogniser_crop(face.mesh, 128))[None])[0].numpy()


def swaps(
    models: dict[str, RAFSwap], recogniser: Recogniser, corpus: Corpus, source: Face, target: Face, rng: Generator
) -> dict[str, float]:
    """Likeness to the uncovered source and to the target, in %."""
    figures, people = {}, [identity(recogniser, face.pixels, face.mesh) for face in (source, target)]
    covers = {"as it is": source, "glasses": wear_glasses(rng, source), "occluder": occlude(rng, source, corpus)}
    for (cover, giver), (name, model) in product(covers.items(), models.items()):
        result = identity(recogniser, np.asarray(model(giver.pixels, target.pixels).image), target.mesh)
        for role, person in zip(("source", "target"), people, strict=True):
            figures[f"source {cover}, {name}: likeness to the {role}"] = 100 * float(result @ person)
    return figures


def glasses_kept(model: RAFSwap, source: Face, target: Face) -> dict[str, float]:
    kept = abs(np.asarray(model(source.pixels, target.pixels).image) - target.pixels.astype(int)).max(-1) <= 8
    return {"the target's glasses unchanged, %": share(kept, target.mask(Part.GLASSES))}


def ablations(fsgan: FSGAN) -> dict[str, RAFSwap]:
    lite, gs = RAFSwap.from_pretrained(), {"segmenter": fsgan.helpers["segmenter"]}
    helpers = {"neither": {}, "Gs": gs, "Gs and Gc": gs | {"completer": fsgan.parts()["completer"]}}
    return {name: RAFSwap(lite.network, lite.reader, lite.detector, **some) for name, some in helpers.items()}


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
    models, recogniser = ablations(model), Recogniser(args.recogniser)
    for source, target in islice(pairwise(indices), args.pairs):
        with suppress(RAFSwapError):  # a pair that fails with any model counts for none
            rows.append(swaps(models, recogniser, corpus, corpus[source], corpus[target], rng(source)))
    for giver, taker in pairwise(map(corpus.__getitem__, indices)):
        if Part.GLASSES in taker.parts:
            with suppress(RAFSwapError):
                rows.append(glasses_kept(models["Gs and Gc"], giver, taker))
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name, np.nan) for row in rows]
        print(f"{name}: {np.nanmean(values):.1f} (of {np.isfinite(values).sum()})")


if __name__ == "__main__":
    main()
