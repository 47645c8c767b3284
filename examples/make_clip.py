"""Make the demo's example clip: a portrait that is bent through its mesh to turn and nod, over a quiet chord."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy.spatial.transform import Rotation

from rafswap import RAFSwap
from rafswap.analysis.face import Face
from rafswap.geometry.mesh import OVAL
from rafswap.training.synthesis.augment import reshape

FOLDER = Path(__file__).parents[1] / "rafswap/demo/examples"
FRAMES, RATE, SAMPLES = 75, 25, 24_000

photo, transform, face = RAFSwap.from_pretrained().analyse(FOLDER / "b.jpg")
mesh = transform.to_photo(face.mesh, len(face.pixels))
portrait, centre = Face(photo.pixels, mesh, np.zeros(photo.pixels.shape[:2], np.uint8)), mesh[OVAL].mean(0)
with av.open(FOLDER / "clip.mp4", "w") as output:
    picture = output.add_stream("libx264", RATE, {"crf": "24"}, width=512, height=512, pix_fmt="yuv420p")
    sound = output.add_stream("aac", SAMPLES, layout="mono", bit_rate=24_000)
    for phase in np.linspace(0, 2 * np.pi, FRAMES, endpoint=False):
        turn = Rotation.from_euler("yxz", [9 * np.sin(phase), 4 * np.sin(2 * phase), 3 * np.sin(phase)], degrees=True)
        moved = reshape(portrait, ((mesh - centre) @ turn.as_matrix().T + centre).astype(np.float32))
        output.mux(picture.encode(av.VideoFrame.from_ndarray(moved.pixels, "rgb24")))
    times = np.arange(SAMPLES * FRAMES // RATE) / SAMPLES
    chord = 0.03 * np.sin(np.pi * times / times[-1]) * np.sin(2 * np.pi * np.outer([220, 277, 330], times)).sum(0)
    samples = av.AudioFrame.from_ndarray(chord[None].astype(np.float32), "fltp", "mono")
    samples.sample_rate, samples.time_base, samples.pts = SAMPLES, Fraction(1, SAMPLES), 0
    output.mux([*sound.encode(samples), *sound.encode(None), *picture.encode(None)])
