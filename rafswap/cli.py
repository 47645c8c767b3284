"""The `rafswap` command. Each subcommand imports what it needs, so that help and usage errors come at once."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import rafswap
from rafswap.errors import RAFSwapError, SaveError


def swap(args: argparse.Namespace) -> None:
    from rafswap.marking import format_of

    format_of(args.output)
    for role, path in (("source", args.source), ("target", args.target)):
        if args.output.exists() and path.exists() and args.output.samefile(path):
            raise SaveError(f"{args.output} is the {role}, and would be lost. Choose another name for the result.")
    model = rafswap.RAFSwap.from_pretrained(args.model, detector=args.detector, device=args.device)
    print(model(args.source, args.target).save(args.output))


def demo(args: argparse.Namespace) -> None:
    from rafswap.demo import build, launch

    model = rafswap.RAFSwap.from_pretrained(args.model, detector=args.detector, device=args.device)
    launch(build(model), args.host, args.port)


def train(args: argparse.Namespace) -> None:
    from rafswap.training import commands

    (commands.label if args.what == "label" else commands.fit)(args)


def path(text: str) -> Path:
    return Path(text).expanduser()


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a model folder or Hub id (default: the bundled lite model)")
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
        ("swap", "the swap network", 3700, 8),
    ):
        run = steps.add_parser(name, help=f"train {about}")
        run.add_argument("labels", type=path, help="the folder that `rafswap train label` wrote")
        run.add_argument("-o", "--output", type=path, required=True, help="the run's folder; give it again to resume")
        add_model_options(run)
        run.add_argument("--fresh", action="store_true", help="take this part's size from the model, not its weights")
        run.add_argument("--steps", type=count, default=length, help="the whole run's length (default: %(default)s)")
        run.add_argument("--minutes", type=float, default=float("inf"), help="save and stop after this long")
        run.add_argument("--batch-size", type=count, default=batch, help="(default: %(default)s)")
        run.add_argument("--learning-rate", type=float, help="the schedule's peak (default: the recipe's)")
        run.add_argument("--seed", type=int, default=0)
        if name == "swap":
            run.add_argument("--recogniser", type=path, required=True, help="MobileFaceNet's weights, as safetensors")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rafswap", description="Region-Aware Face Swapping.")
    parser.add_argument("--version", action="version", version=rafswap.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    swapping = commands.add_parser("swap", help="put the source's face on the target")
    swapping.add_argument("source", type=path, help="the photo that gives the face")
    swapping.add_argument("target", type=path, help="the photo that gets it")
    swapping.add_argument("-o", "--output", type=path, required=True, help="a .png, .jpg or .webp file")
    swapping.set_defaults(run=swap)

    serving = commands.add_parser("demo", help="serve the demo page")
    serving.add_argument("--host", help="the address to listen on (default: this computer only)")
    serving.add_argument("--port", type=int, help="(default: the first free one from 7860)")
    serving.set_defaults(run=demo)

    for command in (swapping, serving):
        add_model_options(command)
        command.add_argument("--detector", help="an SCRFD .onnx file, or an insightface pack such as buffalo_l")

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
