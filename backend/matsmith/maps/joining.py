"""Joining a picture's left edge to its right one. The two overlap, and a cut divides the overlap.

Each pixel comes from one side or the other, so nothing shows twice. Only their tone is blended.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from matsmith.maps.colour import LUMINANCE
from matsmith.maps.surface import Map

MIN_OVERLAP, MAX_OVERLAP = 0.07, 0.4  # Of the width.
OVERLAP_COST = 0.35  # In correlation, for all of the width.
TONE_WIDTH, CUT_WIDTH = 0.03, 0.007
JOINT_WIDTH = 0.02
JOINT_PULL = 1.0


@dataclass(frozen=True)
class Join:
    overlap: float
    """As a share of the width. It is 0 where the edges meet as they are."""
    cut: Map
    """For rows from top to bottom, where the right edge gives way, as a share of the overlap."""

    def columns(self, width: int) -> float:
        """How wide a picture has to be, to be `width` wide when it is joined."""
        return width / (1 - self.overlap)

    def apply(self, values: Map, width: int) -> Map:
        """To H x W x C values of any resolution, where W is the whole part of `columns(width)`."""
        rows, overlap = len(values), values.shape[1] - width
        if not overlap:
            return values
        end, start = values[:, width:], values[:, :overlap]
        places = (np.arange(rows) + 0.5) * len(self.cut) / rows - 0.5
        cut = np.interp(places, np.arange(len(self.cut)), self.cut) * (self.columns(width) - width)
        across = np.arange(overlap, dtype=np.float32) + 0.5
        beyond = across - cut.clip(1, overlap - 1)[:, None].astype(np.float32)
        feather = 0.3 + rows / len(self.cut) / 4
        share = cv2.GaussianBlur((beyond + 0.5).clip(0, 1), (0, 0), feather)[..., None]
        # Only the step at the cut is spread, so a brick beside a joint keeps its own colour.
        step, near = start - end, np.exp(-np.square(beyond / (width * CUT_WIDTH)))[..., None]
        tone = _tone(step * near, width) / (_tone(near, width) + 0.01)
        joined = values[:, :width].copy()
        joined[:, :overlap] = end + step * share + tone * (across[:, None] / overlap - share)
        return joined


def tiles(picture: Image.Image) -> bool:
    """Whether it is a texture already."""
    grey = np.asarray(picture.reduce(max(min(picture.size) // 256, 1)).convert("F")) / 255
    return edges_meet(grey) and edges_meet(grey.T)


def overlap_scores(colour: Map, random: Generator) -> dict[float, float]:
    """How well the edges agree, for each overlap that can be had. Courses and joints decide it."""
    detail, width = _detail(colour @ LUMINANCE, 0.1), colour.shape[1]
    scores = {}
    for overlap in range(round(width * MIN_OVERLAP), round(width * MAX_OVERLAP)):
        end, start = detail[:, -overlap:], detail[:, :overlap]
        agreement = 2 * (end * start).mean() / ((end * end + start * start).mean() + 1e-9)
        luck = random.uniform(0, 0.03)
        scores[overlap / width] = float(agreement) - OVERLAP_COST * overlap / width + luck
    return scores


def find_join(colour: Map, overlap: float, random: Generator) -> Join:
    """The cut that keeps to joints, and to where the two sides are alike."""
    if not (count := round(overlap * colour.shape[1])):
        return Join(0, np.zeros(1))
    step = colour[:, :count] - colour[:, -count:]
    unlike = np.linalg.norm(step - _tone(step, colour.shape[1]), axis=2)
    joints = _joints(colour @ LUMINANCE)
    on_faces = 1 - (joints[:, :count] + joints[:, -count:]) / 2
    cost = unlike / (unlike.mean() + 1e-6) * (on_faces + 0.1) + JOINT_PULL * on_faces + 0.03
    cost = cv2.GaussianBlur(cost * random.uniform(0.8, 1.2, cost.shape), (0, 0), 0.7)
    # The tile wraps, so the cut has to end where it began: at the middle of a cut that is free.
    middle, inner = len(cost) // 2, cost[:, 1:-1]
    anchor = int(cheapest_path(inner)[middle])
    path = np.roll(cheapest_path(np.roll(inner, -middle, axis=0), anchor), middle)
    return Join(overlap, (path + 1.5) / count)


def cheapest_path(cost: Map, anchor: int | None = None) -> Map:
    """A column for each row. The path may run along a row, as it must between two bricks.

    With an `anchor`, it comes from that column and returns to it.
    """
    columns = np.arange(cost.shape[1])
    runs = np.cumsum(cost, axis=1)
    total = np.zeros(len(columns)) if anchor is None else np.where(columns == anchor, 0, np.inf)
    entries = []
    for row, run, before in zip(cost, runs, runs - cost, strict=True):
        entries.append(total + row)
        rightwards = np.minimum.accumulate(entries[-1] - run) + run
        leftwards = np.minimum.accumulate((entries[-1] + before)[::-1])[::-1] - before
        total = np.minimum(rightwards, leftwards)
    path = [int(total.argmin()) if anchor is None else anchor]
    for entry, run, before in zip(entries[:0:-1], runs[:0:-1], (runs - cost)[:0:-1], strict=True):
        walks = np.maximum(run[path[-1]] - run, before - before[path[-1]])
        path.append(int((entry + walks).argmin()))
    return np.array(path[::-1], np.float32)


def edges_meet(grey: Map) -> bool:
    """They differ about as the columns beside them do, and less than any two columns.

    Steps elsewhere are no guide: courses that miss by a little differ less than a joint's sides.
    """
    beside = np.take(grey, range(-3, 3), axis=1, mode="wrap")
    steps = np.square(np.diff(beside, axis=1)).mean(axis=0)
    return bool(steps[2] <= min(3 * np.delete(steps, 2).mean(), 1.2 * grey.var()) + 1e-6)


def _joints(grey: Map) -> Map:
    """1 on the thin lines, dark or light, that part larger shapes. Dark ones are the more usual.

    Mortar between bricks of many tones is neither, so any strong edge counts for nearly as much.
    """
    detail = _detail(grey, JOINT_WIDTH)
    detail /= detail.std() + 1e-6
    lines = (detail if (detail**3).mean() > 0.5 else -detail).clip(0, 1)
    edges = np.hypot(*np.gradient(cv2.GaussianBlur(grey, (0, 0), 0.8)))
    edges = (edges / (edges.mean() + 1e-6) - 0.8).clip(0, 0.9)
    is_clear = abs((detail**3).mean()) > 0.5
    return np.maximum(lines, edges * 0.5) if is_clear else np.maximum(lines * 0.5, edges)


def _detail(grey: Map, width: float) -> Map:
    return grey - np.asarray(cv2.GaussianBlur(grey, (0, 0), width * grey.shape[1]), np.float32)


def _tone(values: Map, width: int) -> Map:
    """Only what is broad, for a strip of a picture that is `width` wide. It wraps downwards."""
    rows, columns = values.shape[:2]
    cell = max(width * TONE_WIDTH / 2, 1)
    size = max(round(columns / cell), 1), max(round(rows / cell), 1)
    small = cv2.resize(values, size, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(np.concatenate([small] * 3), (0, 0), 2)[size[1] : 2 * size[1]]
    return np.asarray(cv2.resize(small, (columns, rows)), np.float32).reshape(values.shape)
