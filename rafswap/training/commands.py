"""`rafswap train`: from the command's arguments to a recipe and its run."""

import os
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, PartialState
from torch import nn

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.errors import TrainingError, naming_memory_errors
from rafswap.hub import folders, remote
from rafswap.hub.parts import build_part, load_analyzer, load_part, load_shared
from rafswap.hub.thresholds import read_thresholds
from rafswap.makeup.config import MakeupConfig
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.networks.analysis.conditions import ConditionEstimator
from rafswap.networks.analysis.detector import DetectorNetwork
from rafswap.networks.analysis.facial_hair import FacialHairClassifier
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.networks.analysis.segmenter import Segmenter
from rafswap.networks.makeup.network import MakeupNetwork
from rafswap.networks.makeup.pigments import PigmentEstimator
from rafswap.networks.mixer import BandMixer
from rafswap.networks.rafswap.encoder import HierarchicalEncoder
from rafswap.networks.rafswap.network import PARTS
from rafswap.pipelines.fsgan import FSGAN
from rafswap.pipelines.makeup import MakeupTransfer
from rafswap.pipelines.swap import RAFSwap
from rafswap.safeguards.marking import check_writable
from rafswap.swap.config import SwapConfig
from rafswap.swap.guide import GuideModel
from rafswap.swap.priors import Priors
from rafswap.training.checkpoint import CHECKPOINT, stored_length
from rafswap.training.data.corpus import LABELS, Corpus
from rafswap.training.data.crops import cut_crops
from rafswap.training.data.label import analysed, pictures_in, teach, write_labels
from rafswap.training.data.looks import Looks
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.data.people import People
from rafswap.training.loop import Plan, Trainer, make_accelerator
from rafswap.training.losses.arcface import ArcFace
from rafswap.training.losses.fsgan import Perceptual
from rafswap.training.losses.lpips import LPIPS
from rafswap.training.losses.recogniser import LENGTH, load_recogniser
from rafswap.training.recipe import Recipe, imagenet_weights
from rafswap.training.recipes.appearance import AppearanceRecipe
from rafswap.training.recipes.conditions import ConditionsRecipe
from rafswap.training.recipes.detector import DetectorRecipe
from rafswap.training.recipes.encoder import EncoderRecipe
from rafswap.training.recipes.facial_hair import FacialHairRecipe, SigLIP
from rafswap.training.recipes.fsgan import GENERATORS
from rafswap.training.recipes.landmarker import ReaderRecipe
from rafswap.training.recipes.makeup import MakeupRecipe
from rafswap.training.recipes.mixer import MixerRecipe
from rafswap.training.recipes.paper import PaperRecipe
from rafswap.training.recipes.pigments import PigmentRecipe
from rafswap.training.recipes.segmenter import SegmenterRecipe
from rafswap.training.recipes.swap import FINE_TUNING_RATE, SwapRecipe
from rafswap.training.start import changed_part, changes_to, lite_network, start_from, swap_network

MAKEUP = ("pigments", "makeup")
FINE_TUNING_STEPS = 1000


def label(args: Namespace) -> None:
    portraits, scenes = pictures_in(args.portraits), pictures_in(args.scenes)
    occluders = pictures_in(args.occluders) if args.occluders else []
    found = write_labels(args.output, portraits, teach(portraits, args.teacher), scenes, occluders)
    print(f"Labelled {found} of {len(portraits)} portraits in {args.output}.")


def priors_for(args: Namespace, start: Path) -> Priors:
    """A fresh network takes the priors that were fitted to its labels, if there are any."""
    own = args.labels / "priors"
    return load_part(Priors, own) if args.fresh and own.is_dir() else load_shared(Priors, start, "priors")


def part_for[Module: nn.Module](args: Namespace, start: Path, kind: type[Module], name: str, **changes: Any) -> Module:
    """A part that the model has or borrows. Only the one that is trained can be fresh."""
    return changed_part(
        kind, folders.owner(start, name) / name, changes, trained=not (args.fresh and args.what == name)
    )


def lite_recipe(args: Namespace, start: Path, corpus: Corpus, analyzer: FaceAnalyzer, config: SwapConfig) -> Recipe:
    """The four parts that learn from whole faces in flat light. Each builds on those before it."""
    part = partial(part_for, args, start)
    network = lite_network(start, args.set, not args.fresh, args.output / CHECKPOINT) if args.what == "swap" else None
    recogniser, estimator = load_recogniser(args.recogniser), part(ConditionEstimator, "conditions")
    classifier = part(FacialHairClassifier, "facial_hair")
    if args.what == "facial_hair":  # on crops as sharp as those that it reads in a swap
        faces = ParsedFaces(corpus, analyzer, 2 * classifier.config["size"])
        return FacialHairRecipe(People(faces, estimator, recogniser), classifier, SigLIP())
    faces = ParsedFaces(corpus, analyzer, network.size if network else estimator.config["size"])
    people = People(faces, estimator, recogniser)
    model = GuideModel(
        config, priors_for(args, start), part(AppearanceEstimator, "appearance"), part(BandMixer, "mixer"), classifier
    )
    if network:
        recipe, others = SwapRecipe(people, network, model, recogniser), Corpus(corpus.folder, held_out=True)
        if len(others.paths) > 1:
            strangers = People(ParsedFaces(others, analyzer, network.size), estimator, recogniser)
            recipe.held_out = SwapRecipe(strangers, network, model, recogniser)
        if not args.fresh and (corpus.folder != args.labels or not args.recogniser):
            recipe.learning_rate = FINE_TUNING_RATE
        return recipe
    if args.what == "mixer":
        return MixerRecipe(people, model, recogniser)
    return AppearanceRecipe(people, model.appearance, model.priors)


def makeup_recipe(args: Namespace, start: Path, corpus: Corpus, analyzer: FaceAnalyzer, config: MakeupConfig) -> Recipe:
    folders.check_index(start, MakeupTransfer.NAME, MakeupTransfer.PARTS)
    estimator, conditions = (
        part_for(args, start, PigmentEstimator, "pigments"),
        load_shared(ConditionEstimator, start, "conditions"),
    )
    people = People(
        ParsedFaces(corpus, analyzer, conditions.config["size"]), conditions, load_recogniser(args.recogniser)
    )
    if args.what == "pigments":
        return PigmentRecipe(Looks(corpus, analyzer, people.identity, estimator.config["size"]), estimator)
    network = part_for(args, start, MakeupNetwork, "makeup", **changes_to("makeup", args.set))
    return MakeupRecipe(Looks(corpus, analyzer, people.identity, network.config["size"]), network, estimator, config)


def is_plain(args: Namespace) -> bool:
    """Whether a folder of portraits is given in the place of labels."""
    return args.what == "swap" and args.labels.is_dir() and not (args.labels / LABELS).exists()


def labels_for(args: Namespace, start: Path) -> Path:
    """The model labels a plain folder itself, once for the run."""
    if not is_plain(args):
        return args.labels
    own = args.output / "labels"
    with PartialState().main_process_first():
        if not (own / LABELS).exists():
            portraits = pictures_in([args.labels])
            meshes = analysed(portraits, load_analyzer(start, read_thresholds(start).analysis))
            print(f"Labelled {write_labels(own, portraits, meshes, [], [])} of {len(portraits)} portraits in {own}.")
    return own


def make_recipe(args: Namespace, start: Path) -> Recipe:
    corpus, obtain, thresholds = (
        Corpus(labels_for(args, start)),
        build_part if args.fresh else load_part,
        read_thresholds(start),
    )
    if args.what in ("detector", "reader"):
        recipe: DetectorRecipe | ReaderRecipe
        if args.what == "detector":
            recipe = DetectorRecipe(corpus, obtain(DetectorNetwork, start / "detector"))
        else:
            recipe = ReaderRecipe(corpus, obtain(FaceReader, start / "reader"), load_shared(Priors, start, "priors"))
        if args.fresh and recipe.model.config["width"] == 64:  # ResNet-18's own width
            recipe.model.backbone.load_state_dict(imagenet_weights("resnet18.a1_in1k"), strict=False)
        return recipe

    analyzer = load_analyzer(start, thresholds.analysis)
    if args.what in MAKEUP:
        return makeup_recipe(args, start, corpus, analyzer, thresholds.makeup)
    if args.what == "conditions":
        return ConditionsRecipe(
            corpus, obtain(ConditionEstimator, folders.owner(start, "conditions") / "conditions"), analyzer
        )
    if args.what in ("facial_hair", "appearance", "mixer", "swap"):
        return lite_recipe(args, start, corpus, analyzer, thresholds.swap)
    if args.what == "encoder":
        encoder = obtain(HierarchicalEncoder, start / "encoder")
        if encoder.config["identity"] != LENGTH:
            raise TrainingError(f"The encoder in {start} is no recogniser. Its config needs an identity of {LENGTH}.")
        return EncoderRecipe(corpus, encoder, analyzer, load_recogniser(args.recogniser))

    if args.what in ("reenactor", "blender"):  # Gs and Gc serve the other models too
        folders.check_index(start, FSGAN.NAME, FSGAN.PARTS)
    part = obtain({"segmenter": Segmenter, **FSGAN.PARTS}[args.what], folders.owner(start, args.what) / args.what)
    if args.what in GENERATORS:
        return GENERATORS[args.what](corpus, part, analyzer, Perceptual.pretrained(), thresholds.swap)
    if args.fresh and part.config["width"] == analyzer.landmarker.config["width"]:
        part.backbone.load_state_dict(analyzer.landmarker.backbone.state_dict())
    return SegmenterRecipe(corpus, part, analyzer)


def workers_for(asked: int | None, accelerator: Accelerator) -> int:
    """On a CPU, the steps need every core themselves."""
    if asked is None:
        spare = (os.cpu_count() or 1) // accelerator.num_processes - 1
        return min(8, max(spare, 0)) if accelerator.device.type != "cpu" and sys.platform == "linux" else 0
    if asked < 0 or (asked and not hasattr(os, "fork")):
        raise TrainingError(f"There cannot be {asked} workers on this system. Leave --workers out.")
    return asked


def paper_recipe(args: Namespace, start: Path, accelerator: Accelerator) -> PaperRecipe:
    """The public files start a new network from `start`'s configs. Without them, `start` is trained further."""
    fresh = args.psp or args.stylegan
    if not fresh and (args.set or not args.model):
        raise TrainingError("A new network needs a trained generator. Give --psp or --stylegan.")
    folders.check_index(start, RAFSwap.NAME, PARTS)
    network = swap_network(start, args.set, trained=not fresh)
    if network.guided:
        raise TrainingError(f"{start} is of lite's kind. Train it with `rafswap train swap`.")
    recogniser, perceptual = ArcFace(args.arcface), LPIPS.pretrained()
    if fresh:
        start_from(network, args.psp, args.stylegan, args.arcface)

    model = RAFSwap(network, load_analyzer(start, read_thresholds(start).analysis).to(accelerator.device))
    crops = cut_crops(args.photos, args.cache or args.output / "crops", model, accelerator)
    return PaperRecipe(crops, network, recogniser, perceptual)


@naming_memory_errors("Use a smaller --batch-size, or a larger --accumulate")
def fit(args: Namespace) -> None:
    """Train one part. The run's `model` folder is the starting model with that part replaced."""
    of_fsgan = args.what in ("segmenter", *GENERATORS)
    default = (dict.fromkeys(MAKEUP, folders.BUNDLED_MAKEUP) | {"paper": folders.PAPER}).get(
        args.what, folders.BUNDLED_FSGAN if of_fsgan else folders.BUNDLED
    )
    start, made = remote.find_folder(args.model or default), args.output / "model"
    if made.exists() and not (args.output / CHECKPOINT).exists():
        raise TrainingError(f"{made} exists and is not from a run that can resume. Give this run a new folder.")
    check_writable(args.output)
    resumes = (args.output / CHECKPOINT).exists()
    steps = (
        args.steps
        or (resumes and stored_length(args.output / CHECKPOINT))
        or (FINE_TUNING_STEPS if is_plain(args) and not args.fresh else args.default_steps)
    )
    accelerator = make_accelerator(args.output, args.device, args.mixed_precision)
    torch.manual_seed(args.seed)
    recipe = paper_recipe(args, start, accelerator) if args.what == "paper" else make_recipe(args, start)
    recipe.learning_rate = args.learning_rate or recipe.learning_rate
    workers = workers_for(args.workers, accelerator)
    plan = Plan(steps, args.batch_size, args.accumulate, args.minutes, args.seed, args.save_every, workers, args.echo)
    step = Trainer(recipe, plan, accelerator).train(start)
    accelerator.print(
        f"Step {step} of {steps}. The model is in {made}." + " Run the same command to go on." * (step < steps)
    )
