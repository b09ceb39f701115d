"""A material's variants: each a draft, perhaps its bake, and the pixels that it started from."""

import math
import secrets
from typing import Any

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Role
from matsmith.contract.record import ALL_MAPS
from matsmith.contract.request import MapFiles

from . import (
    adjusting,
    displacing,
    extras,
    images,
    mapping,
    masks,
    sets,
    sparing,
    upgrading,
    wiring,
)
from .tree import Layer, Tree, find, layers_of

BAKED_SIDE = 1024  # The smallest bake that the panel offers.
HISTORY = 16  # Of variants that are not starred, baked, edited or active.


def describe(variant: Any) -> str:
    if (recipe := sets.record_of(variant.draft).recipe) is None:
        return str(variant.title or "Maps from elsewhere")
    origins = {Role.PARENT: "from another variant", Role.PHOTO: "from a photo"}
    facts = [f"Seed {recipe.seed}", *(origins[role] for role in origins if role in recipe.inputs)]
    if variant.bake.record:
        facts.append(f"baked at {sets.record_of(variant.bake).width}")
    return f"{recipe.prompt or 'No prompt'}\n{', '.join(facts)}"


def size_mark(variant: Any) -> str:
    """Such as 4K, for one that is baked or is as large as a bake. A mere draft has none."""
    record = sets.record_of(variant.bake if variant.bake.record else variant.draft)
    side = max(record.width, record.height)
    if not variant.bake.record and side < BAKED_SIDE:
        return ""
    return f"{side} px" if side % 1024 else f"{side // 1024}K"


def subject_of(variant: Any) -> str:
    recipe = sets.record_of(variant.draft).recipe
    return recipe.subject if recipe else ""


def is_matched(variant: Any) -> bool:
    recipe = sets.record_of(variant.draft).recipe
    return bool(recipe and recipe.operation == "match")


def is_colour_hidden(layer: Layer) -> bool:
    """A tint covers what a new prompt has made of another variant."""
    variant = sets.active(layer)
    if not (variant and variant.parent.record and (layer.use_colour or layer.use_face_colour)):
        return False
    new, old = (sets.record_of(each).recipe for each in (variant.draft, variant.parent))
    return bool(new and new.prompt != (old.prompt if old else ""))


def new(layer: Layer, location: str = "") -> Any:
    """An empty one. This moves the others in memory, so references to them go stale."""
    variant = layer.variants.add()
    variant.name, variant.location = secrets.token_hex(6), location
    layer.id_data.use_fake_user = True  # Or saving would drop it, once it is off its object.
    return variant


def add(layer: Layer, draft: MapFiles, location: str = "", title: str = "") -> Any:
    variant = new(layer, location)
    variant.title = title
    sets.store(variant.draft, draft, title=title)
    return variant


def keep_parent(variant: Any, parent: MapFiles, signature: str) -> None:
    """A copy that later paint does not reach. Variants that were made from it share it."""
    wanted = " ".join(images.checksum(parent.files[r]) for r in ALL_MAPS if r in parent.files)
    others = (
        other.parent
        for each in layers_of(variant.id_data)
        for other in each.variants
        if other != variant
    )
    twins = (each for each in others if each.source == signature and sets.is_whole(each))
    if twin := next((t for t in twins if images.signature(sets.images_of(t)) == wanted), None):
        sets.share(variant.parent, twin)
    else:
        sets.store(variant.parent, parent, hidden=True)
        variant.parent.source = signature


def keep_guide(variant: Any, data: bytes) -> None:
    """Its mask or its sketch. Variants that were made with the same one share it."""
    others = (other.guide for each in layers_of(variant.id_data) for other in each.variants)
    wanted = images.checksum(data)
    twins = (each for each in others if each and images.signature({"": each}) == wanted)
    variant.guide = next(twins, None) or masks.pack(".Guide", data)


def restore_parent(layer: Layer, variant: Any) -> Any:
    """The variant that this one was made from, brought back if it is gone or has changed."""
    wanted = (variant.parent.source, images.signature(sets.images_of(variant.parent)))
    for other in layer.variants:
        for stored in filter(sets.is_whole, (other.draft, other.bake)):
            if images.signature(sets.images_of(stored)) in wanted:
                other.shows_bake = stored == other.bake
                return other
    return add(layer, sets.files_of(variant.parent))


def pick(layer: Layer, variant: Any) -> None:
    """Swap the images, and the numbers fitted to them. A texture of the artist's own stays."""
    stored, material = sets.chosen(variant), layer.id_data
    sets.record_of(stored)  # One that cannot be read is refused before anything changes.
    upgrading.upgrade(material)
    tree = Tree(layer)
    is_new = not (find(material, "placement") or find(material, "basecolor"))
    extras.prepare(tree, sets.images_of(stored))
    if is_new:
        mapping.begin(tree)
        displacing.begin(material)
    else:
        wiring.wire(tree)
    if not (is_new or mapping.kinds(material)):
        mapping.measure(material)
    for role in (*wiring.roles(layer), *wiring.evened(layer)):
        ours = {None, *sets.held(layer, role)}
        for node in wiring.textures(layer, role):
            if node.image in ours:
                node.image = getattr(stored, role)
    layer.active = variant.name
    adjusting.fit(tree)
    extras.link_emission(material)
    sparing.fit(material)
    fit_tile_size(layer)


def fit_tile_size(layer: Layer, *, overrule: bool = False) -> None:
    """A pattern's units keep their real length, until the artist sets the tile size."""
    follows = overrule or math.isclose(layer.tile_size, layer.fitted_tile_size, rel_tol=1e-5)
    if follows and layer.unit_length and (share := sets.active(layer).unit_share):
        layer.tile_size = layer.fitted_tile_size = layer.unit_length / share


def discard(layer: Layer, keys: list[str]) -> None:
    if layer.active in keys:
        left = [variant for variant in layer.variants if variant.name not in keys]
        if not left:
            way = "Remove the layer" if layer.name else "Delete the material"
            raise InputError(f"This is the only variant. {way} to be rid of it.")
        pick(layer, left[-1])
    old = [image for key in keys for image in sets.all_images(sets.by_key(layer, key))]
    for key in keys:
        layer.variants.remove(layer.variants.find(key))
    images.free(old)


def trim(layer: Layer) -> None:
    passing = [
        variant.name
        for variant in layer.variants
        if not (variant.starred or variant.bake.record or variant.name == layer.active)
        and not any(map(images.is_edited, sets.all_images(variant)))
    ]
    if oldest := passing[:-HISTORY]:
        discard(layer, oldest)
