"""A layer's settings in the Adjust panel."""

from typing import Any

from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
)
from mathutils import Color

from matsmith.contract import limits

from ...material import adjusting, parts, shown, sparing
from ...material.tree import Tree
from .fields import FACTOR, FIXED, editable, socket, wired

GREY = (0.5, 0.5, 0.5)
# A .blend stores the numbers, so they never change.
METALS = (
    ("generated", "Auto", "As generated", 0),
    ("off", "Off", "No part is metal", 1),
    ("on", "On", "All of it is metal", 2),
)


def _relevel(settings: Any, _: object) -> None:
    if editable(settings):
        adjusting.apply_levels(Tree(settings), shown.maps_of(settings).record())


def _set_roughness(settings: Any, context: object) -> None:
    if settings.use_roughness:
        _relevel(settings, context)


def _colour(name: str) -> dict[str, Any]:
    """One in the scene's working space, which the file stores in linear sRGB as `mean_NAME`."""

    def get(settings: Any) -> tuple[float, ...]:
        return tuple(Color(getattr(settings, f"mean_{name}")).from_rec709_linear_to_scene_linear())

    def put(settings: Any, colour: tuple[float, float, float]) -> None:
        setattr(settings, f"mean_{name}", Color(colour).from_scene_linear_to_rec709_linear())

    limited = {"subtype": "COLOR", "default": GREY, "min": 0, "max": 1}
    return FIXED | limited | {"get": get, "set": put, "update": _relevel}


def _use_parts(settings: Any, context: object) -> None:
    """A colour that was never chosen starts as the maps', so that turning it on changes little."""
    if not editable(settings):
        return
    for name, part in (("face_colour", "faces"), ("joint_colour", "joints")):
        if getattr(settings, f"use_{name}") and not settings.is_property_set(f"mean_{name}"):
            setattr(settings, f"mean_{name}", getattr(parts.parts_of(settings), part))
    _respare(settings, context)


def _respare(settings: Any, context: object) -> None:
    """For a setting that changes which images are drawn."""
    _relevel(settings, context)
    if wired(settings):
        sparing.fit(settings.id_data)


class AdjustSettings:
    # No color subtype, as Blender would convert them when the working space changes.
    mean_colour: FloatVectorProperty(description="Color, in linear sRGB", default=GREY)
    mean_face_colour: FloatVectorProperty(description="Faces, in linear sRGB", default=GREY)
    mean_joint_colour: FloatVectorProperty(description="Joints, in linear sRGB", default=GREY)
    use_colour: BoolProperty(
        name="Set Color", description="Move the base color to a target", update=_relevel, **FIXED
    )
    colour: FloatVectorProperty(
        name="Color",
        description="The average color that the material should have",
        **_colour("colour"),
    )
    use_face_colour: BoolProperty(
        name="Set Face Color",
        description="Give the bricks, tiles or stones a color of their own, and leave the joints",
        update=_use_parts,
        **FIXED,
    )
    face_colour: FloatVectorProperty(
        name="Faces",
        description="The average color that the faces should have",
        **_colour("face_colour"),
    )
    use_joint_colour: BoolProperty(
        name="Set Joint Color",
        description="Give the mortar or the grout a color of its own, and leave the faces",
        update=_use_parts,
        **FIXED,
    )
    joint_colour: FloatVectorProperty(
        name="Joints",
        description="The average color that the joints should have",
        **_colour("joint_colour"),
    )
    joint_spread: FloatProperty(
        name="Spread",
        description="Counts less or more of the relief as joints",
        update=_relevel,
        **FACTOR | {"min": -1},
    )
    occlusion_strength: FloatProperty(
        name="Occlusion",
        description="Darkens the color by the occlusion map. An export keeps the two apart",
        update=_respare,
        **FACTOR,
    )
    emission_strength: FloatProperty(
        name="Emission",
        description="Multiplies the emission maps of all layers",
        min=0,
        soft_max=20,
        **socket("shader", "Emission Strength", 1),
    )
    use_roughness: BoolProperty(
        name="Set Roughness", description="Fit the roughness to a range", update=_relevel, **FIXED
    )
    roughness_low: FloatProperty(
        name="From", description="Of the smoothest parts", update=_set_roughness, **FACTOR
    )
    roughness_high: FloatProperty(
        name="To", description="Of the roughest parts", default=1, update=_set_roughness, **FACTOR
    )
    metal: EnumProperty(
        name="Metal",
        description="Overrules the metallic map",
        items=METALS,
        update=_relevel,
        **FIXED,
    )
    normal_strength: FloatProperty(
        name="Normal",
        description="Multiplies the slopes of the normal map",
        min=0,
        max=limits.MAX_NORMAL_STRENGTH,
        soft_max=3,
        **socket("normal_map", "Strength", 1),
    )
