"""The Adjust panel."""

from bpy.types import Context, UILayout

from ..choices import settings_of


def draw(layout: UILayout, context: Context) -> None:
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
