"""Blender's colour and converter nodes, on arrays of rows, columns and one or three channels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bpy.types import NodeSocket

from matsmith.contract.adjustments import LUMINANCE

from .. import versions

Pixels = np.ndarray
STEPS = np.linspace(0, 1, 1021, dtype=np.float32)  # Where curves and ramps are looked up.


def _divide(a: Pixels, b: Pixels) -> Pixels:
    return np.where(b == 0, 0, a / np.where(b == 0, 1, b))


def _power(a: Pixels, b: Pixels) -> Pixels:
    return np.power(np.maximum(a, 1e-12), b)


# Math and Vector Math by operation, and Mix by blend type.
OPERATIONS: dict[str, Callable[..., Pixels]] = {
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
    "SCALE": np.multiply,
    "DIVIDE": _divide,
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "POWER": _power,
    "SQRT": lambda a: np.sqrt(np.maximum(a, 0)),
    "ABSOLUTE": np.abs,
    "ROUND": lambda a: np.floor(a + 0.5),
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "LESS_THAN": lambda a, b: (a < b).astype(np.float32),
    "GREATER_THAN": lambda a, b: (a > b).astype(np.float32),
    "MIX": lambda _, b: b,
    "DARKEN": np.minimum,
    "LIGHTEN": np.maximum,
    "SCREEN": lambda a, b: 1 - (1 - a) * (1 - b),
    "OVERLAY": lambda a, b: np.where(a < 0.5, 2 * a * b, 1 - 2 * (1 - a) * (1 - b)),
}


def rgb(values: Pixels) -> Pixels:
    return np.broadcast_to(values, (*values.shape[:2], 3))


def grey(values: Pixels) -> Pixels:
    if values.shape[2] == 1:
        return values
    return values @ (LUMINANCE @ versions.scene_to_srgb_primaries()).astype(np.float32)[:, None]


def alike(operands: list[Pixels]) -> list[Pixels]:
    """Images at the size of the largest. Constants stay as they are."""
    rows, columns = (max((each.shape[axis] for each in operands), default=1) for axis in (0, 1))

    def enlarged(values: Pixels) -> Pixels:
        for axis, length in enumerate((rows, columns)):
            if values.shape[axis] not in (1, length):
                places = (np.arange(length, dtype=np.float32) + 0.5) * values.shape[
                    axis
                ] / length - 0.5
                low = np.floor(places).astype(int)
                share = np.expand_dims(places % 1, (1 - axis, 2))
                first, second = (values.take(low + n, axis, mode="wrap") for n in (0, 1))
                values = first + (second - first) * share
        return values

    return [enlarged(each) for each in operands]


def apply(output: NodeSocket, operands: list[Pixels]) -> Pixels | None:
    """`None` for a node, or a mode of one, that is not here."""
    node, number = output.node, [*output.node.outputs].index(output)
    found = _formula(node, number, operands) if getattr(node, "mode", "RGB") == "RGB" else None
    clamps = any(getattr(node, name, False) for name in ("use_clamp", "clamp_result"))
    return found.clip(0, 1) if clamps and found is not None else found


def _formula(node: Any, number: int, operands: list[Pixels]) -> Pixels | None:
    match node.type, operands:
        case "SEPARATE_COLOR" | "SEPRGB" | "SEPXYZ", [colour]:
            return colour[..., number : number + 1]
        case "COMBINE_COLOR" | "COMBRGB" | "COMBXYZ", [_, _, _]:
            return np.dstack(np.broadcast_arrays(*operands))
        case "RGBTOBW", [colour]:
            return grey(colour)
        case "INVERT", [share, colour]:
            return _towards(colour, 1 - colour, share)
        case "MATH" | "VECT_MATH", _ if node.operation in OPERATIONS:
            return OPERATIONS[node.operation](*operands)
        case "MIX" | "MIX_RGB", [share, first, second]:
            blend = node.blend_type if getattr(node, "data_type", "RGBA") == "RGBA" else "MIX"
            if blend in OPERATIONS:
                return _towards(first, OPERATIONS[blend](first, second), share.clip(0, 1))
        case "GAMMA", [colour, gamma]:
            return _power(colour, gamma)
        case "BRIGHTCONTRAST", [colour, bright, contrast]:
            return np.maximum(colour * (1 + contrast) + bright - contrast / 2, 0)
        case "HUE_SAT", [hue, saturation, value, share, colour]:
            return _towards(colour, _hue_saturation(colour, hue, saturation) * value, share)
        case "CLAMP", [value, low, high]:
            return np.clip(value, low, high)
        case "MAP_RANGE", [value, low, high, to_low, to_high] if (
            node.interpolation_type == "LINEAR"
        ):
            share = _divide(value - low, high - low)
            return _towards(to_low, to_high, share.clip(0, 1) if node.clamp else share)
        case "VALTORGB", [place]:
            table = np.array([node.color_ramp.evaluate(step)[:] for step in STEPS], np.float32)
            return np.dstack([_look_up(place, row) for row in table.T[3 * number :][:3]])
        case "CURVE_RGB", [share, colour]:
            node.mapping.initialize()
            *own, shared = (
                [node.mapping.evaluate(c, s) for s in STEPS] for c in node.mapping.curves
            )
            curved = [_look_up(_look_up(colour[..., n], shared), own[n]) for n in range(3)]
            return _towards(colour, np.dstack(curved), share)
    return None


def _towards(first: Pixels, second: Pixels, share: Pixels) -> Pixels:
    return first + (second - first) * share


def _look_up(places: Pixels, table: Any) -> Pixels:
    return np.interp(places, STEPS, table).astype(np.float32)


def _hue_saturation(colour: Pixels, hue: Pixels, saturation: Pixels) -> Pixels:
    high, low = colour.max(axis=2, keepdims=True), colour.min(axis=2, keepdims=True)
    lead = colour.argmax(axis=2)[..., None]
    after, before = (np.take_along_axis(colour, (lead + n) % 3, axis=2) for n in (1, 2))
    sixths = 2 * lead.astype(np.float32) + _divide(after - before, high - low) + 6 * (hue - 0.5)
    places = (sixths + np.array([5, 3, 1], np.float32)) % 6
    chroma = np.minimum((high - low) * saturation, high)
    return high - chroma * np.minimum(places, 4 - places).clip(0, 1)
