"""The demo, as a Hugging Face Space or with `python app.py`."""

from rafswap import MakeupTransfer, RAFSwap
from rafswap.demo import build, launch

demo = build(RAFSwap.from_pretrained(), MakeupTransfer.from_pretrained())

if __name__ == "__main__":
    launch(demo)
