"""Runs inside a windowed Blender: opens the panel, and reports what it sees to a file."""

import json
import sys
from pathlib import Path

import bpy

report = Path(sys.argv[sys.argv.index("--") + 1])
bpy.context.preferences.view.show_splash = False
# Software OpenGL takes minutes to compile EEVEE's shaders for the material's icon.
bpy.context.scene.render.engine = "CYCLES"


def watch():
    screen = bpy.context.window_manager.windows[0].screen
    editor = max(screen.areas, key=lambda area: area.width * area.height)
    editor.ui_type = "ShaderNodeTree"
    yield 0.5
    editor.spaces.active.show_region_ui = True
    next(a for a in screen.areas if a.type == "PROPERTIES").spaces.active.context = "MATERIAL"
    settings = bpy.data.materials["Material"].matsmith
    settings.model, settings.bake_size, settings.count = "starter", "1024", 2
    yield 1.5
    sidebar = next(region for region in editor.regions if region.type == "UI")
    sidebar.active_panel_category = "Matsmith"
    editor.tag_redraw()
    yield 1.0
    while True:
        material = bpy.data.materials["Material"]
        jobs = sys.modules["bl_ext.user_default.matsmith.jobs.queue"].queue.jobs
        state = {
            "sidebar": [sidebar.x, sidebar.y + sidebar.height],
            "prompt": material.matsmith.prompt,
            "jobs": [job.kind for job in jobs.values()],
            "variants": len(material.matsmith.variants),
            "images": [n.image.name for n in material.node_tree.nodes if n.type == "TEX_IMAGE"],
        }
        report.with_suffix(".part").write_text(json.dumps(state))
        report.with_suffix(".part").replace(report)
        yield 0.05


bpy.app.timers.register(watch().__next__, first_interval=1.0)
