"""What a material stores: the artist's settings, and its variants."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from matsmith.contract import limits
from matsmith.contract.adjustments import DEFAULT_TILE_SIZE
from matsmith.contract.errors import InputError
from matsmith.contract.presets import PRESETS
from matsmith.contract.recipe import (
    DEFAULT_DETAIL,
    DEFAULT_MODEL,
    DEFAULT_STRENGTH,
    QUALITY_STEPS,
    STARTER_MODEL,
    Recipe,
)

from .. import versions
from ..jobs import upkeep
from ..material import adjusting, mapping, variants
from ..material.tree import Tree, find
from . import choices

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
    ("draft", "Draft", f"{QUALITY_STEPS['draft']} steps", 0),
    ("fine", "Fine", f"{QUALITY_STEPS['fine']} steps: slower, often with stronger relief", 1),
    ("full", "Full", "The base model: much slower, and it heeds what to avoid", 2),
)
PHOTO_MODES = (
    ("inspired", "Inspired By", "A new material with the photo's look", 0),
    ("match", "Match", "The photo itself, evenly lit and seamless, with the other maps added", 1),
)
METALS = (
    ("generated", "Auto", "As generated", 0),
    ("off", "Off", "No part is metal", 1),
    ("on", "On", "All of it is metal", 2),
)
MAPPINGS = (
    ("uv", "UV", "Along the UVs, at the tile size", 0),
    ("box", "Box", "From three sides, at the tile size. Needs no UVs", 1),
    ("plain", "Plain UV", "So many tiles for each UV unit, as a game engine maps them", 2),
)
BAKE_SIZES = [(str(k * 1024), f"{k}K", f"{k * 1024} pixels", k) for k in (1, 2, 4, 8)]
PRESET_ITEMS = [(key, name, f"For {name}", n) for n, (key, name) in enumerate(PRESETS.items())]
FIXED: dict[str, Any] = {"options": set()}  # Not animated.
FACTOR = FIXED | {"min": 0, "max": 1, "subtype": "FACTOR"}


def _wired(settings: Any) -> bpy.types.Material | None:
    owner = settings.id_data
    return owner if isinstance(owner, bpy.types.Material) and variants.active(owner) else None


def _record(material: bpy.types.Material) -> Any:
    return variants.parse(variants.shown(variants.active(material)).record)


def _relevel(settings: Any, _: object) -> None:
    if material := _wired(settings):
        adjusting.apply_levels(Tree(material), _record(material))


def _resized(material: bpy.types.Material) -> None:
    adjusting.fit_depth(Tree(material), _record(material))
    adjusting.vary(Tree(material), material.matsmith.variation)


def _socket(
    role: str, name: str, default: float, then: Callable[[Any], None] = lambda _: None
) -> dict[str, Any]:
    """A setting that is a node's input, so that the panel and the node never disagree."""

    def get(settings: Any) -> float:
        material = _wired(settings)
        return adjusting.value(material, role, name, default) if material else default

    def put(settings: Any, value: float) -> None:
        if (material := _wired(settings)) and (node := find(material, role)):
            node.inputs[name].default_value = value
            then(material)

    return FIXED | {"get": get, "set": put, "default": default}


def _get_mapping(settings: Any) -> int:
    name = mapping.current(material) if (material := _wired(settings)) else "uv"
    return next(item[3] for item in MAPPINGS if item[0] == name)


def _set_mapping(settings: Any, number: int) -> None:
    if material := _wired(settings):
        mapping.choose(material, MAPPINGS[number][0])
        variants.pick(material, variants.active(material))


def _set_variation(settings: Any, amount: float) -> None:
    if material := _wired(settings):
        adjusting.vary(Tree(material), amount)


def _warm(settings: Any, _: object) -> None:
    """When the prompt is entered. An update on each key would render the material again on each."""
    with suppress(InputError):
        upkeep.warm(choices.model_of(choices.of(settings)))


class MapSet(bpy.types.PropertyGroup):
    """These pointers keep a set in the file while the nodes show another."""

    basecolor: PointerProperty(type=bpy.types.Image)
    normal: PointerProperty(type=bpy.types.Image)
    height: PointerProperty(type=bpy.types.Image)
    roughness: PointerProperty(type=bpy.types.Image)
    metallic: PointerProperty(type=bpy.types.Image)
    thumbnail: PointerProperty(type=bpy.types.Image)
    record: StringProperty(description="What made these maps, as JSON")
    packed_bytes: IntProperty(description="As they arrived. Another sum means they were edited")


class Variant(bpy.types.PropertyGroup):
    """Its `name` is a key that never changes."""

    draft: PointerProperty(type=MapSet)
    bake: PointerProperty(type=MapSet)
    parent: PointerProperty(type=MapSet)
    photo: PointerProperty(type=bpy.types.Image)
    choices: StringProperty(description="The panel's choice of model, as JSON")
    starred: BoolProperty()
    shows_bake: BoolProperty()


class Settings(bpy.types.PropertyGroup):
    variants: CollectionProperty(type=Variant)
    active: StringProperty(description="The key of the variant that the nodes show")
    made_with: StringProperty(description="The settings of the last drafts, as JSON")
    next_seed: IntProperty(description="The seed after those of the last drafts")
    fitted_depth: FloatProperty(description="The depth that suits the maps and the tile size")

    prompt: StringProperty(
        name="Prompt", description="The material to make, in a few words", update=_warm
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
        update=_warm,
        **FIXED,
    )
    custom_model: StringProperty(
        name="Checkpoint", description="A folder on the worker's machine, or a hub id (owner/name)"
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
        description="How far the model may move from the variant or the matched photo",
        default=DEFAULT_STRENGTH,
        **FACTOR,
    )
    photo: PointerProperty(
        name="Photo",
        description="Generate follows it, with or without a prompt",
        type=bpy.types.Image,
    )
    photo_mode: EnumProperty(
        name="Use", description="What to take from the photo", items=PHOTO_MODES, **FIXED
    )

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
        update=_relevel,
        **FIXED,
    )
    use_roughness: BoolProperty(
        name="Set Roughness", description="Fit the roughness to a range", update=_relevel, **FIXED
    )
    roughness_low: FloatProperty(
        name="From", description="Of the smoothest parts", update=_relevel, **FACTOR
    )
    roughness_high: FloatProperty(
        name="To", description="Of the roughest parts", default=1, update=_relevel, **FACTOR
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
        **_socket("normal_map", "Strength", 1),
    )

    mapping: EnumProperty(
        name="Mapping",
        description="How the tiles lie on the surface. Your UVs are never changed",
        items=MAPPINGS,
        get=_get_mapping,
        set=_set_mapping,
        **FIXED,
    )
    tile_size: FloatProperty(
        name="Tile Size",
        description="The width of one tile in the scene",
        subtype="DISTANCE",
        min=limits.MIN_LENGTH,
        soft_max=50,
        **_socket("placement", "Tile Size", DEFAULT_TILE_SIZE, _resized),
    )
    rotation: FloatProperty(
        name="Rotation",
        description="Turns the tiles and their normals, anticlockwise",
        subtype="ANGLE",
        step=500,
        **_socket("placement", "Rotation", 0),
    )
    variation: FloatProperty(
        name="Variation",
        description="Broad patches of light and shade that hide the repeat",
        **FACTOR | _socket("variation", "Amount", 0) | {"set": _set_variation},
    )
    object_offset: FloatProperty(
        name="Object Offset",
        description="Starts the tiles at another place on each object",
        **FACTOR | _socket("placement", "Object Offset", 0),
    )
    depth: FloatProperty(
        name="Depth",
        description="From the height map's black to its white. Fitted to the maps until you set it",
        subtype="DISTANCE",
        min=0,
        step=0.1,
        precision=4,
        **_socket("displacement", "Scale", 0),
    )
    face_budget: IntProperty(
        name="Face Budget",
        description="Subdivision stops short of this many faces, over all that wears the material",
        default=500_000,
        min=1000,
        max=50_000_000,
        **FIXED,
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
        description="How much the model adds. 0 is a plain resize; high values paint a pattern",
        default=DEFAULT_DETAIL,
        **FACTOR,
    )
    external: BoolProperty(
        name="Files Beside the .blend",
        description="Save the baked maps in a textures folder instead of packing them",
        **FIXED,
    )
    preset: EnumProperty(
        name="For", description="The program that will read the files", items=PRESET_ITEMS, **FIXED
    )
    folder: StringProperty(
        name="Folder",
        description="Each export gets a subfolder here",
        subtype="DIR_PATH",
        default="//export/",
        options=versions.RELATIVE_PATH_OPTIONS,
    )
    overwrite: BoolProperty(
        name="Overwrite", description="Replace an earlier export of this material", **FIXED
    )


CLASSES = (MapSet, Variant, Settings)


def attach() -> None:
    bpy.types.Material.matsmith = PointerProperty(type=Settings)
    bpy.types.Scene.matsmith = PointerProperty(type=Settings)


def detach() -> None:
    del bpy.types.Material.matsmith
    del bpy.types.Scene.matsmith
