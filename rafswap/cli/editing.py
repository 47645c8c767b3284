"""`rafswap swap` and `rafswap makeup`, for one target or a batch."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rafswap
from rafswap.cli.options import add_loading_options, loading, path
from rafswap.errors import OptionError

if TYPE_CHECKING:
    from rafswap.cli.jobs import Job

VIDEO_BAR = "{l_bar}{bar}| {n:.1f} s of the video [{elapsed}<{remaining}]"
MAKEUP = {"lips": "lipstick", "eyes": "eye shadow, liner and brows", "skin": "blush"}
USAGE = """%(prog)s {0} [{0} ...] TARGET -o OUT [options]
       %(prog)s {0} TARGET [TARGET ...] -o FOLDER [options]
       %(prog)s --face N={0} [--face N={0} ...] TARGET -o OUT [options]
       %(prog)s --pairs TABLE -o FOLDER [options]"""


class Editor:
    """A command's model with its options. The model is loaded, and each source prepared, when first needed."""

    def __init__(self, args: argparse.Namespace, sources: list[Path]) -> None:
        self.args, self.swaps = args, args.command == "swap"
        self.source_role = "source" if self.swaps else "reference"
        self.options = {
            name: getattr(args, name) for name in ("faces", "strength", "regions", "finish", *MAKEUP) if name in args
        }
        given = {region: other for region in MAKEUP if (other := getattr(args, f"{region}_from", None))}
        self.shades = {region: other for region, other in given.items() if isinstance(other, str)}
        self.others = {region: other for region, other in given.items() if isinstance(other, Path)}
        self.extras = {name: place for name in ("raw", "mask") if (place := getattr(args, name, None))}
        self.source_face = args.source_face
        self.sources: dict[int | None, list[Path]] = {None: sources} if sources else {}
        for number, photo in args.face:
            self.sources.setdefault(number, []).append(photo)
        self.model, self.prepared = cache(self.load), lru_cache(len(self.sources) + 6)(self.prepare)

    def load(self) -> Any:
        from rafswap.pipelines.methods import load_swapper

        load = load_swapper if self.swaps else rafswap.MakeupTransfer.from_pretrained
        return load(self.args.model, **loading(self.args))

    def prepare(self, *photos: Path) -> Any:
        return self.model().prepare(photos, source_face=self.source_face)

    def inputs(self) -> dict[Path, str]:
        """The files that all targets share, and their roles."""
        others = {photo: f"the reference for the {region}" for region, photo in self.others.items()}
        return others | {photo: f"the {self.source_role}" for photos in self.sources.values() for photo in photos}

    def given(self, source: Path | None = None) -> Any:
        """The model's first argument."""

        def one(photos: list[Path]) -> Any:
            if self.swaps:
                return self.prepared(*photos)
            own = {name: self.prepared(photo) for name, photo in self.others.items()} | self.shades
            return {name: own.get(name) or self.prepared(*photos) for name in MAKEUP if photos or name in own}

        sources: dict[int | None, list[Path]] = {None: [source]} if source else self.sources or {None: []}
        each = {number: one(photos) for number, photos in sources.items()}
        return each.get(None, each)

    def check(self) -> None:
        """Refuse bad options once, and not for each target."""
        from rafswap.geometry.regions import SWAP_REGIONS
        from rafswap.pipelines.choices import check_regions, check_strength
        from rafswap.pipelines.fitting import Strengths

        check_strength(self.args.strength)
        check_regions(self.args.regions, SWAP_REGIONS if self.swaps else list(MAKEUP))
        Strengths(*(self.options.get(name, 1) for name in MAKEUP))

    def __call__(self, job: "Job", name: str = "") -> list[str]:
        """Write a job's files, which hold the hash `name`, and give the warnings."""
        from rafswap.safeguards.marking import save_marked

        if writes_video(job.target, job.output):
            from tqdm import tqdm

            if self.extras and not name:
                raise OptionError("--raw and --mask are for photos. Leave them out for a video.")
            with tqdm(unit="s", bar_format=VIDEO_BAR, leave=False, disable=None) as bar:

                def progress(done: float, seconds: float | None) -> None:
                    bar.total = seconds and max(seconds, done)
                    bar.update(done - bar.n)

                given = self.given(job.source)
                return (
                    self.model()
                    .video(given, job.target, job.output, progress=progress, job=name, **self.options)
                    .warnings
                )
        result = self.model()(self.given(job.source), job.target, **self.options)
        for part, place in (job.extras | {"image": job.output}).items():
            save_marked(getattr(result, part), place, name)
        return result.warnings


def writes_video(target: Path, output: Path) -> bool:
    """The first frame of an animated GIF can also be edited as a photo."""
    from rafswap.imaging.videos import is_video
    from rafswap.safeguards.marking import FORMATS

    return is_video(target) and not (target.suffix.lower() == ".gif" and output.suffix.lower() in FORMATS)


def edit_one(editor: Editor, target: Path, output: Path) -> None:
    from rafswap.cli.jobs import Job
    from rafswap.cli.outputs import Outputs
    from rafswap.safeguards.credentials import check_signing
    from rafswap.safeguards.marking import format_of
    from rafswap.video.containers import container_of

    (container_of if writes_video(target, output) else format_of)(output)
    for file in editor.extras.values():
        format_of(file)
    for file in (output, *editor.extras.values()):
        Outputs(editor.inputs() | {target: "the target"}, editor.args.force).check(file)
    check_signing()
    warnings = editor(Job(None, target, output, extras=editor.extras))
    print(output)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def edit_many(editor: Editor, targets: list[Path], output: Path) -> bool:
    from rafswap.cli.batch import Team, fingerprint, run_batch
    from rafswap.cli.jobs import file_jobs, folder_jobs, table_jobs
    from rafswap.safeguards.credentials import check_signing, signer_identity
    from rafswap.safeguards.marking import FORMATS, check_writable
    from rafswap.video.containers import CONTAINERS

    args, suffix = editor.args, f".{editor.args.format}"
    for folder in (output, *editor.extras.values()):
        if not is_folder(folder) and (os.path.lexists(folder) or folder.suffix.lower() in {*FORMATS, *CONTAINERS}):
            raise OptionError(f"{folder} is a file's name. A batch needs a folder for its results.")
        check_writable(folder)
    if args.pairs:
        jobs = table_jobs(args.pairs, output, suffix, editor.source_role)
    elif is_folder(targets[-1]):
        jobs = folder_jobs(targets[-1], output, suffix)
    else:
        jobs = file_jobs(targets, output, suffix)
    for job in jobs:
        if job.output.suffix.lower() in FORMATS:
            job.extras.update({part: folder / job.output.name for part, folder in editor.extras.items()})
    editor.check()
    check_signing()
    team = Team.join(args.device)
    args.device = team.device
    model = editor.model()
    if editor.sources or editor.others:
        editor.given()  # a bad source would fail every target alike

    layout = {number: len(photos) for number, photos in editor.sources.items()}, list(editor.others), editor.shades
    files = [*editor.others.values(), *(photo for photos in editor.sources.values() for photo in photos)]
    settings = (rafswap.__version__, model.fingerprint(), signer_identity(), editor.options, editor.source_face, layout)
    return run_batch(jobs, editor, fingerprint(settings, []), files, team, args.force)


def is_folder(name: Path) -> bool:
    return os.path.isdir(name)  # noqa: PTH112 (Path's raises for a name that is too long)


def edit(refuse: Callable[[str], None], args: argparse.Namespace) -> int:
    output, photos = path(args.output), args.photos
    into_folder = is_folder(output) or args.output.endswith(("/", os.sep)) or not output.suffix
    from_folder = bool(photos) and is_folder(photos[-1])
    count = (0 if args.face else 1) if into_folder and not from_folder else len(photos) - 1  # of the source's photos
    by_region = any(getattr(args, f"{region}_from", None) for region in MAKEUP)
    count *= not (by_region and len(photos) == 1)
    editor, targets = Editor(args, photos[:count]), photos[count:]
    if len({place.resolve() for place in (output, *editor.extras.values())}) <= len(editor.extras):
        refuse("-o, --raw and --mask each need a place of their own")
    if args.pairs and (photos or args.face):
        refuse("--pairs takes the place of the photos and of --face")
    if args.face and (count or args.faces):
        refuse(f"--face takes the place of the {editor.source_role} and of --faces: give only the target with it")
    if not (args.pairs or ((editor.sources or by_region) and targets)):
        refuse(f"give a {editor.source_role} and a target, or --pairs")
    if args.pairs or from_folder or into_folder:
        return 0 if edit_many(editor, targets, output) else 1
    edit_one(editor, targets[0], output)
    return 0


def faces(text: str) -> str | list[int]:
    if text != "all" and not re.fullmatch(r"\d+(\s*,\s*\d+)*", text):
        raise argparse.ArgumentTypeError("must be all, or numbers such as 0,2")
    return text if text == "all" else [int(number) for number in text.split(",")]


def photo_or_colour(text: str) -> Path | str:
    if not re.fullmatch(r"#[^./\\]*", text):
        return path(text)
    if not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", text):
        raise argparse.ArgumentTypeError("must be a photo, or a colour such as '#9b1b30'")
    return text


def face_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a number from 0")
    return int(text)


def face_and_photo(text: str) -> tuple[int, Path]:
    number, _, photo = text.partition("=")
    if not (number.isdecimal() and photo):
        raise argparse.ArgumentTypeError("must be like 0=ann.jpg")
    return int(number), path(photo)


def add_editing(parser: argparse.ArgumentParser, source_role: str, regions: str) -> None:
    parser.usage = USAGE.format(source_role.upper())
    add = parser.add_argument
    add(
        "photos",
        type=path,
        nargs="*",
        help=f"the {source_role}'s photos, then a target or a folder; or one, then several targets",
    )
    add(
        "-o",
        "--output",
        required=True,
        help="a .png, .jpg or .webp file; for a video, .mp4, .mov, .mkv, .webm or .gif; for a batch, a folder",
    )
    add("--faces", type=faces, metavar="all|0,2", help="the target's, as `detect` numbers them (default: the largest)")
    add(
        "--face",
        type=face_and_photo,
        action="append",
        default=[],
        metavar="N=PHOTO",
        help=f"a face's own {source_role}",
    )
    add(
        "--source-face",
        type=face_number,
        metavar="N",
        help=f"the {source_role}'s, as `detect` numbers them (default: the largest)",
    )
    add("--strength", type=float, default=1.0, metavar="0..1", help="(default: 1)")
    add("--regions", type=lambda text: re.findall(r"[^,\s]+", text), metavar="A,B", help=f"any of {regions}")
    add(
        "--pairs",
        type=path,
        metavar="TABLE",
        help=f"a CSV file with the columns {source_role}, target and perhaps name",
    )
    add("--format", choices=["png", "jpg", "webp"], default="png", help="of a batch's photos (default: png)")
    add("--force", action="store_true", help="replace files that are no results, or results of other photos")
    add_loading_options(parser)
    parser.set_defaults(run=partial(edit, parser.error))


def add_swap(parser: argparse.ArgumentParser) -> None:
    add_editing(parser, "source", "eyes, brows, nose, lips and skin")
    parser.add_argument(
        "--raw", type=path, metavar="FILE", help="also save the face before blending; for a batch, a folder"
    )
    parser.add_argument("--mask", type=path, metavar="FILE", help="also save the mask; for a batch, a folder")


def add_makeup(parser: argparse.ArgumentParser) -> None:
    add_editing(parser, "reference", "lips, eyes and skin")
    for region, about in MAKEUP.items():
        parser.add_argument(f"--{region}", type=float, default=1.0, metavar="0..1.5", help=f"{about} (default: 1)")
        parser.add_argument(
            f"--{region}-from", type=photo_or_colour, metavar="PHOTO|#RRGGBB", help="in place of the reference"
        )
    parser.add_argument(
        "--finish", choices=["matte", "satin", "gloss"], help="the lips' shine (default: the reference's)"
    )
