"""Make the demo's example portraits, each a morph of several generated ones, so that none shows a real person."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from rafswap import RAFSwap
from rafswap.analysis.face import Face
from rafswap.analysis.parts import FACE
from rafswap.geometry.crop import resample, transform_points
from rafswap.geometry.expression import hull_distance, retargeted_shape, within_outline
from rafswap.geometry.mesh import OVAL, SURFACE, with_surround, yaw_degrees
from rafswap.geometry.warp import render, warp
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, smoothstep
from rafswap.swap.priors import Priors

SIZE = 512
# Places in the sorted folder of 512 px StyleGAN portraits. Those in a group have similar hair, pose and smile.
GROUPS = {
    "a": (104, 184, 144),
    "b": (5, 105, 228),
    "c": (93, 64, 174),
    "d": (178, 17, 230),
    "e": (141, 83, 198),
    "f": (175, 46, 222),
    "turned": (505, 527, 346),
}


def portrait(model: RAFSwap, path: Path) -> Face:
    """The whole picture, read and turned to face right."""
    photo, transform, crop = model.analyse(Image.open(path).resize((SIZE, SIZE)))
    back = np.linalg.inv(transform.matrix(len(crop.pixels)))
    parts = resample(crop.parts, back, (SIZE, SIZE), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    face = Face(photo.pixels, transform_points(crop.mesh, back), parts)
    return face if yaw_degrees(face.mesh) > 0 else face.mirrored()


def morph(faces: list[Face], priors: Priors) -> Array:
    """The mean of the faces' shapes and colours. Hair does not average, so it and the pose are the first's."""
    lead = faces[0].mesh
    shape = np.mean([within_outline(retargeted_shape(face.mesh, lead, priors.blendshapes), lead) for face in faces], 0)
    depth = np.pad(hull_distance(shape)[:SURFACE], (0, 2 * len(OVAL)))[:, None]
    inner = smoothstep(blur(render(depth, with_surround(shape), SIZE)[0], 3), 0.02, 0.2)
    pictures, shares = [], []
    for face in faces:
        grid = render(with_surround(face.mesh)[:, :2], with_surround(shape), SIZE)
        pictures.append(warp(face.pixels, grid).astype(np.float32))
        shares.append(inner * warp(smoothstep(blur(face.mask(*FACE), 10), 0.8, 1), grid, cv2.INTER_LINEAR))

    image = pictures[0].copy()
    for picture, share in zip(pictures[1:], shares[1:], strict=True):
        weight = (share * shares[0])[..., None]
        change = picture - pictures[0]
        tone = blur(change * weight, 40) / (blur(weight[..., 0], 40)[..., None] + 1e-3)
        image += weight * (change - tone) / len(faces)
    image += 0.5 * inner[..., None] * (image - blur(image, 1.5))  # a mean is softer than any photo
    return image.clip(0, 255).astype(np.uint8)


def side_by_side(portraits: list[Array]) -> Array:
    return np.hstack([portrait[:, 46:466] for portrait in portraits])


def behind_blinds(portrait: Array) -> Array:
    rows, columns = np.indices(portrait.shape[:2])
    light = smoothstep(np.sin((rows + 0.3 * columns) / 13), -0.5, 0.2)[..., None]
    return (portrait * ((0.45, 0.46, 0.52) + light * (0.65, 0.58, 0.42))).clip(0, 255).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("portraits", type=Path, help="a folder of generated portraits in FFHQ's framing")
    parser.add_argument("output", type=Path)
    parser.add_argument("--model")
    args = parser.parse_args()
    model, paths = RAFSwap.from_pretrained(args.model), sorted(args.portraits.iterdir())
    args.output.mkdir(parents=True, exist_ok=True)
    made = {
        name: morph([portrait(model, paths[place]) for place in group], model.helpers["priors"])
        for name, group in GROUPS.items()
    }
    made |= {"group": side_by_side([made[name] for name in "dfb"]), "blinds": behind_blinds(made["e"])}
    for name, pixels in made.items():
        Image.fromarray(pixels).save(args.output / f"{name}.jpg", quality=93)


if __name__ == "__main__":
    main()
