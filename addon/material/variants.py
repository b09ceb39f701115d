"""A material's variants: each a draft, perhaps its bake, and the pixels that it started from."""

import secrets
from typing import Any

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Role
from matsmith.contract.record import MAPS
from matsmith.contract.request import MapFiles

from . import adjusting, images, mapping, sets, wiring
from .tree import Tree, find

HISTORY = 16  # Of variants that are not starred, baked, edited or active.


def describe(variant: Any) -> str:
    if (recipe := sets.record_of(variant.draft).recipe) is None:
        return "Maps from elsewhere"
    origins = {Role.PARENT: "from another variant", Role.PHOTO: "from a photo"}
    facts = [f"Seed {recipe.seed}", *(origins[role] for role in origins if role in recipe.inputs)]
    if variant.bake.record:
        facts.append(f"baked at {sets.record_of(variant.bake).width}")
    return f"{recipe.prompt or 'No prompt'}\n{', '.join(facts)}"


def new(material: bpy.types.Material, location: str = "") -> Any:
    """An empty one. This moves the others in memory, so references to them go stale."""
    variant = material.matsmith.variants.add()
    variant.name, variant.location = secrets.token_hex(6), location
    material.use_fake_user = True  # Or saving would drop it, once it is off its object.
    return variant


def add(material: bpy.types.Material, draft: MapFiles, location: str = "") -> Any:
    variant = new(material, location)
    sets.store(variant.draft, draft)
    return variant


def keep_parent(variant: Any, parent: MapFiles, signature: str) -> None:
    """A copy that later paint does not reach. Variants that were made from it share it."""
    wanted = " ".join(images.checksum(parent.files[role]) for role in MAPS)
    others = (other.parent for other in variant.id_data.matsmith.variants if other != variant)
    twins = (each for each in others if each.source == signature and sets.is_whole(each))
    if twin := next((t for t in twins if images.signature(sets.images_of(t)) == wanted), None):
        sets.share(variant.parent, twin)
    else:
        sets.store(variant.parent, parent, hidden=True)
        variant.parent.source = signature


def restore_parent(material: bpy.types.Material, variant: Any) -> Any:
    """The variant that this one was made from, brought back if it is gone or has changed."""
    wanted = (variant.parent.source, images.signature(sets.images_of(variant.parent)))
    for other in material.matsmith.variants:
        if images.signature(sets.images_of(other.draft)) in wanted:
            other.shows_bake = False
            return other
    return add(material, sets.files_of(variant.parent))


def held(material: bpy.types.Material, role: str) -> set[bpy.types.Image]:
    """The images that the variants keep in the file for one map."""
    stored = (getattr(each, name) for each in material.matsmith.variants for name in sets.SETS)
    return {image for each in stored if (image := getattr(each, role))}


def pick(material: bpy.types.Material, variant: Any) -> None:
    """Swap the images, and the numbers fitted to them. A texture of the artist's own stays."""
    stored, tree = sets.chosen(variant), Tree(material)
    sets.record_of(stored)  # One that cannot be read is refused before anything changes.
    if find(material, "placement") is None and find(material, "basecolor") is None:
        mapping.begin(tree)
    else:
        wiring.wire(tree, boxed=wiring.is_boxed(material))
    wiring.match_sides(material)
    for role in MAPS:
        ours = {None, *held(material, role)}
        for node in wiring.textures(material, role):
            if node.image in ours:
                node.image = getattr(stored, role)
    material.matsmith.active = variant.name
    adjusting.fit(tree)


def discard(material: bpy.types.Material, keys: list[str]) -> None:
    settings = material.matsmith
    if settings.active in keys:
        left = [variant for variant in settings.variants if variant.name not in keys]
        if not left:
            raise InputError("This is the only variant. Delete the material to be rid of it.")
        pick(material, left[-1])
    old = [image for key in keys for image in sets.all_images(sets.by_key(material, key))]
    for key in keys:
        settings.variants.remove(settings.variants.find(key))
    images.free(old)


def trim(material: bpy.types.Material) -> None:
    passing = [
        variant.name
        for variant in material.matsmith.variants
        if not (variant.starred or variant.bake.record or variant.name == material.matsmith.active)
        and not any(map(images.is_edited, sets.all_images(variant)))
    ]
    if oldest := passing[:-HISTORY]:
        discard(material, oldest)
