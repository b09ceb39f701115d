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
from mathutils import Color

from matsmith.contract import limits
from matsmith.contract.adjustments import DEFAULT_TILE_SIZE
from matsmith.contract.errors import InputError
from matsmith.contract.models import DEFAULT_MODEL, SAMPLERS, STARTER_MODEL, Quality
from matsmith.contract.presets import PRESETS
from matsmith.contract.recipe import (
    DEFAULT_DETAIL,
    DEFAULT_GRAIN,
    DEFAULT_STRENGTH,
    Recipe,
    Refiner,
)
from matsmith.contract.surfaces import bundled_surfaces

from .. import paths, versions
from ..jobs import installation
from ..material import adjusting, mapping, sets, shown, variants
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
    (Quality.DRAFT, "Draft", f"{SAMPLERS[Quality.DRAFT].steps} steps", 0),
    (
        Quality.FINE,
        "Fine",
        f"{SAMPLERS[Quality.FINE].steps} steps: slower, often with stronger relief",
        1,
    ),
    (Quality.FULL, "Full", "The base model: much slower, and it heeds what to avoid", 2),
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
REFINERS = (
    (choices.AUTOMATIC, "Automatic", "Whichever suits the model", 0),
    (Refiner.BOTH, "Both", "The model doubles the size, and the detail network does the rest", 1),
    (Refiner.DIFFUSION, "Diffusion", "The model all the way, as in the paper. Much slower", 2),
    (Refiner.DETAIL, "Detail Network", "Bundled and fast. It needs no download", 3),
)
BAKE_SIZES = [(str(k * 1024), f"{k}K", f"{k * 1024} pixels", k) for k in (1, 2, 4, 8)]
PRESET_ITEMS = [(key, name, f"For {name}", n) for n, (key, name) in enumerate(PRESETS.items())]
EXPORTS = "//export/"
FIXED: dict[str, Any] = {"options": set()}  # Not animated.
FACTOR = FIXED | {"min": 0, "max": 1, "subtype": "FACTOR"}


def _wired(settings: Any) -> bpy.types.Material | None:
    owner = settings.id_data
    return owner if isinstance(owner, bpy.types.Material) and sets.active(owner) else None


def _relevel(settings: Any, _: object) -> None:
    if material := _wired(settings):
        adjusting.apply_levels(Tree(material), shown.maps_of(material).record())


def _set_roughness(settings: Any, context: object) -> None:
    if settings.use_roughness:
        _relevel(settings, context)


def _get_colour(settings: Any) -> tuple[float, ...]:
    return tuple(Color(settings.mean_colour).from_rec709_linear_to_scene_linear())


def _set_colour(settings: Any, colour: tuple[float, float, float]) -> None:
    settings.mean_colour = Color(colour).from_scene_linear_to_rec709_linear()


def _aliased(name: str, hide: Callable[[str], str], default: str = "") -> dict[str, Any]:
    """A path that the panel shows, while the file stores only the alias in another property."""

    def get(settings: Any) -> str:
        path = paths.reveal(getattr(settings, name))
        return default if path is None else path

    def put(settings: Any, path: str) -> None:
        setattr(settings, name, hide(path))

    return {"get": get, "set": put, "default": default}


def _resized(material: bpy.types.Material) -> None:
    adjusting.fit_depth(Tree(material), sets.record_of(sets.active(material).draft))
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
        variants.pick(material, sets.active(material))


def _set_variation(settings: Any, amount: float) -> None:
    if material := _wired(settings):
        adjusting.vary(Tree(material), amount)


def _warm(settings: Any, _: object) -> None:
    """When the prompt is entered. An update on each key would render the material again on each."""
    with suppress(InputError):
        installation.warm(choices.location_of(choices.of(settings)))


class MapSet(bpy.types.PropertyGroup):
    """These pointers keep a set in the file while the nodes show another."""

    basecolor: PointerProperty(type=bpy.types.Image)
    normal: PointerProperty(type=bpy.types.Image)
    height: PointerProperty(type=bpy.types.Image)
    roughness: PointerProperty(type=bpy.types.Image)
    metallic: PointerProperty(type=bpy.types.Image)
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
    location: StringProperty(description="Where its model was. A folder is an alias")
    starred: BoolProperty()
    shows_bake: BoolProperty()


class Settings(bpy.types.PropertyGroup):
    variants: CollectionProperty(type=Variant)
    active: StringProperty(description="The key of the variant that the nodes show")
    last_request: StringProperty(description="The settings of the last drafts, as JSON")
    next_seed: IntProperty(description="The seed after those of the last drafts")
    fitted_depth: FloatProperty(description="The depth that suits the maps and the tile size")
    fitted_to: StringProperty(description="A hash of the images and the space that the nodes fit")
    model_alias: StringProperty(description="The custom model's hub id, or its folder's alias")
    folder_alias: StringProperty(description="The export folder, or its alias", default=EXPORTS)
    # No color subtype, as Blender would convert it when the working space changes.
    mean_colour: FloatVectorProperty(description="Color, in linear sRGB", default=(0.5, 0.5, 0.5))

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
        name="Checkpoint",
        description="A folder on the worker's machine, or a hub id (owner/name)",
        **_aliased("model_alias", paths.hide_model),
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
    preset: EnumProperty(
        name="For", description="The program that will read the files", items=PRESET_ITEMS, **FIXED
    )
    folder: StringProperty(
        name="Folder",
        description="Each export gets a subfolder here",
        subtype="DIR_PATH",
        options=versions.RELATIVE_PATH_OPTIONS,
        **_aliased("folder_alias", paths.hide, EXPORTS),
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
