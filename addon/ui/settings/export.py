"""A material's settings in the Export panel."""

from bpy.props import (
    BoolProperty,
    EnumProperty,
    StringProperty,
)

from matsmith.contract.presets import PRESETS

from ... import paths, versions
from .fields import FIXED, aliased

PRESET_ITEMS = [(key, name, f"For {name}", n) for n, (key, name) in enumerate(PRESETS.items())]
EXPORTS = "//export/"


class ExportSettings:
    preset: EnumProperty(
        name="For", description="The program that will read the files", items=PRESET_ITEMS, **FIXED
    )
    folder_alias: StringProperty(description="The export folder, or its alias", default=EXPORTS)
    folder: StringProperty(
        name="Folder",
        description="Each export gets a subfolder here",
        subtype="DIR_PATH",
        options=versions.RELATIVE_PATH_OPTIONS,
        **aliased("folder_alias", paths.hide, EXPORTS),
    )
    overwrite: BoolProperty(
        name="Overwrite", description="Replace an earlier export of this material", **FIXED
    )
