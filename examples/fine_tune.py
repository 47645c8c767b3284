"""Fine-tune `lite` on a folder of portraits, and publish it: python examples/fine_tune.py FOLDER -o RUN"""

import argparse
import subprocess
import sys
from pathlib import Path

from rafswap import RAFSwap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("portraits", help="photos of people who agreed")
parser.add_argument("-o", "--output", type=Path, required=True)
parser.add_argument("--steps", default="200")
parser.add_argument(
    "--publish", metavar="OWNER/NAME", help="a private repository on the Hub, for which you are logged in"
)
args = parser.parse_args()

command = ["train", "swap", args.portraits, "-o", args.output, "--steps", args.steps]
subprocess.run([sys.executable, "-m", "rafswap", *command], check=True)

# The new weights keep the bundled ones' terms, so they keep that card, with a line on what changed.
model = RAFSwap.from_pretrained(args.output / "model")
model.card = (
    RAFSwap.from_pretrained().card + f"\nThis copy was fine-tuned for {args.steps} steps on other portraits.\n".encode()
)
model.save_pretrained(args.output / "published")
print(model.push_to_hub(args.publish, private=True) if args.publish else args.output / "published")
