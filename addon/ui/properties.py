"""The artist's settings. They live on the material, and on the scene while the slot is empty."""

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
from matsmith.contract.errors import InputError
from matsmith.contract.recipe import (
    DEFAULT_DETAIL,
    DEFAULT_MODEL,
    QUALITY_STEPS,
    STARTER_MODEL,
    Recipe,
)

CUSTOM_MODEL = "custom"
# A .blend stores the numbers, so they never change.
MODELS = (
    (DEFAULT_MODEL, "StableMaterials", "The published model. A 4.3 GB download on first use", 0),
    (STARTER_MODEL, "Starter (draft quality)", "Small, bundled and fast on any computer", 1),
    (CUSTOM_MODEL, "Custom", "A folder or a hub id with a checkpoint in the same layout", 2),
)
QUALITIES = (
    ("draft", "Draft", f"{QUALITY_STEPS['draft']} steps", 0),
    ("fine", "Fine", f"{QUALITY_STEPS['fine']} steps: slower, often with stronger relief", 1),
    ("full", "Full", "The base model: much slower, and it heeds what to avoid", 2),
)
BAKE_SIZES = [(str(k * 1024), f"{k}K", f"{k * 1024} pixels", k) for k in (1, 2, 4, 8)]
CHOICES = ("prompt", "negative", "model", "custom_model", "quality", "seed")


class MapSet(bpy.types.PropertyGroup):
    """These pointers keep a set in the file while the nodes show the other."""

    basecolor: PointerProperty(type=bpy.types.Image)
    normal: PointerProperty(type=bpy.types.Image)
    height: PointerProperty(type=bpy.types.Image)
    roughness: PointerProperty(type=bpy.types.Image)
    metallic: PointerProperty(type=bpy.types.Image)
    record: StringProperty(description="What made these maps, as JSON", options={"HIDDEN"})


class Settings(bpy.types.PropertyGroup):
    prompt: StringProperty(
        name="Prompt",
        description="The material to make, in a few words",
    )
    negative: StringProperty(name="Avoid", description="What the material should not have")
    model: EnumProperty(
        name="Model", description="The model that makes the maps", items=MODELS, options=set()
    )
    custom_model: StringProperty(
        name="Checkpoint", description="A folder on the worker's machine, or a hub id (owner/name)"
    )
    quality: EnumProperty(
        name="Quality",
        description="Trades time for detail",
        items=QUALITIES,
        default=Recipe.quality,
        options=set(),
    )
    seed: IntProperty(
        name="Seed",
        description="Picks a variant. Generating again with nothing changed moves to the next",
        default=Recipe.seed,
        min=0,
        max=limits.MAX_SEED,
        options=set(),
    )
    bake_size: EnumProperty(
        name="Size",
        description="The baked maps' longer side",
        items=BAKE_SIZES,
        default="4096",
        options=set(),
    )
    detail: FloatProperty(
        name="Detail",
        description="How much the model adds. 0 is a plain resize; high values paint a pattern",
        default=DEFAULT_DETAIL,
        min=0,
        max=1,
        subtype="FACTOR",
        options=set(),
    )
    external: BoolProperty(
        name="Files Beside the .blend",
        description="Save the baked maps in a textures folder instead of packing them",
        options=set(),
    )
    draft: PointerProperty(type=MapSet)
    bake: PointerProperty(type=MapSet)
    made_with: StringProperty(
        description="The settings of the last draft, as JSON", options={"HIDDEN"}
    )


def settings_of(context: bpy.types.Context) -> Any:
    obj = context.object
    return ((obj and obj.active_material) or context.scene).matsmith


def choices_of(settings: Any) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in CHOICES}


def choose_model(name: str) -> dict[str, str]:
    if name in (DEFAULT_MODEL, STARTER_MODEL):
        return {"model": name}
    return {"model": CUSTOM_MODEL, "custom_model": name}


def recipe_of(choices: dict[str, Any]) -> Recipe:
    negative = choices["negative"] if choices["quality"] == "full" else ""
    return Recipe(choices["prompt"], choices["seed"], choices["quality"], negative=negative)


def model_of(choices: dict[str, Any]) -> str:
    name: str = choices["custom_model" if choices["model"] == CUSTOM_MODEL else "model"].strip()
    if not name:
        raise InputError("Give the custom model's folder or hub id.")
    return str(bpy.path.abspath(name))


def attach() -> None:
    bpy.types.Material.matsmith = PointerProperty(type=Settings)
    bpy.types.Scene.matsmith = PointerProperty(type=Settings)


def detach() -> None:
    del bpy.types.Material.matsmith
    del bpy.types.Scene.matsmith
