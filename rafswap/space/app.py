"""The demo, as a Hugging Face Space or with `python app.py`. RAFSWAP_MODEL names the Swap tab's model."""

import os

try:
    import spaces  # before torch, which it patches. A Space provides it

    on_gpu = spaces.GPU(duration=30)
except ModuleNotFoundError:
    on_gpu = None

from rafswap import MakeupTransfer
from rafswap.demo import build, launch
from rafswap.pipelines.methods import load_swapper, other_method

# ZeroGPU wants the models on CUDA at import, and lends the device only inside functions that `spaces.GPU` wraps.
swapper, makeup = load_swapper(os.environ.get("RAFSWAP_MODEL") or None), MakeupTransfer.from_pretrained()
demo = build(swapper, makeup, on_gpu, other_method(swapper))

if __name__ == "__main__":
    launch(demo)
