"""One panel, in the shader editor's sidebar and in the Material properties."""

import textwrap

import bpy

from matsmith.contract.progress import describe_duration

from ..jobs.queue import queue
from ..jobs.requests import long_bake_seconds
from ..material import sets, tree
from ..material.target import Target, refusal
from .properties import CUSTOM_MODEL, settings_of

PIXELS_PER_CHARACTER = 6.6


class Main:
    bl_label = "Matsmith"
    layout: bpy.types.UILayout

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        if reason := refusal(context.object):
            _paragraph(layout, context, reason, "INFO")
            return
        settings = settings_of(context)
        layout.prop(settings, "prompt", text="", placeholder="red brick wall")
        _job_button(layout, context, "generate", "MATERIAL")
        if error := queue.errors.get(Target.active(context.object)):
            _paragraph(layout.box(), context, error, "ERROR")

        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(settings, "model")
        if settings.model == CUSTOM_MODEL:
            layout.prop(settings, "custom_model")
        layout.prop(settings, "quality")
        if settings.quality == "full":
            layout.prop(settings, "negative")
        layout.prop(settings, "seed")


class Bake:
    bl_label = "Bake"
    bl_options = {"DEFAULT_CLOSED"}
    layout: bpy.types.UILayout

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return not refusal(context.object) and bool(settings_of(context).draft.record)

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, settings_of(context)
        layout.row().prop(settings, "bake_size", expand=True)
        layout.prop(settings, "detail")
        layout.prop(settings, "external")
        seconds = long_bake_seconds(settings)
        if seconds and not queue.job_for(Target.active(context.object)):
            text = f"About {describe_duration(seconds)} on this device. Press Bake to begin."
            _paragraph(layout, context, text, "TIME")
        _job_button(layout, context, "bake", "RENDER_STILL")
        if sets.images_of(settings.bake):
            row = layout.row(align=True)
            for name, text in (("draft", "Draft"), ("bake", "Baked")):
                shown = sets.is_shown(context.object.active_material, getattr(settings, name))
                row.operator("matsmith.show", text=text, depress=shown).maps = name


class Relief:
    bl_label = "Relief"
    bl_options = {"DEFAULT_CLOSED"}
    layout: bpy.types.UILayout

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        material = context.object and context.object.active_material
        return bool(material and tree.find(material, "displacement"))

    def draw(self, context: bpy.types.Context) -> None:
        layout, material = self.layout, context.object.active_material
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(material, "displacement_method", text="Method")
        if displacement := tree.find(material, "displacement"):
            layout.prop(displacement.inputs["Scale"], "default_value", text="Depth")
        _paragraph(layout, context, "Cycles can displace dense, smooth-shaded meshes.", "INFO")


def _job_button(
    layout: bpy.types.UILayout, context: bpy.types.Context, kind: str, icon: str
) -> None:
    """While its job runs, the button becomes the progress bar and Cancel."""
    row = layout.row(align=True)
    row.scale_y = 1.5
    job = queue.job_for(Target.active(context.object))
    if job and job.kind == kind:
        row.progress(factor=job.progress.fraction, text=job.progress.text)
        row.operator("matsmith.cancel", text="", icon="X")
    else:
        row.operator(f"matsmith.{kind}", icon=icon)


def _paragraph(
    layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: str
) -> None:
    pixels = context.region.width / context.preferences.system.ui_scale - 75
    column = layout.column(align=True)
    for number, line in enumerate(textwrap.wrap(text, max(int(pixels / PIXELS_PER_CHARACTER), 12))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)


class InShaderEditor:
    bl_space_type, bl_region_type, bl_category = "NODE_EDITOR", "UI", "Matsmith"


class InProperties:
    bl_space_type, bl_region_type, bl_context = "PROPERTIES", "WINDOW", "material"


class MATSMITH_PT_shader(Main, InShaderEditor, bpy.types.Panel):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        space = context.space_data
        return bool(space.tree_type == "ShaderNodeTree" and space.shader_type == "OBJECT")


class MATSMITH_PT_shader_bake(Bake, InShaderEditor, bpy.types.Panel):
    bl_parent_id = "MATSMITH_PT_shader"


class MATSMITH_PT_shader_relief(Relief, InShaderEditor, bpy.types.Panel):
    bl_parent_id = "MATSMITH_PT_shader"


class MATSMITH_PT_material(Main, InProperties, bpy.types.Panel):
    pass


class MATSMITH_PT_material_bake(Bake, InProperties, bpy.types.Panel):
    bl_parent_id = "MATSMITH_PT_material"


class MATSMITH_PT_material_relief(Relief, InProperties, bpy.types.Panel):
    bl_parent_id = "MATSMITH_PT_material"


CLASSES = (
    MATSMITH_PT_shader,
    MATSMITH_PT_shader_bake,
    MATSMITH_PT_shader_relief,
    MATSMITH_PT_material,
    MATSMITH_PT_material_bake,
    MATSMITH_PT_material_relief,
)
