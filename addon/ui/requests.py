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
from ..material import photos, sets, variants, watching
from ..material.sources import Source
from ..material.target import Target, is_linked
from ..material.tree import Layer, layers_of
from . import choices


def generate(target: Target, settings: Any, given: dict[str, Any]) -> Job:
    """What the Generate button asks for, from the panel and the values given over it."""
    source = given.get("image", settings.photo)
    photo = photos.read(source) if source else None
    matching = photo and given.get("photo_mode", settings.photo_mode) == "match"
    return draft(target, settings, given, "match" if matching else Recipe.operation, photo=photo)


def draft(
    target: Target,
    settings: Any,
    given: dict[str, Any],
    operation: str,
    *,
    photo: bytes | None = None,
    parent: Source | None = None,
    prompt: str | None = None,
    new_layer: dict[str, Any] | None = None,
) -> Job:
    """A `prompt` here is the operation's own, and is not put in the panel."""
    before = choices.of(settings, (*choices.ALL, "count"))
    wanted = before | {name: value for name, value in given.items() if name in before}
    count = given.get("variants", settings.count)
    check_number("variant count", count, 1, choices.MAX_COUNT)
    location, last = choices.location_of(wanted), json.loads(settings.last_request or "{}")

    def summary(photo: bytes | None) -> dict[str, Any]:
        plain = {name: wanted[name] for name in choices.ALL if name not in choices.MODEL}
        image = photo and image_hash(photo)
        return plain | {"model": choices.alias_of(wanted), "operation": operation, "image": image}

    # Asking again for the same, or for something made from a variant, should give something new.
    repeated = last == summary(photo) or (parent and last.get("seed") == wanted["seed"])
    if repeated and "seed" not in given:
        wanted["seed"] = settings.next_seed
    inputs: dict[Role, MapFiles | bytes] = {Role.PHOTO: photo} if photo else {}
    inputs |= {Role.PARENT: parent.maps} if parent else {}
    # The panel hides it where it has no effect, but a script should hear of that.
    negative = wanted if SAMPLERS[wanted["quality"]].guided else given
    recipe = Recipe(
        wanted["prompt"] if prompt is None else prompt,
        wanted["seed"],
        wanted["quality"],
        negative=negative.get("negative", ""),
        operation=operation,
        parameters={}
        if operation == Recipe.operation
        else {"strength": round(wanted["strength"], 4)},
        inputs=dict.fromkeys(inputs),
        model=Model.at(location),
    )
    from_panel = photo and not parent and "image" not in given
    panel_photo = settings.photo.session_uid if from_panel else None
    is_file = panel_photo and photos.is_plain_file(settings.photo)

    def on_arrival(mine: Layer, variant: Any, is_new: bool) -> None:
        # A setting that the artist has changed meanwhile is not taken from them.
        choices.assign(
            mine, {n: v for n, v in wanted.items() if is_new or getattr(mine, n) == before[n]}
        )
        if is_new and panel_photo:
            mine.photo = next((i for i in bpy.data.images if i.session_uid == panel_photo), None)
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
        values = inherited_model(layer, panel) | given | {"variants": 1}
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


def inherited_model(settings: Any, panel: Any) -> dict[str, Any]:
    """A material whose model has never been chosen takes the panel's."""
    return {} if settings.is_property_set("model") else choices.of(panel, choices.MODEL)


def unfilled(objects: list[bpy.types.Object]) -> list[bpy.types.Material]:
    def lacks_draft(material: bpy.types.Material) -> bool:
        settings = material.matsmith
        recipes = (sets.record_of(variant.draft).recipe for variant in settings.variants)
        made = any(recipe and recipe.prompt == settings.prompt for recipe in recipes)
        busy = queue.job_for(Target(material.session_uid), JobKind.GENERATE)
        return bool(settings.prompt.strip() or settings.photo) and not (made or busy)

    return list(filter(lacks_draft, _worn(objects)))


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
    values = {name: getattr(recipe, name) for name in ("prompt", "negative", "quality", "seed")}
    values |= choices.for_maker(variant) | {"photo": variant.photo, "last_request": ""}
    if (strength := recipe.parameters.get("strength")) is not None:
        values["strength"] = strength
    # Only a matched photo is, like a parent, something for Strength to move away from.
    matched = strength is not None and Role.PARENT not in recipe.inputs
    choices.assign(layer, values | {"photo_mode": "match" if matched else "inspired"})
    if sets.is_whole(variant.parent):
        variants.pick(layer, variants.restore_parent(layer, variant))
