"""Keeps a material right as the artist paints it, swaps its images, or edits its objects."""

import threading
from contextlib import suppress

import bpy

from matsmith.contract.errors import InputError

from .. import versions
from . import (
    adjusting,
    displacing,
    images,
    mapping,
    migration,
    moments,
    sets,
    shown,
    surface,
    upgrading,
    wiring,
)
from .nodes.spaces import UV_LENGTHS
from .tree import find, layers_of

SETTLE_SECONDS = 0.3

# By `session_uid`: objects to measure, materials to look over, and images that have new pixels.
_changed: set[int] = set()
_slots: dict[int, list[int]] = {}  # Each object's materials, when it was last seen.
_catching_up = threading.Lock()  # Catching up evaluates the scene, which runs the handlers again.


def catch_up() -> float | None:
    """Waits for Object Mode, so that a colour is never refitted under the brush."""
    if moments.obstacle() or _catching_up.locked():
        return SETTLE_SECONDS
    changed = set(_changed)
    _changed.clear()
    with _catching_up:
        _measure([obj for obj in bpy.data.objects if obj.session_uid in changed])
        painted = {image for image in bpy.data.images if image.session_uid in changed}
        for material in filter(_is_ours, bpy.data.materials):
            repainted = bool(painted and painted.intersection(_images(material)))
            if repainted or material.session_uid in changed:
                look_over(material, repainted=repainted)
    return SETTLE_SECONDS if _changed else None


def look_over(material: bpy.types.Material, *, repainted: bool = False) -> None:
    """It may have come from another version of Matsmith, or from another colour config."""
    migration.migrate(material.matsmith)
    for image in _images(material):
        images.restore_colour_space(image)
    with suppress(InputError):  # A record from a newer Matsmith. The panel says so.
        if upgrading.is_old(material) and (repainted or upgrading.was_edited(material)):
            upgrading.upgrade(material)
        for layer in filter(sets.active, layers_of(material)):
            if repainted or adjusting.is_stale(layer):
                adjusting.refit(layer)
        if _is_ours(material) and not upgrading.is_old(material):
            displacing.follow_method(material)
            mapping.follow(material)


def _is_ours(material: bpy.types.Material) -> bool:
    return bool(
        not material.library and sets.active(material.matsmith) and find(material, "placement")
    )


def _images(material: bpy.types.Material) -> list[bpy.types.Image]:
    return [image for layer in layers_of(material) for image in wiring.all_images(layer)]


def _measure(objects: list[bpy.types.Object]) -> None:
    if not objects:
        return
    placed = {material for material in bpy.data.materials if find(material, "placement")}
    worn = {obj: found for obj in objects if (found := surface.worn_by(obj) & placed)}
    for obj, materials in worn.items():
        for material in materials if UV_LENGTHS not in obj else ():
            upgrading.upgrade(material)  # Putting it on a new object is an edit.
    old = set(filter(upgrading.is_old, placed))
    objects = [obj for obj, materials in worn.items() if materials - old or UV_LENGTHS not in obj]
    if list(filter(displacing.follow_names, objects)):
        bpy.context.view_layer.update()
    surface.remember(objects)
    for material in filter(_is_ours, {each for obj in objects for each in worn[obj]} - old):
        with suppress(InputError):
            mapping.suit(material, surface.wearers(material))


def _has_other_slots(obj: bpy.types.Object) -> bool:
    now = [slot.material.session_uid for slot in obj.material_slots if slot.material]
    before, _slots[obj.session_uid] = _slots.get(obj.session_uid), now
    return now != before and (before is not None or surface.KINDS not in obj)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _after_load(*_: object) -> None:
    _slots.clear()
    for image in bpy.data.images:  # Linked ones too: Blender reads them again with each file.
        images.restore_colour_space(image)
    for settings in migration.all_settings():
        migration.migrate(settings)
    for material in bpy.data.materials:
        if not material.library:
            look_over(material)
    images.separate_files()


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _before_render(*_: object) -> None:
    """Nothing tells of pixels that a script writes. In a window this runs on another thread."""
    for material in bpy.data.materials if bpy.app.background else ():
        if not material.library and any(image.is_dirty for image in _images(material)):
            look_over(material, repainted=True)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _notice(_: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if bpy.context.mode == "PAINT_TEXTURE":  # A stroke in the viewport does not name its image.
        _changed.update(image.session_uid for image in bpy.data.images if image.is_dirty)
    for update in depsgraph.updates:
        block = update.id.original
        if isinstance(block, bpy.types.Object):
            if update.is_updated_geometry or (
                update.is_updated_shading and _has_other_slots(block)
            ):
                _changed.add(block.session_uid)
        elif isinstance(block, bpy.types.Image):
            shown.forget(block)
            _changed.add(block.session_uid)
        elif isinstance(block, bpy.types.Material) and _is_ours(block):
            for layer in layers_of(block):
                wiring.match_reads(layer)
            _changed.add(block.session_uid)
    _schedule()


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _after_undo(*_: object) -> None:
    """A refit is no step of its own, so undo can take it back and leave the paint."""
    _changed.update(image.session_uid for image in bpy.data.images if image.is_dirty)
    _changed.update(material.session_uid for material in bpy.data.materials)
    _schedule()


def _schedule() -> None:
    if not _changed:
        return
    if bpy.app.background:  # No timer will fire, and no tool is running.
        catch_up()
    elif not bpy.app.timers.is_registered(catch_up):
        bpy.app.timers.register(catch_up, first_interval=SETTLE_SECONDS)


HANDLERS = {
    **dict.fromkeys(versions.AFTER_READING, _after_load),
    "undo_post": _after_undo,
    "redo_post": _after_undo,
    "render_init": _before_render,
    "depsgraph_update_post": _notice,
}


def stop() -> None:
    if bpy.app.timers.is_registered(catch_up):
        bpy.app.timers.unregister(catch_up)
