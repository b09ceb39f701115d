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

from ...material import adjusting, shown
from ...material.tree import Tree
from .fields import FACTOR, FIXED, editable, socket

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


def _get_colour(settings: Any) -> tuple[float, ...]:
    return tuple(Color(settings.mean_colour).from_rec709_linear_to_scene_linear())


def _set_colour(settings: Any, colour: tuple[float, float, float]) -> None:
    settings.mean_colour = Color(colour).from_scene_linear_to_rec709_linear()


class AdjustSettings:
    # No color subtype, as Blender would convert it when the working space changes.
    mean_colour: FloatVectorProperty(description="Color, in linear sRGB", default=(0.5, 0.5, 0.5))
    use_colour: BoolProperty(
        name="Set Color", description="Move the base color to a target", update=_relevel, **FIXED
    )
    colour: FloatVectorProperty(
        name="Color",
        description="The average color that the material should have",
        subtype="COLOR",
        default=(0.5, 0.5, 0.5),
        min=0,
        max=1,
        get=_get_colour,
        set=_set_colour,
        update=_relevel,
        **FIXED,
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
