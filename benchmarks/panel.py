"""What the artist waits for: `blender --python benchmarks/panel.py`, with the add-on installed.

It runs in a window, on the starter. With no worker command it also times Set Up.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bpy

addon = sys.modules["bl_ext.user_default.matsmith"]
timing, queue = addon.jobs.timing, addon.jobs.queue.queue
ops = bpy.ops.matsmith


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        work()
    return time.perf_counter() - start


def job(name: str, click: Callable[[], object]) -> Iterator[float]:
    """Its whole time, the part beyond the engine's, and the longest hold on the main thread."""
    start, engine, take = time.perf_counter(), [0.0], queue._take

    def listen(job: Any, message: Any) -> None:
        engine[0] += message.body.get("engine_seconds", 0)
        take(job, message)

    queue._take, holds = listen, [timed(click)]
    bpy.app.timers.unregister(timing.poll)
    while queue.jobs:
        delay: list[float] = []
        holds.append(timed(lambda: delay.append(timing.poll() or 0)))  # noqa: B023
        if queue.jobs:
            yield delay[0]
    del queue._take
    whole = time.perf_counter() - start
    beyond = f", {whole - engine[0]:.3f} s beyond the engine" if engine[0] else ""
    errors = [notice.text for notice in queue.notices if notice.is_error]
    print(f"{name}: {whole:.2f} s{beyond}, longest hold {max(holds) * 1000:.0f} ms", *errors)
    yield 0.5


def directing(settings: Any) -> Iterator[float]:
    generate = partial(ops.generate, "INVOKE_DEFAULT", prompt="red bricks")
    yield from job("Plain draft", generate)
    yield from job("Mix", partial(generate, mix="gravel"))
    yield from job("Pattern", partial(generate, pattern="herringbone"))
    mask = bpy.data.images.new("Region", 4, 4)
    mask.pixels[20:28] = [1.0] * 8
    for name, prompt in (("the same", ""), ("another", "green moss")):
        redraw = partial(ops.redraw, "INVOKE_DEFAULT", mask=mask.name, prompt=prompt)
        yield from job(f"Redraw as {name} material", redraw)
    tint = timed(partial(setattr, settings, "use_face_colour", True))
    drag = timed(partial(setattr, settings, "face_colour", (0.03, 0.08, 0.16)))
    print(f"Color by part: {tint * 1000:.0f} ms, then {drag * 1000:.0f} ms for each change")
    settings.use_face_colour = False


def exchanging(folder: str) -> Iterator[float]:
    """A 2K set goes out in a scene and as maps, and comes back in."""
    yield from job("2048 bake", partial(ops.bake, "INVOKE_DEFAULT", size=2048))
    for ending in ("glb", "fbx"):
        export = partial(ops.export_scene, "INVOKE_DEFAULT", filepath=f"{folder}/cube.{ending}")
        yield from job(f"Export Scene, {ending}", export)
    yield from job("2048 export", partial(ops.export, "INVOKE_DEFAULT", folder=f"{folder}/set"))
    (maps,) = Path(folder, "set").iterdir()
    yield from job("Import Set, 2K", partial(ops.import_set, "INVOKE_DEFAULT", path=str(maps)))


def measure() -> Iterator[float]:
    screen = bpy.context.window_manager.windows[0].screen
    editor = next(area for area in screen.areas if area.type == "VIEW_3D")
    editor.ui_type = "ShaderNodeTree"
    yield 0.5
    editor.spaces.active.show_region_ui = True
    yield 1.5
    sidebar = next(region for region in editor.regions if region.type == "UI")
    sidebar.active_panel_category = "Matsmith"
    material = bpy.data.materials["Material"]
    settings = material.matsmith
    settings.model, settings.prompt, settings.count = "starter", "gravel", 1
    yield 1.0
    if addon.jobs.launching.needs_set_up():
        yield from job("Set Up", addon.jobs.installation.set_up)

    def draft_at_512() -> None:
        ops.generate("INVOKE_DEFAULT")
        # The published model's size. The starter draws it at 256 and enlarges it.
        next(iter(queue.jobs.values())).message.body["recipe"] |= {"size": (512, 512), "detail": 0}

    yield from job("First draft", lambda: ops.generate("INVOKE_DEFAULT"))
    for _ in range(3):
        yield from job("512 draft", draft_at_512)
    yield from directing(settings)
    photo = bpy.data.images.new("Photo", 4000, 3000)
    photo.generated_type, photo.file_format = "COLOR_GRID", "JPEG"
    photo.save(filepath=(file := f"{bpy.app.tempdir}/photo.jpg"))
    yield from job("Open Photo, 12 MP", partial(ops.open_photo, "INVOKE_DEFAULT", path=file))
    yield from job("Match, 12 MP", partial(ops.generate, "INVOKE_DEFAULT", photo_mode="match"))
    timed(ops.close_photo)
    settings.use_colour, settings.colour, settings.normal_strength = True, (0.5, 0.4, 0.3), 1.5
    with tempfile.TemporaryDirectory() as folder:
        yield from exchanging(folder)
        timed(partial(ops.pick, variant=settings.variants[0].name))
        for size in (4096, 8192):
            yield from job(
                f"{size} bake, Detail 0", partial(ops.bake, "INVOKE_DEFAULT", size=size, detail=0)
            )
            yield from job(
                f"{size} export",
                lambda: ops.export("INVOKE_DEFAULT", folder=folder, overwrite=True),
            )
    timed(ops.discard)

    def redraw() -> None:
        with bpy.context.temp_override(area=editor, region=sidebar):
            bpy.ops.wm.redraw_timer(type="DRAW", iterations=1)

    for count in (1, 200):
        for _ in range(count - 1):
            obj = bpy.data.objects["Cube"].copy()
            obj.data = obj.data.copy()
            obj.data.materials[0] = material.copy()
            bpy.context.scene.collection.objects.link(obj)
        yield 1.0
        picks = [timed(lambda: ops.pick(variant=v.name)) for v in settings.variants]  # noqa: B023
        draws = [timed(redraw) for _ in range(9)]
        figures = (statistics.median(each) * 1000 for each in (picks, draws))
        print("{} materials: switching {:.1f} ms, a redraw {:.1f} ms".format(count, *figures))
    addon.unregister()
    print(f"Registering: {timed(addon.register) * 1000:.0f} ms", flush=True)
    bpy.ops.wm.quit_blender()
    yield 1.0


bpy.context.preferences.view.use_save_prompt = False
bpy.context.scene.render.engine = "CYCLES"
bpy.app.timers.register(measure().__next__, first_interval=2.0)
