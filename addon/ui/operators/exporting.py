"""The buttons that take materials out of this file."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from matsmith.contract.errors import InputError

from ...jobs import exporting
from ...jobs.queue import Job
from ...material import sets, surface
from ...material.target import is_linked
from ...material.tree import Layer, layers_of
from .. import choices, requests
from ..settings.export import PRESET_ITEMS
from .base import ONCE, Working


def _panel(context: bpy.types.Context) -> Any:
    """The export settings are the material's, whichever layer is on show."""
    return choices.settings_of(context).id_data.matsmith


class Exporting(Working):
    preset: EnumProperty(items=PRESET_ITEMS, options=ONCE)
    folder: StringProperty(description="Default: the panel's", options=ONCE)
    overwrite: BoolProperty(description="Default: the panel's", options=ONCE)

    def layers(self, context: bpy.types.Context) -> list[Layer]:
        raise NotImplementedError

    def wanted(self, context: bpy.types.Context) -> dict[str, Any]:
        panel = choices.of(_panel(context), ("preset", "folder", "overwrite"))
        return {name: self.given().get(name, value) for name, value in panel.items()}

    def invoke(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if "folder" in self.given() or not exporting.leads_nowhere(_panel(context).folder):
            return super().invoke(context, event)
        bpy.ops.matsmith.choose_folder("INVOKE_DEFAULT", selected=isinstance(self, ExportSelected))
        return {"FINISHED"}

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        wanted = self.wanted(context)
        return requests.for_each(self.layers(context), lambda one: exporting.export(one, **wanted))


class Export(Exporting, bpy.types.Operator):
    """Write the maps of each of the material's layers, with their adjustments flattened in"""

    bl_idname = "matsmith.export"
    bl_label = "Export Maps"

    layer: StringProperty(description='Only this one. The base is ""', options=ONCE)

    def layers(self, context: bpy.types.Context) -> list[Layer]:
        material, name = context.object.active_material, self.given().get("layer")
        found = [each for each in layers_of(material) if name in (None, each.name)]
        if not (found := list(filter(sets.active, found))):
            raise InputError(f"{material.name} has no layer {name!r} with maps.")
        return found


class ExportSelected(Exporting, bpy.types.Operator):
    """Write the maps of each material of the selected objects once, with these settings"""

    bl_idname = "matsmith.export_selected"
    bl_label = "Export Selected Maps"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        found = requests.with_variants(context.selected_objects)
        return None if found else "No selected object has maps to export"

    def layers(self, context: bpy.types.Context) -> list[Layer]:
        worn = {each for obj in context.selected_objects for each in surface.worn_by(obj)}
        ours = sorted((each for each in worn if sets.active(each.matsmith)), key=lambda m: m.name)
        if linked := ", ".join(each.name for each in ours if is_linked(each)):
            self.report({"WARNING"}, f"Left out, as they are linked from other files: {linked}")
        own = (each for each in ours if not is_linked(each))
        return [layer for each in own for layer in layers_of(each) if sets.active(layer)]


class ChooseFolder(bpy.types.Operator):
    """Export the maps to this folder, and remember it"""

    bl_idname = "matsmith.choose_folder"
    bl_label = "Export Here"
    bl_options = {"INTERNAL", "UNDO"}

    directory: StringProperty(description="The folder", subtype="DIR_PATH", options=ONCE)
    filter_folder: BoolProperty(description="Show only folders", default=True, options={"HIDDEN"})
    selected: BoolProperty(description="Of all selected objects", options=ONCE)

    def invoke(self, context: bpy.types.Context, _: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        _panel(context).folder = self.directory
        ops = bpy.ops.matsmith
        try:
            (ops.export_selected if self.selected else ops.export)("INVOKE_DEFAULT")
        except RuntimeError as error:
            self.report({"ERROR"}, str(error).removeprefix("Error: ").strip())
        return {"FINISHED"}


class MarkAsset(Working, bpy.types.Operator):
    """Put the material in the Asset Browser, with a preview, its prompt and tags"""

    bl_idname = "matsmith.mark_asset"
    bl_label = "Mark as Asset"

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        return [exporting.mark_asset(context.object.active_material)]


CLASSES = (Export, ExportSelected, ChooseFolder, MarkAsset)
