"""The second Blender's whole job: from the snapshot to the exported files."""

import json
import os
import sys
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import bpy
import numpy as np

from matsmith.contract.errors import InputError, one_line
from matsmith.contract.progress import Listener, Progress

from . import freezing, transforms, writers
from .dressing import dress
from .order import ORDER, OUTCOME, PROGRESS, SNAPSHOT, Order
from .plain import Wardrobe
from .remarks import Remarks


def convert(order: Order, report: Listener) -> list[str]:
    remarks, selected = Remarks(), _open(order)
    report(Progress("Applying modifiers"))
    objects, pieces = freezing.freeze(selected, remarks)
    if not objects:
        raise InputError("Nothing that is selected can be exported. Convert it to a mesh first.")
    residuals = transforms.residuals([piece.obj for piece in pieces if not piece.is_crowd])
    dress(pieces, residuals, order.density, Wardrobe(order), remarks, report)
    transforms.remove(residuals)
    objects += transforms.to_metres()
    report(Progress(f"Writing {order.name}"))
    writers.write(order, objects, remarks)
    return remarks.lines()


def _open(order: Order) -> list[bpy.types.Object]:
    """As a start-up file, so that it has no path for an exporter to write, and runs no script."""
    bpy.ops.wm.read_homefile(filepath=str(order.path(SNAPSHOT)), load_ui=False)
    for other in [each for each in bpy.data.scenes if each.name_full != order.scene]:
        bpy.data.scenes.remove(other)
    layers = bpy.context.scene.view_layers
    for other in [each for each in layers if each.name != order.view_layer]:
        layers.remove(other)
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    images, objects = (
        {block.name_full: block for block in blocks}
        for blocks in (bpy.data.images, bpy.data.objects)
    )
    if bpy.data.libraries:
        bpy.ops.object.make_local(type="ALL")
    for number, name in enumerate(order.painted):
        if image := images.get(name):
            values = np.load(order.path(f"{number}.npy"))
            image.scale(*values.shape[1::-1])
            image.pixels.foreach_set(values[..., : image.channels].ravel())
            image.pack()
    return [objects[name] for name in order.objects]


def main(folder: str) -> NoReturn:
    order = Order(**json.loads(Path(folder, ORDER).read_bytes()))
    outcome: dict[str, Any]

    def report(progress: Progress) -> None:
        with order.path(PROGRESS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(progress)) + "\n")

    try:
        outcome = {"remarks": convert(order, report)}
    except Exception as error:
        traceback.print_exc()
        last = [line for line in str(error).splitlines() if not line.startswith("Location")][-1:]
        outcome = {"error": one_line(error) or f"The export failed. {''.join(last)[:300]}"}
    order.path(OUTCOME).write_text(json.dumps(outcome), "utf-8")
    sys.stderr.flush()
    os._exit(0)  # There is nothing to keep, and bpy 4.2 crashes as it tidies up after glTF.
