"""`rafswap convert`: from the authors' checkpoint to a model folder."""

from pathlib import Path

import torch

from rafswap.errors import ModelError
from rafswap.hub import folders
from rafswap.hub.parts import build_part, load_analyzer, save_model
from rafswap.hub.published import entry, read_file, slots_of, take
from rafswap.hub.thresholds import Thresholds
from rafswap.networks.rafswap.network import PARTS, SwapNetwork


def read_checkpoint(path: Path) -> SwapNetwork:
    content = read_file(path)
    options, tensors = entry(content, "opts", path), entry(content, "state_dict", path)
    layers, from_mean = options.get("depth"), options.get("start_from_latent_avg")
    if not isinstance(layers, int) or not isinstance(from_mean, bool):
        raise ModelError(f"The opts in {path} lack depth or start_from_latent_avg. Give the RAFSwap authors' file.")
    if from_mean and "latent_avg" in content:
        tensors["latent_avg"] = content["latent_avg"]
    changes = {"fusion": {"layers": layers, "from_mean_style": from_mean}}
    with torch.device("meta"):  # the file's tensors become the network's
        network = SwapNetwork(
            *(build_part(kind, folders.PAPER / name, **changes.get(name, {})) for name, kind in PARTS.items())
        )
    take(network, slots_of(network), tensors, path)
    return network


def convert(checkpoint: Path, folder: Path) -> None:
    """Write the whole model, with `lite`'s face analysis, into a new or empty folder."""
    with folders.filling(folder) as partial:
        network, thresholds = read_checkpoint(checkpoint), Thresholds()
        analyzer = load_analyzer(folders.BUNDLED, thresholds.analysis)
        card = (folders.PAPER / folders.CARD).read_bytes()
        parts = dict(network.named_children()) | analyzer.parts()
        save_model(partial, "RAFSwap", parts, analyzer.detector, thresholds.for_method("swap"), card)
