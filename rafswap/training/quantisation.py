"""Write the detector as an ONNX file of 8-bit integers, which a CPU runs three times as fast as floats."""

import tempfile
import warnings
from copy import deepcopy
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static
from torch import Tensor

from rafswap.imaging.arrays import Array
from rafswap.networks.analysis.detector import STRIDES, AsSCRFD, DetectorNetwork


class Tiles(CalibrationDataReader):
    def __init__(self, tiles: Tensor) -> None:
        self.inputs = ({"image": tile[None].numpy()} for tile in tiles)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.inputs, None)


def export_detector(network: DetectorNetwork, tiles: Tensor, file: Path) -> None:
    """`tiles` are pictures like those that it will see, from which each layer's range is taken."""
    names = [f"{kind}_{stride}" for kind in ("score", "box", "points") for stride in STRIDES]
    axes = {"image": {2: "height", 3: "width"}} | {name: {0: f"anchors_{name}"} for name in names}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter needs another package
        torch.onnx.export(
            AsSCRFD(deepcopy(network).cpu()).eval(),
            (tiles[:1],),
            floats := Path(folder, "floats.onnx"),
            input_names=["image"],
            output_names=names,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        quant_pre_process(floats, floats, skip_optimization=True, skip_symbolic_shape=True)
        nodes = onnx.load(floats).graph.node
        rectified = {name for node in nodes if node.op_type == "Relu" for name in node.input}
        # Scores, boxes and points have such different ranges that the layers which give them stay in floats.
        hidden = [node.name for node in nodes if "/layer" in node.name or rectified & set(node.output)]
        quantize_static(
            floats,
            file,
            Tiles(tiles),
            per_channel=True,
            reduce_range=True,  # or the sums overflow on a CPU without VNNI
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=hidden + [node.name for node in nodes if node.op_type in ("Relu", "MaxPool")],
            extra_options={"CalibMovingAverage": True},
        )
