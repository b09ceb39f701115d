"""A layer's settings in the Pattern, Mix and Redraw panels."""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from matsmith.contract import limits
from matsmith.contract.patterns import PATTERNS
from matsmith.contract.recipe import DEFAULT_AMOUNT

from ...material import variants
from .fields import FACTOR, FIXED, editable, in_millimetres

SKETCH = "sketch"
# A .blend stores the numbers, so they never change.
LAYOUTS = (
    ("running", "Running Bond", "Each course is shifted by half a unit, as in a brick wall", 0),
    ("stack", "Stack Bond", "A plain grid, as of tiles", 1),
    ("herringbone", "Herringbone", "Rectangles in a zigzag, each ending against a side", 2),
    ("chevron", "Chevron", "A zigzag of units whose ends are cut to meet", 3),
    ("basket", "Basket Weave", "Blocks whose slats lie across and down in turn", 4),
    ("hexagon", "Hexagon", "A honeycomb", 5),
    ("planks", "Planks", "Boards of random lengths, with staggered ends", 6),
    (SKETCH, "Own Sketch", "An image with white units and black joints", 7),
)
FIRST = PATTERNS[LAYOUTS[0][0]]


def _choose_pattern(settings: Any, context: object) -> None:
    if kind := PATTERNS.get(settings.pattern):
        settings.rows, settings.columns, settings.joint = kind.rows, kind.columns, kind.joint
    _edit_pattern(settings, context)


def _edit_pattern(settings: Any, _: object) -> None:
    """Or Generate would pass over what the artist has just set."""
    settings.use_pattern = True


def _use_pattern(settings: Any, _: object) -> None:
    if settings.use_pattern:
        settings.use_mix = False


def _use_mix(settings: Any, _: object) -> None:
    if settings.use_mix:
        settings.use_pattern = False


def _enter_mix(settings: Any, _: object) -> None:
    settings.use_mix = bool(settings.mix_prompt.strip())


def _set_unit_length(settings: Any, _: object) -> None:
    if editable(settings):
        variants.fit_tile_size(settings, overrule=True)


COUNT = FIXED | {"min": 1, "max": limits.MAX_UNITS, "update": _edit_pattern}


class GuideSettings:
    use_pattern: BoolProperty(
        name="Use Pattern",
        description="Generate paints the prompt's material onto this layout",
        update=_use_pattern,
        **FIXED,
    )
    pattern: EnumProperty(
        name="Pattern",
        description="How the units are laid",
        items=LAYOUTS,
        update=_choose_pattern,
        **FIXED,
    )
    rows: IntProperty(name="Rows", description="Units down one tile", default=FIRST.rows, **COUNT)
    columns: IntProperty(
        name="Columns", description="Units across one tile", default=FIRST.columns, **COUNT
    )
    joint: FloatProperty(
        name="Joint",
        description="The joints' width, as a share of a unit's shorter side",
        default=FIRST.joint,
        precision=2,
        update=_edit_pattern,
        **FACTOR | {"min": limits.MIN_JOINT, "max": limits.MAX_JOINT},
    )
    sketch: PointerProperty(
        name="Sketch", description="One tile: white units, black joints", type=bpy.types.Image
    )
    unit_length: FloatProperty(
        name="Unit Length",
        description="A unit's real length, which sets the tile size. 0 leaves that alone",
        subtype="DISTANCE",
        min=0,
        update=_set_unit_length,
        **FIXED,
    )
    unit_length_mm: FloatProperty(
        name="Unit (mm)",
        description="A unit's real length, such as 215 for a brick. It sets the tile size, "
        "which 0 leaves alone",
        min=0,
        step=500,
        precision=0,
        **in_millimetres("unit_length"),
    )
    fitted_tile_size: FloatProperty(description="The tile size that the unit's length last gave")

    use_mix: BoolProperty(
        name="Use Mix",
        description="Generate mixes the prompt with a second one",
        update=_use_mix,
        **FIXED,
    )
    mix_prompt: StringProperty(
        name="Second Prompt", description="The material to mix in", update=_enter_mix
    )
    mix_amount: FloatProperty(
        name="Amount",
        description="0 is the first prompt alone, and 1 the second",
        default=DEFAULT_AMOUNT,
        **FACTOR,
    )
    mix_mask: PointerProperty(
        name="Mask",
        description="Takes the slider's place: the second prompt goes where it is white",
        type=bpy.types.Image,
    )

    redraw_prompt: StringProperty(
        name="Prompt", description="What the region becomes. Empty keeps the material's own prompt"
    )
    redraw_mask: PointerProperty(
        name="Region", description="One tile: what is white is redrawn", type=bpy.types.Image
    )
