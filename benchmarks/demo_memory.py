"""The demo's memory over many visitors, and under the largest requests. It runs on Linux."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gradio_client import Client, handle_file
from PIL import Image

from rafswap.hub.folders import PACKAGE

EXAMPLES = PACKAGE / "demo/examples"


def megabytes(process: subprocess.Popen[str], field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) // 1000


def swap(client: Client, source: Path, target: Path) -> None:
    client.predict(handle_file(source), handle_file(target), True, api_name="/swap")


def enlarged(name: str, folder: Path) -> Path:
    """119 megapixels, of which the face takes most."""
    Image.open(EXAMPLES / name).resize((10_900, 10_900)).save(folder / name)
    return folder / name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("load", choices=["visitors", "large"])
    parser.add_argument("--count", type=int, default=400, help="of visitors, who each make one swap")
    args = parser.parse_args()
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    command = [sys.executable, "-u", "-m", "rafswap", "demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app, tempfile.TemporaryDirectory() as folder:
        try:
            address = next(line.split()[-1] for line in app.stdout or [] if "http://127.0.0.1" in line)
            clients = [Client(address, download_files=False, verbose=False) for _ in range(2)]
            if args.load == "large":
                source, target = enlarged("a.jpg", Path(folder)), enlarged("b.jpg", Path(folder))
                with ThreadPoolExecutor(2) as pool:
                    list(pool.map(lambda client: swap(client, source, target), clients))
            for number in range(1, args.count + 1) if args.load == "visitors" else []:
                clients[0].session_hash = str(uuid.uuid4())
                swap(clients[0], EXAMPLES / "a.jpg", EXAMPLES / "b.jpg")
                if number % 50 == 0:
                    print(f"After {number} visitors: {megabytes(app, 'VmRSS')} MB", flush=True)
            print(f"At most: {megabytes(app, 'VmHWM')} MB")
        finally:
            app.terminate()


if __name__ == "__main__":
    main()
