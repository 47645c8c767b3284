"""Run a tab's examples, and save each pair and its result as a column of one picture."""

import argparse

from PIL import Image

from rafswap import MakeupTransfer, RAFSwap
from rafswap.demo import makeup, swap
from rafswap.demo.files import example
from rafswap.safeguards.marking import labelled, save_marked

SIDE = 384

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output")
parser.add_argument("--makeup", action="store_true", help="the Makeup tab's, not the Swap tab's")
args = parser.parse_args()

model = MakeupTransfer.from_pretrained() if args.makeup else RAFSwap.from_pretrained()
portraits = (makeup.MAKEUP_EXAMPLES if args.makeup else swap.SWAP_EXAMPLES)[:4]  # the last is a group
pairs = [[example(name) for name in one.photos] for one in portraits]
sheet = Image.new("RGB", (SIDE * len(pairs), SIDE * 3))
for column, (source, target) in enumerate(pairs):
    result = model(source, target)
    for row, picture in enumerate([Image.open(source), Image.open(target), labelled(result.image)]):
        sheet.paste(picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS), (column * SIDE, row * SIDE))
print(save_marked(sheet, args.output))
