"""The main panel: the prompt, Generate and the gallery."""

from bpy.types import Context, UILayout

from matsmith.contract.messages import JobKind
from matsmith.contract.models import DEFAULT_MODEL

from ...jobs.queue import UNASKED, queue
from ...material import surface, variants
from ...material.target import Target, is_linked, refusal
from ...material.tree import Layer
from .. import gallery, guides
from ..choices import settings_of
from ..widgets import diagnosis, draw_notice, draw_set_up, job_button, paragraph
from . import layers


def draw(layout: UILayout, context: Context) -> None:
    obj = context.object
    draw_set_up(layout, context)
    if reason := refusal(obj):
        paragraph(layout, context, reason, "INFO")
        if obj and obj.active_material and is_linked(obj.active_material):
            layout.operator("matsmith.copy", text="Make a Local Copy", icon="DUPLICATE")
        return
    settings, material, target = settings_of(context), obj.active_material, Target.active(obj)
    if material and material.matsmith.layers:
        layers.tabs(layout, material)
    layout.prop(settings, "prompt", text="", placeholder="red brick wall")
    row = job_button(layout, target, JobKind.GENERATE, "MATERIAL")
    if row and not guides.matches_photo(settings):
        count = row.row(align=True)
        count.ui_units_x = 2.4
        count.prop(settings, "count", text="")
    _guides(layout.column(align=True), settings)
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
    gallery.draw(layout, context, settings, job.preview if job else None)
    shading = getattr(context.space_data, "shading", None)
    if settings.variants and shading and shading.type in ("SOLID", "WIREFRAME"):
        layout.prop_enum(shading, "type", "MATERIAL", text="Show in the Viewport")
    if variants.is_colour_hidden(settings):
        box = layout.box()
        paragraph(box, context, "Your tint hides this variant's new color.", "INFO")
        for name, text in (("use_colour", "Tint All"), ("use_face_colour", "Tint the Faces")):
            if getattr(settings, name):
                box.prop(settings, name, text=text)
    shared = material and (material.users - material.use_fake_user > 1 or obj.data.users > 1)
    if shared and (count := len(surface.wearers(material))) > 1:
        row = layout.row()
        row.label(text=f"On {count} objects", icon="LINKED")
        row.operator("matsmith.copy")
    if len(context.selected_objects) > 1 or len(obj.material_slots) > 1:
        layout.operator("matsmith.fill", icon="RESTRICT_SELECT_OFF")


def _guides(column: UILayout, settings: Layer) -> None:
    """What Generate follows beside the prompt, as the panels that set it may be closed."""
    if settings.use_pattern:
        name = column.enum_item_name(settings, "pattern", settings.pattern)
        column.prop(settings, "use_pattern", text=name)
    if settings.use_mix:
        column.prop(settings, "use_mix", text=f"Mixed with {settings.mix_prompt}", translate=False)
    if settings.photo:
        mode = "Matching" if settings.photo_mode == "match" else "Inspired by"
        row = column.row()
        row.label(text=f"{mode} {settings.photo.name}", icon="IMAGE_DATA", translate=False)
        row.operator("matsmith.close_photo", text="", icon="X", emboss=False)
