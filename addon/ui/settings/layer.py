"""What each layer of a material stores: the artist's settings, and its variants."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from matsmith.contract import limits
from matsmith.contract.adjustments import DEFAULT_TILE_SIZE
from matsmith.contract.errors import InputError
from matsmith.contract.models import DEFAULT_MODEL, SAMPLERS, STARTER_MODEL, Quality
from matsmith.contract.recipe import (
    DEFAULT_DETAIL,
    DEFAULT_GRAIN,
    DEFAULT_STRENGTH,
    Recipe,
    Refiner,
)
from matsmith.contract.surfaces import bundled_surfaces

from ... import paths
from ...jobs import installation
from ...material import adjusting, coverage, sets, stack
from ...material.tree import Tree
from .. import choices
from .adjust import AdjustSettings
from .fields import FACTOR, FIXED, aliased, editable, socket
from .guides import GuideSettings
from .photo import PhotoSettings

# A .blend stores the numbers, so they never change.
MODELS = (
    (DEFAULT_MODEL, "StableMaterials", "The published model. A 4.3 GB download on first use", 0),
    (STARTER_MODEL, "Starter (draft quality)", "Small, bundled and fast on any computer", 1),
    (
        choices.CUSTOM_MODEL,
        "Custom",
        "A folder or a hub id with a checkpoint in the same layout",
        2,
    ),
)
QUALITIES = (
    (Quality.DRAFT, "Draft", f"{SAMPLERS[Quality.DRAFT].steps} steps", 0),
    (
        Quality.FINE,
        "Fine",
        f"{SAMPLERS[Quality.FINE].steps} steps: slower, often with stronger relief",
        1,
    ),
    (Quality.FULL, "Full", "Heeds what to avoid. Much slower, and not always better", 2),
)
MASKS = (
    ("cavities", "In Cavities", "In the joints and hollows of what is below", 0),
    ("peaks", "On Peaks", "On the highest parts of what is below", 1),
    ("top", "On Top", "On faces that look up", 2),
    ("base", "From the Base", "From the bottom of each object upwards", 3),
    ("noise", "In Patches", "By noise, and in the hollows first", 4),
    ("paint", "By Vertex Paint", "Where the mesh's color attribute is white", 5),
)
REFINERS = (
    (choices.AUTOMATIC, "Automatic", "Whichever suits the model", 0),
    (Refiner.BOTH, "Both", "The model doubles the size, and the detail network does the rest", 1),
    (Refiner.DIFFUSION, "Diffusion", "The model all the way, as in the paper. Much slower", 2),
    (Refiner.DETAIL, "Detail Network", "Bundled and fast. It needs no download", 3),
)
BAKE_SIZES = [(str(k * 1024), f"{k}K", f"{k * 1024} pixels", k) for k in (1, 2, 4, 8)]


def _resized(settings: Any) -> None:
    adjusting.fit_depth(Tree(settings), sets.record_of(sets.active(settings).draft))
    adjusting.vary(Tree(settings), settings.variation)
    coverage.fit(settings.id_data)


def _set_variation(settings: Any, amount: float) -> None:
    if editable(settings):
        adjusting.vary(Tree(settings), amount)


def _remask(layer: Any, _: object) -> None:
    if editable(layer):
        stack.set_mask(layer)


def _activate(layer: Any, active: bool) -> None:
    if active or layer.is_active:
        layer.id_data.matsmith.active_layer = layer.name if active else ""


def _enter_prompt(settings: Any, context: bpy.types.Context) -> None:
    """An update on each key would render the material again on each, so this waits for Enter."""
    if context.region and context.scene.matsmith.is_property_set("model"):
        choices.assign(settings, choices.inherited_model(settings, context.scene.matsmith))
    _warm(settings)


def _choose_model(settings: Any, context: bpy.types.Context) -> None:
    """What is chosen in the panel, which has a region, is the choice for the next material too."""
    if context.region and settings != context.scene.matsmith:
        choices.assign(context.scene.matsmith, choices.of(settings, choices.MODEL))
    _warm(settings)


def _warm(settings: Any) -> None:
    with suppress(InputError):
        installation.warm(choices.location_of(choices.of(settings)))


class MapSet(bpy.types.PropertyGroup):
    """These pointers keep a set in the file while the nodes show another."""

    basecolor: PointerProperty(type=bpy.types.Image)
    normal: PointerProperty(type=bpy.types.Image)
    height: PointerProperty(type=bpy.types.Image)
    roughness: PointerProperty(type=bpy.types.Image)
    metallic: PointerProperty(type=bpy.types.Image)
    opacity: PointerProperty(type=bpy.types.Image)
    occlusion: PointerProperty(type=bpy.types.Image)
    emission: PointerProperty(type=bpy.types.Image)
    thumbnail: PointerProperty(type=bpy.types.Image)
    record: StringProperty(description="What made these maps, as JSON")
    source: StringProperty(
        description="The signature of the images that it was baked or copied from"
    )


class Variant(bpy.types.PropertyGroup):
    """Its `name` is a key that never changes."""

    draft: PointerProperty(type=MapSet)
    bake: PointerProperty(type=MapSet)
    parent: PointerProperty(type=MapSet)
    photo: PointerProperty(type=bpy.types.Image)
    guide: PointerProperty(type=bpy.types.Image, description="Its mask or its sketch")
    unit_share: FloatProperty(description="The length of its pattern's units, in tiles")
    location: StringProperty(description="Where its model was. A folder is an alias")
    title: StringProperty(description="The name of the set that it was imported from")
    report: StringProperty(description="Which file became which map, a line for each")
    starred: BoolProperty()
    shows_bake: BoolProperty()


class Maps(AdjustSettings, GuideSettings, PhotoSettings):
    """The base of a material has these, and so has each layer over it."""

    variants: CollectionProperty(type=Variant)
    active: StringProperty(description="The key of the variant that the nodes show")
    last_request: StringProperty(description="The settings of the last drafts, as JSON")
    next_seed: IntProperty(description="The seed after those of the last drafts")
    fitted_depth: FloatProperty(description="The depth that suits the maps and the tile size")
    fitted_to: StringProperty(description="A hash of the images and the space that the nodes fit")
    model_alias: StringProperty(description="The custom model's hub id, or its folder's alias")

    prompt: StringProperty(
        name="Prompt", description="The material to make, in a few words", update=_enter_prompt
    )
    count: IntProperty(
        name="Variants",
        description="How many drafts to make",
        default=4,
        min=1,
        max=choices.MAX_COUNT,
        **FIXED,
    )
    negative: StringProperty(name="Avoid", description="What the material should not have")
    model: EnumProperty(
        name="Model",
        description="The model that makes the maps",
        items=MODELS,
        update=_choose_model,
        **FIXED,
    )
    custom_model: StringProperty(
        name="Checkpoint",
        description="A folder on the worker's machine, or a hub id (owner/name)",
        update=_choose_model,
        **aliased("model_alias", paths.hide_model),
    )
    quality: EnumProperty(
        name="Quality",
        description="Trades time for detail",
        items=QUALITIES,
        default=Recipe.quality,
        **FIXED,
    )
    seed: IntProperty(
        name="Seed",
        description="Of the first draft. Generating again with nothing changed moves on",
        default=Recipe.seed,
        min=0,
        max=limits.MAX_SEED,
        **FIXED,
    )
    strength: FloatProperty(
        name="Strength",
        description="How far More Like This and Restyle may move from the variant",
        default=DEFAULT_STRENGTH,
        **FACTOR,
    )

    tile_size: FloatProperty(
        name="Tile Size",
        description="The width of one tile in the scene",
        subtype="DISTANCE",
        min=limits.MIN_LENGTH,
        soft_max=50,
        **socket("placement", "Tile Size", DEFAULT_TILE_SIZE, _resized),
    )
    rotation: FloatProperty(
        name="Rotation",
        description="Turns the tiles and their normals, anticlockwise",
        subtype="ANGLE",
        step=500,
        **socket("placement", "Rotation", 0),
    )
    variation: FloatProperty(
        name="Variation",
        description="Broad patches of light and shade that hide the repeat",
        **FACTOR | socket("variation", "Amount", 0) | {"set": _set_variation},
    )
    object_offset: FloatProperty(
        name="Object Offset",
        description="Starts the tiles at another place on each object",
        **FACTOR | socket("placement", "Object Offset", 0),
    )

    bake_size: EnumProperty(
        name="Size",
        description="The baked maps' longer side",
        items=BAKE_SIZES,
        default="4096",
        **FIXED,
    )
    detail: FloatProperty(
        name="Detail",
        description="How much the diffusion refiner redraws. 0 is a plain resize, with any refiner",
        default=DEFAULT_DETAIL,
        **FACTOR,
    )
    refiner: EnumProperty(
        name="Refiner", description="What adds the fine detail", items=REFINERS, **FIXED
    )
    surface: StringProperty(
        name="Surface",
        description="The fine detail to draw. Empty chooses it from the maps and the prompt",
        search=lambda _settings, _context, _text: bundled_surfaces(),
        search_options={"SUGGESTION"},  # A custom model may know others.
    )
    grain: FloatProperty(
        name="Grain",
        description="How much fine detail. 1 is as much as that surface really has",
        default=DEFAULT_GRAIN,
        **FACTOR | {"max": limits.MAX_GRAIN},
    )
    external: BoolProperty(
        name="Files Beside the .blend",
        description="Save the baked maps in a textures folder instead of packing them",
        **FIXED,
    )


class Overlay(Maps, bpy.types.PropertyGroup):
    """A layer over the base. Its `name` is in its nodes' names, and never changes."""

    mask: EnumProperty(
        name="Where", description="Where the layer lies", items=MASKS, update=_remask, **FIXED
    )
    amount: FloatProperty(
        name="Amount",
        description="The share of the surface that it covers, or of the painted part",
        default=0.3,
        update=_remask,
        **FACTOR,
    )
    softness: FloatProperty(
        name="Softness", description="Of its edge", default=0.25, update=_remask, **FACTOR
    )
    is_active: BoolProperty(
        description="The panel shows it, and the operators act on it",
        get=lambda layer: layer.id_data.matsmith.active_layer == layer.name,
        set=_activate,
    )
