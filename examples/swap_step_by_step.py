"""One swap, with a picture of each step: python examples/swap_step_by_step.py SOURCE TARGET -o FOLDER"""

import argparse
from pathlib import Path

import torch
from PIL import Image

from rafswap import RAFSwap
from rafswap.imaging.arrays import to_pixels
from rafswap.imaging.colour import from_log
from rafswap.safeguards.marking import labelled, save_marked

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source")
parser.add_argument("target")
parser.add_argument("-o", "--output", type=Path, required=True)
args = parser.parse_args()

model = RAFSwap.from_pretrained()
result = model(args.source, args.target)

# The network's own tensors. Both faces are in flat light here, and the target has the source's jaw.
inputs = model.network_inputs(args.source, args.target)
with torch.inference_mode():
    output = model.network(**inputs)
tensors = {
    "source": inputs["source"],
    "target": inputs["target"],
    "guide": from_log(inputs["guide"].face),
    "network": output.raw,
}

steps = {"regions": result.target_regions}
steps |= {name: labelled(Image.fromarray(to_pixels(tensor[0]))) for name, tensor in tensors.items()}
steps |= {"fmp-mask": result.fmp_mask or result.mask, "raw": result.raw, "mask": result.mask, "result": result.image}
for number, (name, picture) in enumerate(steps.items(), 1):
    print(save_marked(picture, args.output / f"{number}-{name}.png"))
