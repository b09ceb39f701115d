"""A seeded random day of edits. None is lost, and every export is what the material shows."""

import os
import random

import bpy
import numpy as np

from tests.support.scenes import active, exported, node, paint, pixels, press, shown

ops = bpy.ops.matsmith
WEIGHTS = {
    "paint": 6,
    "swap": 2,
    "pick": 3,
    "bake": 4,
    "vary": 1,
    "discard": 1,
    "undo": 3,
    "save": 2,
    "reopen": 1,
}
ACTIONS, SEED = 90, int(os.environ.get("MATSMITH_SOAK_SEED", "1"))
ROLES = ("basecolor", "roughness", "height")


def material():
    return bpy.context.object.active_material


class Day:
    """It knows the pixels of each image that it has edited, by name."""

    def __init__(self, run_timer, folder):
        self.run_timer, self.folder = run_timer, folder
        self.rng, self.edits, self.strokes, self.undoable = random.Random(SEED), {}, 0, 0

    def step(self, work):
        """An action that makes one step of undo, and touches no pixel."""
        work()
        self.undoable += 1

    def edit(self, image):
        x, y = (self.rng.randrange(side - 8) for side in image.size)
        paint(image, self.rng.randrange(256) / 255, slice(y, y + 8), slice(x, x + 8))
        self.edits[image.name], self.strokes = pixels(image), self.strokes + 1
        # In a window the stroke is a step too, which undo would take back before any earlier one.
        self.undoable = 0
        bpy.ops.ed.undo_push()

    def paint(self):
        self.edit(shown(material(), self.rng.choice(ROLES)))

    def swap(self):
        """Only over one of ours. To drop their own image from its node is the artist's doing."""
        role = self.rng.choice(ROLES)
        if not shown(material(), role).name.startswith("Mine"):
            side, data = shown(material(), role).size[0], role != "basecolor"
            image = bpy.data.images.new(f"Mine {self.strokes}", side, side, is_data=data)
            node(material(), role).image = image
            self.edit(image)

    def pick(self):
        variant = self.rng.choice(material().matsmith.variants)
        maps = self.rng.choice(["draft", "bake"] if variant.bake.record else ["draft"])
        self.step(lambda: (ops.show(variant=variant.name, maps=maps), bpy.ops.ed.undo_push()))

    def bake(self):
        before = pixels(shown(material(), "basecolor"))
        self.step(lambda: ops.bake(size=self.rng.choice([128, 192]), detail=0))
        after = pixels(shown(material(), "basecolor"))
        np.testing.assert_allclose(coarse(after), coarse(before), atol=0.04)

    def vary(self):
        before = pixels(shown(material(), "basecolor"))
        job = press("vary", variants=1)
        job.message.body["recipe"]["size"] = (64, 64)
        self.step(self.run_timer)
        parent = pixels(active(material()).parent.basecolor)
        np.testing.assert_allclose(coarse(parent), coarse(before), atol=0.04)

    def discard(self):
        variants = material().matsmith.variants
        if len(variants) > 1:
            variant = self.rng.choice(variants)
            held = {getattr(each, role) for each in (variant.draft, variant.bake) for role in ROLES}
            names = {image.name for image in held if image}
            ops.discard(variant=variant.name)
            for name in names & self.edits.keys():
                if name not in bpy.data.images or not bpy.data.user_map()[bpy.data.images[name]]:
                    del self.edits[name]
            self.undoable = 0
            bpy.ops.ed.undo_push()

    def undo(self):
        if self.undoable:
            self.undoable -= 1
            bpy.ops.ed.undo()

    def save(self):
        bpy.ops.wm.save_as_mainfile(filepath=str(self.folder / "day.blend"))

    def reopen(self):
        self.save()
        bpy.ops.wm.open_mainfile(filepath=str(self.folder / "day.blend"))
        self.undoable = 0
        bpy.ops.ed.undo_push()

    def check(self):
        for name, values in self.edits.items():
            np.testing.assert_allclose(pixels(bpy.data.images[name]), values, atol=1e-6)
        ops.export(preset="materialx", folder=str(self.folder / "export"), overwrite=True)
        for role in ROLES:
            seen, file = pixels(shown(material(), role)), exported(self.folder / "export", role)
            seen = seen if role == "basecolor" else seen[..., 0]
            if seen.shape == file.shape:
                np.testing.assert_allclose(file, seen, atol=0.6 / 255)
            else:  # Another map is larger, and this one has been enlarged to match.
                np.testing.assert_allclose(coarse(file), coarse(seen), atol=0.02)


def coarse(values):
    side = len(values) // 8
    return values.reshape(8, side, 8, side, -1).mean(axis=(1, 3))


def test_no_edit_is_lost_and_every_export_is_what_is_shown(
    addon, plane, click, run_timer, tmp_path, monkeypatch
):
    monkeypatch.setattr(addon.material.variants, "HISTORY", 1)
    click().message.body["recipe"]["size"] = (64, 64)
    run_timer()
    day = Day(run_timer, tmp_path)
    actions = day.rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=ACTIONS)
    assert set(actions) == WEIGHTS.keys()
    for action in actions:
        print(action, end=" ")
        getattr(day, action)()
        day.check()
    assert len(day.edits) > 5
