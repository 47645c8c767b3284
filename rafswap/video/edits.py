"""A keyframe's edit of one face, and how optical flow carries it to the frames nearby.

An edit is a displacement of the frame's own pixels, plus a change in their colour. So a frame between keyframes keeps
its own blink, teeth and grain, and the edit moves exactly as the face does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from rafswap.geometry.crop import CropTransform, resample, translation
from rafswap.geometry.warp import centres
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import blur, scaled, smoothstep

CELLS = 112  # across the window in which flow is found
MISMATCH = (0.25, 0.6)  # the error that flow leaves, over the face's contrast, between which an edit stops applying


@dataclass(frozen=True)
class Edit:
    """Its maps cover a square window of the frame."""

    corner: Array
    change: Array  # side, side, 3: in levels
    motion: Array  # CELLS, CELLS, 3: how far off each pixel takes its colour, and the size of its change
    grey: Array  # CELLS, CELLS: the frame before the edit

    @property
    def side(self) -> int:
        return len(self.change)


class Carried(NamedTuple):
    """An edit as one frame sees it, on the cells of that frame's window."""

    edit: Edit
    grid: Array  # where each cell is in the edit's window, whose side counts as 1
    motion: Array
    agreement: Array  # 1 where the two frames show the same


def window(pixels: Array, corner: Array, side: int) -> Array:
    """Beyond the frame, its edge is repeated."""
    return resample(pixels, translation(*-corner), (side, side), cv2.INTER_NEAREST)


def cells_of(square: Array) -> Array:
    return scaled(cv2.cvtColor(square, cv2.COLOR_RGB2GRAY), (CELLS, CELLS))


def sampled(image: Array, grid: Array, side: int) -> Array:
    """`image` at a coarse grid of places in a window of side 1, as a square of `side` pixels."""
    steps = (np.arange(side, dtype=np.float32) + 0.5) / side * len(image) - 0.5
    x, y = cv2.split(cv2.resize((grid - even_grid()) * len(image), (side, side)))
    return cv2.remap(image, x + steps, y + steps[:, None], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


@cache
def even_grid() -> Array:
    return cv2.merge(list(centres(CELLS) / CELLS))


def make_edit(before: Array, after: Array, transform: CropTransform, offsets: Array | None) -> Edit:
    """From a frame and its edited copy. `offsets` (2, H, W) is the displacement in the face's crop, in its sides."""
    low, high = np.floor(transform.corners.min(0)).astype(int), np.ceil(transform.corners.max(0)).astype(int)
    side, shift = int((high - low).max()), np.zeros((CELLS, CELLS, 2), np.float32)
    before, after = (window(pixels, low, side) for pixels in (before, after))
    if offsets is not None:
        to_frame = np.linalg.inv(transform.matrix(CELLS))
        turned = scaled(cv2.merge(list(offsets)), (CELLS, CELLS)) @ (CELLS / side * to_frame[:2, :2].T).astype(
            np.float32
        )
        to_cells = np.diag([CELLS / side, CELLS / side, 1]) @ translation(*-low) @ to_frame
        shift = blur(resample(turned, to_cells, shift.shape, border=cv2.BORDER_CONSTANT), 1)
    change = cv2.subtract(after, sampled(before, even_grid() + shift, side), dtype=cv2.CV_32F)
    size = blur(abs(scaled(change, (CELLS, CELLS))).mean(-1), 1.5)
    return Edit(low, change, np.dstack([shift, size]), cells_of(before))


def carried(edit: Edit, grey: Array) -> Carried:
    finder = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(0)
    finder.setVariationalRefinementIterations(3)
    grid = even_grid() + finder.calc(grey, edit.grey, None) / CELLS
    places = grid * CELLS - 0.5
    seen = cv2.remap(edit.grey, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    error = cv2.subtract(grey, seen, dtype=cv2.CV_32F)
    error = blur(abs(error - blur(error, 12)), 1.5)  # a change of light is no mismatch
    contrast = float(grey[CELLS // 4 : -CELLS // 4, CELLS // 4 : -CELLS // 4].std()) + 5
    motion = cv2.remap(edit.motion, places, None, cv2.INTER_LINEAR)
    return Carried(edit, grid, motion, smoothstep(error / contrast, *MISMATCH[::-1]))


def steadied(edit: Edit, earlier: Edit, share: float) -> Edit:
    """An edit that keeps a share of the one before it, wherever the two frames show the same."""
    _, grid, motion, agreement = carried(earlier, edit.grey)
    kept = (share * blur(agreement, 1))[..., None]
    fine = cv2.merge([cv2.resize(kept, (edit.side, edit.side))] * 3)
    change = edit.change + fine * (sampled(earlier.change, grid, edit.side) - edit.change)
    return replace(edit, change=change, motion=edit.motion + kept * (motion - edit.motion))


class Between:
    """One frame between the edits of one face, each with its weight. Weights that sum to under 1 fade the face."""

    def __init__(self, pixels: Array, edits: Sequence[tuple[Edit, float]]) -> None:
        self.weights = [weight for _, weight in edits]
        place = np.average([[*edit.corner, edit.side] for edit, _ in edits], 0, self.weights).round().astype(int)
        self.corner, self.side = place[:2], int(place[2])
        self.before = window(pixels, self.corner, self.side)
        grey = cells_of(self.before)
        self.carried = [carried(edit, grey) for edit, _ in edits]

    @property
    def unexplained(self) -> float:
        """The share of the change that falls on what no keyframe shows, such as a hand that has come up."""
        size = np.maximum.reduce([one.motion[..., 2] for one in self.carried])
        return float((size * (1 - np.maximum.reduce([one.agreement for one in self.carried]))).sum() / (size.sum() + 1))

    def edited(self) -> Array:
        shares = np.stack(
            [weight * (one.agreement + 0.05) for one, weight in zip(self.carried, self.weights, strict=True)]
        )
        applies = np.minimum(1, 2 * np.maximum.reduce([one.agreement for one in self.carried]))
        shares *= sum(self.weights) * blur(applies, 1) / shares.sum(0)
        shift = sum(share[..., None] * one.motion[..., :2] for one, share in zip(self.carried, shares, strict=True))
        after = sampled(self.before, even_grid() + shift, self.side).astype(np.float32)
        for one, share in zip(self.carried, shares, strict=True):
            share = cv2.merge([cv2.resize(share, (self.side, self.side))] * 3)
            cv2.accumulateProduct(sampled(one.edit.change, one.grid, self.side), share, after)
        return after

    def add_to(self, pixels: Array) -> None:
        add_window(pixels, self.corner, cv2.subtract(self.edited(), self.before, dtype=cv2.CV_32F))


def add_window(pixels: Array, corner: Array, change: Array) -> None:
    """Each face adds its own change, so one that overlaps another does not undo it."""
    (left, top), (height, width) = corner.tolist(), pixels.shape[:2]
    part = pixels[max(top, 0) : max(top + len(change), 0), max(left, 0) : max(left + len(change), 0)]
    if part.size:
        shown = change[max(-top, 0) : height - top, max(-left, 0) : width - left]
        part[:] = cv2.add(part, shown, dtype=cv2.CV_8U)


def add_edit(pixels: Array, before: Array, edit: Edit) -> None:
    """Put a keyframe's own edit on a copy of it."""
    square = window(before, edit.corner, edit.side)
    moved = sampled(square, even_grid() + edit.motion[..., :2], edit.side)
    add_window(pixels, edit.corner, cv2.subtract(moved, square, dtype=cv2.CV_32F) + edit.change)
