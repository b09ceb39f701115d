"""What the add-on, the supervisor and the second Blender tell each other. It needs no bpy."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from matsmith import contract

MAX_DENSITY = 16384
# In the order's folder.
SNAPSHOT, ORDER, PROGRESS, OUTCOME, OUT = "scene.blend", "order", "progress", "outcome", "out"


class Format(StrEnum):
    GLB = ".glb"
    GLTF = ".gltf"
    FBX = ".fbx"
    USDC = ".usdc"
    USDZ = ".usdz"

    @property
    def is_gltf(self) -> bool:
        return self in (Format.GLB, Format.GLTF)

    @property
    def is_usd(self) -> bool:
        return self in (Format.USDC, Format.USDZ)


@dataclass(frozen=True)
class Order:
    """Datablocks are named by `name_full`."""

    folder: str
    """Temporary. It holds the snapshot, and a .npy file for each painted image."""
    name: str
    """Of the file to write."""
    density: int
    """Texels a metre, for what is baked. 0 chooses it."""
    scene: str
    view_layer: str
    objects: list[str]
    painted: list[str]
    blender: list[str]
    """The command that runs Python code with bpy, up to that code."""

    @property
    def format(self) -> Format:
        return Format(Path(self.name).suffix.lower())

    def path(self, name: str) -> Path:
        return Path(self.folder, name)


def boot(module: str, *arguments: str) -> str:
    """Code that runs a module's `main` in a Python that does not have the add-on."""
    wheels, addon = Path(contract.__file__).parents[2], Path(__file__).parents[1]
    return (
        f"import sys, types; sys.dont_write_bytecode = True; sys.path.append({str(wheels)!a}); "
        f"sys.modules['addon'] = addon = types.ModuleType('addon'); "
        f"addon.__path__ = [{str(addon)!a}]; "
        f"from addon.scene.{module} import main; main(*{arguments!a})"
    )
