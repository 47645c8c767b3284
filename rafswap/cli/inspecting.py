"""`rafswap detect`, `verify` and `evaluate`, which look at files and edit none."""

import argparse
import json
import sys
from dataclasses import asdict

import rafswap
from rafswap.cli.options import add_loading_options, loading, path
from rafswap.errors import RAFSwapError


def detect(args: argparse.Namespace) -> None:
    from rafswap.imaging.videos import is_video
    from rafswap.pipelines.methods import load_swapper

    model = load_swapper(args.model, **loading(args))
    rows: list[tuple[object, ...]]
    if is_video(args.photo):
        rows = [(*one.box, f"{one.start:.2f}", f"{one.end:.2f}") for one in model.detect_people(args.photo)]
    else:
        rows = [one.box for one in model.detect(args.photo)]
    print("face\tleft\ttop\tright\tbottom" + "\tstart\tend" * is_video(args.photo))
    for number, row in enumerate(rows):
        print(number, *row, sep="\t")


def verify(args: argparse.Namespace) -> int:
    reports = []
    for file in args.files:
        try:
            found = rafswap.verify(file)
        except RAFSwapError as error:
            reports.append({"file": str(file), "error": str(error)})
            print(error, file=sys.stderr)
            continue
        reports.append({"file": str(file)} | asdict(found) | {"summary": str(found)})
        if not args.json:
            print(f"{file}: {found}", flush=True)
    if args.json:
        print(json.dumps(reports, indent=2))
    return int(any("error" in report for report in reports))


def evaluate(args: argparse.Namespace) -> None:
    from rafswap.evaluation.report import check_outputs

    check_outputs(args.json, args.sheet)
    report = rafswap.evaluate(
        args.pairs, args.results, args.recogniser, against=args.against, frechet=args.frechet, device=args.device
    )
    print(report)
    if args.json:
        report.save_json(args.json)
    if args.sheet:
        report.save_sheet(args.sheet)


def add_detect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=path, help="a photo or a video")
    add_loading_options(parser)
    parser.set_defaults(run=detect)


def add_verify(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=path, nargs="+", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print a list with an object for each file")
    parser.set_defaults(run=verify)


def add_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", type=path, help="a CSV file with the columns source, target and perhaps name, person and gallery")
    add("results", type=path, help="the folder with a picture for each pair")
    add("--recogniser", metavar="FILE", help="ArcFace, CosFace or SFace as ONNX, or an insightface pack; for identity")
    add("--against", type=path, metavar="RESULTS", help="another method's folder, to compare pair by pair")
    add("--json", type=path, metavar="FILE", help="write all figures, and a row for each pair")
    add("--sheet", type=path, metavar="FILE", help="write a contact sheet")
    add("--no-frechet", dest="frechet", action="store_false", help="leave out the Fréchet distance")
    add("--device", help="cpu, cuda, mps, ... (default: the best one present)")
    parser.set_defaults(run=evaluate)
