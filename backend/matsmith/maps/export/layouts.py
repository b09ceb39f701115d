"""Each target's channel packing and normal direction. docs/export.md gives the sources."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from matsmith.contract.presets import Preset
from matsmith.maps.export import documents

ORM = "occlusion roughness metallic"
MASK = "metallic occlusion white smoothness"
COMMON = {"basecolor": "basecolor", "normal": "normal(OpenGL)"}
HEIGHT = {"height": "height"}
UNITY_IMPORT = "Set the normal's Texture Type to Normal map, and turn sRGB off for mask and height."


@dataclass(frozen=True)
class Layout:
    textures: dict[str, str]
    """For each file, what its channels hold, in order."""
    advice: str
    document: tuple[str, Callable[[documents.Tile], str]] | None = None
    prefix: str = ""
    opacity_in_alpha: bool = True

    def textures_with(self, extras: Collection[str]) -> dict[str, str]:
        """A set's own occlusion needs no file of its own: it stands in for the traced one."""
        textures = dict(self.textures)
        if "opacity" in extras and self.opacity_in_alpha:
            textures["basecolor"] += " opacity"
        elif "opacity" in extras:
            textures["opacity"] = "opacity"
        return textures | ({"emission": "emission"} if "emission" in extras else {})


LAYOUTS: dict[Preset, Layout] = {
    "gltf": Layout(
        COMMON | {"orm": ORM},
        "The .gltf holds the material, on a quad of one tile.",
        (".gltf", documents.gltf),
    ),
    "unreal": Layout(
        COMMON | {"normal": "normal(DirectX)", "orm": ORM} | HEIGHT,
        "Turn sRGB off for orm and height, and leave Flip Green Channel off.",
        prefix="T_",
    ),
    "unity-hdrp": Layout(
        COMMON | {"mask": MASK} | HEIGHT, f"{UNITY_IMPORT} The mask is Lit's Mask Map."
    ),
    "unity-urp": Layout(
        COMMON | {"mask": MASK} | HEIGHT,
        f"{UNITY_IMPORT} The mask is both Lit's Metallic Map and its Occlusion Map. "
        "Set Smoothness to 1, from Metallic Alpha.",
    ),
    "godot": Layout(
        COMMON | {"orm": ORM} | HEIGHT,
        "The .tres is the material. Keep it beside its textures, and enable Height for parallax.",
        (".tres", documents.godot),
    ),
    "materialx": Layout(
        COMMON | {each: each for each in ORM.split()} | HEIGHT,
        "The .mtlx is a Standard Surface, with displacement in metres. It has no occlusion input.",
        (".mtlx", documents.materialx),
        opacity_in_alpha=False,
    ),
}
