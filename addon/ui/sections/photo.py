"""The Photo panel."""

from bpy.types import Context, UILayout

from .. import icons
from ..choices import settings_of


def draw(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.use_property_split = False
    layout.template_ID(settings, "photo", open="image.open")
    if settings.photo:
        icons.draw(layout, context, icons.of_image(settings.photo))
    layout.row().prop(settings, "photo_mode", expand=True)
    if settings.photo_mode == "match":
        layout.prop(settings, "photo_strength")
