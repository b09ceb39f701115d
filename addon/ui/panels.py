"""One panel with closed sub-panels, in the shader editor's sidebar and the Material properties."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Context, UILayout

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind
from matsmith.contract.models import DEFAULT_MODEL, SAMPLERS

from .. import paths
from ..jobs.queue import UNASKED, queue
from ..material import adjusting, displacing, sets, surface, tree, wiring
from ..material.mapping import pattern_of
from ..material.target import Target, is_linked, refusal
from . import gallery, layer_panel
from .bake_panel import bake
from .choices import CUSTOM_MODEL, settings_of
from .widgets import diagnosis, draw_notice, draw_set_up, job_button, paragraph


def main(layout: UILayout, context: Context) -> None:
    obj = context.object
    draw_set_up(layout, context)
    if reason := refusal(obj):
        paragraph(layout, context, reason, "INFO")
        if obj and obj.active_material and is_linked(obj.active_material):
            layout.operator("matsmith.copy", text="Make a Local Copy", icon="DUPLICATE")
        return
    settings, material, target = settings_of(context), obj.active_material, Target.active(obj)
    if material and material.matsmith.layers:
        layer_panel.tabs(layout, material)
    layout.prop(settings, "prompt", text="", placeholder="red brick wall")
    if row := job_button(layout, target, JobKind.GENERATE, "MATERIAL"):
        count = row.row(align=True)
        count.ui_units_x = 2.4
        count.prop(settings, "count", text="")
    if settings.photo:
        mode = "Matching" if settings.photo_mode == "match" else "Inspired by"
        layout.label(text=f"{mode} {settings.photo.name}", icon="IMAGE_DATA", translate=False)
    draw_notice(layout, context, target)
    if settings.model == DEFAULT_MODEL and (found := diagnosis()) and not found.has_gpu:
        paragraph(layout, context, found.text, "TIME")
    if others := [
        job
        for job in queue.jobs.values()
        if job.target and job.kind not in UNASKED and not job.target.covers(target)
    ]:
        row = layout.row()
        row.label(text=f"{len(others)} more in the queue", icon="SORTTIME")
        row.operator("matsmith.cancel", text="", icon="X").job = -1
    job = queue.job_for(target, JobKind.GENERATE)
    gallery.draw(layout, context, job.preview if job else None)
    if sets.active(settings):
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("matsmith.vary")
        row.operator("matsmith.restyle")
        column.prop(settings, "strength")
    shared = material and (material.users - material.use_fake_user > 1 or obj.data.users > 1)
    if shared and (count := len(surface.wearers(material))) > 1:
        row = layout.row()
        row.label(text=f"On {count} objects", icon="LINKED")
        row.operator("matsmith.copy")
    if len(context.selected_objects) > 1 or len(obj.material_slots) > 1:
        layout.operator("matsmith.fill", icon="SNAP_FACE")


def photo(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.use_property_split = False
    layout.template_ID(settings, "photo", open="image.open")
    layout.row().prop(settings, "photo_mode", expand=True)
    if settings.photo_mode == "match":
        layout.prop(settings, "strength")


def adjust(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    for name, heading, fields in (
        ("use_colour", "Color", ("colour",)),
        ("use_roughness", "Roughness", ("roughness_low", "roughness_high")),
    ):
        row = layout.row(heading=heading, align=True)
        row.prop(settings, name, text="")
        values = row.row(align=True)
        values.enabled = getattr(settings, name)
        for field in fields:
            values.prop(settings, field, text="")
    layout.row().prop(settings, "metal", expand=True)
    layout.prop(settings, "normal_strength")


def mapping(layout: UILayout, context: Context) -> None:
    layer, base = settings_of(context), context.object.active_material.matsmith
    layout.prop(base, "mapping")
    if base.mapping == "world" or base.origin:
        layout.prop(base, "origin")
    node = tree.find(base, "mapping")
    if base.mapping == "plain" and node and layer == base:
        column = layout.column(align=True)
        for axis, text in enumerate(("Repeats U", "V")):
            column.prop(node.inputs["Scale"], "default_value", index=axis, text=text)
    else:
        layout.prop(layer, "tile_size")
    layout.prop(layer, "rotation")
    layout.prop(base, "offset")
    layout.prop(base, "hide_repeat")
    if base.hide_repeat:
        paragraph(layout, context, pattern_of(layer), "INFO")
    for name in ("variation", "object_offset"):
        layout.prop(layer, name)


def displacement(layout: UILayout, context: Context) -> None:
    material = context.object.active_material
    settings, row = material.matsmith, layout.row(align=True)
    row.prop(settings, "depth_mm")
    if adjusting.has_own_depth(settings):
        row.operator("matsmith.fit_depth", text="", icon="LOOP_BACK")
    layout.prop(settings, "face_budget")
    row = layout.row(align=True)
    if not wiring.is_displaced(material):
        row.operator("matsmith.displace", icon="MOD_DISPLACE")
        return
    missing = not displacing.modifier_of(context.object)
    row.operator("matsmith.displace", text="Subdivide This Too" if missing else "Update")
    row.operator("matsmith.displace", text="Turn Off").enable = False


def export(layout: UILayout, context: Context) -> None:
    settings, material = settings_of(context), context.object.active_material
    target = Target.active(context.object)
    for name in ("preset", "folder", "overwrite"):
        layout.prop(material.matsmith, name)
    if not sets.active(settings).shows_bake:
        paragraph(layout, context, "This exports the draft. Bake it for more.", "INFO")
    if lost := adjusting.left_behind(settings):
        paragraph(layout, context, f"Stays in Blender: {', '.join(lost)}.", "INFO")
    job_button(layout, target, JobKind.EXPORT, "EXPORT")
    text = "Update the Asset" if material.asset_data else "Mark as Asset"
    layout.operator("matsmith.mark_asset", text=text, icon="ASSET_MANAGER")


def model(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.prop(settings, "model")
    if settings.model == CUSTOM_MODEL:
        layout.prop(settings, "custom_model")
        if paths.reveal(settings.model_alias) is None:
            text = f"It was a folder called {paths.name_of(settings.model_alias)}. Say where it is."
            paragraph(layout, context, text, "ERROR")
    layout.prop(settings, "quality")
    if SAMPLERS[settings.quality].guided:
        layout.prop(settings, "negative")
    layout.prop(settings, "seed")
    if found := diagnosis():
        paragraph(layout, context, found.text, "INFO")
    layout.operator("matsmith.copy_diagnostics", icon="COPYDOWN")


Draw = Callable[[UILayout, Context], None]
# Label, contents, and whether it needs a variant.
SECTIONS: tuple[tuple[str, Draw, bool], ...] = (
    ("From a Photo", photo, False),
    ("Adjust", adjust, True),
    ("Layers", layer_panel.layers, True),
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
        _panel(f"MATSMITH_PT_{place}", main, _shows_materials, bl_label="Matsmith", **where),
        *(
            _panel(
                f"MATSMITH_PT_{place}_{contents.__name__}",
                contents,
                _has_variant if needs_variant else _usable,
                bl_label=label,
                bl_parent_id=f"MATSMITH_PT_{place}",
                bl_options={"DEFAULT_CLOSED"},
                **where,
            )
            for label, contents, needs_variant in SECTIONS
        ),
    )
]
