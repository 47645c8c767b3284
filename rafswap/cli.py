"""The `rafswap` command. Each subcommand imports what it needs, so that help and usage errors come at once."""

import argparse
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import rafswap
from rafswap.errors import RAFSwapError, SaveError

MAKEUP = {"lips": "lipstick", "eyes": "eye shadow, liner and brows", "skin": "blush"}


def check_output(output: Path, inputs: Mapping[str, Path]) -> None:
    from rafswap.marking import format_of

    format_of(output)
    for role, path in inputs.items():
        if output.exists() and path.exists() and output.samefile(path):
            raise SaveError(f"{output} is the {role}, and would be lost. Choose another name for the result.")


def loading(args: argparse.Namespace) -> dict[str, Any]:
    import torch

    return {"detector": args.detector, "device": args.device, "dtype": getattr(torch, args.dtype)}


def swap(args: argparse.Namespace) -> None:
    check_output(args.output, {"source": args.source, "target": args.target})
    model = rafswap.RAFSwap.from_pretrained(args.model, **loading(args))
    print(model(args.source, args.target).save(args.output))


def makeup(args: argparse.Namespace) -> None:
    references = {region: getattr(args, f"{region}_from") or args.reference for region in MAKEUP}
    named = {f"reference for the {region}": reference for region, reference in references.items()}
    check_output(args.output, {"reference": args.reference, "target": args.target} | named)
    model = rafswap.MakeupTransfer.from_pretrained(args.model, **loading(args))
    print(model(references, args.target, args.lips, args.eyes, args.skin).save(args.output))


def demo(args: argparse.Namespace) -> None:
    from rafswap.demo import build, launch

    name = args.model or os.environ.get("RAFSWAP_MODEL") or None
    swapper = rafswap.RAFSwap.from_pretrained(name, **loading(args))
    transfer = rafswap.MakeupTransfer.from_pretrained(args.makeup_model, **loading(args))
    launch(build(swapper, transfer), args.host, args.port)


def convert(args: argparse.Namespace) -> None:
    from rafswap import convert

    convert.convert(args.checkpoint, args.output)
    print(args.output)


def train(args: argparse.Namespace) -> None:
    from rafswap.training import commands

    (commands.label if args.what == "label" else commands.fit)(args)


def path(text: str) -> Path:
    return Path(text).expanduser()


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def setting(text: str) -> tuple[str, str, object]:
    found = re.fullmatch(r"(encoder|fusion|generator|mask_predictor)\.(\w+)=(.+)", text)
    if not found:
        raise argparse.ArgumentTypeError("must be like fusion.use_fra=false or mask_predictor.use_fmp=false")
    try:
        return found[1], found[2], json.loads(found[3])
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{found[3]} is not JSON, such as false, 2 or [1, 2]") from error


def add_model_options(parser: argparse.ArgumentParser, default: str = "the bundled one") -> None:
    parser.add_argument("--model", help=f"a model folder or Hub id (default: {default})")
    parser.add_argument("--device", help="cpu, cuda, mps, ... (default: the best one present)")


def add_training(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="what", required=True)
    label = steps.add_parser("label", help="give folders of portraits the teacher's meshes")
    label.add_argument("portraits", type=path, nargs="+")
    label.add_argument("--scenes", type=path, nargs="+", required=True, help="folders of pictures without faces")
    label.add_argument("--occluders", type=path, nargs="+", default=[], help="folders of transparent cut-outs")
    label.add_argument("--teacher", required=True, metavar="PYTHON", help="a Python that has mediapipe==0.10.21")
    label.add_argument("-o", "--output", type=path, required=True, help="the folder for the labels")

    for name, about, length, batch in (
        ("detector", "the face detector", 3000, 16),
        ("reader", "the face mesh and the parser", 5200, 16),
        ("swap", "lite's swap network", 3700, 8),
        ("makeup", "the makeup network", 5600, 4),
    ):
        run = steps.add_parser(name, help=f"train {about}")
        run.add_argument("labels", type=path, help="the folder that `rafswap train label` wrote")
        add_run_options(run, length, batch, save_every=200)
        add_model_options(run)
        run.add_argument("--fresh", action="store_true", help="take this part's size from the model, not its weights")
        if name in ("swap", "makeup"):
            run.add_argument("--recogniser", type=path, required=True, help="MobileFaceNet's weights, as safetensors")

    paper = steps.add_parser("paper", help="train the paper's full-size model, by its recipe")
    paper.add_argument("photos", type=path, help="a folder of photos, or CelebAMask-HQ as it is published")
    add_run_options(paper, 50_000, 8, save_every=1000)
    add_model_options(paper, "the paper's configuration")
    paper.add_argument("--arcface", type=path, required=True, help="model_ir_se50.pth, for the identity loss")
    paper.add_argument("--psp", type=path, help="psp_ffhq_encode.pt: the encoder, style heads and generator")
    paper.add_argument("--stylegan", type=path, help="stylegan2-ffhq-config-f.pt: the generator, without --psp")
    paper.add_argument("--cache", type=path, help="where the cut faces are kept (default: in the run's folder)")
    paper.add_argument(
        "--set", type=setting, action="append", default=[], metavar="PART.KEY=VALUE", help="such as fusion.layers=2"
    )


def add_run_options(run: argparse.ArgumentParser, steps: int, batch: int, save_every: int) -> None:
    run.add_argument("-o", "--output", type=path, required=True, help="the run's folder; give it again to resume")
    run.add_argument("--steps", type=count, default=steps, help="the whole run's length (default: %(default)s)")
    run.add_argument("--minutes", type=float, default=float("inf"), help="save and stop after this long")
    run.add_argument("--save-every", type=count, default=save_every, metavar="STEPS", help="(default: %(default)s)")
    run.add_argument("--batch-size", type=count, default=batch, help="over all processes (default: %(default)s)")
    run.add_argument(
        "--accumulate", type=count, default=1, metavar="N", help="take a batch in N passes, to save memory"
    )
    run.add_argument("--mixed-precision", choices=["no", "bf16", "fp16"], help="(default: the launcher's, or else no)")
    run.add_argument("--learning-rate", type=float, help="the schedule's peak (default: the recipe's)")
    run.add_argument("--seed", type=int, default=0)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rafswap", description="Region-Aware Face Swapping.")
    parser.add_argument("--version", action="version", version=rafswap.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    swapping = commands.add_parser("swap", help="put the source's face on the target")
    swapping.add_argument("source", type=path, help="the photo that gives the face")
    swapping.add_argument("target", type=path, help="the photo that gets it")
    swapping.set_defaults(run=swap)

    painting = commands.add_parser("makeup", help="put the reference's makeup on the target")
    painting.add_argument("reference", type=path, help="the photo that gives the makeup")
    painting.add_argument("target", type=path, help="the photo that gets it")
    for region, about in MAKEUP.items():
        painting.add_argument(f"--{region}", type=float, default=1, metavar="0..1.5", help=f"{about} (default: 1)")
        painting.add_argument(f"--{region}-from", type=path, metavar="PHOTO", help="in place of the reference")
    painting.set_defaults(run=makeup)

    for command in (swapping, painting):
        command.add_argument("-o", "--output", type=path, required=True, help="a .png, .jpg or .webp file")

    serving = commands.add_parser("demo", help="serve the demo page")
    serving.add_argument("--host", help="the address to listen on (default: this computer only)")
    serving.add_argument("--port", type=int, help="(default: the first free one from 7860)")
    serving.add_argument("--makeup-model", help="as --model, for the Makeup tab")
    serving.set_defaults(run=demo)

    for command in (swapping, painting, serving):
        add_model_options(command)
        command.add_argument("--detector", help="an SCRFD .onnx file, or an insightface pack such as buffalo_l")
        command.add_argument(
            "--dtype", choices=["float32", "float16", "bfloat16"], default="float32", help="half precision suits a GPU"
        )

    converting = commands.add_parser("convert", help="turn the authors' checkpoint into a model folder")
    converting.add_argument("checkpoint", type=path, help="the file that the paper's authors released")
    converting.add_argument("-o", "--output", type=path, required=True, help="a new or empty folder")
    converting.set_defaults(run=convert)

    training = commands.add_parser("train", help="label pictures and train the models")
    training.set_defaults(run=train)
    add_training(training)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    try:
        args.run(args)
    except RAFSwapError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
