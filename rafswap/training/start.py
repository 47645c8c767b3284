"""Start the paper's network from the public pSp, StyleGAN2 and ArcFace files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from rafswap.networks.swap import SwapNetwork
from rafswap.published import entry, read_file, slots_of, take

BACKBONE = ("encoder.input_layer.", "encoder.body.")
PSP = (*BACKBONE, "encoder.styles.", "encoder.latlayer", "decoder.", "latent_avg")


def take_some(network: SwapNetwork, names: tuple[str, ...], given: Mapping[str, Any], path: Path, prefix: str) -> None:
    """Fill the slots whose names start so. A generator keeps its own noise maps where the file has none."""
    slots = {
        name: slot
        for name, slot in slots_of(network).items()
        if name.startswith(names) and (name.removeprefix(prefix) in given or not name.startswith("decoder.noises."))
    }
    take(network, slots, given, path, prefix)


def mean_style(network: SwapNetwork, content: Mapping[str, Any]) -> dict[str, Any]:
    """The file's `latent_avg`, if the network starts from one. StyleGAN2's one vector serves every style."""
    ours, theirs = network.fusion.mean_style, content.get("latent_avg")
    if ours is None or theirs is None:
        return {}
    return {"latent_avg": theirs.repeat(len(ours), 1) if isinstance(theirs, Tensor) and theirs.ndim == 1 else theirs}


def start_from(network: SwapNetwork, psp: Path | None, stylegan: Path | None, arcface: Path) -> None:
    """pSp's file holds all that the other two give, and trained style heads."""
    if stylegan:
        content = read_file(stylegan)
        given = entry(content, "g_ema", stylegan) | mean_style(network, content)
        take_some(network, ("decoder.", "latent_avg"), given, stylegan, "decoder.")
    if psp:
        content = read_file(psp)
        take_some(network, PSP, entry(content, "state_dict", psp) | mean_style(network, content), psp, "")
    else:
        given = {name: value for name, value in read_file(arcface).items() if not name.startswith("output_layer.")}
        take_some(network, BACKBONE, given, arcface, "encoder.")
