"""Swap the demo's examples, and save each source, target and result as a column of one picture."""

import sys

from PIL import Image

from rafswap import RAFSwap
from rafswap.demo.swap import EXAMPLES
from rafswap.marking import labelled, save_marked

SIDE = 384

model = RAFSwap.from_pretrained()
sheet = Image.new("RGB", (SIDE * len(EXAMPLES), SIDE * 3))
for column, (source, target) in enumerate(EXAMPLES):
    result = model(source, target)
    for row, picture in enumerate([Image.open(source), Image.open(target), labelled(result.image)]):
        sheet.paste(picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS), (column * SIDE, row * SIDE))
print(save_marked(sheet, sys.argv[1]))
