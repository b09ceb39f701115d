"""Pictures in the panel. Each has a name, and is made again when its `state` changes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import bpy
import bpy.utils.previews
import numpy as np
from bpy.types import Context, UILayout

from ..jobs.timing import redraw
from . import widgets

UNIT_PIXELS = 20  # The height of a button.
MAX_ICONS = 128

Picture = Callable[[], np.ndarray | None]
"""Gives sRGB in 0..1 from the bottom row up, perhaps with premultiplied alpha."""

_collections: list[Any] = []
_states: dict[str, object] = {}  # The most recently used last.


def of(name: str, state: object, make: Picture) -> int:
    """The picture follows a moment later, as reading an image is slow and not allowed in a draw."""
    (icons,) = _collections
    if name not in _states:
        icons.new(name)
    if _states.pop(name, icons) != state:
        bpy.app.timers.register(partial(_fill, name, state, make))
    _states[name] = state
    if len(_states) > MAX_ICONS:
        oldest = next(iter(_states))
        del _states[oldest], icons[oldest]
    return int(icons[name].icon_id)


def of_bytes(name: str, rgb: bytes, size: tuple[int, int]) -> int:
    """From rows of 8-bit RGB, from the top."""
    rows = np.frombuffer(rgb, np.uint8).reshape(size[1], size[0], 3)
    return of(name, hash(rgb), lambda: rows[::-1] / 255)


def of_image(image: bpy.types.Image) -> int:
    return int(image.preview_ensure().icon_id)


def draw(layout: UILayout, context: Context, icon: int, pixels: int = 160) -> None:
    layout.template_icon(icon, scale=min(pixels, widgets.room(context)) / UNIT_PIXELS)


def _fill(name: str, state: object, make: Picture) -> None:
    if _states.get(name) != state or (values := make()) is None:
        return
    height, width, channels = values.shape
    opaque = np.pad(values, ((0, 0), (0, 0), (0, 4 - channels)), constant_values=1)
    icon = _collections[0][name]
    icon.image_size = width, height
    icon.image_pixels_float.foreach_set(opaque.clip(0, 1).astype(np.float32).ravel())
    redraw()


def register() -> None:
    _collections.append(bpy.utils.previews.new())


def unregister() -> None:
    _states.clear()
    bpy.utils.previews.remove(_collections.pop())
