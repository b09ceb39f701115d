"""A script: a Blender with a fresh profile installs the zip, and runs the steps given to it."""

import sys

import bpy

from buildlib import demo
from tests.support.scenes import generate, node

archive, *steps = sys.argv[1:]
addon = demo.install(archive)
queue, take = addon.jobs.queue.queue, addon.jobs.queue.Queue._take


def tell(self, job, message):
    take(self, job, message)
    print(f"stage: {job.progress.stage}", flush=True)


addon.jobs.queue.Queue._take = tell
try:
    for step in steps:
        if step == "online":
            bpy.context.preferences.system.use_online_access = True
        elif step == "generate":
            print("material:", tuple(node(generate(), "height").image.size), flush=True)
        elif step == "set_up":
            bpy.ops.matsmith.set_up(model="starter")
        elif step == "linger":
            print("worker:", queue.client.process.pid, flush=True)
            bpy.ops.matsmith.generate(quality="full", variants=8)
        else:
            getattr(bpy.ops.matsmith, step)()
    print("device:", addon.ui.widgets.diagnosis())
finally:
    bpy.ops.preferences.addon_disable(module=demo.ADDON)
