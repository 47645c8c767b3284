"""A stand-in for the authors' checkpoint, and what their code computes with it."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch

from rafswap.imaging.arrays import to_tensor

FOLDER = Path(__file__).parents[1] / "data" / "conformance"
MANIFEST = json.loads((FOLDER / "manifest.json").read_text())
CASE = dict(np.load(FOLDER / "case.npz"))


def filled(key, entry):
    if entry["fill"] == "count":
        return torch.tensor(0)
    if entry["fill"] == "fir":
        return torch.tensor(np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 16).float()
    numbers = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(entry["shape"])
    return torch.tensor(numbers * entry["std"] + entry["mean"]).float()


def hollow(key, entry):
    """The right shape in four bytes."""
    return torch.ones(1).expand(entry["shape"]) if entry["fill"] == "normal" else filled(key, entry)


def checkpoint(fill=filled):
    return {
        "state_dict": {key: fill(key, entry) for key, entry in MANIFEST["state_dict"].items()},
        "latent_avg": fill("latent_avg", MANIFEST["latent_avg"]),
        "opts": dict(MANIFEST["opts"]),
    }


def inputs():
    faces = [to_tensor(CASE[role])[None] for role in ("source", "target")]
    return faces + [torch.tensor(CASE[f"{role}_regions"])[None].float() for role in ("source", "target")]


def errors(output):
    """The largest distance from the authors' numbers, for the batch's first pair."""
    ours = {
        "styles": output.styles[0],
        "raw_every_8th": output.raw[0, :, 3::8, 3::8],
        "mask_every_2nd": output.mask[0, 0, ::2, ::2],
    }
    return {name: (value.cpu() - torch.tensor(CASE[name])).abs().max().item() for name, value in ours.items()}
