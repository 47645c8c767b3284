"""`rafswap swap` and `rafswap makeup`, for one target or a batch."""

import argparse
import re
import sys
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import rafswap
from rafswap.cli.options import add_loading_options, loading, path
from rafswap.errors import OptionError, SaveError

MAKEUP = {"lips": "lipstick", "eyes": "eye shadow, liner and brows", "skin": "blush"}
USAGE = """%(prog)s {0} [{0} ...] TARGET -o OUT [options]
       %(prog)s --face N={0} [--face N={0} ...] TARGET -o OUT [options]
       %(prog)s --pairs TABLE -o FOLDER [options]"""


class Editor:
    """A command's model with its options. The model is loaded, and each source prepared, when first needed."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.swaps = args, args.command == "swap"
        self.giver = "source" if self.swaps else "reference"
        self.options = {name: getattr(args, name) for name in ("faces", "strength", "regions", *MAKEUP) if name in args}
        self.others = {region: other for region in MAKEUP if (other := getattr(args, f"{region}_from", None))}
        self.sources: dict[int | None, list[Path]] = {None: args.photos[:-1]} if args.photos[1:] else {}
        for number, photo in args.face:
            self.sources.setdefault(number, []).append(photo)
        self.model, self.prepared = cache(self.load), lru_cache(len(self.sources) + 6)(self.prepare)

    def load(self) -> Any:
        from rafswap.pipelines.methods import load_swapper

        load = load_swapper if self.swaps else rafswap.MakeupTransfer.from_pretrained
        return load(self.args.model, **loading(self.args))

    def prepare(self, *photos: Path) -> Any:
        return self.model().prepare(photos)

    def inputs(self) -> dict[Path, str]:
        """The files that all targets share, and their roles."""
        others = {photo: f"reference for the {region}" for region, photo in self.others.items()}
        return others | {photo: self.giver for photos in self.sources.values() for photo in photos}

    def given(self, source: Path | None = None) -> Any:
        """The model's first argument."""

        def one(photos: list[Path]) -> Any:
            if self.swaps:
                return self.prepared(*photos)
            return {name: self.prepared(*([self.others[name]] if name in self.others else photos)) for name in MAKEUP}

        each = {None: one([source])} if source else {number: one(photos) for number, photos in self.sources.items()}
        return each.get(None, each)

    def check(self) -> None:
        """Refuse bad options once, and not for each target."""
        from rafswap.faces.regions import SWAP_REGIONS
        from rafswap.pipelines.choices import check_regions, check_strength
        from rafswap.pipelines.fitting import Strengths

        check_strength(self.args.strength)
        check_regions(self.args.regions, SWAP_REGIONS if self.swaps else list(MAKEUP))
        Strengths(*(self.options.get(name, 1) for name in MAKEUP))

    def __call__(self, target: Path, source: Path | None = None) -> Any:
        return self.model()(self.given(source), target, **self.options)


def edit_one(editor: Editor, target: Path, output: Path) -> None:
    from rafswap.batch import identity
    from rafswap.marking import format_of

    format_of(output)
    for photo, role in (editor.inputs() | {target: "target"}).items():
        if identity(output) and identity(output) == identity(photo):
            raise SaveError(f"{output} is the {role}, and would be lost. Choose another name for the result.")
    result = editor(target)
    print(result.save(output))
    for warning in result.warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def edit_many(editor: Editor, args: argparse.Namespace) -> bool:
    from rafswap.batch import Team, fingerprint, run_batch
    from rafswap.credentials import check_signing
    from rafswap.jobs import Job, folder_jobs, table_jobs
    from rafswap.marking import FORMATS

    if args.output.is_file() or (args.output.suffix.lower() in FORMATS and not args.output.is_dir()):
        raise OptionError(f"{args.output} is a file's name. A batch needs a folder for its results.")
    if args.pairs:
        jobs = table_jobs(args.pairs, args.output, f".{args.format}", editor.giver)
    else:
        jobs = folder_jobs(args.photos[-1], args.output, f".{args.format}")
    editor.check()
    check_signing()
    team = Team.join(args.device)
    args.device = team.device
    editor.model()
    editor.given()  # a bad source would fail every target alike

    def edit(job: Job) -> tuple[Any, list[str]]:
        result = editor(job.target, job.source)
        return result.image, result.warnings

    layout = {number: len(photos) for number, photos in editor.sources.items()}, list(editor.others)
    files = [*editor.others.values(), *(photo for photos in editor.sources.values() for photo in photos)]
    settings = fingerprint((args.command, args.model, args.detector, editor.options, layout), files)
    return run_batch(jobs, edit, settings, files, team)


def edit(refuse: Callable[[str], None], args: argparse.Namespace) -> int:
    editor = Editor(args)
    if args.pairs and (args.photos or args.face):
        refuse("--pairs takes the place of the photos and of --face")
    if args.face and (len(args.photos) != 1 or args.faces):
        refuse(f"--face takes the place of the {editor.giver} and of --faces: give only the target with it")
    if not (args.pairs or editor.sources):
        refuse(f"give a {editor.giver} and a target, or --pairs")
    if args.pairs or args.photos[-1].is_dir():
        return 0 if edit_many(editor, args) else 1
    edit_one(editor, args.photos[-1], args.output)
    return 0


def faces(text: str) -> str | list[int]:
    if text != "all" and not re.fullmatch(r"\d+(\s*,\s*\d+)*", text):
        raise argparse.ArgumentTypeError("must be all, or numbers such as 0,2")
    return text if text == "all" else [int(number) for number in text.split(",")]


def face_and_photo(text: str) -> tuple[int, Path]:
    number, _, photo = text.partition("=")
    if not (number.isdecimal() and photo):
        raise argparse.ArgumentTypeError("must be like 0=ann.jpg")
    return int(number), path(photo)


def add_editing(parser: argparse.ArgumentParser, giver: str, regions: str) -> None:
    parser.usage = USAGE.format(giver.upper())
    add = parser.add_argument
    add("photos", type=path, nargs="*", help=f"photos of the {giver}, and last the target or a folder of targets")
    add("-o", "--output", type=path, required=True, help="a .png, .jpg or .webp file; for a batch, a folder")
    add("--faces", type=faces, metavar="all|0,2", help="the target's, as `detect` numbers them (default: the largest)")
    add("--face", type=face_and_photo, action="append", default=[], metavar="N=PHOTO", help=f"a face's own {giver}")
    add("--strength", type=float, default=1.0, metavar="0..1", help="(default: 1)")
    add("--regions", type=lambda text: re.findall(r"[^,\s]+", text), metavar="A,B", help=f"any of {regions}")
    add("--pairs", type=path, metavar="TABLE", help=f"a CSV file with the columns {giver}, target and perhaps name")
    add("--format", choices=["png", "jpg", "webp"], default="png", help="of a batch's results (default: png)")
    add_loading_options(parser)
    parser.set_defaults(run=partial(edit, parser.error))


def add_swap(parser: argparse.ArgumentParser) -> None:
    add_editing(parser, "source", "eyes, brows, nose, lips and skin")


def add_makeup(parser: argparse.ArgumentParser) -> None:
    add_editing(parser, "reference", "lips, eyes and skin")
    for region, about in MAKEUP.items():
        parser.add_argument(f"--{region}", type=float, default=1.0, metavar="0..1.5", help=f"{about} (default: 1)")
        parser.add_argument(f"--{region}-from", type=path, metavar="PHOTO", help="in place of the reference")
