"""The `rafswap` command. Each subcommand imports what it needs, so that help and usage errors come at once."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import rafswap
from rafswap.cli.editing import add_makeup, add_swap
from rafswap.cli.inspecting import add_detect, add_evaluate, add_verify
from rafswap.cli.options import add_loading_options, loading, path
from rafswap.cli.training import add_training
from rafswap.errors import RAFSwapError, naming_memory_errors


def demo(args: argparse.Namespace) -> None:
    from rafswap.demo import build, launch
    from rafswap.pipelines.methods import load_demo_models

    swapper, makeup, other = load_demo_models(args.model, args.makeup_model, **loading(args))
    launch(build(swapper, makeup, other=other), args.host, args.port)


def convert(args: argparse.Namespace) -> None:
    from rafswap.hub.convert import convert

    convert(args.checkpoint, args.output)
    print(args.output)


def deploy(args: argparse.Namespace) -> None:
    from rafswap.demo import EXAMPLE_FILES
    from rafswap.hub.deploy import deploy

    print(deploy(args.space, args.private, args.hardware, EXAMPLE_FILES))


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rafswap", description="Region-Aware Face Swapping.")
    parser.add_argument("--version", action="version", version=rafswap.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    add_swap(commands.add_parser("swap", help="put the source's face on the target"))
    add_makeup(commands.add_parser("makeup", help="put the reference's makeup on the target"))

    add_detect(commands.add_parser("detect", help="number the faces in a photo, or the people in a video"))
    add_verify(commands.add_parser("verify", help="look for the marks of an edit in photos or videos"))
    add_evaluate(commands.add_parser("evaluate", help="score any method's swaps"))

    serving = commands.add_parser("demo", help="serve the demo page")
    serving.add_argument("--host", help="the address to listen on (default: this computer only)")
    serving.add_argument("--port", type=int, help="(default: the first free one from 7860)")
    serving.add_argument("--makeup-model", help="as --model, for the Makeup tab")
    add_loading_options(serving)
    serving.set_defaults(run=demo)

    hosting = commands.add_parser("deploy", help="put the demo on a Hugging Face Space")
    hosting.add_argument("space", metavar="OWNER/NAME")
    hosting.add_argument("--private", action="store_true", help="(default: anyone can use it)")
    hosting.add_argument(
        "--hardware", default="zero-a10g", help="a new Space's (default: %(default)s, which is ZeroGPU)"
    )
    hosting.set_defaults(run=deploy)

    converting = commands.add_parser("convert", help="turn the authors' checkpoint into a model folder")
    converting.add_argument("checkpoint", type=path, help="the file that the paper's authors released")
    converting.add_argument("-o", "--output", type=path, required=True, help="a new or empty folder")
    converting.set_defaults(run=convert)

    add_training(commands.add_parser("train", help="label pictures and train the models"))
    return parser


@contextmanager
def rare_collections() -> Iterator[None]:
    """PyTorch's imports make a million objects. Searching them for garbage would take a fifth of a short command."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser()
    args, rest = parser.parse_known_args(argv)
    if rest and ("photos" not in args or args.command == "train" or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # argparse ends a list at the first option
        args.photos += map(path, rest)
    try:
        with rare_collections(), naming_memory_errors():
            return args.run(args) or 0
    except RAFSwapError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. No unfinished file was kept.", file=sys.stderr)
        return 130


def command() -> int:
    """`main` as a process of its own, which ends without spending a second on taking PyTorch's objects apart."""
    status: int | None = None

    @atexit.register  # before the libraries' own handlers, so that it runs after them
    def leave() -> None:
        if status is not None:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    status = main()
    return status
