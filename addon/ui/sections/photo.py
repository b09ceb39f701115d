"""The From a Photo panel."""

from bpy.types import Context, UILayout

from ..choices import settings_of


def draw(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.use_property_split = False
    layout.template_ID(settings, "photo", open="image.open")
    layout.row().prop(settings, "photo_mode", expand=True)
    if settings.photo_mode == "match":
        layout.prop(settings, "strength")
