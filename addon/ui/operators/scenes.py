"""Export Scene, in the panel and under File > Export."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from ... import versions
from ...jobs import scenes
from ...jobs.queue import Job
from ...scene.order import Format
from .. import status
from .base import ONCE, Queued

FORMATS = (
    (Format.GLB.name, "glTF (.glb)", "One file, for the web, Godot, Unreal and Unity"),
    (Format.GLTF.name, "glTF (.gltf)", "With its meshes and textures beside it"),
    (Format.FBX.name, "FBX", "One file, with its textures inside"),
    (Format.USDC.name, "USD (.usdc)", "With its textures beside it"),
    (Format.USDZ.name, "USD (.usdz)", "One file, with its textures inside"),
)


class ExportScene(Queued, bpy.types.Operator):
    """Write the selected objects as glTF, FBX or USD, with their materials as they look here"""

    bl_idname = "matsmith.export_scene"
    bl_label = "Export Scene"
    refits_material = False

    filepath: StringProperty(
        description="Its ending is the format",
        subtype="FILE_PATH",
        options=ONCE | versions.RELATIVE_PATH_OPTIONS,
    )
    file_format: EnumProperty(name="Format", description="Gives the file its ending", items=FORMATS)
    density: IntProperty(
        name="Texels a Metre",
        description="For what cannot tile and has to be baked. 0 suits it to the scene's size",
        min=0,
        soft_max=4096,
    )
    overwrite: BoolProperty(description="Replace an earlier export", options=ONCE)
    check_existing: BoolProperty(description="Warn of that", default=True, options={"HIDDEN"})
    filter_glob: StringProperty(
        description="The files to list",
        default=";".join(f"*{each}" for each in Format),
        options={"HIDDEN"},
    )

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        if scenes.running():
            return "A scene is being exported"
        return None if context.selected_objects else "Select the objects to export"

    def invoke(self, context: bpy.types.Context, _: bpy.types.Event) -> set[str]:
        if self.filepath:
            return self.execute(context)
        self.filepath = str(
            Path(bpy.data.filepath or "untitled").with_suffix(Format[self.file_format])
        )
        self.overwrite, self.last_format = True, self.file_format  # The file browser warns of it.
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, _: bpy.types.Context) -> bool:
        """A new format changes the file's ending, and a typed ending changes the format."""
        before, file = self.filepath, Path(self.filepath)
        known = next((each for each in Format if each == file.suffix.lower()), None)
        if known and self.file_format == self.last_format:
            self.file_format = known.name
        elif bpy.path.basename(before):
            self.filepath = (
                before.removesuffix(file.suffix if known else "") + Format[self.file_format]
            )
        self.last_format = self.file_format
        return bool(self.filepath != before)

    def draw(self, _: bpy.types.Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        for name in ("file_format", "density"):
            self.layout.prop(self, name)

    def start(self, context: bpy.types.Context) -> list[Job]:
        density = self.given().get("density", 0)  # A script does not inherit the last one.
        job = scenes.export(
            context.selected_objects, self.filepath, density, overwrite=self.overwrite
        )
        if self.clicked:
            status.watch(job)
        return [job]


def _menu_entry(menu: bpy.types.Menu, _: bpy.types.Context) -> None:
    menu.layout.operator(ExportScene.bl_idname, text="Matsmith Scene (.glb/.fbx/.usd*)")


def register() -> None:
    bpy.types.TOPBAR_MT_file_export.append(_menu_entry)
    status.register()


def unregister() -> None:
    status.unregister()
    bpy.types.TOPBAR_MT_file_export.remove(_menu_entry)


CLASSES = (ExportScene, status.Report)
