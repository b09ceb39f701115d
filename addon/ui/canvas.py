"""Turns strokes on the screen into a mask over the tile. Rows run from the bottom up."""

import numpy as np

Point = tuple[float, float]
MAX_REACH = 32  # Texels. A pixel that covers more than this shows no place in particular.


class Canvas:
    def __init__(self, mask: np.ndarray) -> None:
        self.mask, self._history = mask, list[np.ndarray]()
        self.look(np.full((1, 1, 2), np.nan))

    def look(self, coordinates: np.ndarray) -> None:
        """Take the place in the tile that each pixel shows: H x W x 2, with NaN for none."""
        size = np.array(self.mask.shape[::-1], np.float32)
        places = coordinates.astype(np.float32) * size
        self.seen = ~np.isnan(places[..., 0])
        self._texels = np.nan_to_num(places).astype(np.int32) % size.astype(np.int32)
        # How much of the tile a pixel covers. Of its two neighbours, one may lie over a seam.
        span = np.zeros_like(places)
        for axis in (0, 1):
            step = np.abs((np.roll(places, 1, axis) - places + size / 2) % size - size / 2)
            span += np.nan_to_num(np.fmin(step, np.roll(step, -1, axis)))
        self._reach = np.minimum(span / 2 + 0.5, MAX_REACH).astype(np.int32)

    def shown(self, tile: np.ndarray) -> np.ndarray:
        """A picture of the mask's size, as it lies in the view."""
        return tile[self._texels[..., 1], self._texels[..., 0]]

    def begin(self) -> None:
        self._history.append(self.mask.astype(np.float16))

    def undo(self) -> None:
        if self._history:
            self.mask = self._history.pop().astype(np.float32)

    def stroke(self, start: Point, end: Point, radius: float, value: float) -> None:
        """In pixels of the view."""
        low = np.maximum(np.minimum(start, end) - radius, 0).astype(int)
        high = np.clip(np.maximum(start, end) + radius + 1, low, self.seen.shape[::-1]).astype(int)
        box = np.s_[low[1] : high[1], low[0] : high[0]]
        offsets = np.moveaxis(np.mgrid[box][::-1], 0, -1) + 0.5 - start
        way = np.subtract(end, start)
        along = (offsets @ way / max(way @ way, 1e-9)).clip(0, 1)
        under = np.linalg.norm(offsets - along[..., None] * way, axis=-1) <= radius
        under &= self.seen[box]
        self._fill(self._texels[box][under], self._reach[box][under], value)

    def _fill(self, texels: np.ndarray, reach: np.ndarray, value: float) -> None:
        """Each rectangle is marked at its corners, and two running sums fill them all."""
        marks = np.zeros([side + 2 * MAX_REACH + 1 for side in self.mask.shape], np.int32)
        sides = (texels - reach + MAX_REACH, 1), (texels + reach + MAX_REACH + 1, -1)
        for across, first in sides:
            for up, second in sides:
                np.add.at(marks, (up[:, 1], across[:, 0]), first * second)
        rows, columns = np.nonzero(marks.cumsum(axis=0).cumsum(axis=1))
        height, width = self.mask.shape
        self.mask[(rows - MAX_REACH) % height, (columns - MAX_REACH) % width] = value
