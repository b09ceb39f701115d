"""Copies of a material that one object can change alone, and that need no other file."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

import bpy

from . import images, masks, migration, sets
from .target import is_linked
from .tree import layers_of


def copy_for(obj: bpy.types.Object) -> bpy.types.Material:
    """Give the active slot a local material that no other object wears."""
    slot = obj.material_slots[obj.active_material_index]
    copy = slot.material.copy()
    copy.use_fake_user = bool(copy.matsmith.variants)
    copies: dict[bpy.types.ID, bpy.types.ID] = {}
    for layer in layers_of(copy):
        _make_local(_stored_pointers(layer), copies)
    if copy.node_tree:
        _make_local(_node_pointers(copy.node_tree), copies)
    migration.migrate(copy.matsmith)
    if obj.data.users > 1 or is_linked(obj.data):
        slot.link = "OBJECT"  # The mesh's own slot would change its other objects too.
    slot.material = copy
    return copy


def _stored_pointers(settings: Any) -> Iterator[tuple[Any, str]]:
    yield from ((settings, name) for name in ("photo", *masks.SETTINGS))
    for variant in settings.variants:
        yield from ((variant, name) for name in ("photo", "guide"))
        yield from ((getattr(variant, name), part) for name in sets.SETS for part in sets.PARTS)


def _node_pointers(tree: bpy.types.NodeTree) -> Iterator[tuple[Any, str]]:
    return ((n, name) for n in tree.nodes for name in ("image", "node_tree") if hasattr(n, name))


def _make_local(pointers: Iterator[tuple[Any, str]], copies: dict[Any, Any]) -> None:
    for owner, name in pointers:
        if (block := getattr(owner, name)) and block.library:
            if block not in copies:
                copies[block] = _copy_image(block) if name != "node_tree" else block.copy()
                if name == "node_tree":
                    _make_local(_node_pointers(copies[block]), copies)
            setattr(owner, name, copies[block])


def _copy_image(image: bpy.types.Image) -> bpy.types.Image:
    """Packed, as a file beside the library would move with it."""
    copy = image.copy()
    if not image.packed_file and images.stamp(image):
        data = images.file_of(image)
        copy.pack(data=data, data_len=len(data))
    if copy.packed_file and image.source == "FILE":
        images.rename_file(copy, PureWindowsPath(image.filepath).suffix)
    return copy
