"""Read published PyTorch files: the RAFSwap authors' checkpoint, and the pSp, StyleGAN2 and ArcFace files.

All four name their tensors as the authors' checkpoint does, apart from a prefix.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import is_zipfile

import torch
from torch import Tensor, nn

from rafswap.errors import ModelError, OutOfMemoryError, naming_memory_errors
from rafswap.hub.old_format import read_old_format
from rafswap.networks.rafswap.stylegan2 import low_pass

# Our names and theirs, applied in turn. Stages and blocks, whose numbers need sums, are renumbered first.
RENAMES = [
    (r"encoder\.stem", "encoder.input_layer"),
    (r"\.residual", ".res_layer"),
    (r"\.shortcut", ".shortcut_layer"),
    (r"\.squeeze", ".fc1"),
    (r"\.excite", ".fc2"),
    (r"fusion\.laterals\.0", "encoder.latlayer2"),
    (r"fusion\.laterals\.1", "encoder.latlayer1"),
    (r"fusion\.style_heads", "encoder.styles"),
    (r"fusion\.mean_style", "latent_avg"),
    (r"fusion\.fra\.tokenizers\.(\d+)\.embed", r"encoder.token.\1.fc.0"),
    (r"fusion\.fra\.transformer", "encoder.trans"),
    (r"\.norm\b", ".norm1"),
    (r"\.qkv", ".attn.qkv"),
    (r"(trans\.\d+)\.merge", r"\1.attn.proj"),
    (r"\.feed_forward\.0", ".norm2"),
    (r"\.feed_forward\.1", ".mlp.fc1"),
    (r"\.feed_forward\.3", ".mlp.fc2"),
    (r"fusion\.fra\.projectors", "encoder.proj"),
    (r"\.query", ".linear1"),
    (r"\.key", ".linear2"),
    (r"\.value", ".linear3"),
    (r"generator\.constant", "decoder.input.input"),
    (r"generator\.conv\.noise$", "decoder.noises.noise_0"),
    (r"generator\.conv\b", "decoder.conv1"),
    (r"generator\.to_image", "decoder.to_rgb1"),
    (r"generator\.blocks\.(\d+)\.to_image", r"decoder.to_rgbs.\1"),
    (r"(decoder\.\w+(?:\.\d+)?)\.(weight|modulation)", r"\1.conv.\2"),
    (r"(decoder\.(?:conv1|convs\.\d+))\.bias", r"\1.activate.bias"),
    (r"\.noise_gain", ".noise.weight"),
    (r"mask_predictor\.merge", "mask.to_mask.0"),
    (r"(mask\.[\w.]+)\.weight", r"\1.0.weight"),
    (r"(mask\.[\w.]+)\.bias", r"\1.1.bias"),
    (r"mask_predictor\.to_mask", "mask.to_mask.1.0"),
]


class Slot(NamedTuple):
    """A tensor that a published file holds."""

    shape: tuple[int, ...]
    ours: str | None = None  # None for one that the network does without


def their_name(name: str, depths: Sequence[int]) -> str:
    """`depths` are those of the encoder's stages."""
    firsts = [0, *accumulate(depths)]
    name = re.sub(r"stages\.(\d+)\.(\d+)", lambda m: f"body.{firsts[int(m[1])] + int(m[2])}", name)
    name = re.sub(r"mask_predictor\.bottlenecks\.(\d+)", lambda m: f"mask.convs.{2 * int(m[1])}", name)
    if styled := re.fullmatch(r"generator\.blocks\.(\d+)\.(up|conv)\.(.+)", name):
        layer = 2 * int(styled[1]) + (styled[2] == "conv")
        name = f"decoder.noises.noise_{layer + 1}" if styled[3] == "noise" else f"decoder.convs.{layer}.{styled[3]}"
    for ours, theirs in RENAMES:
        name = re.sub(ours, theirs, name)
    return name


def slots_of(network: nn.Module) -> dict[str, Slot]:
    """What the authors' file for this network holds, by their names."""
    slots, depths = {}, network.get_submodule("encoder").config["depths"]  # type: ignore[index]
    for ours, tensor in network.state_dict().items():
        theirs, shape = their_name(ours, depths), tuple(tensor.shape)  # type: ignore[arg-type]
        if theirs.endswith(".conv.weight"):
            shape = (1, *shape)
        elif re.fullmatch(r"decoder\.to_rgb(1|s\.\d+)\.bias", theirs):
            shape = (1, *shape, 1, 1)
        slots[theirs] = Slot(shape, ours)
    if generator := getattr(network, "generator", None):
        for block in range(len(generator.blocks)):  # the filters, which are constants here
            slots[f"decoder.convs.{2 * block}.conv.blur.kernel"] = Slot((4, 4))
            slots[f"decoder.to_rgbs.{block}.upsample.kernel"] = Slot((4, 4))
        style = generator.config["style"]
        for layer in range(1, 9):  # the mapping network, which only draws random faces
            slots[f"decoder.style.{layer}.weight"] = Slot((style, style))
            slots[f"decoder.style.{layer}.bias"] = Slot((style,))
    return slots


def read_file(path: Path) -> dict[str, Any]:
    """What `torch.save` wrote, without running any code in it."""
    try:
        with naming_memory_errors("Close other programs"):
            content = torch.load(path, "cpu", weights_only=True) if is_zipfile(path) else read_old_format(path)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelError(f"Could not read {path}: {error.strerror}. Check the path.") from error
    except OutOfMemoryError:
        raise
    except Exception as error:  # an unpickler raises whatever the damage leads it to
        raise ModelError(
            f"Could not read {path}: it is cut off, is not a PyTorch file, or holds more than tensors and plain "
            "values. Download it again."
        ) from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} holds a {type(content).__name__}, not a dict of weights. Check that it is the file.")
    return content


def entry(content: Mapping[str, Any], key: str, path: Path) -> dict[str, Any]:
    if not isinstance(content.get(key), dict):
        raise ModelError(f"{path} has no dict named {key}. Check that it is the right file.")
    return content[key]


def fault_of(name: str, given: Any, shape: tuple[int, ...]) -> str | None:
    if not isinstance(given, Tensor):
        return f"is a {type(given).__name__}, not a tensor"
    if given.shape != shape:
        return f"has the shape {list(given.shape)}, not {list(shape)}"
    if not given.isfinite().all():
        return "holds values that are not numbers"
    if name.endswith(".kernel") and not torch.equal(given.float(), low_pass(torch.zeros(1, 1))[0, 0]):
        return "is not StyleGAN2's filter"
    return None


def take(network: nn.Module, slots: Mapping[str, Slot], given: Mapping[str, Any], path: Path, prefix: str = "") -> None:
    """Move a file's tensors into their slots, or name each that does not fit. Its names lack the `prefix`."""
    slots = {name.removeprefix(prefix): slot for name, slot in slots.items()}
    faults = [f"{name} is missing" for name in slots if name not in given]
    faults += [f"{name} is extra" for name in given if name not in slots]
    for name, slot in slots.items():
        if name in given and (fault := fault_of(name, given[name], slot.shape)):
            faults.append(f"{name} {fault}")
    if faults:
        raise ModelError("\n  ".join([f"{path} does not fit the model. Check that it is the right file.", *faults]))
    own = network.state_dict()
    taken = {
        ours: given[name].reshape(own[ours].shape).to(own[ours].dtype) for name, (_, ours) in slots.items() if ours
    }
    network.load_state_dict(taken, strict=False, assign=True)
