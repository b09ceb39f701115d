"""The geometry of four corners on a photo: 4 x 2, clockwise, in pixels with Y downwards."""

import numpy as np

from matsmith.contract.corners import check_shape


def depth_inside(corners: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far each point lies within any convex, clockwise outline. Negative outside it."""
    depths = [
        ((bx - ax) * (y - ay) - (by - ay) * (x - ax)) / max(np.hypot(bx - ax, by - ay), 1e-9)
        for (ax, ay), (bx, by) in zip(corners, np.roll(corners, -1, axis=0), strict=True)
    ]
    return np.asarray(np.min(depths, axis=0))


def grid(corners: np.ndarray, cells: int) -> np.ndarray:
    """The ends of lines that will be level or upright, and evenly spaced, once straightened."""
    points = np.column_stack([corners, np.ones(4)])
    # In homogeneous form a rectangle's diagonals have one middle, which gives each corner's weight.
    first, second, last = np.linalg.solve((points[[0, 1, 3]] * [[-1], [1], [1]]).T, points[2])
    origin, right, down = points[[0, 1, 3]] * [[first], [second], [last]]
    steps = np.arange(1, cells) / cells
    places = np.array([[(t, 0), (t, 1), (0, t), (1, t)] for t in steps]).reshape(-1, 2)
    ends = origin + places @ np.array([right - origin, down - origin])
    return np.asarray(ends[:, :2] / ends[:, 2:])


def moved(corners: np.ndarray, which: list[int], by: np.ndarray, size: np.ndarray) -> np.ndarray:
    """As far as the photo's edge allows. Raises `InputError` for a shape that Match refuses."""
    result = corners.copy()
    result[which] += by.clip(-corners[which].min(axis=0), size - corners[which].max(axis=0))
    result = result.round(1).clip(0, size)
    check_shape([(x, y) for x, y in result])
    return result
