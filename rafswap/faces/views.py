"""Which of a person's photos, and their mirror images, suit a target's pose."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rafswap.arrays import Array
from rafswap.faces.face import Face
from rafswap.faces.mesh import fit, mean_face

MIRRORING = 0.3  # no face is symmetric, so a mirror image counts as turned this much further away


class View(NamedTuple):
    photo: int
    mirrored: bool

    def of(self, faces: Sequence[Face]) -> Face:
        return faces[self.photo].mirrored() if self.mirrored else faces[self.photo]

    def in_photo(self, places: Array) -> Array:
        """Places in this view, as they lie in its photo's crop of side 1."""
        return np.stack([1 - places[0], places[1]]) if self.mirrored else places


def pose(mesh: Array) -> Array:
    """The sines of a head's turn and nod."""
    return fit(mean_face(), mesh)[1][:2, 2]


def nearest_views(sources: Sequence[Face], target: Face) -> list[View]:
    """The view nearest in pose, which leads. The next photo and the leader's mirror image fill in what it hides."""
    wanted, poses = pose(target.mesh), [pose(source.mesh) for source in sources]

    def distance(view: View) -> float:
        turn, nod = poses[view.photo]
        return abs((-turn if view.mirrored else turn) - wanted[0]) + abs(nod - wanted[1]) + MIRRORING * view.mirrored

    first, *rest = sorted((View(n, mirrored) for n in range(len(sources)) for mirrored in (False, True)), key=distance)
    others = [view for view in rest if view.photo != first.photo and distance(view) < distance(first) + MIRRORING]
    return [first, *others[:1], View(first.photo, not first.mirrored)]
