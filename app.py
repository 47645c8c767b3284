"""The demo, as a Hugging Face Space or with `python app.py`. RAFSWAP_MODEL names the Swap tab's model."""

try:
    import spaces  # before torch, which it patches. A Space provides it

    on_gpu = spaces.GPU
except ModuleNotFoundError:
    on_gpu = None

from rafswap.demo import build, launch
from rafswap.pipelines.methods import load_demo_models

# ZeroGPU wants the models on CUDA at import, and lends the device only inside functions that `spaces.GPU` wraps.
swapper, makeup, other = load_demo_models()
demo = build(swapper, makeup, on_gpu, other)

if __name__ == "__main__":
    launch(demo)
