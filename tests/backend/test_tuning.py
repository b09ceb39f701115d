"""Each speed-up against the plain form that it replaces."""

import copy
from unittest import mock

import pytest
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from diffusers.models.upsampling import Upsample2D
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.full_size import UNET, VAE
from matsmith import Engine
from matsmith.engine.layers import convolution, kernels, mode, padding, winograd, winograd_bf16
from matsmith.engine.layers.graphs import Replayed
from matsmith.engine.layers.padding import pad
from matsmith.engine.layers.tuning import tune
from matsmith.engine.models import loading
from matsmith.engine.models.autoencoder import fold_margin
from matsmith.engine.models.checkpoint import STARTER_FOLDER
from matsmith.engine.refining.patches import Grid, blend
from matsmith.training.periodic import Wrap, make_periodic
from tests.support.oracle import load_case, psnr

sides = st.integers(1, 9)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def error(ours, plain):
    return float(((ours.float() - plain).norm() / plain.norm()).detach())


def pair(network, wrap):
    """The network with torch's own circular or zero padding, and a tuned copy."""
    tuned = copy.deepcopy(network).requires_grad_(False)
    tune(tuned)
    tuned.forward = mode.running(wrap=wrap)(tuned.forward)
    for layer in network.modules():
        if wrap and isinstance(layer, torch.nn.Conv2d):
            layer.padding_mode = "circular"
    return network, tuned


@given(sides, sides, st.booleans())
def test_padding(rows, columns, wrap):
    x = torch.randn(2, 3, rows, columns)
    assert torch.equal(
        pad(x, wrap=wrap), functional.pad(x, (1,) * 4, "circular" if wrap else "constant")
    )


@given(sides, sides)
def test_the_gradient_of_padding(rows, columns):
    x, above = (
        torch.randn(1, 2, rows, columns).requires_grad_(),
        torch.randn(1, 2, rows + 2, columns + 2),
    )
    ours, plain = (
        torch.autograd.grad(y, x, above)[0]
        for y in (Wrap.apply(x), functional.pad(x, (1,) * 4, "circular"))
    )
    torch.testing.assert_close(ours, plain)


@given(sides, sides, st.booleans())
def test_upsampling_as_four_small_convolutions(rows, columns, wrap):
    plain, tuned = pair(torch.nn.Sequential(Upsample2D(4, use_conv=True, out_channels=6)), wrap)
    assert isinstance(tuned[0], convolution.Upsample)
    x = torch.randn(2, 4, rows, columns)
    assert error(tuned(x), plain(x)) < 1e-5


@given(st.integers(1, 3), st.integers(1, 45), st.integers(1, 45), st.sampled_from([2, 3]), sides)
def test_winograds_convolution(batch, rows, columns, taps, outputs):
    x = torch.randn(batch, rows + taps - 1, columns + taps - 1, 5).permute(0, 3, 1, 2)
    weight, bias = torch.randn(outputs * 9, 5, taps, taps), torch.randn(outputs * 9)
    with mock.patch.object(winograd, "MIN_WEIGHTS_AT_ONCE", 0):
        ours = winograd.convolve(x, weight, bias)
    assert error(ours, functional.conv2d(x, weight, bias)) < 5e-6


@given(st.integers(1, 14), st.integers(128, 140), st.sampled_from([2, 3]))
def test_winograds_larger_tiles_on_a_band(rows, columns, taps):
    x = torch.randn(1, rows + taps - 1, columns + taps - 1, 16).permute(0, 3, 1, 2)
    weight = torch.randn(8, 16, taps, taps)
    assert error(winograd.convolve(x, weight, None), functional.conv2d(x, weight)) < 1e-5


@given(sides, sides, st.integers(1, 3), st.integers(1, 2))
def test_a_convolution_of_few_pixels_as_one_product(rows, columns, taps, stride):
    x = torch.randn(2, rows + 2, columns + 2, 5).permute(0, 3, 1, 2)
    weight, bias = torch.randn(7, 5, taps, taps), torch.randn(7)
    ours = kernels.Convolution(weight, bias, stride)(x)
    assert error(ours, functional.conv2d(x, weight, bias, stride)) < 1e-6


def test_wide_layers_take_fewer_products_on_a_cpu():
    x, weight = torch.randn(1, 66, 66, 128).permute(0, 3, 1, 2), torch.randn(128, 128, 3, 3)
    with FlopCounterMode(display=False) as counter:
        ours = kernels.Convolution(weight, None)(x)
    assert counter.get_total_flops() < 0.3 * 2 * weight.numel() * 64**2
    assert error(ours, functional.conv2d(x, weight)) < 5e-6


@given(st.integers(1, 3), st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 16, 1024]))
def test_winograds_kept_weights(batch, rows, columns, block):
    x = torch.randn(batch, rows + 2, columns + 2, 5).permute(0, 3, 1, 2)
    weight, bias = torch.randn(7, 5, 3, 3), torch.randn(7)
    layer, given = winograd_bf16.Winograd(kernels.Convolution(weight, bias)), x.clone()
    with mock.patch.object(winograd_bf16, "BLOCK_TILES", block):
        assert error(layer(x), functional.conv2d(given, weight, bias)) < 1e-6
    assert torch.equal(x, given)


@pytest.fixture
def cpu_with(monkeypatch):
    features = dict(torch.cpu.get_capabilities()) | {"avx512_bf16": False, "amx_bf16": False}
    return lambda *names: monkeypatch.setattr(
        torch.cpu, "get_capabilities", lambda: features | dict.fromkeys(names, True)
    )


def test_winograd_in_bf16_gives_the_published_picture(cpu_with, monkeypatch, tmp_path):
    def product(x, weight, bias, _):
        """Sums in fp32 and rounds once, as such a CPU does. Emulated bf16 is far slower."""
        wide = (None if each is None else each.float() for each in (x, weight, bias))
        return functional.linear(*wide).to(x.dtype)

    cpu_with("avx512_bf16")
    monkeypatch.setattr(kernels, "_packs", lambda _: False)
    monkeypatch.setattr(kernels, "_product", product)
    monkeypatch.setattr(winograd_bf16, "MIN_CHANNELS", 0)
    case = load_case("lcm_text", tmp_path)
    engine = Engine(case.folder, "cpu", "bf16")
    assert psnr(engine.drafter.channels(*case.arguments)[0], case.maps) >= 37
    for network in (engine.networks.autoencoder.vae, engine.networks._denoisers["unet_lcm"].unet):
        assert any(isinstance(layer, winograd_bf16.Winograd) for layer in network.modules())


@pytest.mark.parametrize(
    ("features", "least", "most"),
    [(["avx512_bf16"], 1.2, 4 / 3), (["avx512_bf16", "amx_bf16"], 1, 1.05), ([], 1, 1.05)],
)
def test_the_published_weights_grow_by_under_a_third(cpu_with, monkeypatch, features, least, most):
    cpu_with(*features)
    monkeypatch.setattr(kernels, "_packs", lambda _: False)
    with FakeTensorMode():
        networks = torch.nn.ModuleList([UNet2DConditionModel(**UNET), AutoencoderKL(**VAE)])
        for weight in networks.parameters():
            weight.data = weight.data.bfloat16()
        before = sum(weight.numel() for weight in networks.parameters())
        for network in networks:
            tune(network)
    assert least < sum(weight.numel() for weight in networks.parameters()) / before < most


@pytest.mark.parametrize("tokens", [64, 700, 2048])
def test_attention_in_blocks(tokens):
    parts = torch.randn(3, 2, 2, tokens, 40).bfloat16()
    assert (
        error(kernels.attend(*parts), functional.scaled_dot_product_attention(*parts.float()))
        < 0.01
    )


@pytest.mark.parametrize("offset", [-200, -15, 25, 45, 200])
def test_attention_whose_scores_are_far_from_zero(offset):
    query, key, value = torch.randn(3, 1, 1, 512, 16).bfloat16()
    query[..., 0], key[..., 0] = 4, offset
    plain = functional.scaled_dot_product_attention(query.float(), key.float(), value.float())
    unfused = (query * 0.25 @ key.mT).softmax(dim=-1) @ value
    assert error(kernels.attend(query, key, value), plain) < max(error(unfused, plain) * 1.1, 0.01)


@pytest.mark.parametrize("wrap", [True, False])
def test_an_autoencoder_in_bands(monkeypatch, wrap):
    blocks = {
        "down_block_types": ("DownEncoderBlock2D",) * 2,
        "up_block_types": ("UpDecoderBlock2D",) * 2,
    }
    vae = AutoencoderKL(block_out_channels=(8, 16), norm_num_groups=2, **blocks)
    (_, tuned), x = pair(vae, wrap), torch.randn(1, 3, 42, 24)
    whole = tuned(x).sample
    monkeypatch.setattr(padding, "LARGE_BYTES", 0)
    monkeypatch.setattr(padding, "BAND_BYTES", 0)
    assert 0 < error(tuned(x).sample, whole) < 1e-4


def test_attention_in_windows_is_attention_in_each():
    x, windows = torch.randn(1, 3, 8, 12), mode.Windows((2, 3), (0.25, 0.5))
    tokens = windows.split(x)
    assert torch.equal(tokens[4], x.roll((2, 6), (2, 3))[0, :, 4:, 4:8].flatten(1).T)
    assert torch.equal(windows.join(tokens, x), x)


def test_adding_patches_on_a_thread():
    canvas, grid = torch.randn(2, 20, 28), Grid((20, 28), 8, 1, (3, 5))
    sums = [blend(canvas, grid, torch.sin, 3, lambda _: None, beside=way) for way in (False, True)]
    assert torch.equal(*sums)
    torch.testing.assert_close(sums[1], canvas.sin())


def test_weights_are_read_in_portions_as_diffusers_reads_them(monkeypatch):
    monkeypatch.setattr(loading, "BYTES_PER_OPENING", 10**6)
    folder = STARTER_FOLDER / "unet"
    plain = UNet2DConditionModel.from_pretrained(folder, dtype=torch.bfloat16)
    file = folder / "diffusion_pytorch_model.safetensors"
    ours = loading.read_weights(UNet2DConditionModel, plain.config, file, torch.bfloat16)
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), rtol=0, atol=0)


def test_what_does_not_fit_a_device_stays_behind_and_still_runs():
    unet, meta = UNet2DConditionModel.from_pretrained(STARTER_FOLDER / "unet"), torch.device("meta")
    tune(unet.requires_grad_(False))
    loading.offload(unet, meta, 8 * 10**6)
    weights = list(unet.parameters())
    assert 6e6 < sum(weight.nbytes for weight in weights if weight.is_meta) <= 8e6
    assert any(weight.is_cpu for weight in weights)
    x, tokens = torch.empty(1, 32, 8, 8, device=meta), torch.empty(1, 1, 96, device=meta)
    assert unet(x, 5, tokens).sample.shape == x.shape


@pytest.mark.parametrize("kind", ["sound", "stale", "failing"])
def test_a_graph_is_trusted_only_once_it_has_matched_twice(kind):
    plain_calls = []

    def capture(work):
        if kind == "failing":
            raise RuntimeError("operation not permitted when stream is capturing")
        output = work()
        return lambda: kind == "sound" and output.copy_(work()), output

    inputs = list(torch.randn(6, 3))
    replayed = Replayed(lambda x: (plain_calls.append(x), x * 2)[1], capture)
    for number, x in enumerate(inputs):
        assert torch.equal(replayed("mode", x), x * 2)
        assert number or len(plain_calls) == 1
        replayed.ready = True
    direct = sum(any(call is x for x in inputs) for call in plain_calls)
    assert direct == (3 if kind == "sound" else 6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_recorded_statistics_make_a_patch_normalise_as_the_whole_does(dtype):
    plain = torch.nn.GroupNorm(2, 8).requires_grad_(False)
    plain.weight.normal_()
    x = torch.randn(1, 8, 12, 12) + torch.randn(8, 1, 1) + torch.linspace(0, 3, 12)
    norm = convolution.Norm(copy.deepcopy(plain).to(dtype))
    with mode.running(wrap=True, statistics={}):
        norm(x.to(dtype))
        patch = norm(x[..., :4].to(dtype))
    assert error(patch, plain(x)[..., :4]) < 0.01 < error(plain(x[..., :4]), plain(x)[..., :4])
    assert error(norm(x[..., :4].to(dtype)), plain(x[..., :4])) < 0.01


@pytest.mark.parametrize("part", ["unet_lcm", "vae"])
def test_a_tuned_network_is_an_ordinary_module(miniature, part):
    kind = AutoencoderKL if part == "vae" else UNet2DConditionModel
    network = kind.from_pretrained(miniature / part).requires_grad_(False)
    count = network.num_parameters()
    tune(network)
    assert sum(weight.numel() for weight in network.parameters()) >= count
    assert not [v for m in network.modules() for v in vars(m).values() if torch.is_tensor(v)]
    inputs = [torch.randn(1, network.config.in_channels, 16, 16)]
    if part != "vae":
        inputs += [torch.tensor(500.0), torch.randn(1, 1, network.config.cross_attention_dim)]
    single = network(*inputs).sample
    double = network.to(torch.float64)(*(x.double() for x in inputs)).sample
    assert double.dtype == torch.float64 and 0 < error(double, single) < 1e-4


def test_packed_weights():
    x, weight, bias = torch.randn(2, 32, 9, 7), torch.randn(48, 32, 3, 3), torch.randn(48)
    convolve = kernels.Convolution(weight.bfloat16(), bias.bfloat16(), stride=2).pack()
    ours = convolve(x.bfloat16().contiguous(memory_format=torch.channels_last))
    assert error(ours, functional.conv2d(x, weight, bias, 2)) < 0.01
    x, weight = x.transpose(1, 3), weight[:, :, 0, 0]
    ours = kernels.Linear(weight.bfloat16(), bias.bfloat16()).pack()(x.bfloat16())
    assert error(ours, functional.linear(x, weight, bias)) < 0.01


def test_the_packed_kernels_on_a_cpu_without_bf16(monkeypatch):
    """oneDNN lays out fp32 weights by the same calls."""
    monkeypatch.setattr(kernels, "_packs", lambda _: True)
    x, weight = torch.randn(2, 9, 8, 32).permute(0, 3, 1, 2), torch.randn(48, 32, 3, 3)
    tiled = winograd_bf16.Winograd(plain := kernels.Convolution(weight, None))
    assert all(kernel.pack().weight.is_mkldnn for kernel in (plain, *tiled.products))
    for convolve in (plain.directly, tiled):
        assert error(convolve(x), functional.conv2d(x, weight)) < 1e-5
    parts = torch.randn(3, 1, 2, 700, 40)
    assert 0 < error(kernels.attend(*parts), functional.scaled_dot_product_attention(*parts)) < 1e-4


@pytest.mark.parametrize("wrap", [True, False])
@pytest.mark.parametrize("tokens", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"resnet_time_scale_shift": "scale_shift", "use_linear_projection": True},
        {"act_fn": "gelu", "only_cross_attention": True},  # Blocks that keep diffusers' code.
    ],
)
def test_a_whole_unet(wrap, tokens, options):
    unet = UNet2DConditionModel(
        block_out_channels=(16, 32),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        norm_num_groups=4,
        cross_attention_dim=12,
        attention_head_dim=2,
        **options,
    )
    plain, tuned = pair(unet, wrap)
    for _ in range(2):  # A second prompt must not meet the first one's bias.
        inputs = torch.randn(2, 4, 8, 12), 500, torch.randn(2, tokens, 12)
        assert error(tuned(*inputs).sample, plain(*inputs).sample) < 1e-4


def test_an_autoencoder_wraps_the_same_in_training_and_in_the_engine():
    vae = AutoencoderKL(
        block_out_channels=(8, 16),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        norm_num_groups=2,
    )
    x = torch.randn(1, 3, 16, 24)
    plain, tuned = pair(copy.deepcopy(vae), wrap=False)
    assert error(tuned(x).sample, plain(x).sample) < 1e-4
    _, tuned = pair(copy.deepcopy(vae), wrap=True)
    make_periodic(vae)
    assert error(tuned(x).sample, vae(x).sample) < 1e-4
    assert error(tuned(x.roll((6, 4), (2, 3))).sample, vae(x).sample.roll((6, 4), (2, 3))) < 1e-4


@given(st.integers(8, 20), st.integers(1, 8))
def test_folding_a_true_margin_gives_the_tile(side, margin):
    tile = torch.randn(1, 2, side, 5)
    padded = functional.pad(tile, (0, 0, margin, margin), "circular")
    torch.testing.assert_close(fold_margin(padded, 2, margin), tile)


def test_folding_spreads_a_disagreement_across_the_seam():
    drifting = torch.arange(96.0).view(1, 1, 1, 96)
    folded = fold_margin(drifting, 3, 16)[0, 0, 0]
    assert (folded - folded.roll(1)).abs().max() <= 64 / 8
