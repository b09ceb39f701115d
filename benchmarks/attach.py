"""How long a 4K bake holds Blender's main thread: `blender --python benchmarks/attach.py`.

Runs in a window, with the add-on installed and a worker set.
"""

import sys
import time
from collections.abc import Iterator

import bpy

jobs = sys.modules["bl_ext.user_default.matsmith.jobs.queue"]
poll = jobs.poll
turns: list[float] = []


def timed_poll() -> float | None:
    start = time.perf_counter()
    delay = poll()
    turns.append(time.perf_counter() - start)
    return delay


def redraw() -> float:
    start = time.perf_counter()
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        bpy.ops.wm.redraw_timer(type="DRAW_WIN_SWAP", iterations=1)
    return time.perf_counter() - start


def measure() -> Iterator[float]:
    window = bpy.context.window_manager.windows[0]
    view = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    view.spaces.active.shading.color_type = "TEXTURE"
    with bpy.context.temp_override(window=window):
        bpy.ops.matsmith.generate(prompt="gravel", model="starter")
    yield 1.0
    usual, start = redraw(), time.perf_counter()
    jobs.queue.rates["starter"] = 0  # No asking first, however slow the machine.
    with bpy.context.temp_override(window=window):
        bpy.ops.matsmith.bake("INVOKE_DEFAULT", size=4096)
    bpy.app.timers.unregister(poll)
    while (delay := timed_poll()) is not None:
        yield delay
    print(f"bake {time.perf_counter() - start:.1f} s, longest turn {max(turns):.3f} s")
    print(f"first redraw {redraw():.2f} s, a redraw before {usual:.2f} s", flush=True)
    bpy.ops.wm.quit_blender()
    yield 1.0


bpy.context.preferences.view.use_save_prompt = False
bpy.context.scene.render.engine = "CYCLES"
bpy.app.timers.register(measure().__next__, first_interval=2.0)
