"""What a material stores: its base layer, the layers over that, and what holds for them all."""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...material import mapping, sets, stack, variants
from ...material.tree import find, layers_of
from .export import ExportSettings
from .fields import FACTOR, FIXED, editable, in_millimetres, socket, wired
from .layer import MASKS, Maps, MapSet, Overlay, Variant

# A .blend stores the numbers, so they never change.
MAPPINGS = (
    ("auto", "Automatic", "Along the UVs where they suit tiles, and as Box elsewhere", 3),
    ("uv", "UV", "Along the UVs at the tile size, on every mesh that has them", 0),
    ("box", "Box", "Square on to each face with level courses, at the tile size. Needs no UVs", 1),
    ("world", "World", "As Box, but from one origin, so that courses meet between objects", 4),
    ("plain", "Plain UV", "So many tiles for each UV unit, as a game engine maps them", 2),
)


def _get_mapping(settings: Any) -> int:
    name = mapping.current(settings.id_data) if wired(settings) else "auto"
    return next(item[3] for item in MAPPINGS if item[0] == name)


def _set_mapping(settings: Any, number: int) -> None:
    if editable(settings):
        mapping.choose(settings.id_data, next(item[0] for item in MAPPINGS if item[3] == number))
        variants.pick(settings, sets.active(settings))


def _set_origin(settings: Any, _: object) -> None:
    if (
        editable(settings)
        and (node := find(settings, "coordinates"))
        and node.object != settings.origin
    ):
        node.object = settings.origin
        mapping.choose(settings.id_data, "world" if settings.origin else settings.mapping)


def _share_offset(settings: Any) -> None:
    for node in filter(None, (find(layer, "placement") for layer in layers_of(settings.id_data))):
        node.inputs["Offset"].default_value = settings.offset


def _hide_repeat(settings: Any, _: object) -> None:
    if editable(settings):
        mapping.follow(settings.id_data)


def _set_wetness(settings: Any, amount: float) -> None:
    if editable(settings):
        stack.set_wetness(settings.id_data, amount)


class Settings(Maps, ExportSettings, bpy.types.PropertyGroup):
    layers: CollectionProperty(type=Overlay)
    active_layer: StringProperty(description="The name of the one that the panel shows, if any")
    new_prompt: StringProperty(name="Prompt", description="The next layer, in a few words")
    new_mask: EnumProperty(
        name="Where", description="Where the next layer goes", items=MASKS, **FIXED
    )
    wetness: FloatProperty(
        name="Wetness",
        description="Darker and glossier. Past a third, water stands in the lows of level faces",
        **FACTOR | socket("wetness", "Wetness", 0) | {"set": _set_wetness},
    )

    mapping: EnumProperty(
        name="Mapping",
        description="How the tiles lie on the surface. Your UVs are never changed",
        items=MAPPINGS,
        get=_get_mapping,
        set=_set_mapping,
        **FIXED,
    )
    origin: PointerProperty(
        name="Origin",
        description="An Empty that the tiles start from and turn with. Default: the world's",
        type=bpy.types.Object,
        update=_set_origin,
    )
    offset: FloatVectorProperty(
        name="Offset",
        description="Moves the tiles: along the axes for Box and World, and along U and V for UVs",
        subtype="TRANSLATION",
        **socket("placement", "Offset", (0, 0, 0), _share_offset),
    )
    hide_repeat: BoolProperty(
        name="Hide Repeat",
        description="Shuffle each layer's tile, so that no two places on a large surface are alike",
        update=_hide_repeat,
        **FIXED,
    )

    depth: FloatProperty(
        name="Depth",
        description="From the height map's black to its white. Fitted to the maps until you set it",
        subtype="DISTANCE",
        min=0,
        step=0.1,
        precision=4,
        **socket("displacement", "Scale", 0),
    )
    depth_mm: FloatProperty(
        name="Depth (mm)",
        description="From the height map's black to its white. Fitted to the maps until you set it",
        min=0,
        step=50,
        precision=1,
        **in_millimetres("depth"),
    )
    face_budget: IntProperty(
        name="Face Budget",
        description="Subdivision stops short of this many faces, over all that wears the material",
        default=500_000,
        min=1000,
        max=50_000_000,
        **FIXED,
    )


CLASSES = (MapSet, Variant, Overlay, Settings)


def attach() -> None:
    bpy.types.Material.matsmith = PointerProperty(type=Settings)
    bpy.types.Scene.matsmith = PointerProperty(type=Settings)


def detach() -> None:
    del bpy.types.Material.matsmith
    del bpy.types.Scene.matsmith
