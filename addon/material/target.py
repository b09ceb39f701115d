"""Where a result is to go, in terms that survive undo and renaming."""

from dataclasses import dataclass, field
from typing import Any

import bpy

from matsmith.contract.errors import InputError

SURFACE_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META"}


@dataclass(frozen=True)
class Target:
    """A material, or else an object's empty slot. Datablocks are named by `session_uid`."""

    material: int | None
    empty_slot: tuple[int, int] | None
    object: int = field(compare=False)

    @classmethod
    def active(cls, obj: bpy.types.Object) -> "Target":
        if material := obj.active_material:
            return cls(material.session_uid, None, obj.session_uid)
        return cls(None, (obj.session_uid, obj.active_material_index), obj.session_uid)

    def resolve(self, name: str) -> tuple[bpy.types.Material, bpy.types.Object | None]:
        """The material, made under `name` if the slot is empty, and an object that wears it."""
        obj = _find(bpy.data.objects, self.object)
        if self.empty_slot is None:
            if (material := _find(bpy.data.materials, self.material)) is None:
                raise InputError("The material was deleted before its maps were ready.")
            return material, obj
        if obj is None:
            raise InputError("The object was deleted before its material was ready.")
        slots, index = obj.material_slots, self.empty_slot[1]
        material = bpy.data.materials.new(name)
        if index < len(slots) and slots[index].material is None:
            slots[index].material = material
        else:  # There is no slot, or the artist has filled it meanwhile.
            obj.data.materials.append(material)
        return material, obj


def refusal(obj: bpy.types.Object | None) -> str | None:
    """Why the object's active slot cannot take a result."""
    if obj is None:
        return "Select an object first"
    if obj.type not in SURFACE_TYPES:
        return "This kind of object has no surface for a material"
    owner = obj.active_material or obj.data
    if owner.library or owner.override_library:
        return f"{owner.name} is linked from another file. Make it local first"
    return None


def _find(collection: Any, uid: int | None) -> Any:
    return next((block for block in collection if block.session_uid == uid), None)
