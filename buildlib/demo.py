"""Runs in the bpy wheel: installs the zip, then does what `blender --command matsmith` does."""

import importlib
import sys
from types import ModuleType

import bpy

ADDON = "bl_ext.user_default.matsmith"


def install(zip_path: str) -> ModuleType:
    """Into the profile that BLENDER_USER_RESOURCES names."""
    bpy.ops.extensions.package_install_files(
        filepath=zip_path, repo="user_default", enable_on_install=True
    )
    return importlib.import_module(ADDON)


if __name__ == "__main__":
    addon = install(sys.argv[1])
    bpy.context.preferences.system.use_online_access = True  # For a model that was asked for.
    status = addon.command.run(sys.argv[2:])
    bpy.ops.preferences.addon_disable(module=ADDON)
    sys.exit(status)
