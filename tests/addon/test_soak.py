"""500 random actions while jobs come and go."""

import gc
import json
import os
import random
import time

import bpy
import psutil

WEIGHTS = {
    "generate": 22,
    "cancel": 5,
    "undo": 12,
    "redo": 8,
    "rename": 10,
    "duplicate": 8,
    "delete": 6,
    "save": 3,
    "open": 2,
    "kill": 0.4,
    "wait": 20,
}
ACTIONS, SEED = 500, int(os.environ.get("MATSMITH_SOAK_SEED", "1"))


def prompts(material):
    return [json.loads(v.draft.record)["recipe"]["prompt"] for v in material.matsmith.variants]


class Soak:
    """Each material carries a tag that copies and undo keep, and each prompt names its tag."""

    def __init__(self, addon, click, file):
        self.addon, self.click, self.file = addon, click, str(file)
        self.queue, self.rng = addon.jobs.queue.queue, random.Random(SEED)
        self.jobs, self.applied, self.dropped, self.tags = [], set(), set(), 0

    def pick(self):
        if len(bpy.data.objects) < 3:
            bpy.ops.mesh.primitive_plane_add()
            bpy.context.object.data.materials.append(material := bpy.data.materials.new("New"))
            material["tag"] = self.tags = self.tags + 1
            bpy.ops.ed.undo_push()
        bpy.context.view_layer.objects.active = obj = self.rng.choice(list(bpy.data.objects))
        return obj

    def generate(self):
        material = self.pick().active_material
        if not bpy.ops.matsmith.generate.poll():
            return
        prompt, uid = f"sand {material['tag']} {len(self.jobs)}", material.session_uid
        job = self.click(prompt, count=self.rng.choice([1, 1, 2]))
        job.message.body["recipe"]["size"] = (64, 64)
        bpy.ops.ed.undo_push()
        apply_result = job.apply_result

        def checked(reply):
            before = {each.session_uid: prompts(each) for each in bpy.data.materials}
            apply_result(reply)
            changed = [m for m in bpy.data.materials if prompts(m) != before[m.session_uid]]
            assert [(m.session_uid, prompts(m)[-1]) for m in changed] == [(uid, prompt)]
            self.applied.add(job)

        job.apply_result = checked
        self.jobs.append(job)

    def cancel(self):
        if waiting := list(self.queue.jobs.values()):
            self.dropped.add(job := self.rng.choice(waiting))
            bpy.ops.matsmith.cancel(job=job.number)

    def undo(self):
        if bpy.ops.ed.undo.poll():
            bpy.ops.ed.undo()

    def redo(self):
        if bpy.ops.ed.redo.poll():
            bpy.ops.ed.redo()

    def rename(self):
        obj = self.pick()
        obj.active_material.name = obj.name = self.rng.choice(["Wall", "Floor", "../é"])
        bpy.ops.ed.undo_push()

    def duplicate(self):
        obj = self.pick().copy()
        obj.data = obj.data.copy()
        obj.data.materials[0] = obj.active_material.copy()
        bpy.context.scene.collection.objects.link(obj)
        bpy.ops.ed.undo_push()

    def delete(self):
        obj = self.pick()
        bpy.data.batch_remove([obj, obj.data, obj.active_material])
        bpy.ops.ed.undo_push()

    def save(self):
        bpy.ops.wm.save_as_mainfile(filepath=self.file)
        self.saved = {each.name: prompts(each) for each in bpy.data.materials}

    def open(self):
        self.dropped.update(self.queue.jobs.values())
        bpy.ops.wm.open_mainfile(filepath=self.file)
        assert {each.name: prompts(each) for each in bpy.data.materials} == self.saved
        bpy.ops.ed.undo_push()

    def kill(self):
        if self.queue.client:
            self.queue.client.process.kill()

    def wait(self):
        """Until the running job has ended, which takes in a new worker's start."""
        job = self.queue.running
        while job and self.queue.running is job:
            self.addon.jobs.timing.poll()
            time.sleep(0.005)

    def memory(self):
        """With the undo history emptied."""
        self.save()
        self.open()
        gc.collect()
        return psutil.Process().memory_info().rss


def test_no_result_is_misplaced_or_lost(addon, plane, click, run_timer, tmp_path):
    bpy.data.objects.remove(plane)
    soak, sizes = Soak(addon, click, tmp_path / "soak.blend"), []
    soak.memory()
    actions = soak.rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=ACTIONS)
    assert set(actions) == WEIGHTS.keys()
    for number, action in enumerate(actions, start=1):
        getattr(soak, action)()
        addon.jobs.timing.poll()
        if number in (ACTIONS // 5, ACTIONS):
            run_timer()
            sizes.append(soak.memory())
    for material in bpy.data.materials:
        assert {prompt.split()[1] for prompt in prompts(material)} <= {str(material["tag"])}
        assert all(variant.draft.height.packed_file for variant in material.matsmith.variants)
    for job in set(soak.jobs) - soak.applied - soak.dropped:
        assert "deleted" in job.error or "worker stopped" in job.error
    growth = (sizes[1] - sizes[0]) / 1e6
    print(f"{len(soak.jobs)} jobs, {len(soak.applied)} applied, memory grew {growth:.0f} MB")
    assert len(soak.applied) > len(soak.jobs) / 3
    assert growth < 40
    children = psutil.Process().children(recursive=True)
    running = [child.pid for child in children if child.status() != psutil.STATUS_ZOMBIE]
    assert set(running) <= {soak.queue.client and soak.queue.client.process.pid}
