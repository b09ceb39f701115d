"""The Bake panel: its settings, and a piece of the result at 100%."""

from contextlib import suppress

from bpy.types import Context, UILayout

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind
from matsmith.contract.progress import describe_duration
from matsmith.contract.recipe import Refiner

from ...jobs import crops
from ...jobs.baking import long_bake_seconds
from ...jobs.queue import queue
from ...material import sets, variants
from ...material.target import Target
from ...material.tree import Layer
from .. import icons, requests
from ..choices import settings_of
from ..widgets import job_button, paragraph

ICON_MARGIN = 5  # Pixels that Blender leaves round a large icon.


def draw(layout: UILayout, context: Context) -> None:
    layer, target = settings_of(context), Target.active(context.object)
    variant = sets.active(layer)
    layout.use_property_split = False
    layout.row().prop(layer, "bake_size", expand=True)
    layout.prop(layer, "detail")
    layout.prop(layer, "external")
    seconds = None
    with suppress(InputError):  # The button gives the reason.
        seconds = long_bake_seconds(requests.bake_options(layer, {}))
    if seconds and not queue.job_for(target):
        text = f"About {describe_duration(seconds)} on this device. Press Bake to begin."
        paragraph(layout, context, text, "TIME")
    job_button(
        layout,
        target,
        JobKind.BAKE,
        "RENDER_STILL",
        text=f"Bake to {int(layer.bake_size) // 1024}K",
    )
    if sets.is_whole(variant.bake):
        row = layout.row(align=True)
        for name, text in (("draft", "Draft"), ("bake", "Baked")):
            shown = variant.shows_bake == (name == "bake")
            row.operator("matsmith.show", text=text, depress=shown).maps = name
    if len(context.selected_objects) > 1 or len(context.object.material_slots) > 1:
        layout.operator("matsmith.bake_selected", icon="RESTRICT_SELECT_OFF")
    if layer.detail:
        layout.separator()
        layout.prop(layer, "refiner")
        if layer.refiner != Refiner.DIFFUSION and not variants.is_matched(variant):
            _surface(layout, context, layer)


def _surface(layout: UILayout, context: Context, layer: Layer) -> None:
    options = requests.crop_options(layer, {})
    crops.follow(layer, options)
    crop, current = crops.of(layer), crops.is_current(layer, options)
    layout.prop(layer, "surface", placeholder="Automatic")
    layout.prop(layer, "grain")
    working = queue.job_for(Target.of(layer), JobKind.CROP)
    if crop.pixels and (current or working or queue.client):
        unit = icons.UNIT_PIXELS * context.preferences.system.ui_scale
        icon = icons.of_bytes("crop", crop.pixels, crop.size)
        layout.template_icon(icon, scale=(max(crop.size) + ICON_MARGIN + 0.5) / unit)
        row = layout.row(align=True)
        row.active = current
        row.label(text=", ".join(crop.surfaces).capitalize(), translate=False)
        row.operator("matsmith.crop", text="", icon="FILE_REFRESH")
    elif working:
        layout.label(text="Previewing", icon="TIME")
    else:
        layout.operator("matsmith.crop", icon="VIEWZOOM")
