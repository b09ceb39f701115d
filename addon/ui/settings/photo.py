"""A layer's settings in the From a Photo panel."""

import bpy
from bpy.props import (
    EnumProperty,
    PointerProperty,
)

from .fields import FIXED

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
