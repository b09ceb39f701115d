"""The artist's adjustments, reduced to the numbers that the nodes and the exporter apply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number
from matsmith.contract.parts import Parts, hue
from matsmith.contract.record import Colour, Statistics

Metal = Literal["generated", "off", "on"]
METALS = {"generated": (1.0, 0.0), "off": (0.0, 0.0), "on": (0.0, 1.0)}
DEFAULT_TILE_SIZE = 2.0
LUMINANCE = (0.2126, 0.7152, 0.0722)
# The distance between two chromaticities at which one hue's variation says nothing of the other's.
UNRELATED_HUES = 0.15
# Widens a nearly even roughness map no further than this, or its 8-bit steps would show.
MAX_ROUGHNESS_GAIN = 8.0
MAX_EMISSION = 1e6


@dataclass(frozen=True)
class Adjustments:
    """`None` leaves a map as it was generated."""

    colour: Colour | None = None
    """The mean base colour to move to, in linear sRGB."""
    roughness: tuple[float, float] | None = None
    """Where the map's smoothest and roughest parts go."""
    metal: Metal = "generated"
    normal_strength: float = 1.0
    tile_size: float = DEFAULT_TILE_SIZE
    """A tile's width, in metres."""
    rotation: float = 0.0
    """Degrees, anticlockwise."""
    depth: float | None = None
    """From height 0 to height 1, in metres."""
    face_colour: Colour | None = None
    joint_colour: Colour | None = None
    """As `colour`, which they overrule, for the faces alone and the joints alone."""
    joint_spread: float = 0.0
    """From -1 to 1: counts less or more of the relief as joints."""
    emission_strength: float = 1.0
    """What an emission map is multiplied by."""

    def __post_init__(self) -> None:
        lengths = {"colour": 3, "face_colour": 3, "joint_colour": 3, "roughness": 2}
        for field, length in lengths.items():
            if (values := getattr(self, field)) is not None:
                name = field.replace("_", " ")
                if not isinstance(values, tuple | list) or len(values) != length:
                    raise InputError(f"The {name} must be {length} numbers, not {values!r}.")
                for value in values:
                    check_number(name, value, 0.0, 1.0)
                object.__setattr__(self, field, tuple(values))
        if self.metal not in tuple(METALS):
            raise InputError(f"Metal must be generated, off or on, not {self.metal!r}.")
        check_number("normal strength", self.normal_strength, 0.0, limits.MAX_NORMAL_STRENGTH)
        check_number("tile size", self.tile_size, limits.MIN_LENGTH, limits.MAX_LENGTH)
        check_number("rotation", self.rotation, -360.0, 360.0)
        if self.depth is not None:
            check_number("depth", self.depth, 0.0, limits.MAX_LENGTH)
        check_number("joint spread", self.joint_spread, -1.0, 1.0)
        check_number("emission strength", self.emission_strength, 0.0, MAX_EMISSION)

    @property
    def by_part(self) -> bool:
        return bool(self.face_colour or self.joint_colour)


@dataclass(frozen=True)
class Level:
    """value x scale + offset, clamped to 0..1."""

    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Tint:
    """A level for linear sRGB, whose scale is a matrix with a row for each channel."""

    scale: tuple[tuple[float, ...], ...] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    offset: tuple[float, ...] = (0, 0, 0)


@dataclass(frozen=True)
class Levels:
    basecolor: Tint
    roughness: Level
    metallic: Level
    slope: float
    """What the normals' slopes are multiplied by."""
    parts: Parts | None = None
    joints: Tint = Tint()
    """With `parts`, this is the joints' and `basecolor` the faces'."""


def levels(adjustments: Adjustments, statistics: Statistics, parts: Parts | None = None) -> Levels:
    """`parts` are needed where the adjustments are by part."""
    assert bool(parts) == adjustments.by_part
    faces = joints = _tint(adjustments.colour, statistics.colour) if adjustments.colour else Tint()
    if parts and adjustments.face_colour:
        faces = _tint(adjustments.face_colour, parts.faces)
    if parts and adjustments.joint_colour:
        joints = _tint(adjustments.joint_colour, parts.joints)
    return Levels(
        faces,
        _range_level(adjustments.roughness, statistics) if adjustments.roughness else Level(),
        Level(*METALS[adjustments.metal]),
        adjustments.normal_strength,
        parts,
        joints,
    )


def _tint(target: Colour, mean: Colour) -> Tint:
    """Move the mean, and keep the contrast relative to the room that a colour has to vary in.

    Scaling each channel alone would turn the mortar of a whitened red wall cyan. So the further the
    hue moves, the more every channel follows the old luminance, which keeps to the new hue.
    """

    def room(value: float) -> float:
        return (value + 0.005) * (1.15 - value)

    def dot(first: Sequence[float], second: Sequence[float]) -> float:
        return sum(a * b for a, b in zip(first, second, strict=True))

    moved = min(math.dist(hue(mean), hue(target)) / UNRELATED_HUES, 1)
    rows = []
    for channel, wanted in enumerate(target):
        row = [moved * weight / room(dot(LUMINANCE, mean)) for weight in LUMINANCE]
        row[channel] += (1 - moved) / room(mean[channel])
        rows.append(tuple(room(wanted) * value for value in row))
    offset = (wanted - dot(row, mean) for wanted, row in zip(target, rows, strict=True))
    return Tint(tuple(rows), tuple(offset))


def _range_level(wanted: tuple[float, float], statistics: Statistics) -> Level:
    low, high = statistics.roughness
    span = wanted[1] - wanted[0]
    scale = span / max(high - low, abs(span) / MAX_ROUGHNESS_GAIN, 1e-9)
    return Level(scale, (sum(wanted) - (low + high) * scale) / 2)


def parse_colour(text: str) -> Colour:
    """A hex colour such as `#e6e6e3`, in linear sRGB."""
    try:
        red, green, blue = (byte / 255 for byte in bytes.fromhex(text.strip().removeprefix("#")))
    except ValueError as error:
        raise InputError(f"The colour must look like #e6e6e3, not {text!r}.") from error
    return to_linear(red), to_linear(green), to_linear(blue)


def to_linear(srgb: float) -> float:
    return srgb / 12.92 if srgb <= 0.04045 else ((srgb + 0.055) / 1.055) ** 2.4
