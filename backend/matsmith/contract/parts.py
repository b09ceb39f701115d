"""Tells a material's joints from its faces, by a rule that a shader can apply to one pixel.

Joints are the narrow grooves of the height. A shader cannot see a pixel's neighbours, and one level
of height is no rule, as a low brick lies under its neighbour's mortar. So the grooves are found in
a sample, and a linear discriminant learns to tell them by height, colour, roughness and tilt.
Tilt makes a joint of a brick's bevel too, which would ring blue bricks with red, so hue has a veto.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress
from operator import mul
from statistics import fmean, median

from matsmith.contract.record import Colour

SIDE = 131  # A prime, so that the sample falls in with no pattern.
# Half a groove's width, in samples. Wide ones count where the narrow ones are so much shallower.
NARROW, WIDE, SHALLOW = 3, 12, 0.3
MIN_DEPTH = 1 / 255
ROUNDS = 3
MAX_SHARE, MAX_GROWTH = 0.5, 1.5  # Of the tile, and over the grooves' own share of it.
EDGE = 0.3  # From a face to a joint, as a share of the way between a typical one of each.
# Added to the features' variances, or the rule would go by the rounding of an even map.
FLOORS = (1e-5, 1e-5, 1e-5, 1e-5, 1e-4, 1e-4)
# On the way from the joints' hue to the faces', where a joint starts and ends to be a face.
VETO = (0.25, 0.55)
BOTTOM = (0.25, 0.5)  # Quantiles of the joints' heights, between which the hue comes to count.
ALIKE_HUES = 0.1  # Between two that are nearer, that way is mostly noise.
DARK = 0.005  # Added to a colour, so that black has a hue.
COLOUR, COLOUR_NOISE = slice(1, 4), 0.01

Values = Sequence[float]
Sample = Sequence[Values]
"""The features at SIDE x SIDE `places`, from the top row down: height, linear red, green and blue,
roughness, and the unit normal's X squared plus its Y squared."""


@dataclass(frozen=True)
class Parts:
    weights: tuple[float, ...]
    bias: float
    """A pixel is as much a joint as its weighted features and this add up to, clamped to 0..1."""
    veto: Colour
    """It is no more a joint than its `hue`, weighted by these, adds up to."""
    bottom: tuple[float, float]
    """A scale and an offset for the height. What they give lifts the veto, deep in a groove."""
    faces: Colour
    joints: Colour
    """Each part's mean, in linear sRGB."""


def places(length: int) -> list[int]:
    """The rows or the columns to sample."""
    return [(2 * number + 1) * length // (2 * SIDE) for number in range(SIDE)]


def find_parts(sample: Sample, spread: float = 0.0) -> Parts:
    """A `spread` of up to 1 widens the joints, and down to -1 narrows them."""
    narrow, wide = (_groove_depths(sample[0], reach) for reach in (NARROW, WIDE))
    depths = narrow if _deep(narrow) > SHALLOW * _deep(wide) else wide
    means = [fmean(values) for values in sample]
    whole = means[1], means[2], means[3]
    no_joints = Parts((0.0,) * len(sample), 0.0, (1, 1, 1), (0, 0), whole, whole)
    if max(depths) < MIN_DEPTH:
        return no_joints
    level = _threshold(depths, MAX_SHARE)
    is_joint = [depth > level for depth in depths]
    share = min(fmean(is_joint) * MAX_GROWTH, MAX_SHARE)
    covariance = _covariance(sample, means)
    for _ in range(ROUNDS):  # Each moves the joints' edges to where the maps themselves change.
        if not any(is_joint):
            return no_joints
        faces = 1 - fmean(is_joint)
        gap = [
            (fmean(compress(v, is_joint)) - m) / faces for v, m in zip(sample, means, strict=True)
        ]
        weights = _solve(covariance, gap)
        unit = max(_dot(weights, gap), 1e-9) * EDGE
        weights = [weight / unit for weight in weights]
        scores = [_dot(weights, features) for features in zip(*sample, strict=True)]
        level = _threshold(scores, share)
        is_joint = [score > level for score in scores]
    shift = spread / 2 / EDGE
    bias = 0.5 - level + shift

    def mean_colour(chosen: list[bool]) -> Colour:
        if not any(chosen):
            return whole
        red, green, blue = (fmean(compress(values, chosen)) for values in sample[COLOUR])
        return red, green, blue

    middles = median([*compress(scores, is_joint)] or [level])
    face_colour = mean_colour([not each for each in is_joint])
    veto = _veto(face_colour, mean_colour([score >= middles for score in scores]), shift)
    bottom = _bottom([*compress(sample[0], is_joint)] or [0.0], shift)
    shares = [
        min(score + bias, max(_dot(veto, hue(colour)), _dot(bottom, (height, 1))))
        for score, height, *colour in zip(scores, sample[0], *sample[COLOUR], strict=True)
    ]
    return Parts(
        tuple(weights),
        bias,
        veto,
        bottom,
        mean_colour([share <= 0 for share in shares]),
        mean_colour([share >= 1 - 1e-6 for share in shares]),
    )


def hue(colour: Values) -> list[float]:
    """Its chromaticity, which adds up to 1."""
    total = sum(colour) + 3 * DARK
    return [(value + DARK) / total for value in colour]


def _veto(faces: Colour, joints: Colour, shift: float) -> Colour:
    way = [face - joint for face, joint in zip(hue(faces), hue(joints), strict=True)]
    unit, origin = _dot(way, way) + ALIKE_HUES**2, _dot(way, hue(joints))
    start, end = VETO
    red, green, blue = ((end - (step - origin) / unit) / (end - start) + shift for step in way)
    return red, green, blue


def _bottom(heights: Values, shift: float) -> tuple[float, float]:
    low, high = (sorted(heights)[int(len(heights) * each)] for each in BOTTOM)
    scale = -1 / max(high - low, MIN_DEPTH)
    return scale, 1 - low * scale + shift


def _deep(depths: Values) -> float:
    return sorted(depths)[-len(depths) // 100]


def _groove_depths(height: Values, reach: int) -> list[float]:
    """How far each place lies under the height's morphological closing."""
    rows = [height[start : start + SIDE] for start in range(0, len(height), SIDE)]

    def spread(lines: Sequence[Values], pick: Callable[..., float]) -> Sequence[Values]:
        for _ in "xy":
            wrapped = ([*line[-reach:], *line, *line[:reach]] for line in lines)
            picked = (
                map(pick, *(line[step : step + SIDE] for step in range(2 * reach + 1)))
                for line in wrapped
            )
            lines = list(zip(*picked, strict=True))
        return lines

    closed = chain.from_iterable(spread(spread(rows, max), min))
    return [lid - own for lid, own in zip(closed, height, strict=True)]


def _threshold(values: Values, share: float) -> float:
    """Otsu's, among those that leave at most a `share` of the values above them."""
    falling, mean, count = sorted(values, reverse=True), fmean(values), len(values)
    sums = list(accumulate(value - mean for value in falling))
    above = max(
        range(1, max(int(share * count), 1) + 1), key=lambda n: sums[n - 1] ** 2 / (n * (count - n))
    )
    return (falling[above - 1] + falling[above]) / 2


def _covariance(sample: Sample, means: Values) -> list[list[float]]:
    centred = [[value - mean for value in v] for v, mean in zip(sample, means, strict=True)]
    matrix = [[_dot(first, second) / len(first) for second in centred] for first in centred]
    channels = range(len(sample))[COLOUR]
    noise = COLOUR_NOISE * sum(matrix[n][n] for n in channels)
    for n, floor in enumerate(FLOORS):
        matrix[n][n] += floor + noise * (n in channels)
    return matrix


def _solve(matrix: Sequence[Values], right: Values) -> list[float]:
    """Gauss-Jordan. The matrix is positive definite, so no pivot is 0."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for n in range(len(rows)):
        pivot = [value / rows[n][n] for value in rows[n]]
        rows = [[a - row[n] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[n] = pivot
    return [row[-1] for row in rows]


def _dot(first: Values, second: Values) -> float:
    return float(sum(map(mul, first, second)))
