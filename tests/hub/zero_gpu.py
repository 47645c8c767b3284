"""Runs ./app.py with the real `spaces` package in its ZeroGPU mode, a local scheduler, and the CPU for a GPU.

The models are moved to its pretended CUDA and packed away at launch, so that a network that runs anywhere but in
its forked worker reads memory without weights.
"""

import json
import os
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import torch


class Scheduler(BaseHTTPRequestHandler):
    def do_POST(self):
        for seconds in parse_qs(urlparse(self.path).query).get("durationSeconds", []):
            print(f"asked for {seconds} s")
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "a"}).encode())

    def log_message(self, *_):
        pass


scheduler = ThreadingHTTPServer(("127.0.0.1", 0), Scheduler)
threading.Thread(target=scheduler.serve_forever, daemon=True).start()
os.environ.update(SPACES_ZERO_GPU="true", SPACES_ZERO_DEVICE_API_URL=f"http://127.0.0.1:{scheduler.server_port}")
# `spaces` reads these, which a CPU build lacks.
torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "13.0", None, bool
sys.path.insert(0, str(Path.cwd()))
app = runpy.run_path("app.py")

from spaces.zero import torch as patches  # noqa: E402
from spaces.zero import utils  # noqa: E402

assert all(Path.cwd() in Path(it.__file__).parents for name, it in sys.modules.items() if name.startswith("rafswap"))
assert {next(app[name].network.parameters()).device.type for name in ("swapper", "makeup")} == {"cuda"}
weights = dict(patches._patching.cuda_aliases.items())


def move(callback=None):
    for fake, real in weights.items():
        fake.data = real


def pack():
    patches._patching.cuda_aliases.update(dict.fromkeys(weights))
    return 0


patches.init, patches.move, patches.pack, utils.self_cgroup_device_path = print, move, pack, str
app["launch"](app["demo"])
