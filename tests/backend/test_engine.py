import json
import shutil
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from matsmith import Engine, Recipe
from matsmith.contract.errors import CancelledError, InputError, ModelError
from matsmith.contract.record import MAPS
from matsmith.engine.devices import pick_device
from matsmith.engine.layers import mode
from matsmith.engine.operation import Plan
from matsmith.evaluation.seams import MAX_SEAM_RATIO, seam_ratio
from matsmith.maps.io.png import encode_png
from tests.support.oracle import psnr
from tests.support.shared import shared

SMALL = Recipe("slate roof", size=(64, 64))
VAE = "vae/diffusion_pytorch_model.safetensors"


@pytest.fixture(scope="module")
def engine(miniature):
    return Engine(miniature, "cpu", "fp32", decode="circular")


@pytest.fixture
def folder(miniature, tmp_path):
    copy = shutil.copytree(miniature, tmp_path / "model", copy_function=shutil.copyfile)
    for path in (copy, *copy.iterdir()):
        path.chmod(0o755)
    return copy


def rewrite(file, change):
    weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
    change(weights)
    save_file(weights, file)


@pytest.mark.parametrize("size", [(64, 64), (192, 64), (100, 250)])
def test_five_float_maps_of_the_size_asked_for(engine, size):
    material = engine.generate(replace(SMALL, size=size))
    for name in MAPS:
        values = getattr(material, name)
        assert values.shape == (size[1], size[0], 3)[: 3 if name in ("basecolor", "normal") else 2]
        assert values.dtype == np.float32
        assert 0 <= values.min() <= values.max() <= 1
    normals = material.normal * 2 - 1
    np.testing.assert_allclose(np.linalg.norm(normals, axis=2), 1, atol=1e-5)
    np.testing.assert_allclose(
        (normals[..., :2] / normals[..., 2:]).mean(axis=(0, 1)), 0, atol=1e-3
    )


@pytest.mark.parametrize("quality", ["draft", "full"])
def test_a_seed_means_the_same_alone_and_in_a_batch(engine, quality):
    batch = list(engine.variants(replace(SMALL, seed=7, quality=quality, steps=4), 5))
    assert [material.recipe.seed for material in batch] == [7, 8, 9, 10, 11]
    for material in (batch[1], batch[4]):
        assert psnr(engine.generate(material.recipe).channels(), material.channels()) > 80
    together = engine.drafter.channels(batch[0].recipe, [7, 8, 9], Plan(SMALL.prompt))
    for channels, material in zip(together, batch, strict=False):
        assert psnr(channels[..., :3], material.basecolor) > 80
    assert psnr(batch[0].channels(), batch[1].channels()) < 30


@pytest.mark.parametrize("quality", ["draft", "full"])
def test_text_and_image_together_both_count(engine, quality):
    photo, recipe = shared("reference/photo.png"), replace(SMALL, quality=quality, steps=4)
    both = engine.generate(recipe, image=photo)
    alone = engine.generate(replace(both.recipe, prompt=""), image=photo.read_bytes())
    for other in (engine.generate(recipe), alone):
        assert psnr(both.channels(), other.channels()) < 60
    with pytest.raises(InputError, match="needs a photo"):
        engine.generate(both.recipe)
    with pytest.raises(InputError, match="not the photo"):
        engine.generate(both.recipe, image=encode_png(both.basecolor))


@pytest.mark.parametrize("decode", ["circular", "margin"])
def test_both_decodes_wrap(miniature, decode):
    engine = Engine(miniature, "cpu", "fp32", decode=decode)
    materials = list(engine.variants(replace(SMALL, size=(128, 128)), 16))
    for name in MAPS:
        assert seam_ratio([getattr(m, name) for m in materials], 8) <= MAX_SEAM_RATIO


def test_an_overflow_in_the_decoder_moves_it_alone_to_fp32(folder):
    rewrite(folder / VAE, lambda weights: weights["decoder.conv_in.weight"].mul_(1e6))
    engine = Engine(folder, "cpu", "fp16")
    tiny = replace(SMALL, steps=1)  # A CPU only emulates fp16.
    material = engine.generate(tiny)
    assert (engine.networks.dtype, engine.networks.autoencoder.dtype) == (torch.half, torch.float)
    exact = Engine(folder, "cpu", "fp32").generate(tiny).basecolor
    assert np.abs(material.basecolor - exact).mean() < 0.05 * exact.std()


def test_what_is_not_finite_in_fp32_is_never_delivered(folder):
    rewrite(folder / VAE, lambda weights: weights["decoder.conv_in.bias"].fill_(torch.nan))
    with pytest.raises(ModelError, match="not numbers"):
        Engine(folder, "cpu", "bf16", decode="circular").generate(SMALL)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: (f / VAE).write_bytes((f / VAE).read_bytes()[:5000]), "vae of model cannot"),
        (
            lambda f: rewrite(f / VAE, lambda w: w.pop("decoder.conv_in.bias")),
            "vae of model cannot",
        ),
        (lambda f: (f / VAE).rename((f / VAE).with_suffix(".bin")), "has no vae/"),
        (lambda f: (f / "unet_lcm/config.json").write_text("{"), "unet_lcm of model cannot"),
        (lambda f: (f / "matsmith.json").write_text('{"decode": "fast"}'), "matsmith.json"),
    ],
)
def test_a_damaged_checkpoint_names_the_part(folder, damage, cause):
    damage(folder)
    with pytest.raises(ModelError, match=cause):
        Engine(folder, "cpu").generate(SMALL)


@pytest.mark.parametrize(
    ("fields", "cause"), [({"prompt": "brick " * 90}, "tokens long"), ({"steps": 51}, "at most 50")]
)
def test_what_the_checkpoint_cannot_do_is_refused(engine, fields, cause):
    with pytest.raises(InputError, match=cause):
        engine.generate(replace(SMALL, **fields))


def test_cancelling_inside_a_step_leaves_the_engine_sound(engine):
    before, calls = engine.generate(SMALL), []

    def cancel_soon(progress):
        calls.append(progress.done)
        if len(calls) == 5:
            raise CancelledError

    with pytest.raises(CancelledError):
        engine.generate(SMALL, progress=cancel_soon)
    assert calls == [0] * 5
    assert np.array_equal(engine.generate(SMALL).basecolor, before.basecolor)


@pytest.mark.parametrize("stop", [None, CancelledError, RuntimeError])
@pytest.mark.parametrize("whole", [2, 0])
def test_no_state_outlives_a_refine(folder, monkeypatch, stop, whole):
    """It is stopped at calls spread over every stage, with its windows and statistics in force."""
    monkeypatch.setattr("matsmith.engine.refining.diffusion.WHOLE_SIDES", whole)
    config = json.loads((file := folder / "unet_lcm/config.json").read_text())
    file.write_text(json.dumps(config | {"sample_size": 16}))  # A small native size is quick.
    engine, fresh = (Engine(folder, "cpu", "fp32", decode="margin") for _ in range(2))
    wanted, heard = fresh.generate(SMALL), []
    size = (2 * engine.checkpoint.native_side("unet_lcm"), 64)

    def refine(last=None):
        def listen(progress):
            heard.append(progress)
            if len(heard) == last:
                raise stop

        heard.clear()
        engine.refine(wanted, size, refiner="diffusion", progress=listen)

    refine()
    for last in range(10, len(heard), len(heard) // 4) if stop else [None]:
        with pytest.raises(stop) if stop else nullcontext():
            refine(last)
        count = len(heard)
        assert mode.current() == mode.Mode()
        assert np.array_equal(engine.generate(SMALL).channels(), wanted.channels())
        assert len(heard) == count


def test_two_jobs_in_turns_each_have_their_own_listener(engine):
    heard = {"a": [], "b": []}
    jobs = [engine.variants(SMALL, 2, progress=each.append) for each in heard.values()]
    next(jobs[0]), next(jobs[1])
    before = len(heard["b"])
    next(jobs[0])
    assert len(heard["b"]) == before and heard["a"][-1].stage == "Generating 2 of 2"


def test_a_recipe_is_refused_by_another_model(engine, starter, tmp_path):
    made = starter.generate(SMALL)
    with pytest.raises(ModelError, match="is for the model 'starter'"):
        engine.generate(made.recipe)
    older = replace(made.recipe, model=replace(made.model, revision="0" * 16))
    assert starter.generate(older).model == made.model
    with pytest.raises(ModelError, match="folder 'starter'"):
        starter.generate(replace(older, model=replace(older.model, origin="folder")))


@pytest.mark.parametrize(
    ("present", "expected"),
    [((), "cpu"), (("xpu",), "xpu"), (("mps",), "mps"), (("xpu", "cuda"), "cuda")],
)
def test_the_best_device_is_picked(monkeypatch, present, expected):
    for kind in ("cuda", "mps", "xpu"):
        monkeypatch.setattr(getattr(torch, kind), "is_available", lambda kind=kind: kind in present)
    monkeypatch.setattr("matsmith.engine.devices.fault_of", lambda *_: None)
    assert pick_device().type == expected
    monkeypatch.setattr("matsmith.engine.devices.fault_of", lambda *_: "no kernel image")
    assert pick_device().type == "cpu"
    with pytest.raises(InputError, match="no 'cpu:3' device"):
        pick_device("cpu:3")
