"""The engine and the benchmark's baseline against the published pipeline's own outputs."""

import pytest
import torch

from benchmarks.baseline import Baseline
from matsmith import Engine
from matsmith.engine.models.autoencoder import Autoencoder
from tests.support.oracle import CASES, load_case, psnr


@pytest.mark.parametrize("name", CASES)
def test_engine_matches_the_published_pipeline(name, tmp_path):
    case = load_case(name, tmp_path)
    engine = Engine(case.folder, "cpu", "fp32")
    error = case.latent_error(engine.drafter.latents(*case.arguments))
    decibels = psnr(engine.drafter.channels(*case.arguments)[0], case.maps)
    print(f"{name}: latents {error:.1e}, maps {decibels:.1f} dB")
    assert error < 1e-4
    assert decibels >= 37


@pytest.mark.parametrize("name", ["lcm_text", "ddim_negative"])
def test_bf16_gives_the_same_picture(name, tmp_path):
    case = load_case(name, tmp_path)
    engine = Engine(case.folder, "cpu", "bf16")
    assert psnr(engine.drafter.channels(*case.arguments)[0], case.maps) >= 37


@pytest.mark.parametrize("name", CASES)
def test_baseline_matches_the_published_pipeline(name, tmp_path):
    case = load_case(name, tmp_path)
    baseline = Baseline(case.folder, case.unet, torch.device("cpu"), torch.float32)
    latents, maps = baseline.generate(case.recipe, case.photo)
    assert case.latent_error(latents) < 1e-4
    assert psnr(maps.permute(1, 2, 0), case.maps) >= 37


def test_a_border_sensitive_vae_is_denied_the_circular_decode_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MATSMITH_CACHE", str(tmp_path / "cache"))
    case = load_case("border_sensitive", tmp_path)
    comparisons, compare = [], Autoencoder.decodes_agree
    monkeypatch.setattr(
        Autoencoder, "decodes_agree", lambda *a: comparisons.append(1) or compare(*a)
    )

    def decibels(**options):
        engine = Engine(case.folder, "cpu", "fp32", **options)
        return psnr(engine.drafter.channels(*case.arguments)[0], case.maps)

    assert decibels(decode="circular") < 30
    assert decibels() >= 37
    assert decibels() >= 37
    assert len(comparisons) == 1
