"""`rafswap train`."""

import argparse
import json
import re

from rafswap.cli.options import add_model_options, path


def train(args: argparse.Namespace) -> None:
    from rafswap.training import commands

    (commands.label if args.what == "label" else commands.fit)(args)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def setting(text: str) -> tuple[str, str, object]:
    found = re.fullmatch(r"(encoder|fusion|generator|mask_predictor|makeup)\.(\w+)=(.+)", text)
    if not found:
        raise argparse.ArgumentTypeError("must be like fusion.use_fra=false or mask_predictor.use_fmp=false")
    try:
        return found[1], found[2], json.loads(found[3])
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{found[3]} is not JSON, such as false, 2 or [1, 2]") from error


def add_training(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=train)
    steps = parser.add_subparsers(dest="what", required=True)
    label = steps.add_parser("label", help="give folders of portraits the teacher's meshes")
    label.add_argument("portraits", type=path, nargs="+")
    label.add_argument("--scenes", type=path, nargs="+", required=True, help="folders of pictures without faces")
    label.add_argument("--occluders", type=path, nargs="+", default=[], help="folders of transparent cut-outs")
    label.add_argument("--teacher", required=True, metavar="PYTHON", help="a Python that has mediapipe==0.10.21")
    label.add_argument("-o", "--output", type=path, required=True, help="the folder for the labels")

    for name, about, length, batch in (
        ("detector", "the face detector", 12_000, 16),
        ("reader", "the landmark and parsing network", 17_000, 16),
        ("conditions", "the estimator of light and grade", 7000, 16),
        ("facial_hair", "the classifier of beards and moustaches", 2000, 32),
        ("appearance", "the estimator of a person's appearance", 2500, 32),
        ("mixer", "the band mixer of lite's guide", 13_000, 8),
        ("encoder", "lite's encoder, as a recogniser", 9500, 32),
        ("swap", "lite's swap network", 39_200, 8),
        ("pigments", "the estimator of what a face wears", 9000, 24),
        ("makeup", "the makeup network", 6600, 4),
        ("segmenter", "Gs, which finds what occludes a face", 16_100, 16),
        ("reenactor", "FSGAN's Gr", 1500, 8),
        ("completer", "Gc, which fills in what a face hides", 4700, 8),
        ("blender", "FSGAN's Gb", 2000, 8),
    ):
        run = steps.add_parser(name, help=f"train {about}")
        plain = ", or a plain folder of portraits" * (name == "swap")
        run.add_argument("labels", type=path, help=f"the folder that `rafswap train label` wrote{plain}")
        add_run_options(run, length, batch, save_every=200)
        add_model_options(run)
        run.set_defaults(recogniser=None)
        run.add_argument("--fresh", action="store_true", help="take this part's size from the model, not its weights")
        if name in ("appearance", "mixer", "encoder", "swap", "pigments", "makeup"):
            about = "MobileFaceNet's weights, as safetensors" + " (default: lite's encoder)" * (name != "encoder")
            run.add_argument("--recogniser", type=path, required=name == "encoder", help=about)
        if name in ("swap", "makeup"):
            add_settings(run)

    paper = steps.add_parser("paper", help="train the paper's full-size model, by its recipe")
    paper.add_argument("photos", type=path, help="a folder of photos, or CelebAMask-HQ as it is published")
    add_run_options(paper, 50_000, 8, save_every=1000)
    add_model_options(paper, "the paper's configuration")
    paper.add_argument("--arcface", type=path, required=True, help="model_ir_se50.pth, for the identity loss")
    paper.add_argument("--psp", type=path, help="psp_ffhq_encode.pt: the encoder, style heads and generator")
    paper.add_argument("--stylegan", type=path, help="stylegan2-ffhq-config-f.pt: the generator, without --psp")
    paper.add_argument("--cache", type=path, help="where the cut faces are kept (default: in the run's folder)")
    add_settings(paper)


def add_settings(run: argparse.ArgumentParser) -> None:
    run.add_argument(
        "--set",
        type=setting,
        action="append",
        default=[],
        metavar="PART.KEY=VALUE",
        help="such as fusion.use_fra=false",
    )


def add_run_options(run: argparse.ArgumentParser, steps: int, batch: int, save_every: int) -> None:
    run.add_argument("-o", "--output", type=path, required=True, help="the run's folder; give it again to resume")
    run.add_argument("--steps", type=count, help=f"the whole run's length (default: the one it began with, or {steps})")
    run.set_defaults(default_steps=steps)
    run.add_argument("--minutes", type=float, default=float("inf"), help="save and stop after this long")
    run.add_argument("--save-every", type=count, default=save_every, metavar="STEPS", help="(default: %(default)s)")
    run.add_argument("--batch-size", type=count, default=batch, help="over all processes (default: %(default)s)")
    run.add_argument(
        "--accumulate", type=count, default=1, metavar="N", help="take a batch in N passes, to save memory"
    )
    run.add_argument("--mixed-precision", choices=["no", "bf16", "fp16"], help="(default: the launcher's, or else no)")
    run.add_argument("--learning-rate", type=float, help="the schedule's peak (default: the recipe's)")
    run.add_argument(
        "--workers", type=int, metavar="N", help="processes that make examples (default: up to 8 for a GPU)"
    )
    run.add_argument("--echo", type=count, default=1, metavar="N", help="take N steps for each new batch")
    run.add_argument("--seed", type=int, default=0)
