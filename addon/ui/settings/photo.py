"""A layer's settings in the Photo panel."""

import bpy
from bpy.props import EnumProperty, FloatProperty, PointerProperty, StringProperty

from matsmith.contract.recipe import DEFAULT_STRENGTH

from .fields import FACTOR, FIXED

# A .blend stores the numbers, so they never change.
PHOTO_MODES = (
    ("inspired", "Inspired By", "A new material with the photo's look", 0),
    ("match", "Match", "The photo itself, evenly lit and seamless, with the other maps added", 1),
)


class PhotoSettings:
    photo: PointerProperty(
        name="Photo",
        description="Generate follows it, with or without a prompt",
        type=bpy.types.Image,
    )
    photo_mode: EnumProperty(
        name="Use", description="What to take from the photo", items=PHOTO_MODES, **FIXED
    )
    photo_strength: FloatProperty(
        name="Remove Shading",
        description="Match's strength: how much of the photo's own light and shade is taken out of "
        "the color. 0.5 is as much as is found, and more suits hard shadows",
        default=DEFAULT_STRENGTH,
        **FACTOR,
    )
    corners: StringProperty(description="Of the surface, in pixels, clockwise from the top left")
    cornered_photo: StringProperty(description="The checksum of the photo that they were set on")
