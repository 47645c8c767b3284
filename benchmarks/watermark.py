"""How often the watermark is found after a repost, and how unedited faces score."""

import argparse
import io
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import stats
from tqdm import tqdm

from rafswap import RAFSwap, RAFSwapError
from rafswap.analysis.overlaps import largest
from rafswap.analysis.parts import Part
from rafswap.imaging.photos import Photo, read_photo
from rafswap.pipelines.pairs import read_pairs
from rafswap.pipelines.verification import bundled_analyzer
from rafswap.safeguards import watermark
from rafswap.training.data.label import pictures_in

rng = np.random.default_rng(0)


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cropped_and_turned(image: Image.Image) -> Image.Image:
    left, top, right, bottom = rng.uniform(0, 0.12, 4) * (2 * image.size)
    turned = image.rotate(rng.uniform(-15, 15), Image.Resampling.BICUBIC)
    return jpeg(turned.crop((left, top, image.width - right, image.height - bottom)), 85)


def resized(image: Image.Image, scale: float) -> Image.Image:
    return image.resize([round(side * scale) for side in image.size], Image.Resampling.LANCZOS)


REPOSTS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "JPEG at 75": lambda image: jpeg(image, 75),
    "cropped, turned, JPEG at 85": cropped_and_turned,
    "mirrored, JPEG at 85": lambda image: jpeg(ImageOps.mirror(image), 85),
    "halved, JPEG at 80": lambda image: jpeg(resized(image, 0.5), 80),
}


def is_found(image: Image.Image) -> bool:
    """In the largest face, which is the one that was swapped."""
    analyzer, photo = bundled_analyzer(), Photo(np.asarray(image), "")
    faces = analyzer.find(photo, everyone=False)
    face = analyzer.parsed_face(photo.pixels, largest(faces)) if faces else None
    return face is not None and watermark.score(watermark.residual(face)) > watermark.THRESHOLD


def reposts(pairs: Path, results: Path) -> None:
    """Every fifth pair is also swapped anew in harder ways."""
    model, found, tones = RAFSwap.from_pretrained(), defaultdict(list), []
    chosen = [pair for pair in read_pairs(pairs) if pair.cells["set"] in ("studio", "wild", "turned")]
    for number, pair in enumerate(tqdm(chosen, unit="pair", disable=None)):
        result, portrait = Image.open(results / f"{pair.name}.png").convert("RGB"), model.analyse(pair.target)
        tones.append(portrait.face.pixels[portrait.face.parts == Part.SKIN].mean())
        for name, repost in REPOSTS.items():
            found[name].append(is_found(repost(result)))
        if number % 5:
            continue
        source, target = model.prepare(pair.source), Image.open(pair.target)
        width = np.ptp(portrait.transform.to_photo(portrait.face.mesh, len(portrait.face.pixels))[:, 0])
        harder = {f"a face of {side} px": model(source, resized(target, side / width)) for side in (64, 128)}
        harder["a grey photo"] = model(source, target.convert("L"))
        harder["strength 0.2"] = model(source, target, strength=0.2)
        harder["eyes, nose and lips"] = model(source, target, regions=["eyes", "nose", "lips"])
        harder["the nose alone"] = model(source, target, regions="nose")
        for name, swapped in harder.items():
            found[f"{name}, as saved"].append(is_found(swapped.image))
            found[f"{name}, JPEG at 75"].append(is_found(jpeg(swapped.image, 75)))
    for name, each in found.items():
        thirds = (
            [np.array(each)[third].mean() for third in np.array_split(np.argsort(tones), 3)] if name in REPOSTS else []
        )
        print(f"{name}: {sum(each)} of {len(each)}", *(f"{share:.0%}" for share in thirds))


def unedited(folders: list[Path], decoys: int) -> None:
    """Other versions' patterns, which nothing bears, give more scores by which to judge the tail."""
    analyzer, scores, pictures = bundled_analyzer(), [], pictures_in(folders)
    for file in tqdm(pictures, unit="picture", disable=None):
        with suppress(RAFSwapError):
            photo = read_photo(file, "picture")
            for analysis in analyzer.find(photo, everyone=True):
                fine = watermark.residual(analyzer.parsed_face(photo.pixels, analysis))
                scores.append([watermark.score(fine, version) for version in range(1, 2 + decoys)])
    own, tail = np.array(scores)[:, 0], np.sort(scores, None)[-len(scores) * (1 + decoys) // 100 :]
    chance = 0.01 * stats.expon.sf(watermark.THRESHOLD, *stats.expon.fit(tail))
    print(f"{len(own)} faces in {len(pictures)} pictures: {own.mean():.2f} ± {own.std():.2f}, at most {own.max():.1f}")
    print(
        f"With the decoys at most {tail[-1]:.1f}. By an exponential tail on the top 1%, {chance:.1e} pass the threshold"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reposts", type=Path, nargs=2, metavar=("PAIRS", "RESULTS"), help="as swaps.py wrote them")
    parser.add_argument("--unedited", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--decoys", type=int, default=2)
    args = parser.parse_args()
    if args.reposts:
        reposts(*args.reposts)
    if args.unedited:
        unedited(args.unedited, args.decoys)
