"""Load a swapping model of either method, for the command line and the demo."""

from pathlib import Path
from typing import Any

from rafswap import hub
from rafswap.pipelines.fsgan import FSGAN
from rafswap.pipelines.swap import RAFSwap
from rafswap.pipelines.swapper import Swapper


def load_swapper(name: str | Path | None = None, **options: Any) -> Swapper:
    """`name` is a bundled model's, a folder or a Hub id. Its index says which method it is for."""
    folder = hub.find_folder(hub.BUNDLED if name is None else name)
    kind = FSGAN if hub.read_json(folder / hub.INDEX).get("_class_name") == FSGAN.NAME else RAFSwap
    return kind.from_pretrained(folder, **options)


def other_method(swapper: Swapper, **options: Any) -> Swapper:
    """The bundled model of the method that `swapper` is not of."""
    return (RAFSwap if isinstance(swapper, FSGAN) else FSGAN).from_pretrained(**options)
