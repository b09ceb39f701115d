"""Alt+Left and Alt+Right step through the variants, in each editor that has the panel."""

from typing import Any

import bpy

KEYMAPS = {
    "3D View Generic": "VIEW_3D",
    "Node Generic": "NODE_EDITOR",
    "Property Editor": "PROPERTIES",
}
STEPS = {"LEFT_ARROW": -1, "RIGHT_ARROW": 1}

_items: list[tuple[Any, Any]] = []


def register() -> None:
    config = bpy.context.window_manager.keyconfigs.addon  # None without a window.
    for name, space in KEYMAPS.items() if config else ():
        keymap = config.keymaps.new(name=name, space_type=space)
        for key, by in STEPS.items():
            item = keymap.keymap_items.new("matsmith.step", key, "PRESS", alt=True)
            item.properties.by = by
            _items.append((keymap, item))


def unregister() -> None:
    while _items:
        keymap, item = _items.pop()
        keymap.keymap_items.remove(item)
