"""The button's path: a job in the background while the artist goes on."""

import shlex
import sys

import bpy
import pytest

from tests.support.scenes import generate, node


@pytest.fixture
def queue(addon):
    return addon.jobs.queue.queue


def test_the_result_finds_its_material_after_renaming_undo_and_reselection(plane, click, run_timer):
    plane.data.materials.append(bpy.data.materials.new("Mine"))
    click()
    assert not bpy.data.images
    assert not bpy.ops.matsmith.generate.poll()
    bpy.data.materials["Mine"].name = "Renamed"
    bpy.data.materials["Renamed"].matsmith.prompt = "the next ide"
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.ed.undo_push()
    bpy.data.materials["Renamed"].copy()
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    run_timer()
    material = bpy.data.materials["Renamed"]
    assert node(material, "basecolor").image.name == "red_brick_wall_basecolor"
    assert material.matsmith.prompt == "the next ide"
    assert not bpy.data.objects["Cube"].material_slots


def test_jobs_for_two_objects_queue(plane, click, run_timer):
    click("sand")
    bpy.ops.mesh.primitive_cube_add()
    click("grass")
    run_timer()
    assert [o.active_material.name for o in (plane, bpy.context.object)] == ["sand", "grass"]


def test_cancel_frees_the_panel_at_once_and_changes_nothing(plane, click, run_timer, queue):
    job = click(quality="full")
    run_timer(until=lambda: job.progress.done > 0)
    assert bpy.ops.matsmith.cancel() == {"FINISHED"}
    assert not queue.jobs
    assert not bpy.data.materials
    generate("sand", quality="draft")
    assert [material.name for material in bpy.data.materials] == ["sand"]


def test_a_slot_filled_meanwhile_keeps_its_material(plane, click, run_timer):
    click()
    plane.data.materials.append(bpy.data.materials.new("Mine"))
    run_timer()
    assert [slot.name for slot in plane.material_slots] == ["Mine", "red brick wall"]


def test_a_result_waits_for_object_mode(plane, click, run_timer):
    job = click()
    bpy.ops.object.mode_set(mode="EDIT")
    run_timer(until=lambda: "Object Mode" in job.progress.stage)
    assert not bpy.data.images
    bpy.ops.object.mode_set(mode="OBJECT")
    run_timer()
    assert plane.active_material.name == "red brick wall"


def test_a_deleted_object_or_a_new_file_gets_nothing(plane, click, run_timer, queue):
    job = click()
    bpy.data.objects.remove(plane)
    run_timer()
    assert "deleted" in job.error
    assert not (bpy.data.materials or bpy.data.images)
    bpy.ops.mesh.primitive_cube_add()
    click()
    bpy.ops.wm.read_homefile(use_empty=True)
    assert not queue.jobs


def test_a_killed_worker_is_reported_and_replaced(plane, click, run_timer, queue):
    job = click(quality="full")
    queue.client.process.kill()
    run_timer()
    assert "worker stopped" in queue.errors[job.target]
    assert generate(quality="draft").name == "red brick wall"
    assert not queue.errors


def python(code):
    return shlex.join([sys.executable, "-c", code])


OLD_WORKER = """
import sys
head = b'{"kind": "hello", "job": 0, "body": {"protocol": 0, "version": "0.0"}, "sizes": {}}'
sys.stdout.buffer.write(b"MSMH" + len(head).to_bytes(4, "big") + head)
"""


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "No worker is set"),
        ("/no/such/worker", "cannot be started"),
        (python("raise SystemExit('no torch')"), "no torch"),
        (python("print('Welcome!')"), "not a Matsmith worker"),
        (python(OLD_WORKER), "same version"),
    ],
    ids=["unset", "absent", "crashing", "foreign", "old"],
)
def test_a_bad_worker_command_names_the_cause(plane, monkeypatch, command, cause):
    monkeypatch.setenv("MATSMITH_WORKER", command)
    with pytest.raises(RuntimeError, match=cause):
        generate()
