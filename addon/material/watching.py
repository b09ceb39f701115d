"""Keeps a material right as the artist paints it, swaps its images, or scales its objects."""

from contextlib import suppress

import bpy

from matsmith.contract.errors import InputError

from .. import versions
from . import adjusting, images, migration, moments, sets, shown, surface, wiring

SETTLE_SECONDS = 0.3

# By `session_uid`: objects to measure, materials to look over, and images that have new pixels.
_changed: set[int] = set()


def catch_up() -> float | None:
    """Waits for Object Mode, so that a colour is never refitted under the brush."""
    if moments.obstacle():
        return SETTLE_SECONDS
    changed = set(_changed)
    _changed.clear()
    for obj in bpy.data.objects:
        if obj.session_uid in changed and obj.mode != "EDIT" and surface.is_stale(obj):
            surface.remember(obj)
    painted = {image for image in bpy.data.images if image.session_uid in changed}
    for material in bpy.data.materials:
        if material.library or not sets.active(material):
            continue
        repainted = bool(painted and painted.intersection(wiring.all_images(material)))
        if repainted or material.session_uid in changed:
            look_over(material, repainted=repainted)
    return None


def look_over(material: bpy.types.Material, *, repainted: bool = False) -> None:
    """It may have come from another version of Matsmith, or from another colour config."""
    migration.migrate(material.matsmith)
    for image in wiring.all_images(material):
        images.restore_colour_space(image)
    if sets.active(material) and (repainted or adjusting.is_stale(material)):
        with suppress(InputError):  # A record from a newer Matsmith. The panel says so.
            adjusting.refit(material)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _after_load(*_: object) -> None:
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
        if not material.library and any(image.is_dirty for image in wiring.all_images(material)):
            look_over(material, repainted=True)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _notice(_: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if bpy.context.mode == "PAINT_TEXTURE":  # A stroke in the viewport does not name its image.
        _changed.update(image.session_uid for image in bpy.data.images if image.is_dirty)
    for update in depsgraph.updates:
        block = update.id.original
        if isinstance(block, bpy.types.Object) and surface.is_stale(block):
            _changed.add(block.session_uid)
        elif isinstance(block, bpy.types.Image):
            shown.forget(block)
            _changed.add(block.session_uid)
        elif isinstance(block, bpy.types.Material) and not block.library and sets.active(block):
            wiring.follow_method(block)
            wiring.match_sides(block)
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
