import json

import pytest
import torch

from matsmith import Engine, Recipe
from matsmith.engine import devices
from matsmith.engine.models.autoencoder import Autoencoder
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


def test_an_overflow_is_redone_in_fp32_and_remembered(monkeypatch, tmp_path):
    monkeypatch.setenv("MATSMITH_CACHE", str(tmp_path))
    monkeypatch.setattr(devices, "_fastest", lambda _: torch.bfloat16)
    decode = Autoencoder.decode
    monkeypatch.setattr(
        Autoencoder, "decode", lambda a, x: decode(a, x if a.dtype == torch.float32 else x / 0)
    )
    engine = Engine("starter", "cpu")
    assert engine.networks.dtype == torch.bfloat16
    engine.generate(Recipe("sand", size=(64, 64)))
    assert Engine("starter", "cpu").networks.dtype == torch.float32
    assert Engine("starter", "cpu", "bf16").networks.dtype == torch.bfloat16


def test_doctor_and_models_describe_the_machine(tmp_path):
    found = json.loads(cli("doctor", "--json", "--device", "cpu").stdout)
    assert found["device"] == "cpu" and 0.5 < found["draft_seconds"] < 3600
    published, starter = cli("models", HF_HOME=str(tmp_path)).stdout.splitlines()
    assert published == "stablematerials: not downloaded" and "unet_lcm" in starter
