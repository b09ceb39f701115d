"""Jobs that make variants."""

import json
from dataclasses import asdict
from typing import Any

import bpy

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.messages import Message
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Operation, Recipe, check_number, image_hash

from ..material import images, variants
from ..material.target import Target, is_linked
from ..ui import choices
from . import upkeep
from .queue import Job, queue
from .timing import submit


def generate(
    target: Target, settings: Any, given: dict[str, Any], operation: Operation = "generate"
) -> Job:
    """Queue drafts from a panel's settings, and those given over them."""
    shown = choices.of(settings)
    wanted = shown | {name: value for name, value in given.items() if name in shown}
    panel_count = settings.count
    count = given.get("variants", panel_count)
    check_number("variant count", count, 1, choices.MAX_COUNT)
    photo, parent = _sources(settings, given, wanted, operation)
    if operation == "generate" and photo and wanted["photo_mode"] == "match":
        operation = "match"
    asked = {**wanted, "operation": operation, "image": photo and image_hash(photo.data)}
    last = json.loads(settings.made_with or "{}")
    # Asking again for the same, or for something made from a variant, should give something new.
    if "seed" not in given and (last == asked or (parent and last.get("seed") == wanted["seed"])):
        wanted["seed"] = asked["seed"] = settings.next_seed
    recipe = Recipe(
        wanted["prompt"],
        wanted["seed"],
        wanted["quality"],
        # The panel hides it below full quality, but a script should hear that it has no effect.
        negative=wanted["negative"] if wanted["quality"] == "full" else given.get("negative", ""),
        image=asked["image"],
        operation=operation,
        strength=None if operation == "generate" else round(wanted["strength"], 4),
    )
    model = {name: wanted[name] for name in choices.MODEL}
    landed: list[str] = []

    def land(reply: Message) -> None:
        before = target.material
        material = target.resolve(safe_name(recipe.prompt or "photo").replace("_", " "))
        draft = variants.Maps(reply.body["record"], reply.attachments)
        variant = variants.add(material, draft, json.dumps(model), parent, photo)
        is_new = material.session_uid != before
        if is_new or not landed or not variants.active(material):
            variants.pick(material, variant)
            _keep_choices(material.matsmith, wanted, None if is_new else shown, operation)
            if is_new:
                material.matsmith.count = panel_count
                material.matsmith.photo = variant.photo if "image" not in given else None
        landed.append(variant.name)
        material.matsmith.made_with = json.dumps(asked)
        material.matsmith.next_seed = (recipe.seed + count) % (limits.MAX_SEED + 1)
        variants.trim(material)

    body = {"recipe": asdict(recipe), "variants": count} | upkeep.access(choices.model_of(wanted))
    files = {"image": photo.data} if photo else {}
    if parent:
        body["record"], files = parent.record, files | parent.files
    return submit(Job(Message("generate", 0, body, files), target, land, "Generate Material"))


def fill(objects: list[bpy.types.Object], panel: Any, given: dict[str, Any]) -> list[Job]:
    """One draft for each material whose prompt has none yet."""
    jobs = []
    for material in unfilled(objects):
        settings = material.matsmith
        model = inherited_model(settings, panel)
        try:
            target = Target(material.session_uid)
            jobs.append(generate(target, settings, model | given | {"variants": 1}))
        except InputError as error:
            for job in jobs:
                queue.cancel(job)
            raise InputError(f"{material.name}: {error}") from error
    return jobs


def inherited_model(settings: Any, panel: Any) -> dict[str, Any]:
    """A material whose model has never been chosen takes the panel's."""
    return {} if settings.is_property_set("model") else choices.of(panel, choices.MODEL)


def unfilled(objects: list[bpy.types.Object]) -> list[bpy.types.Material]:
    def lacks_draft(material: bpy.types.Material) -> bool:
        settings = material.matsmith
        recipes = (variants.parse(variant.draft.record).recipe for variant in settings.variants)
        made = any(recipe and recipe.prompt == settings.prompt for recipe in recipes)
        busy = queue.job_for(Target(material.session_uid), "generate")
        return bool(settings.prompt.strip() or settings.photo) and not (made or busy)

    worn = dict.fromkeys(slot.material for obj in objects for slot in obj.material_slots)
    return [each for each in worn if each and not is_linked(each) and lacks_draft(each)]


def recall(material: bpy.types.Material, variant: Any) -> None:
    """Set the panel to make this variant again. One made from another puts that one back on."""
    settings, recipe = material.matsmith, variants.parse(variant.draft.record).recipe
    assert recipe
    values = {name: getattr(recipe, name) for name in ("prompt", "negative", "quality", "seed")}
    values |= json.loads(variant.choices or "{}") | {"photo": variant.photo, "made_with": ""}
    values["photo_mode"] = "match" if recipe.operation == "match" else "inspired"
    if recipe.strength is not None:
        values["strength"] = recipe.strength
    choices.assign(settings, values)
    if variants.is_whole(variant.parent):
        variants.pick(material, variants.restore_parent(material, variant))


def _sources(
    settings: Any, given: dict[str, Any], wanted: dict[str, Any], operation: Operation
) -> tuple[images.Photo | None, variants.Maps | None]:
    """The photo and the parent. More Like This also takes the parent's own prompt."""
    if operation == "generate":
        source = given.get("image", settings.photo)
        return images.photo_of(source) if source else None, None
    variant = variants.active(settings.id_data)
    parent = variants.read(variant.draft)
    if operation == "restyle":
        return None, parent
    recipe = variants.parse(parent.record).recipe
    wanted["prompt"] = recipe.prompt if recipe else ""
    return images.photo_of(variant.photo) if variant.photo else None, parent


def _keep_choices(
    settings: Any, wanted: dict[str, Any], shown: dict[str, Any] | None, operation: Operation
) -> None:
    """A setting that the artist has changed meanwhile is not taken from them."""
    untouched = (n for n in wanted if shown is None or getattr(settings, n) == shown[n])
    kept = {name: wanted[name] for name in untouched if (name, operation) != ("prompt", "vary")}
    choices.assign(settings, kept)
