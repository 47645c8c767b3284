"""Swap a table's pairs by both methods, and compare them: python examples/compare_methods.py PAIRS -o FOLDER"""

import argparse
import subprocess
import sys
from pathlib import Path

import rafswap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pairs", help="a CSV file with the columns source and target")
parser.add_argument("-o", "--output", type=Path, required=True)
parser.add_argument("--recogniser", help="an ONNX file or an insightface pack. Without it, identity is left out")
args = parser.parse_args()

for method in ("lite", "fsgan"):  # a pair that fails is named, and counts as failed below
    command = ["swap", "--pairs", args.pairs, "--model", method, "-o", args.output / method]
    subprocess.run([sys.executable, "-m", "rafswap", *command], check=False)

report = rafswap.evaluate(args.pairs, args.output / "lite", args.recogniser, against=args.output / "fsgan")
print(report)
report.save_json(args.output / "report.json")
report.save_sheet(args.output / "sheet.jpg")
