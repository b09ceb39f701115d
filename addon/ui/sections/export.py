"""The Export panel."""

from bpy.types import Context, UILayout

from matsmith.contract.messages import JobKind

from ...material import adjusting, sets
from ...material.target import Target
from ..choices import settings_of
from ..widgets import job_button, paragraph


def draw(layout: UILayout, context: Context) -> None:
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
