"""Cut a video into short runs of frames. Their ends are the keyframes, which are screened, searched and edited."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2

from rafswap.imaging.filters import scaled
from rafswap.imaging.videos import Frame

LONGEST, MOST_FRAMES = 0.2, 12  # seconds and frames. The first is the nudity check's rate, so no model can change it
# At a cut, this share of a thumbnail changes by over so many levels, and several times as much as a frame before.
CUT_SHARE, CUT_LEVELS, CUT_RATIO = 0.1, 20, 3


class Interval(NamedTuple):
    frames: list[Frame]  # it starts with the last one's end, and the video's first interval is one frame
    cut: bool  # whether its last frame starts a shot. It then has no frames between its ends


def intervals(frames: Iterable[Frame]) -> Iterator[Interval]:
    run, thumbnail, unrest = list[Frame](), None, 0.0
    for frame in frames:
        before, thumbnail = thumbnail, scaled(frame.pixels, (32, 32))
        changed = 1.0 if before is None else float((cv2.absdiff(before, thumbnail).max(-1) > CUT_LEVELS).mean())
        cut, unrest = changed > max(CUT_SHARE, CUT_RATIO * unrest), changed * (before is not None)
        if run[1:] and (cut or frame.time - run[0].time > LONGEST + 1e-3 or len(run) > MOST_FRAMES):
            yield Interval(run, False)
            run = run[-1:]
        run = [*run, frame]
        if cut:
            yield Interval(run, True)
            run, unrest = run[-1:], min(unrest, 1 / (2 * CUT_RATIO))  # a shot may be one frame long
    if run[1:]:
        yield Interval(run, False)
