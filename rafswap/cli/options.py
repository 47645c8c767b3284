"""Options that several commands take."""

import argparse
import os
from pathlib import Path
from typing import Any


def path(text: str) -> Path:
    return Path(text if "\0" in text else os.path.expanduser(text))  # noqa: PTH111 (Path's fails on "~a.jpg")


def add_model_options(parser: argparse.ArgumentParser, default: str = "the bundled one") -> None:
    parser.add_argument(
        "--model", help=f"a model folder, a Hub id, or a bundled model such as fsgan (default: {default})"
    )
    parser.add_argument("--device", help="cpu, cuda, mps, ... (default: the best one present)")


def add_loading_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--detector", help="an SCRFD .onnx file, or an insightface pack such as buffalo_l")
    parser.add_argument(
        "--dtype", choices=["float32", "float16", "bfloat16"], default="float32", help="half precision suits a GPU"
    )


def loading(args: argparse.Namespace) -> dict[str, Any]:
    import torch

    return {"detector": args.detector, "device": args.device, "dtype": getattr(torch, args.dtype)}
