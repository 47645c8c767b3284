"""Read what `torch.save` wrote before PyTorch 1.6, as the published ArcFace, StyleGAN2 and LPIPS weights were.

`torch.load` reads this format only by running the code in a file. Here the pickles can make plain values alone, and
the tensors are built afterwards.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor

MAGIC = 0x1950A86A20F9469CFC6C
KINDS = ("Float", "Double", "Half", "Long", "Int", "Byte", "Bool")
DTYPES = {f"{kind}Storage": getattr(torch, "uint8" if kind == "Byte" else kind.lower()) for kind in KINDS}


class View(NamedTuple):
    """A tensor, as a part of one of the storages that follow the pickles."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class PlainUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.dtypes: dict[str, torch.dtype] = {}  # of the storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *parts: View(*parts[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch" | "torch.cuda", _ if name in DTYPES:
                return name
        raise pickle.UnpicklingError(f"{module}.{name} is no plain value")

    def persistent_load(self, saved: Any) -> str:
        _, kind, key, _, _, window = saved
        if window is not None:
            raise pickle.UnpicklingError("a storage is a part of another")
        self.dtypes[key] = DTYPES[kind]
        return key


def with_tensors(content: Any, storages: dict[str, Tensor]) -> Any:
    match content:
        case View(storage, offset, shape, strides):
            return storages[storage].as_strided(shape, strides, offset)
        case dict():
            return {key: with_tensors(value, storages) for key, value in content.items()}
        case list() | tuple():
            return type(content)(with_tensors(value, storages) for value in content)
    return content


def read_old_format(path: Path) -> Any:
    with path.open("rb") as file:
        if PlainUnpickler(file).load() != MAGIC:
            raise pickle.UnpicklingError("it is no PyTorch file")
        _version, _system = PlainUnpickler(file).load(), PlainUnpickler(file).load()
        reader = PlainUnpickler(file)
        content, keys = reader.load(), PlainUnpickler(file).load()
        storages = {}
        for key in keys:
            dtype = reader.dtypes[key]
            size = int.from_bytes(file.read(8), "little") * dtype.itemsize
            if file.tell() + size > path.stat().st_size:
                raise EOFError
            data = torch.empty(size, dtype=torch.uint8)
            file.readinto(data.numpy().data)
            storages[key] = data.view(dtype)
    return with_tensors(content, storages)
