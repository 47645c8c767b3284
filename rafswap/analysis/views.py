"""Which of a person's photos, and their mirror images, suit a target's pose."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rafswap.analysis.face import Face
from rafswap.geometry.mesh import head_pose
from rafswap.imaging.arrays import Array


class View(NamedTuple):
    photo: int
    mirrored: bool

    def of(self, faces: Sequence[Face]) -> Face:
        return faces[self.photo].mirrored() if self.mirrored else faces[self.photo]

    def in_photo(self, grid: Array) -> Array:
        """A sampling grid in this view, as it lies in its photo's crop of side 1."""
        return np.stack([1 - grid[0], grid[1]]) if self.mirrored else grid


def nearest_views(sources: Sequence[Face], target: Face, mirror_penalty: float) -> list[View]:
    """The view nearest in pose, which leads. The next photo and the leader's mirror image fill in what it hides.

    No face is symmetric, so a mirror image counts as turned `mirror_penalty` further away.
    """
    wanted = head_pose(target.mesh) if target.steady_pose is None else target.steady_pose
    poses = [head_pose(source.mesh) for source in sources]

    def distance(view: View) -> float:
        yaw, pitch = poses[view.photo]
        return (
            abs((-yaw if view.mirrored else yaw) - wanted[0]) + abs(pitch - wanted[1]) + mirror_penalty * view.mirrored
        )

    first, *rest = sorted((View(n, mirrored) for n in range(len(sources)) for mirrored in (False, True)), key=distance)
    others = [view for view in rest if view.photo != first.photo and distance(view) < distance(first) + mirror_penalty]
    return [first, *others[:1], View(first.photo, not first.mirrored)]
