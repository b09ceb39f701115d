"""The Export panel."""

from bpy.types import Context, UILayout

from matsmith.contract.messages import JobKind

from ...jobs import scenes
from ...material import adjusting, sets
from ...material.target import Target
from ..choices import settings_of
from ..widgets import job_button, paragraph, progress_bar


def draw(layout: UILayout, context: Context) -> None:
    settings, material = settings_of(context), context.object.active_material
    target = Target.active(context.object)
    row = layout.row(align=True)
    row.scale_y = 1.5
    if job := scenes.running():
        progress_bar(row, job)
    else:
        row.operator("matsmith.export_scene", icon="SCENE_DATA")
    layout.separator()
    for name in ("preset", "folder", "overwrite"):
        layout.prop(material.matsmith, name)
    if not sets.active(settings).shows_bake:
        paragraph(layout, context, "This exports the draft. Bake it for more.", "INFO")
    if lost := adjusting.left_behind(settings):
        paragraph(layout, context, f"Not in the maps: {', '.join(lost)}.", "INFO")
    job_button(layout, target, JobKind.EXPORT, "EXPORT")
    if len(context.selected_objects) > 1 or len(context.object.material_slots) > 1:
        layout.operator("matsmith.export_selected", icon="RESTRICT_SELECT_OFF")
    text = "Update the Asset" if material.asset_data else "Mark as Asset"
    layout.operator("matsmith.mark_asset", text=text, icon="ASSET_MANAGER")
