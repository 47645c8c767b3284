"""`rafswap train`: from the command's arguments to a recipe and its run."""

from argparse import Namespace
from pathlib import Path

import torch

from rafswap import hub
from rafswap.errors import TrainingError
from rafswap.networks.detector import DetectorNetwork
from rafswap.networks.makeup import MakeupNetwork
from rafswap.networks.reader import FaceReader
from rafswap.networks.swap import PARTS, SwapNetwork
from rafswap.pipelines.makeup import MakeupTransfer
from rafswap.runtime import choose_device
from rafswap.training.data import Corpus
from rafswap.training.detector import DetectorRecipe
from rafswap.training.label import pictures_in, teach, write_labels
from rafswap.training.loop import Recipe, imagenet_weights, train
from rafswap.training.makeup import MakeupRecipe
from rafswap.training.reader import ReaderRecipe
from rafswap.training.recogniser import Recogniser
from rafswap.training.swap import SwapRecipe


def label(args: Namespace) -> None:
    portraits, scenes = pictures_in(args.portraits), pictures_in(args.scenes)
    occluders = pictures_in(args.occluders) if args.occluders else []
    found = write_labels(args.output, portraits, teach(portraits, args.teacher), scenes, occluders)
    print(f"Labelled {found} of {len(portraits)} portraits in {args.output}.")


def make_recipe(args: Namespace, start: Path) -> Recipe:
    corpus, obtain = Corpus(args.labels), hub.build_part if args.fresh else hub.load_part
    if args.what == "makeup":
        hub.check_index(start, MakeupTransfer.NAME, MakeupTransfer.PARTS)
        reader = hub.load_part(FaceReader, hub.faces_folder(start) / "reader")
        return MakeupRecipe(
            corpus, obtain(MakeupNetwork, start / "makeup"), reader, Recogniser(args.recogniser), args.batch_size
        )
    if args.what == "swap":
        network = SwapNetwork(*(obtain(kind, start / name) for name, kind in PARTS.items()))
        reader = hub.load_part(FaceReader, start / "reader")
        return SwapRecipe(corpus, network, reader, Recogniser(args.recogniser), args.batch_size)

    recipe: DetectorRecipe | ReaderRecipe
    if args.what == "detector":
        recipe = DetectorRecipe(corpus, obtain(DetectorNetwork, start / "detector"), args.batch_size)
    else:
        recipe = ReaderRecipe(corpus, obtain(FaceReader, start / "reader"), args.batch_size)
    if args.fresh and recipe.model.config["width"] == 64:  # ResNet-18's own width
        recipe.model.backbone.load_state_dict(imagenet_weights("resnet18.a1_in1k"), strict=False)
    return recipe


def fit(args: Namespace) -> None:
    """Train one part. The run's `model` folder is the starting model with that part replaced."""
    if args.batch_size < 2:
        raise TrainingError("A batch mixes two kinds of example. Use a batch size of 2 or more.")
    bundled = hub.BUNDLED_MAKEUP if args.what == "makeup" else hub.BUNDLED
    start, made = hub.find_folder(args.model or bundled), args.output / "model"
    if made.exists() and not (args.output / "checkpoint.pt").exists():
        raise TrainingError(f"{made} exists and is not from a run that can resume. Give this run a new folder.")
    torch.manual_seed(args.seed)
    recipe = make_recipe(args, start)
    recipe.learning_rate = args.learning_rate or recipe.learning_rate
    step = train(
        recipe,
        args.output,
        args.steps,
        minutes=args.minutes,
        seed=args.seed,
        device=choose_device(args.device),
        start=start,
    )
    print(
        f"Step {step} of {args.steps}. The model is in {made}."
        + " Run the same command to go on." * (step < args.steps)
    )
