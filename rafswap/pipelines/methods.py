"""Load models of whichever method, for the command line and the demo."""

import os
from pathlib import Path
from typing import Any

from rafswap.hub import folders, remote
from rafswap.pipelines.fsgan import FSGAN
from rafswap.pipelines.makeup import MakeupTransfer
from rafswap.pipelines.swap import RAFSwap
from rafswap.pipelines.swapper import Swapper


def load_swapper(name: str | Path | None = None, **options: Any) -> Swapper:
    """`name` is a bundled model's, a folder or a Hub id. Its index says which method it is for."""
    folder = remote.find_folder(folders.BUNDLED if name is None else name)
    kind = FSGAN if folders.read_json(folder / folders.INDEX).get("_class_name") == FSGAN.NAME else RAFSwap
    return kind.from_pretrained(folder, **options)


def load_demo_models(
    name: str | None = None, makeup_name: str | None = None, detector: str | None = None, **options: Any
) -> tuple[Swapper, MakeupTransfer, Swapper]:
    """A swapper, a makeup model, and the bundled model of the swapper's other method. They share one analyzer."""
    swapper = load_swapper(name or os.environ.get("RAFSWAP_MODEL") or None, detector=detector, **options)
    other = RAFSwap if isinstance(swapper, FSGAN) else FSGAN
    options["analyzer"] = swapper.analyzer
    return swapper, MakeupTransfer.from_pretrained(makeup_name, **options), other.from_pretrained(**options)
