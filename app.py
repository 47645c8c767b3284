"""The demo, as a Hugging Face Space or with `python app.py`. RAFSWAP_MODEL names the Swap tab's model."""

import os

from rafswap import MakeupTransfer, RAFSwap
from rafswap.demo import build, launch

demo = build(RAFSwap.from_pretrained(os.environ.get("RAFSWAP_MODEL") or None), MakeupTransfer.from_pretrained())

if __name__ == "__main__":
    launch(demo)
