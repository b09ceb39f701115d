"""The Displacement panel."""

from bpy.types import Context, UILayout

from ...material import adjusting, displacing, wiring


def draw(layout: UILayout, context: Context) -> None:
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
