"""Tells what kind of pattern a tile has, from small grey copies of its maps. Needs no bpy.

Arrays run from the bottom row up, and places are shares of the tile.
"""

from dataclasses import dataclass

import numpy as np

MAX_COURSES = 32  # A Color Ramp has as many stops.
MAX_COLUMNS = 16
# The shares of a map's variance that its rows' means, and its head joints' period, must explain.
COURSED, PERIODIC = 0.16, 0.6
# A joint is so many deviations deep for such a share of its length, which may be the lower one
# where the rows' means explain a plain share of the variance.
GROOVE, UNBROKEN, PLAIN = 0.8, (0.92, 0.8), 0.42
SELF_SIMILAR = 0.55  # How well a lattice's pattern correlates with itself one step along.
DIRECTIONAL = 0.25


@dataclass(frozen=True)
class Irregular:
    turns: bool
    """False for a grain, which has to keep its direction."""


@dataclass(frozen=True)
class Courses:
    """Bricks, tiles or planks between straight joints."""

    joints: tuple[float, ...]
    """Those that run the whole way along, in rising order."""
    phases: tuple[float, ...]
    """For the course above each, where it has a head joint."""
    columns: int
    """The evenly spaced units in a course, or 1."""
    upright: bool


@dataclass(frozen=True)
class Lattice:
    """A regular pattern without straight joints, and two steps that leave it as it is."""

    first: tuple[float, float]
    second: tuple[float, float]


Pattern = Irregular | Courses | Lattice


def describe(pattern: Pattern) -> str:
    if isinstance(pattern, Courses):
        ways = "upright rows" if pattern.upright else "courses"
        return f"Regular, {len(pattern.joints)} {ways}: the joints stay and the units change"
    if isinstance(pattern, Lattice):
        return "Regular: patches move by whole steps of the pattern"
    return "Irregular: patches are " + (
        "moved and turned" if pattern.turns else "moved along the grain"
    )


def find(height: np.ndarray, luminance: np.ndarray) -> Pattern:
    """Joints are low, or failing that, darker or lighter than the rest."""
    relief, shade = _detail(height), _detail(luminance)
    shade *= -1 if (shade**3).mean() > 0 else 1
    for values in (relief, shade):
        level, upright = (np.var(values.mean(axis=axis)) for axis in (1, 0))
        is_upright = bool(upright > 1.5 * level)
        if max(level, upright) > COURSED and (found := _courses(values, upright=is_upright)):
            return found
    return _lattice(relief) or _lattice(shade) or Irregular(not _has_grain(relief, shade))


def _detail(values: np.ndarray) -> np.ndarray:
    """Without its broadest waves, and with a variance of 1 unless it is flat."""
    spectrum = np.fft.fft2(values)
    spectrum[np.ix_([-1, 0, 1], [-1, 0, 1])] = 0
    detail = np.fft.ifft2(spectrum).real
    return detail / max(detail.std(), 2e-3)


def _courses(values: np.ndarray, *, upright: bool) -> Courses | None:
    values = values.T if upright else values
    profile, rows = values.mean(axis=1), len(values)
    if not 2 <= len(middles := _dips(profile)) <= MAX_COURSES:
        return None
    joints = [round(middle) for middle in middles]
    bounds = zip(joints, [*joints[1:], joints[0] + rows], strict=True)
    faces = [np.arange(low + (high - low) // 5, high - (high - low) // 5) for low, high in bounds]
    along = np.array([values[face % rows].mean(axis=0) for face in faces])
    # A joint is a narrow groove that runs the whole way, as no crack or ripple does.
    grooves = np.min([values[(np.array(joints) + step) % rows] for step in range(-2, 3)], axis=0)
    beside = np.minimum(*(np.median(each, axis=1) for each in (along, np.roll(along, 1, axis=0))))
    if (grooves < beside[:, None] - GROOVE).mean() < UNBROKEN[int(profile.var() > PLAIN)]:
        return None
    along -= along.mean(axis=1, keepdims=True)
    columns = max(n for n in range(1, MAX_COLUMNS + 1) if _repeats(along, n))
    width = along.shape[1]
    phases = (np.array([_deepest(row) for row in _folded(along, columns)]) + 0.5) / width
    places = (np.array(middles) + 0.5) / rows
    return Courses(
        tuple(places.round(4).tolist()), tuple(phases.round(4).tolist()), columns, upright
    )


def _dips(profile: np.ndarray) -> list[float]:
    """The middle of each valley, where a valley lasts until the profile is back at its median."""
    level = np.median(profile)
    deep, start = level - 0.3 * (level - profile.min()), int(profile.argmax())
    rolled = np.roll(profile, -start)
    edges = np.flatnonzero(np.diff(np.r_[False, rolled < (level + deep) / 2, False]))
    middles = []
    for low, high in edges.reshape(-1, 2):
        if (valley := rolled[low:high]).min() < deep:
            middle = np.average(np.arange(low, high), weights=(level - valley) ** 2)
            middles.append((float(middle) + start) % len(profile))
    return sorted(middles)


def _deepest(profile: np.ndarray) -> float:
    """The middle of the deepest valley, whose floor may be flat."""
    return min(_dips(profile), key=lambda place: profile[int(place)], default=0)


def _folded(along: np.ndarray, count: int) -> np.ndarray:
    """The part of each row that repeats `count` times."""
    spectrum = np.fft.rfft(along)
    spectrum[:, np.arange(spectrum.shape[1]) % count > 0] = 0
    return np.fft.irfft(spectrum, along.shape[1])


def _repeats(along: np.ndarray, count: int) -> bool:
    """Noise alone would explain a share of 1 / count."""
    explained = np.var(_folded(along, count)) / max(np.var(along), 1e-9)
    return count == 1 or bool(explained > 1 / count + (1 - 1 / count) * PERIODIC)


def _lattice(values: np.ndarray) -> Lattice | None:
    likeness = np.fft.ifft2(np.abs(np.fft.fft2(values)) ** 2).real / values.size
    around = [np.roll(likeness, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    peaks = np.argwhere((likeness >= np.max(around, axis=0)) & (likeness > SELF_SIMILAR))
    steps = (peaks[:, ::-1] / values.shape[::-1] + 0.5) % 1 - 0.5
    steps = steps[np.hypot(*steps.T) > 0.02]
    if not len(steps):
        return None
    first, *others = sorted([*steps, np.array([1.0, 0]), np.array([0, 1.0])], key=np.linalg.norm)
    second = next(s for s in others if abs(np.linalg.det([first, s])) > 0.5 * first @ first)
    # The tile's own sides are whole numbers of steps, which makes the steps exact.
    counts = np.linalg.inv([first, second]).round()
    if abs(np.linalg.det(counts)) < 4.5:
        return None
    (a, b), (c, d) = np.linalg.inv(counts).round(6).tolist()
    return Lattice((a, b), (c, d))


def _has_grain(*maps: np.ndarray) -> bool:
    """By the structure tensor's coherence."""
    for values in maps:
        slope = (np.roll(values, 1, 1) - np.roll(values, -1, 1)) + 1j * (
            np.roll(values, 1, 0) - np.roll(values, -1, 0)
        )
        if abs((slope**2).mean()) > DIRECTIONAL * (np.abs(slope) ** 2).mean():
            return True
    return False
