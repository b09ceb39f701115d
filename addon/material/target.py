"""Where a result is to go, in terms that survive undo and renaming."""

from dataclasses import dataclass
from typing import Any

import bpy

from matsmith.contract.errors import InputError

from .tree import Layer, active_layer

SURFACE_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META"}


@dataclass
class Target:
    """A material's layer, or a slot that was empty. Datablocks are named by `session_uid`."""

    material: int | None
    slot: tuple[int, int] | None = None
    layer: str = ""

    @classmethod
    def of(cls, layer: Layer) -> "Target":
        return cls(layer.id_data.session_uid, layer=layer.name)

    @classmethod
    def active(cls, obj: bpy.types.Object) -> "Target":
        if material := obj.active_material:
            return cls.of(active_layer(material))
        return cls(None, (obj.session_uid, obj.active_material_index))

    def covers(self, other: "Target") -> bool:
        return self.material == other.material if other.material else self.slot == other.slot

    def find(self) -> Layer | None:
        if (material := _find(bpy.data.materials, self.material)) is None:
            return None
        return material.matsmith.layers.get(self.layer) if self.layer else material.matsmith

    def resolve(self, name: str = "") -> Layer:
        """Its layer, of a material made under `name` if the slot has none of ours yet."""
        if layer := self.find():
            return layer
        if self.slot is None:
            gone = "layer" if self.layer else "material"
            raise InputError(f"The {gone} was deleted before its result was ready.")
        if (obj := _find(bpy.data.objects, self.slot[0])) is None:
            raise InputError("The object was deleted before its material was ready.")
        slots, index = obj.material_slots, self.slot[1]
        material = bpy.data.materials.new(name)
        if index < len(slots) and slots[index].material is None:
            slots[index].material = material
        else:  # There is no slot, or the artist has filled it meanwhile.
            obj.data.materials.append(material)
        self.material = material.session_uid
        return material.matsmith


def is_linked(block: bpy.types.ID) -> bool:
    return bool(block.library or block.override_library)


def refusal(obj: bpy.types.Object | None) -> str | None:
    """Why the object's active slot cannot take a result."""
    if obj is None:
        return "Select an object first"
    if obj.type not in SURFACE_TYPES:
        return "This kind of object has no surface for a material"
    if is_linked(owner := obj.active_material or obj.data):
        return f"{owner.name} is linked from another file, and can be changed only there"
    return None


def _find(collection: Any, uid: int | None) -> Any:
    return next((block for block in collection if block.session_uid == uid), None)
