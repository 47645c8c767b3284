"""`rafswap convert`: from the authors' checkpoint to a model folder."""

from pathlib import Path

import torch

from rafswap import hub
from rafswap.errors import ModelError
from rafswap.faces.detect import Detector
from rafswap.networks.reader import FaceReader
from rafswap.networks.swap import PARTS, SwapNetwork
from rafswap.pipelines.swap import RAFSwap
from rafswap.published import entry, read_file, slots_of, take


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
            *(hub.build_part(kind, hub.PAPER / name, **changes.get(name, {})) for name, kind in PARTS.items())
        )
    take(network, slots_of(network), tensors, path)
    return network


def convert(checkpoint: Path, folder: Path) -> None:
    """Write the whole model, with `lite`'s reader and detector, into a new or empty folder."""
    with hub.filling(folder) as partial:
        network = read_checkpoint(checkpoint)
        reader, detector = hub.load_part(FaceReader, hub.BUNDLED / "reader"), Detector(hub.BUNDLED / hub.DETECTOR)
        RAFSwap(network, reader, detector, (hub.PAPER / hub.CARD).read_bytes()).save_pretrained(partial)
