"""One panel with closed sub-panels, in the shader editor's sidebar and the Material properties."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import bpy
from bpy.types import Context, UILayout

from matsmith.contract.errors import InputError

from ..material import sets
from ..material.target import refusal
from .choices import settings_of
from .sections import adjust, bake, displacement, export, layers, main, mapping, model, photo
from .widgets import paragraph

Draw = Callable[[UILayout, Context], None]
# Label, contents, and whether it needs a variant.
SECTIONS: tuple[tuple[str, ModuleType, bool], ...] = (
    ("From a Photo", photo, False),
    ("Adjust", adjust, True),
    ("Layers", layers, True),
    ("Mapping", mapping, True),
    ("Displacement", displacement, True),
    ("Bake", bake, True),
    ("Export", export, True),
    ("Model", model, False),
)
PLACES = {
    "shader": {"bl_space_type": "NODE_EDITOR", "bl_region_type": "UI", "bl_category": "Matsmith"},
    "material": {
        "bl_space_type": "PROPERTIES",
        "bl_region_type": "WINDOW",
        "bl_context": "material",
    },
}


def _shows_materials(context: Context) -> bool:
    space = context.space_data
    if space.type != "NODE_EDITOR":
        return True
    return bool(space.tree_type == "ShaderNodeTree" and space.shader_type == "OBJECT")


def _panel(name: str, contents: Draw, poll: Callable[[Context], bool], **fields: Any) -> type:
    def draw(self: bpy.types.Panel, context: Context) -> None:
        self.layout.use_property_split = "bl_parent_id" in fields
        self.layout.use_property_decorate = False
        try:
            contents(self.layout, context)
        except InputError as error:  # Such as a record from a newer Matsmith.
            paragraph(self.layout, context, str(error), "ERROR")

    methods = {"draw": draw, "poll": classmethod(lambda _, context: poll(context))}
    return type(name, (bpy.types.Panel,), fields | methods)


def _usable(context: Context) -> bool:
    return not refusal(context.object)


def _has_variant(context: Context) -> bool:
    return _usable(context) and bool(sets.active(settings_of(context)))


CLASSES = [
    panel
    for place, where in PLACES.items()
    for panel in (
        _panel(f"MATSMITH_PT_{place}", main.draw, _shows_materials, bl_label="Matsmith", **where),
        *(
            _panel(
                f"MATSMITH_PT_{place}_{section.__name__.rpartition('.')[2]}",
                section.draw,
                _has_variant if needs_variant else _usable,
                bl_label=label,
                bl_parent_id=f"MATSMITH_PT_{place}",
                bl_options={"DEFAULT_CLOSED"},
                **where,
            )
            for label, section, needs_variant in SECTIONS
        ),
    )
]
