"""The Model panel."""

from bpy.types import Context, UILayout

from matsmith.contract.models import SAMPLERS, STARTER_MODEL

from ... import paths
from ..choices import CUSTOM_MODEL, settings_of
from ..widgets import diagnosis, paragraph


def draw(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.prop(settings, "model")
    if settings.model == CUSTOM_MODEL:
        layout.prop(settings, "custom_model")
        if paths.reveal(settings.model_alias) is None:
            text = f"It was a folder called {paths.name_of(settings.model_alias)}. Say where it is."
            paragraph(layout, context, text, "ERROR")
    layout.prop(settings, "quality")
    if SAMPLERS[settings.quality].guided:
        layout.prop(settings, "negative")
        if settings.model == STARTER_MODEL:
            paragraph(layout, context, "With the starter, Full is rougher than Draft.", "INFO")
    layout.prop(settings, "seed")
    if found := diagnosis():
        paragraph(layout, context, found.text, "INFO")
    layout.operator("matsmith.copy_diagnostics", icon="COPYDOWN")
