"""The Adjust panel."""

from bpy.types import Context, UILayout

from ...material.tree import find
from ..choices import settings_of


def draw(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    for name, heading, fields in (
        ("use_colour", "Color", ("colour",)),
        ("use_face_colour", "Faces", ("face_colour",)),
        ("use_joint_colour", "Joints", ("joint_colour",)),
        ("use_roughness", "Roughness", ("roughness_low", "roughness_high")),
    ):
        row = layout.row(heading=heading, align=True)
        row.prop(settings, name, text="")
        values = row.row(align=True)
        values.enabled = getattr(settings, name)
        for field in fields:
            values.prop(settings, field, text="")
        if name == "use_joint_colour" and (settings.use_face_colour or settings.use_joint_colour):
            layout.prop(settings, "joint_spread")
    layout.row().prop(settings, "metal", expand=True)
    layout.prop(settings, "normal_strength")
    for role in ("occlusion", "emission"):
        if find(settings, role):
            layout.prop(settings, f"{role}_strength")
