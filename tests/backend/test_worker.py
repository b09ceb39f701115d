import base64
import io
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from matsmith import Recipe
from matsmith.contract.messages import PROTOCOL, Message
from matsmith.contract.recipe import Role
from matsmith.contract.record import MAPS
from matsmith.contract.request import Request, Result
from tests.support.processes import worker

BRICK = Recipe("red brick wall", seed=3)
SLOW = Recipe("red brick wall", quality="full", steps=200)
# A library that prints, through Python and below it, in the middle of each job.
NOISY = """
import os, matsmith.maps.io.writing as w, matsmith.cli as c
encode = w.encode_maps
w.encode_maps = lambda m: (print("stray", flush=True), os.write(1, b"stray"), encode(m))[-1]
c.app(["worker"])
"""


@pytest.fixture(scope="module")
def link():
    with worker([sys.executable, "-c", NOISY]) as link:
        assert link.receive().body["protocol"] == PROTOCOL
        yield link


def test_a_job_reports_progress_and_gives_the_engines_maps(link, starter):
    link.request(1, BRICK, model="starter")
    *progress, material, done = link.finish()
    assert (material.kind, done.kind, done.job) == ("result", "done", 1)
    steps = [m.body["done"] for m in progress if m.body.get("stage") == "Generating"]
    assert sorted(set(steps)) == [0, 1, 2, 3, 4, 5]
    expected = starter.generate(BRICK)
    maps = Result.from_message(material).maps
    assert (maps.record, tuple(maps.files)) == (expected.record, (*MAPS, "thumbnail"))
    height = np.asarray(Image.open(io.BytesIO(maps.files["height"])))
    np.testing.assert_allclose(height / 65535, expected.height, atol=1e-5)


def test_the_first_step_gives_a_preview_of_the_result(link):
    link.request(8, Recipe("green grass"), model="starter")
    link.request(9, Recipe("blue brick"), model="starter")
    link.finish()
    *progress, result, _ = link.finish()
    (preview,) = [m.body for m in progress if m.body.get("preview")]
    small = np.frombuffer(base64.b64decode(preview["preview"]), np.uint8).reshape(64, 64, 3)
    final = np.asarray(Image.open(io.BytesIO(result.attachments["maps/basecolor"])))
    assert preview["done"] == 1
    np.testing.assert_allclose(small.mean(axis=(0, 1)), final.mean(axis=(0, 1)), atol=30)


def test_cancel_stops_a_running_job_and_a_waiting_one(link):
    link.request(2, SLOW, model="starter", variants=64)
    link.request(3, SLOW, model="starter", variants=64)
    link.request(4, BRICK, model="starter", variants=2)
    while link.receive().body.get("done", 0) < 1:
        pass
    link.send(Message("cancel", 3))
    link.send(Message("cancel", 2))
    ends = [link.finish() for _ in range(3)]
    assert [(m[-1].job, m[-1].kind) for m in ends] == [
        (2, "cancelled"),
        (3, "cancelled"),
        (4, "done"),
    ]
    assert [sum(m.kind == "result" for m in job) for job in ends] == [0, 0, 2]


def test_a_large_attachment_is_taken_in_while_a_job_runs(link):
    noise = np.random.default_rng(0).integers(0, 256, (1200, 1200, 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "PNG")
    link.request(5, SLOW, model="starter", variants=64)
    link.request(6, Recipe(inputs={Role.PHOTO: None}), file.getvalue(), model="starter")
    link.send(Message("cancel", 5))
    assert [link.finish()[-1].kind for _ in range(2)] == ["cancelled", "done"]


def test_the_inputs_in_a_result_replay_its_recipe(link):
    def make(recipe, inputs):
        link.send(Request(recipe, inputs).to_message("generate", location="starter"))
        return Result.from_message(link.finish()[-2])

    def jpeg(size):
        exif = Image.Exif()
        exif[0x013B] = "Its owner"
        Image.effect_noise(size, 60).convert("RGB").save(file := io.BytesIO(), "JPEG", exif=exif)
        return file.getvalue()

    parent = make(BRICK, {}).maps
    large = replace(parent.record, width=1500, height=1500)
    edited = replace(parent, record=large, files=parent.files | {"basecolor": jpeg((1500, 700))})
    inputs = {Role.PARENT: replace(edited, edited=("basecolor",)), Role.PHOTO: jpeg((90, 60))}
    child = make(replace(BRICK, operation="vary"), inputs)
    assert b"Its owner" not in child.inputs[Role.PHOTO]
    assert Image.open(io.BytesIO(child.inputs[Role.PARENT].files["height"])).size == (1024, 1024)
    assert make(child.maps.record.recipe, child.inputs) == child


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (Message("generate", 7, {"recipe": {"prompt": " "}}), "prompt is empty"),
        (
            Message("generate", 7, {"recipe": {"prompt": "a"}, "location": "nope"}),
            "no model 'nope'",
        ),
        (Message("generate", 7), "recipe"),
        (Message("dance", 7), "dance"),
    ],
)
def test_a_bad_request_gets_an_error_and_the_worker_lives(link, request_, cause):
    link.send(request_)
    assert cause in link.finish()[-1].body["message"]
    assert link.process.poll() is None


def test_the_worker_exits_in_mid_job_when_its_input_closes():
    with worker() as link:
        link.request(1, SLOW, model="starter", variants=64)
        while link.receive().body.get("done", 0) < 1:
            pass
        link.process.stdin.close()
        assert link.process.wait(timeout=20) == 0
