"""The button's path: a job in the background while the artist goes on."""

import fcntl
import itertools
import os
import shlex
import signal
import sys
import tracemalloc
from types import SimpleNamespace

import bpy
import pytest

from tests.support import hub, scenes
from tests.support.scenes import generate, look_down, node, render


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
    assert node(material, "basecolor").image.name == "red_brick_wall_0_basecolor"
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
    bpy.ops.mesh.primitive_cube_add()
    click("sand", quality="draft")
    run_timer(until=lambda: queue.running is job)
    queue.client.process.kill()
    run_timer()
    assert "worker stopped" in queue.notice_for(job.target).text
    assert [material.name for material in bpy.data.materials] == ["sand"]


def test_a_worker_that_ignores_a_cancel_is_gone_within_two_seconds(plane, click, run_timer, queue):
    job = click(quality="full")
    run_timer(until=lambda: job.progress.done > 0)
    process, notices = queue.client.process, list(queue.notices)
    process.send_signal(signal.SIGSTOP)
    bpy.ops.matsmith.cancel()
    assert not queue.jobs and queue.running
    queue._cancelled_at -= 2
    queue.step()
    assert process.wait(10) == -signal.SIGKILL
    assert queue.notices == notices and not any(notice.is_error for notice in notices)


@pytest.mark.parametrize("reason", ["render", "idle"])
def test_the_worker_gives_its_memory_back(addon, plane, queue, monkeypatch, tmp_path, reason):
    monkeypatch.setenv("MATSMITH_WORKER", os.environ["MATSMITH_WORKER"] + " --device auto")
    job = addon.jobs.timing.submit(addon.jobs.queue.Job(addon.jobs.client.Message("unknown")))
    with pytest.raises(addon.jobs.client.MatsmithError, match="does not know"):
        queue.wait(job)
    process = queue.client.process
    assert addon.jobs.timing.poll() and process.poll() is None
    if reason == "render":
        look_down()
        bpy.app.handlers.render_init.append(addon.jobs.timing._make_room)
        render(tmp_path / "a.exr")
        bpy.app.handlers.render_init.remove(addon.jobs.timing._make_room)
    else:
        queue.last_used -= 5 * 60
        addon.jobs.timing.poll()
    process.wait(10)
    addon.jobs.timing.poll()
    assert queue.client is None


def test_disabling_the_addon_in_mid_job_ends_the_worker(addon, plane, click, run_timer, queue):
    job = click(quality="full")
    run_timer(until=lambda: queue.running is job)
    process = queue.client.process
    bpy.app.handlers.render_init.append(addon.jobs.timing._make_room)
    addon.unregister()
    process.wait(10)
    addon.register()
    bpy.app.handlers.render_init.remove(addon.jobs.timing._make_room)
    assert not (queue.jobs or bpy.data.materials)


def test_a_model_that_a_file_names_is_not_fetched_unasked(plane, monkeypatch, tmp_path):
    with hub.serve(tmp_path) as stand_in:
        worker = (
            f"env HF_ENDPOINT={stand_in.url} HF_HOME={tmp_path} {os.environ['MATSMITH_WORKER']}"
        )
        monkeypatch.setenv("MATSMITH_WORKER", worker)
        settings = bpy.context.scene.matsmith
        settings.prompt, settings.model, settings.custom_model = "slate", "custom", "their/model"
        with scenes.online():
            with pytest.raises(RuntimeError, match="have not asked for it"):
                bpy.ops.matsmith.generate()
            assert not stand_in.requests
            with pytest.raises(RuntimeError, match="has no scheduler"):
                bpy.ops.matsmith.generate(model="their/model")
        assert stand_in.requests


def test_a_worker_at_the_far_end_of_a_command_in_the_preferences(
    addon, plane, monkeypatch, tmp_path
):
    """As ssh does, this shares no folder or variable with Blender and only relays bytes."""
    worker = os.environ["MATSMITH_WORKER"]
    relay = f"cd / && cat | env -i HOME={tmp_path} {worker} | cat"
    monkeypatch.delenv("MATSMITH_WORKER")
    preferences = addon.preferences.current()
    preferences.worker = shlex.join(["sh", "-c", relay])
    try:
        assert node(generate(), "height").image.packed_file
    finally:
        preferences.worker = ""


ECHO = """
import sys
sys.path.insert(0, "backend")
from matsmith.contract.serving import serve
class Echo:
    def serve(self, request, report):
        yield request
serve(Echo())
"""


def test_120_mb_pass_each_way_through_4_kb_pipes_in_short_turns(addon, tmp_path, monkeypatch):
    """On a clock that takes 0.1 ms for each look at it, so that a busy machine changes nothing."""
    ticks = itertools.count()
    clock = SimpleNamespace(monotonic=lambda: next(ticks) / 10_000)
    monkeypatch.setattr(addon.jobs.client, "time", clock)
    launch = addon.jobs.client.Launch((sys.executable, "-c", ECHO))
    client = addon.jobs.client.Client(launch, tmp_path / "log")
    for pipe in (client.process.stdin, client.process.stdout):
        assert fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096) == 4096
    data, messages, seconds, allocated = os.urandom(120 * 10**6), [], [], []
    tracemalloc.start()
    client.send(addon.jobs.client.Message("result", 1, {}, {"maps": data}))
    while len(messages) < 3:
        tracemalloc.reset_peak()
        start, held = clock.monotonic(), tracemalloc.get_traced_memory()[0]
        messages += client.poll()
        seconds.append(clock.monotonic() - start)
        allocated.append(tracemalloc.get_traced_memory()[1] - held)
    tracemalloc.stop()
    client.close()
    assert messages[1].attachments["maps"] == data
    # A turn stays on the pipe for a good part of a frame, and for no more than two.
    assert 0.01 < max(seconds) < 2 / 60
    # No turn copies the whole. The receiving buffer grows by an eighth at a time.
    assert max(allocated) < len(data) / 6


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
        ("", "not set up"),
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


def test_the_preferred_precision_reaches_the_worker(plane):
    preferences = bpy.context.preferences.addons["bl_ext.user_default.matsmith"].preferences
    preferences.precision = "bf16"
    try:
        generate("sand")
        queue = sys.modules["bl_ext.user_default.matsmith.jobs.queue"].queue
        assert queue.diagnosis.precision == "bf16"
    finally:
        preferences.precision = "auto"
