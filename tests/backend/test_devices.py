import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from matsmith import Engine, Recipe
from matsmith.engine import devices, doctor, memory
from matsmith.engine.layers import kernels, mode
from matsmith.engine.layers.convolution import Norm
from matsmith.engine.models.autoencoder import Autoencoder
from matsmith.engine.models.denoiser import Denoiser
from matsmith.engine.operation import Plan
from matsmith.engine.refining import diffusion
from tests.support.cards import fake_card
from tests.support.processes import cli


@pytest.fixture
def faulty(monkeypatch):
    """A device whose convolutions do something else in half precision."""

    def install(wrong):
        plain = torch.nn.functional.conv2d

        def convolve(x, *rest, **more):
            return (plain if x.dtype == torch.float32 else wrong)(x, *rest, **more)

        monkeypatch.setattr(torch.nn.functional, "conv2d", convolve)
        monkeypatch.setattr(devices, "_fastest", lambda _: torch.bfloat16)

    devices.fault_of.cache_clear()
    yield install
    devices.fault_of.cache_clear()


def no_kernel(*_, **__):
    raise RuntimeError("no kernel image is available")


@pytest.mark.parametrize("wrong", [no_kernel, lambda x, *_, **__: x * torch.nan])
def test_half_precision_that_fails_a_real_kernel_is_not_used(faulty, wrong):
    faulty(wrong)
    assert devices.pick_precision(torch.device("cpu")) == torch.float32


@pytest.mark.parametrize(
    ("kind", "method", "expected"),
    [
        (Autoencoder, "decode", (torch.bfloat16, torch.float32)),
        (Denoiser, "_forward", (torch.float32, torch.bfloat16)),
    ],
)
def test_only_the_network_that_overflows_moves_to_fp32_and_stays(
    monkeypatch, tmp_path, kind, method, expected
):
    def overflowing(network, x, *rest):
        if network.dtype == torch.float32:
            return plain(network, x, *rest)
        if kind is Autoencoder:
            network.vae.decoder.conv_in.kernel.bias.data.fill_(torch.inf)
        return plain(network, x, *rest) * torch.inf

    def precisions(engine):
        return engine.networks.dtype, engine.networks.autoencoder.dtype

    monkeypatch.setenv("MATSMITH_CACHE", str(tmp_path))
    monkeypatch.setattr(devices, "_fastest", lambda _: torch.bfloat16)
    plain = getattr(kind, method)
    monkeypatch.setattr(kind, method, overflowing)
    engine = Engine("starter", "cpu")
    assert precisions(engine) == (torch.bfloat16,) * 2
    engine.generate(Recipe("sand", size=(64, 64), steps=1))
    assert precisions(engine) == precisions(Engine("starter", "cpu")) == expected
    assert precisions(Engine("starter", "cpu", "bf16")) == (torch.bfloat16,) * 2


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        pytest.param({"bf16": 95, "fp16": 100, "fp32": 40}, "bf16", id="RTX 30"),
        pytest.param({"bf16": 5, "fp16": 30, "fp32": 7}, "fp16", id="RTX 20"),
        pytest.param({"bf16": 2, "fp16": 1, "fp32": 4}, "fp32", id="GTX 16"),
        pytest.param({"fp16": 0.2, "fp32": 6}, "fp32", id="GTX 10"),
        pytest.param({"bf16": 6, "fp16": 22, "fp32": 13}, "fp16", id="RDNA 2"),
    ],
)
def test_a_cards_precision_is_timed_once(monkeypatch, tmp_path, rates, expected):
    rates = {devices.PRECISIONS[name]: rate for name, rate in rates.items()}
    monkeypatch.setenv("MATSMITH_CACHE", str(tmp_path))
    monkeypatch.setattr(devices, "name_of", lambda _: "A card")
    monkeypatch.setattr(devices, "fault_of", lambda _, dtype: None if dtype in rates else "None.")
    for timer in (lambda _, dtype: rates[dtype], no_kernel):
        monkeypatch.setattr(devices, "convolution_rate", timer)
        assert devices.pick_precision(torch.device("cuda")) == devices.PRECISIONS[expected]


def test_a_gpus_first_call_is_not_taken_for_its_rate(monkeypatch):
    clock, durations = [0.0], iter([40.0, 0.5, 40.0])
    monkeypatch.setattr(diffusion, "time", SimpleNamespace(perf_counter=lambda: sum(clock)))
    for device, expected in (("cuda", 0.5), ("cpu", 40)):
        seconds = diffusion._time(lambda: clock.append(next(durations)), torch.device(device))
        assert seconds == expected


def test_integrated_graphics_that_cannot_tell_their_free_memory(monkeypatch):
    monkeypatch.setattr(torch.xpu, "mem_get_info", no_kernel)
    monkeypatch.setattr(torch.xpu, "memory_allocated", lambda _: 10**9)
    total = SimpleNamespace(total_memory=8 * 10**9)
    monkeypatch.setattr(torch.xpu, "get_device_properties", lambda _: total)
    assert memory.free_memory(torch.device("xpu")) == 3 * 10**9


def test_a_gpu_that_cannot_start_gives_way_to_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.xpu, "is_available", lambda: True)  # This torch has no such device.
    device = devices.pick_device()
    assert device.type == "cpu"
    assert "xpu: " in doctor.diagnose(device, torch.float32).text


def test_a_gpu_that_fails_in_a_job_gives_way_to_the_cpu(starter):
    recipe, heard = Recipe("sand", size=(64, 64)), []
    with fake_card(10**10, failing=torch.ops.aten.native_layer_norm.default):
        with pytest.raises(RuntimeError, match="lost"):
            Engine("starter", "meta", "fp16").generate(recipe)
        engine = Engine("starter", precision="fp16")
        assert engine.networks.device.type == "meta"
        material = engine.generate(recipe, progress=heard.append)
    assert "The GPU failed (The device was lost.)" in engine.networks.failure
    assert any("runs on the CPU" in progress.notice for progress in heard)
    assert np.abs(material.basecolor - starter.generate(recipe).basecolor).mean() < 0.01


def test_variants_go_in_smaller_batches_when_memory_runs_out(starter, monkeypatch):
    def cramped(denoiser, latents, *rest):
        batches.append(len(latents))
        if len(latents) > 1:
            raise RuntimeError("CUDA out of memory.")
        return plain(denoiser, latents, *rest)

    engine, plan = Engine("starter", "cpu", "fp32"), Plan("sand", other="moss", share=np.eye(4))
    recipe = engine.drafter.settle(Recipe("sand", size=(64, 64), steps=2))
    together = engine.drafter.latents(recipe, [1, 2, 3, 4], plan)
    plain, batches = Denoiser._forward, []
    monkeypatch.setattr(Denoiser, "_forward", cramped)
    apart = engine.drafter.latents(recipe, [1, 2, 3, 4], plan)
    assert batches == [4, 2, *[1] * 8]
    torch.testing.assert_close(apart, together, atol=1e-3, rtol=0)


class OnApple(torch.Tensor):
    """Its attention takes only the fused widths, and its batch_norm casts statistics down."""

    is_mps, is_cpu = True, False

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is functional.scaled_dot_product_attention:
            assert args[0].shape[-1] in (32, 64, 72, 80, 96, 128, 256)
        if function is functional.batch_norm:
            args = [each.to(args[0].dtype).float() for each in args[:3]]
        return super().__torch_function__(function, types, args, kwargs)


@pytest.mark.parametrize("width", [40, 80, 160])
def test_attention_on_an_apple_gpu_is_fused(width):
    parts = torch.randn(3, 1, 2, 50, width)
    ours = kernels.attend(*parts.as_subclass(OnApple)).as_subclass(torch.Tensor)
    torch.testing.assert_close(ours, functional.scaled_dot_product_attention(*parts))


def test_a_variance_beyond_fp16_on_an_apple_gpu():
    plain, x = torch.nn.GroupNorm(2, 8).requires_grad_(False), torch.randn(1, 8, 9, 9) * 1000
    with mode.running(wrap=True, statistics={}):
        ours = Norm(plain)(x.half().as_subclass(OnApple)).as_subclass(torch.Tensor)
    torch.testing.assert_close(ours, plain(x).half(), atol=0.01, rtol=0)


def test_doctor_and_models_describe_the_machine(tmp_path):
    found = json.loads(cli("doctor", "--json", "--device", "cpu").stdout)
    assert found["device"] == "cpu" and 0.5 < found["draft_seconds"] < 3600
    published, starter = cli("models", HF_HOME=str(tmp_path)).stdout.splitlines()
    assert published == "stablematerials: not downloaded" and "unet_lcm" in starter
