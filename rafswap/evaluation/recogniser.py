"""A face recogniser from an ONNX file, with the preprocessing that its kind needs."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np
import onnx
from insightface.utils.face_align import arcface_dst

from rafswap.analysis.detector import pack_file
from rafswap.errors import ModelError
from rafswap.geometry.crop import CropTransform
from rafswap.geometry.mesh import fit, five_points
from rafswap.imaging.arrays import Array
from rafswap.runtime import onnx_session

SIDE = 112
IN_PACKS = ("w600k*.onnx", "glint*.onnx")
WHERE = "Give ArcFace, CosFace or OpenCV's SFace as an .onnx file, or an insightface pack such as buffalo_l."


def scales_its_input(model: bytes) -> bool:
    """Models from MXNet, which SFace is, take levels and subtract their mean themselves. The others take -1 to 1."""
    graph = onnx.load_from_string(model).graph
    stored = {weight.name for weight in graph.initializer}
    names = deque(one.name for one in graph.input if one.name not in stored)
    while names:
        name = names.popleft()
        for node in (node for node in graph.node if name in node.input):
            if node.op_type in ("Sub", "Add", "Mul", "Div"):
                return True
            names += node.output if node.op_type != "Conv" else []
    return False


class OnnxRecogniser:
    def __init__(self, name: str | Path) -> None:
        self.file = pack_file(name, "recogniser", IN_PACKS, WHERE)
        try:
            model = self.file.read_bytes()
            self.session, self.takes_levels = onnx_session(model), scales_its_input(model)
        except Exception as error:  # the runtime's errors have no common base
            raise ModelError(f"The recogniser {self.file} is not an ONNX model that can be run. {WHERE}") from error
        (self.input, *others), outputs = self.session.get_inputs(), self.session.get_outputs()
        if others or outputs[1:] or self.input.shape[1:] not in ([3, SIDE, SIDE], [3, SIDE, 96]):
            raise ModelError(f"{self.file} does not turn a face of 112×112 or 112×96 px into one vector. {WHERE}")

    def __call__(self, pixels: Array, mesh: Array) -> Array:
        """The unit identity vector. The narrow crop of the first CosFace models is the middle of ArcFace's."""
        scale, rotation, shift = fit(arcface_dst + 0.5 - SIDE / 2, five_points(mesh))
        crop = CropTransform(shift, scale * rotation[0] * SIDE / 2).crop(pixels, SIDE, border=cv2.BORDER_CONSTANT)
        margin = (SIDE - self.input.shape[3]) // 2
        levels = crop[:, margin : SIDE - margin].transpose(2, 0, 1)[None].astype(np.float32)
        inputs = levels if self.takes_levels else levels / 127.5 - 1
        inputs = inputs.astype(np.float16) if "float16" in self.input.type else inputs
        identity = self.session.run(None, {self.input.name: inputs})[0].ravel().astype(np.float64)
        return identity / (np.linalg.norm(identity) + 1e-12)
