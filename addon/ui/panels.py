"""One panel with closed sub-panels, in two sidebars and in the Material properties."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import bpy
from bpy.types import Context

from matsmith.contract.errors import InputError

from ..material import sets
from ..material.target import refusal
from .choices import settings_of
from .sections import (
    adjust,
    bake,
    displacement,
    export,
    importing,
    layers,
    main,
    mapping,
    mix,
    model,
    pattern,
    photo,
    redraw,
    rework,
)
from .widgets import paragraph


@dataclass(frozen=True)
class Section:
    label: str
    module: ModuleType | None
    """It has `draw`, and perhaps a `SWITCH`: the setting for a checkbox in the header."""
    needs_variant: bool = True
    children: tuple["Section", ...] = ()


GUIDES = (
    Section("Pattern", pattern, needs_variant=False),
    Section("Mix", mix, needs_variant=False),
    Section("Photo", photo, needs_variant=False),
    Section("Existing Maps", importing, needs_variant=False),
)
# In the order of a day's work.
SECTIONS = (
    Section("Start From", None, needs_variant=False, children=GUIDES),
    Section("Rework", rework, children=(Section("Redraw a Region", redraw),)),
    Section("Adjust", adjust),
    Section("Layers", layers),
    Section("Mapping", mapping, children=(Section("Displacement", displacement),)),
    Section("Bake", bake),
    Section("Export", export),
    Section("Model", model, needs_variant=False),
)
SIDEBAR = {"bl_region_type": "UI", "bl_category": "Matsmith"}
PLACES = {
    "shader": SIDEBAR | {"bl_space_type": "NODE_EDITOR"},
    "viewport": SIDEBAR | {"bl_space_type": "VIEW_3D"},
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


def _panels(name: str, section: Section, where: dict[str, str], parent: str = "") -> Iterator[type]:
    """A section's own, and then its children's."""

    def poll(_: type, context: Context) -> bool:
        if not parent:
            return _shows_materials(context)
        if refusal(context.object):
            return False
        return not section.needs_variant or bool(sets.active(settings_of(context)))

    def draw(self: bpy.types.Panel, context: Context) -> None:
        self.layout.use_property_split = bool(parent)
        self.layout.use_property_decorate = False
        try:
            if section.module:
                section.module.draw(self.layout, context)
        except InputError as error:  # Such as a record from a newer Matsmith.
            paragraph(self.layout, context, str(error), "ERROR")

    def draw_header(self: bpy.types.Panel, context: Context) -> None:
        self.layout.prop(settings_of(context), switch, text="")

    fields: dict[str, Any] = {"bl_label": section.label, "draw": draw, "poll": classmethod(poll)}
    if parent:
        fields |= {"bl_parent_id": parent, "bl_options": {"DEFAULT_CLOSED"}}
    if switch := getattr(section.module, "SWITCH", None):
        fields["draw_header"] = draw_header
    yield type(name, (bpy.types.Panel,), where | fields)
    for child in section.children:
        yield from _panels(f"{name}_{child.label.split()[0].lower()}", child, where, name)


CLASSES = [
    panel
    for place, where in PLACES.items()
    for panel in _panels(
        f"MATSMITH_PT_{place}", Section("Matsmith", main, children=SECTIONS), where
    )
]
