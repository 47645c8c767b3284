"""Square crops around a face, and the way between a crop and its photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from rafswap.geometry.mesh import five_points
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import scaled


@dataclass(frozen=True)
class CropTransform:
    """A square in a photo: its centre, and the vector from there to the middle of its right side."""

    centre: Array
    axis: Array

    @property
    def side(self) -> float:
        return 2 * float(np.hypot(*self.axis))

    @property
    def down(self) -> Array:
        """From the centre to the middle of the bottom side."""
        return np.array([-self.axis[1], self.axis[0]])

    @property
    def corners(self) -> Array:
        return self.to_photo(np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]), 1)

    def matrix(self, size: int) -> Array:
        """The 3×3 transform from the photo to a crop `size` pixels wide."""
        x, y = self.axis * 2 * size / self.side**2
        across, down = size / 2 - np.array([[x, y], [-y, x]]) @ self.centre
        return np.array([[x, y, across], [-y, x, down], [0, 0, 1]])

    def to_crop(self, points: Array, size: int) -> Array:
        return transform_points(points, self.matrix(size))

    def to_photo(self, points: Array, size: int) -> Array:
        return transform_points(points, np.linalg.inv(self.matrix(size)))

    def onto(self, size: int, other: "CropTransform", other_size: int) -> Array:
        """The 3×3 transform from this crop to another of the same photo."""
        return other.matrix(other_size) @ np.linalg.inv(self.matrix(size))

    def bounds(self, shape: tuple[int, ...], margin: int = 0) -> tuple[slice, slice]:
        """The rows and columns of a photo that the square reaches; never empty."""
        last = np.array([shape[1], shape[0]])
        low = np.clip(np.floor(self.corners.min(0)) - margin, 0, last - 1).astype(int)
        high = np.clip(np.ceil(self.corners.max(0)) + margin, low + 1, last).astype(int)
        return slice(low[1], high[1]), slice(low[0], high[0])

    def crop(
        self, photo: Array, size: int, interpolation: int = cv2.INTER_LINEAR, border: int = cv2.BORDER_REPLICATE
    ) -> Array:
        """Cut the square out of a photo, whose edge is by default repeated where the square passes it."""
        rows, columns = self.bounds(photo.shape, margin=4)
        part, placement = photo[rows, columns], translation(columns.start, rows.start)
        if self.side > 1.4 * size and interpolation != cv2.INTER_NEAREST:  # sampling alone would alias
            extent = np.array([part.shape[1], part.shape[0]])
            shrunk = np.ceil(extent * 1.2 * size / self.side).astype(int)
            part = scaled(part, shrunk)
            placement = placement @ np.diag([*(extent / shrunk), 1])
        return resample(part, self.matrix(size) @ placement, (size, size), interpolation, border)


def translation(x: float, y: float) -> Array:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def transform_points(points: Array, matrix: Array) -> Array:
    """Apply a similarity transform to points. Their depth, if they have one, scales along."""
    flat = points[:, :2] @ matrix[:2, :2].T + matrix[:2, 2]
    return np.c_[flat, points[:, 2:] * np.hypot(*matrix[0, :2])].astype(np.float32)


def resample(
    image: Array,
    matrix: Array,
    shape: tuple[int, ...],
    interpolation: int = cv2.INTER_LINEAR,
    border: int = cv2.BORDER_REPLICATE,
) -> Array:
    """Apply a 3×3 transform to a picture, giving one of `shape`."""
    shifted = translation(-0.5, -0.5) @ matrix @ translation(0.5, 0.5)  # OpenCV's first centre is (0, 0)
    return cv2.warpAffine(image, shifted[:2], (shape[1], shape[0]), flags=interpolation, borderMode=border)


def head_transform(points: Array) -> CropTransform:
    """FFHQ's framing, from the eyes, the nose and the corners of the mouth."""
    eyes, across = points[:2].mean(0), points[1] - points[0]
    down = points[3:].mean(0) - eyes
    axis = across + np.array([down[1], -down[0]])
    reach = max(2 * np.hypot(*across), 1.8 * np.hypot(*down))
    return CropTransform(eyes + 0.1 * down, axis / np.hypot(*axis) * reach)


def face_transform(mesh: Array, zoom: float = 1.2) -> CropTransform:
    """An upright square, `zoom` times as large as the mesh."""
    head = head_transform(five_points(mesh))
    upright = head.to_crop(mesh[:, :2], 1)
    low, high = upright.min(0), upright.max(0)
    return CropTransform(head.to_photo((low + high)[None] / 2, 1)[0], head.axis * (high - low).max() * zoom)
