"""`rafswap train`: from the command's arguments to a recipe and its run."""

from argparse import Namespace
from pathlib import Path

import torch
from accelerate import Accelerator

from rafswap import hub
from rafswap.errors import TrainingError
from rafswap.faces.detect import Detector
from rafswap.networks.detector import DetectorNetwork
from rafswap.networks.encoder import HierarchicalEncoder
from rafswap.networks.makeup import MakeupNetwork
from rafswap.networks.reader import FaceReader
from rafswap.networks.segmenter import Segmenter
from rafswap.networks.swap import PARTS
from rafswap.pipelines.fsgan import FSGAN
from rafswap.pipelines.makeup import MakeupTransfer
from rafswap.pipelines.swap import RAFSwap
from rafswap.training.arcface import ArcFace
from rafswap.training.checkpoint import CHECKPOINT
from rafswap.training.crops import cut_crops
from rafswap.training.data import Corpus
from rafswap.training.detector import DetectorRecipe
from rafswap.training.encoder import EncoderRecipe
from rafswap.training.fsgan import GENERATORS
from rafswap.training.fsgan_losses import Perceptual
from rafswap.training.label import pictures_in, teach, write_labels
from rafswap.training.loop import Plan, Trainer, make_accelerator
from rafswap.training.lpips import LPIPS
from rafswap.training.makeup import MakeupRecipe
from rafswap.training.paper import PaperRecipe
from rafswap.training.reader import ReaderRecipe
from rafswap.training.recipe import Recipe, imagenet_weights
from rafswap.training.recogniser import LENGTH, Recogniser
from rafswap.training.segmenter import SegmenterRecipe
from rafswap.training.start import lite_network, start_from, swap_network
from rafswap.training.swap import SwapRecipe


def label(args: Namespace) -> None:
    portraits, scenes = pictures_in(args.portraits), pictures_in(args.scenes)
    occluders = pictures_in(args.occluders) if args.occluders else []
    found = write_labels(args.output, portraits, teach(portraits, args.teacher), scenes, occluders)
    print(f"Labelled {found} of {len(portraits)} portraits in {args.output}.")


def reader_of(model: Path) -> FaceReader:
    return hub.load_part(FaceReader, hub.owner(model, "reader") / "reader")


def make_recipe(args: Namespace, start: Path) -> Recipe:
    corpus, obtain = Corpus(args.labels), hub.build_part if args.fresh else hub.load_part
    if args.what == "makeup":
        hub.check_index(start, MakeupTransfer.NAME, MakeupTransfer.PARTS)
        makeup = obtain(MakeupNetwork, start / "makeup")
        return MakeupRecipe(corpus, makeup, reader_of(start), Recogniser(args.recogniser))
    if args.what == "encoder":
        encoder = obtain(HierarchicalEncoder, start / "encoder")
        if encoder.config["identity"] != LENGTH:
            raise TrainingError(f"The encoder in {start} is no recogniser. Its config needs an identity of {LENGTH}.")
        return EncoderRecipe(corpus, encoder, reader_of(start), Recogniser(args.recogniser))
    if args.what == "swap":
        network = lite_network(start, args.set, not args.fresh, args.output / CHECKPOINT)
        return SwapRecipe(corpus, network, reader_of(start), Recogniser(args.recogniser))

    recipe: DetectorRecipe | ReaderRecipe
    if args.what == "detector":
        recipe = DetectorRecipe(corpus, obtain(DetectorNetwork, start / "detector"))
    else:
        recipe = ReaderRecipe(corpus, obtain(FaceReader, start / "reader"))
    if args.fresh and recipe.model.config["width"] == 64:  # ResNet-18's own width
        recipe.model.backbone.load_state_dict(imagenet_weights("resnet18.a1_in1k"), strict=False)
    return recipe


def fsgan_recipe(args: Namespace, start: Path) -> Recipe:
    """Gs and Gc serve the other models too, so `start` may be any of them."""
    corpus, obtain = Corpus(args.labels), hub.build_part if args.fresh else hub.load_part
    if args.what in ("reenactor", "blender"):
        hub.check_index(start, FSGAN.NAME, FSGAN.PARTS)
    reader = reader_of(start)
    part = obtain({"segmenter": Segmenter, **FSGAN.PARTS}[args.what], hub.owner(start, args.what) / args.what)
    if args.what in GENERATORS:
        return GENERATORS[args.what](corpus, part, reader, Perceptual.pretrained())
    if args.fresh and part.config["width"] == reader.config["width"]:
        part.backbone.load_state_dict(reader.backbone.state_dict())
    return SegmenterRecipe(corpus, part, reader)


def paper_recipe(args: Namespace, start: Path, accelerator: Accelerator) -> PaperRecipe:
    """The public files start a new network from `start`'s configs. Without them, `start` is trained further."""
    fresh = args.psp or args.stylegan
    if not fresh and (args.set or not args.model):
        raise TrainingError("A new network needs a trained generator. Give --psp or --stylegan.")
    hub.check_index(start, RAFSwap.NAME, PARTS)
    network = swap_network(start, args.set, trained=not fresh)
    if network.guided:
        raise TrainingError(f"{start} is of lite's kind. Train it with `rafswap train swap`.")
    recogniser, perceptual = ArcFace(args.arcface), LPIPS.pretrained()
    if fresh:
        start_from(network, args.psp, args.stylegan, args.arcface)

    detector = Detector(hub.owner(start, "reader") / hub.DETECTOR)
    model = RAFSwap(network, reader_of(start).to(accelerator.device), detector)
    crops = cut_crops(args.photos, args.cache or args.output / "crops", model, accelerator)
    return PaperRecipe(crops, network, recogniser, perceptual)


def fit(args: Namespace) -> None:
    """Train one part. The run's `model` folder is the starting model with that part replaced."""
    of_fsgan = args.what in ("segmenter", *GENERATORS)
    default = {"makeup": hub.BUNDLED_MAKEUP, "paper": hub.PAPER}.get(
        args.what, hub.BUNDLED_FSGAN if of_fsgan else hub.BUNDLED
    )
    start, made = hub.find_folder(args.model or default), args.output / "model"
    if made.exists() and not (args.output / CHECKPOINT).exists():
        raise TrainingError(f"{made} exists and is not from a run that can resume. Give this run a new folder.")
    accelerator = make_accelerator(args.output, args.device, args.mixed_precision)
    torch.manual_seed(args.seed)
    make = fsgan_recipe if of_fsgan else make_recipe
    recipe = paper_recipe(args, start, accelerator) if args.what == "paper" else make(args, start)
    recipe.learning_rate = args.learning_rate or recipe.learning_rate
    plan = Plan(args.steps, args.batch_size, args.accumulate, args.minutes, args.seed, args.save_every)
    step = Trainer(recipe, plan, accelerator).train(start)
    accelerator.print(
        f"Step {step} of {args.steps}. The model is in {made}."
        + " Run the same command to go on." * (step < args.steps)
    )
