"""From the panel's settings to complete requests, and from a variant back to the panel."""

import json
from collections.abc import Callable
from typing import Any

import bpy

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number
from matsmith.contract.messages import JobKind
from matsmith.contract.models import SAMPLERS, STARTER_MODEL, Model
from matsmith.contract.recipe import Recipe, Refiner, Role, image_hash
from matsmith.contract.request import MapFiles, Request

from ..jobs import drafts
from ..jobs.baking import BakeOptions
from ..jobs.queue import Job, queue
from ..material import images, masks, photos, sets, variants, watching
from ..material.sources import Source
from ..material.target import Target, is_linked
from ..material.tree import Layer, layers_of
from . import choices, guides, naming
from .guides import Guide


def generate(target: Target, settings: Any, given: dict[str, Any]) -> Job:
    """What the Generate button asks for, from the panel and the values given over it."""
    guide = guides.for_generate(settings, given)
    if not guide.needs_model:  # Its variants would all be alike, and the strength is the photo's.
        given = {"variants": 1} | given | {"photo_strength": guide.parameters["strength"]}
        given.pop("strength", None)
    return draft(target, settings, given, guide)


def vary(target: Target, layer: Layer, given: dict[str, Any]) -> Job:
    parent, variant = Source.of(layer), sets.active(layer)
    photo = {Role.PHOTO: photos.read(variant.photo)} if variant.photo else {}
    strength, prompt = guides.strength(layer.strength, given), variants.subject_of(variant)
    guide = Guide("vary", strength, photo, parent, prompt, unit_share=variant.unit_share)
    return draft(target, layer, given, guide)


def restyle(target: Target, layer: Layer, given: dict[str, Any]) -> Job:
    strength, parent = guides.strength(layer.strength, given), Source.of(layer)
    guide = Guide("restyle", strength, parent=parent, unit_share=sets.active(layer).unit_share)
    return draft(target, layer, given, guide)


def redraw(target: Target, layer: Layer, given: dict[str, Any]) -> Job:
    """Of the maps as they are shown, so that the rest of a bake stays as it is."""
    if not (mask := given.get("mask", layer.redraw_mask)):
        raise InputError("Paint the region first, or choose an image as its mask.")
    variant, given = sets.active(layer), dict(given)
    prompt = given.pop("prompt", layer.redraw_prompt).strip() or variants.subject_of(variant)
    if "strength" in given:
        raise InputError("Redraw takes no strength.")
    pictures, parent = {Role.MASK: masks.read(mask)}, Source.of(layer, full_size=True)
    guide = Guide("redraw", {}, pictures, parent, prompt, variant.unit_share)
    return draft(target, layer, given, guide)


def draft(
    target: Target,
    settings: Any,
    given: dict[str, Any],
    guide: Guide,
    new_layer: dict[str, Any] | None = None,
) -> Job:
    has_units = guide.unit_share and not guide.parent  # Setting their length fits the tile size.
    before = choices.of(settings, (*choices.ALL, "count", *(["unit_length"] if has_units else [])))
    wanted = before | {name: value for name, value in given.items() if name in before}
    count = given.get("variants", settings.count)
    check_number("variant count", count, 1, choices.MAX_COUNT)
    # Any engine serves what needs no model, and the starter's is no download.
    location = choices.location_of(wanted) if guide.needs_model else STARTER_MODEL
    parent, photo = guide.parent, guide.pictures.get(Role.PHOTO)
    last = json.loads(settings.last_request or "{}")

    def summary(photo: bytes | None) -> dict[str, Any]:
        """All that decides the result, and nothing else."""
        drawn = [image_hash(data) for role, data in guide.pictures.items() if role != Role.PHOTO]
        return {name: wanted[name] for name in ("prompt", "negative", "quality", "seed")} | {
            "model": choices.alias_of(wanted),
            "operation": guide.operation,
            "image": photo and image_hash(photo),
            "parameters": guide.parameters or None,
            "pictures": drawn or None,
        }

    # Asking again for the same, or for something made from a variant, should give something new.
    repeated = all(last.get(name) == value for name, value in summary(photo).items())
    if (repeated or (parent and last.get("seed") == wanted["seed"])) and "seed" not in given:
        wanted["seed"] = settings.next_seed
    inputs: dict[Role, MapFiles | bytes] = {**guide.pictures}
    inputs |= {Role.PARENT: parent.maps} if parent else {}
    # The panel hides it where it has no effect, but a script should hear of that.
    negative = wanted if SAMPLERS[wanted["quality"]].guided else given
    recipe = Recipe(
        wanted["prompt"] if guide.prompt is None else guide.prompt,
        wanted["seed"],
        wanted["quality"],
        negative=negative.get("negative", ""),
        operation=guide.operation,
        parameters=guide.parameters,
        inputs=dict.fromkeys(inputs),
        model=Model.at(location),
    )
    restore_guide = choices.keep(settings, guide.settings)
    from_panel = photo and not parent and "image" not in given
    panel_photo = settings.photo.session_uid if from_panel else None
    is_file = panel_photo and photos.is_plain_file(settings.photo)

    def on_arrival(mine: Layer, variant: Any, is_new: bool) -> None:
        variant.unit_share = guide.unit_share
        # A setting that the artist has changed meanwhile is not taken from them.
        choices.assign(
            mine, {n: v for n, v in wanted.items() if is_new or getattr(mine, n) == before[n]}
        )
        if is_new:
            restore_guide(mine)
        if is_new and panel_photo:
            mine.photo = images.by_uid(panel_photo)
        if is_file:  # Its path and its metadata would travel with the material.
            for each in (mine, bpy.context.scene.matsmith):
                if each.photo and each.photo.session_uid == panel_photo:
                    each.photo = variant.photo
        mine.last_request = json.dumps(summary(photos.read(variant.photo) if is_file else photo))
        mine.next_seed = (recipe.seed + count) % (limits.MAX_SEED + 1)

    return drafts.generate(
        target, Request(recipe, inputs, count), location, parent, on_arrival, new_layer
    )


def fill(objects: list[bpy.types.Object], panel: Any, given: dict[str, Any]) -> list[Job]:
    """One draft for each material whose prompt has none yet."""

    def ask(layer: Layer) -> Job:
        values = choices.inherited_model(layer, panel) | given | {"variants": 1}
        values["prompt"] = fill_prompt(layer.id_data)
        return generate(Target.of(layer), layer, values)

    return for_each([material.matsmith for material in unfilled(objects)], ask)


def for_each(layers: list[Layer], ask: Callable[[Layer], Job]) -> list[Job]:
    """A job for all of them, or for none."""
    jobs = []
    for layer in layers:
        try:
            watching.look_over(layer.id_data)
            jobs.append(ask(layer))
        except InputError as error:
            for job in jobs:
                queue.cancel(job)
            raise InputError(f"{layer.id_data.name}: {error}") from error
    return jobs


def unfilled(objects: list[bpy.types.Object]) -> list[bpy.types.Material]:
    def lacks_draft(material: bpy.types.Material) -> bool:
        settings = material.matsmith
        recipes = (sets.record_of(variant.draft).recipe for variant in settings.variants)
        made = any(recipe and recipe.prompt == settings.prompt for recipe in recipes)
        busy = queue.job_for(Target(material.session_uid), JobKind.GENERATE)
        return bool(fill_prompt(material).strip() or settings.photo) and not (made or busy)

    return list(filter(lacks_draft, _worn(objects)))


def fill_prompt(material: bpy.types.Material) -> str:
    """Its name stands in for a prompt, unless it has maps or nodes that a draft would displace."""
    settings = material.matsmith
    links = material.node_tree.links if material.node_tree else ()
    is_plain = all(link.from_node.type == "BSDF_PRINCIPLED" for link in links)
    if settings.prompt.strip() or settings.photo or settings.variants or not is_plain:
        return str(settings.prompt)
    return naming.prompt_from(material.name)


def bake_options(layer: Layer, given: dict[str, Any], panel: Any = None) -> BakeOptions:
    """The settings are the layer's own, or a `panel`'s. The model is always the layer's."""
    panel = panel or layer
    wanted = choices.of(panel, ("detail", "external", "refiner", "surface", "grain")) | given
    refiner = None if wanted["refiner"] == choices.AUTOMATIC else wanted["refiner"]
    try:
        location, model = choices.refiner_of(layer, given)
    except InputError:
        if may_diffuse(wanted["detail"], refiner):
            raise
        location, model = STARTER_MODEL, Model.at(STARTER_MODEL)  # Only to have an engine.
    return BakeOptions(
        given.get("size", int(panel.bake_size)),
        round(wanted["detail"], 4),
        wanted["external"],
        refiner,
        wanted["surface"].strip() or None,
        round(wanted["grain"], 4),
        location,
        model,
    )


def crop_options(layer: Layer, given: dict[str, Any]) -> BakeOptions:
    return bake_options(layer, given | {"refiner": Refiner.DETAIL})


def may_diffuse(detail: float, refiner: str | None) -> bool:
    """Otherwise the bake needs only what is bundled."""
    return Recipe("any", detail=detail, refiner=refiner).may_diffuse


def with_variants(objects: list[bpy.types.Object]) -> list[Layer]:
    return [layer for each in _worn(objects) for layer in layers_of(each) if sets.active(layer)]


def _worn(objects: list[bpy.types.Object]) -> list[bpy.types.Material]:
    worn = dict.fromkeys(slot.material for obj in objects for slot in obj.material_slots)
    return [each for each in worn if each and not is_linked(each)]


def recall(layer: Layer, variant: Any) -> None:
    """Set the panel to make this variant again. One made from another puts that one back on."""
    if (recipe := sets.record_of(variant.draft).recipe) is None:
        raise InputError("These maps came without a recipe.")
    values = {name: getattr(recipe, name) for name in ("negative", "quality", "seed")}
    values |= {} if variants.is_matched(variant) else choices.for_maker(variant)
    choices.assign(layer, values | guides.recalled(recipe, variant) | {"last_request": ""})
    if sets.is_whole(variant.parent):
        variants.pick(layer, variants.restore_parent(layer, variant))
