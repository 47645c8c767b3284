"""The swap network that a run starts from: a model folder's, or for the paper's the public files' weights."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rafswap.errors import TrainingError
from rafswap.hub import folders
from rafswap.hub.parts import build_part, construct, load_part
from rafswap.hub.published import entry, read_file, slots_of, take
from rafswap.networks.rafswap.network import PARTS, SwapNetwork
from rafswap.networks.rafswap.shortcuts.layers import apply_shortcuts
from rafswap.training.checkpoint import Setting, stored_settings

BACKBONE = ("encoder.input_layer.", "encoder.body.")
PSP = (*BACKBONE, "encoder.styles.", "encoder.latlayer", "decoder.", "latent_avg")


def changes_to(part: str, settings: list[Setting]) -> dict[str, Any]:
    return {key: value for owner, key, value in settings if owner == part}


def changed_part[Module: nn.Module](kind: type[Module], folder: Path, changes: dict[str, Any], trained: bool) -> Module:
    """A part with some settings changed. If `trained`, each weight that keeps its shape keeps its value."""
    if trained and not changes:
        return load_part(kind, folder)
    part = build_part(kind, folder, **changes)
    stored, shapes = load_part(kind, folder).state_dict() if trained else {}, shapes_of(part.state_dict())
    part.load_state_dict({key: x for key, x in stored.items() if shapes.get(key) == x.shape}, strict=False)
    return part


def swap_network(start: Path, settings: list[Setting], trained: bool) -> SwapNetwork:
    parts = [changed_part(kind, start / name, changes_to(name, settings), trained) for name, kind in PARTS.items()]
    apply_shortcuts(network := SwapNetwork(*parts))
    return network


def lite_network(start: Path, settings: list[Setting], trained: bool, checkpoint: Path) -> SwapNetwork:
    """An encoder that is a recogniser keeps its weights and is frozen, unless its shape was changed."""
    if start == folders.BUNDLED and checkpoint.exists():  # the run may have begun from an earlier release's `lite`
        stored = stored_settings(checkpoint)
        parts = [
            construct(kind, changes_to(name, stored), changes_to(name, settings), checkpoint)
            for name, kind in PARTS.items()
        ]
        network = SwapNetwork(*parts)
    else:
        network = swap_network(start, settings, trained)
    if not network.guided:
        raise TrainingError(f"{start} is of the paper's kind. Train it with `rafswap train paper`.")
    if network.encoder.config["identity"]:
        file = start / "encoder" / folders.WEIGHTS
        weights = load_part(PARTS["encoder"], file.parent).state_dict() if file.exists() else {}
        if shapes_of(weights) == shapes_of(network.encoder.state_dict()):
            network.encoder.requires_grad_(False).load_state_dict(weights)
        else:
            print(f"{file.parent} has no weights of this encoder's shape, so it learns with the rest.", file=sys.stderr)
    return network


def shapes_of(weights: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in weights.items()}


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
