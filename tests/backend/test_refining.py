"""The diffusion refiner."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.detail import lanczos
from matsmith import Engine, Material, Recipe
from matsmith.contract.errors import InputError, MatsmithError, ModelError
from matsmith.contract.recipe import fit_size
from matsmith.contract.record import MAPS
from matsmith.engine.layers import mode
from matsmith.engine.models.checkpoint import STARTER_FOLDER
from matsmith.engine.operation import Plan
from matsmith.engine.refining import diffusion
from matsmith.engine.refining.patches import Grid, blend
from matsmith.evaluation.report import FAMILIAR
from matsmith.evaluation.seams import MAX_SEAM_RATIO, seam_ratio
from matsmith.evaluation.spectra import spectrum_gap
from matsmith.maps import enlarging, surface
from matsmith.maps.resizing import resize
from tests.support.controls import noise_for_the_unet
from tests.support.oracle import load_case, psnr
from tests.support.shared import shared

sides = st.integers(1, 40)
grids = st.builds(
    Grid, st.tuples(sides, sides), st.integers(6, 12), st.integers(1, 2), st.tuples(sides, sides)
)


@pytest.fixture(scope="module")
def draft(starter):
    return starter.generate(Recipe("red brick wall"))


def refiner(engine, prompt="stone"):
    spare = engine.drafter.spare_channels()
    return diffusion.DiffusionRefiner(
        engine.networks, engine.networks.conditioner.text(prompt), spare
    )


def diffuse(engine, *arguments, **options):
    return engine.refine(*arguments, refiner="diffusion", **options)


def shrunk(material, name, like):
    return resize(getattr(material, name), *like.size)


@given(grids, st.integers(1, 3))
def test_blending_patches_of_a_local_function_gives_that_function(grid, batch):
    def double(x):
        return x.repeat_interleave(2, -1).repeat_interleave(2, -2)

    def work(patches):
        result = double(patches)
        result[:, :, 0], result[..., -1] = 99, 99  # What the padding spoils must not show.
        return result

    canvas, counts = torch.randn(2, *grid.shape), []
    torch.testing.assert_close(blend(canvas, grid, work, batch, counts.append), double(canvas))
    assert sum(counts) == len(grid)


def test_the_batch_is_halved_until_it_fits():
    canvas, grid, tried = torch.randn(1, 20, 20), Grid((20, 20), 8, 1), []

    def work(patches, room=2):
        tried.append(len(patches))
        if len(patches) > room:
            torch.empty(2**60, dtype=torch.uint8)
        return patches

    torch.testing.assert_close(blend(canvas, grid, work, 8, lambda _: None), canvas)
    assert tried[:4] == [8, 4, 2, 2]
    with pytest.raises(MatsmithError, match="not enough memory"):
        blend(canvas, grid, lambda patches: work(patches, room=0), 8, lambda _: None)


@given(st.integers(64, 1024), st.integers(64, 1024), st.integers(1025, 8192))
def test_stages_grow_to_the_size(width, height, side):
    size = fit_size((width, height), side)
    steps = np.array([(width, height), *enlarging.stages((width, height), size)])
    assert max(size) == side
    assert tuple(steps[-1]) == size
    assert (steps[1:] >= steps[:-1]).all()
    assert (steps[1:] / steps[:-1]).max() < 5.5


@pytest.mark.parametrize(
    ("size", "detail"), [(1024, 0.0), (1024, 0.5), (600, 1.0), ((1536, 256), 0.3)]
)
def test_a_bake_averages_back_to_its_draft(starter, draft, size, detail):
    baked = diffuse(starter, draft, size, detail=detail)
    assert baked.size == (size if isinstance(size, tuple) else (size, size))
    decibels = {name: psnr(shrunk(baked, name, draft), getattr(draft, name)) for name in MAPS}
    print(size, detail, {name: round(float(value), 1) for name, value in decibels.items()})
    assert min(decibels.values()) >= 35
    np.testing.assert_allclose(np.linalg.norm(baked.normal * 2 - 1, axis=2), 1, atol=1e-4)
    before, after, averaged = (
        np.hypot(*surface.slopes(normal * 2 - 1))
        for normal in (draft.normal, baked.normal, shrunk(baked, "normal", draft))
    )
    print(f"slope {after.mean() / before.mean():.2f}")
    assert 0.95 < after.mean() / before.mean() < 1.25  # New detail may add a little.
    # As an angle: averaging lifts the few grazing normals, whose slope is huge.
    assert np.arctan(averaged).mean() == pytest.approx(np.arctan(before).mean(), rel=0.03)
    assert (baked.depth, baked.recipe.detail, baked.recipe.prompt) == (
        draft.depth,
        detail,
        "red brick wall",
    )


def test_generating_above_the_native_size_refines_a_draft_of_that_shape(starter):
    large = starter.generate(Recipe("gravel", seed=2, size=(1024, 512), refiner="diffusion"))
    small = starter.generate(Recipe("gravel", seed=2, size=(256, 128)))
    assert large.size == (1024, 512)
    assert psnr(shrunk(large, "basecolor", small), small.basecolor) >= 35
    assert np.array_equal(diffuse(starter, small, 1024).basecolor, large.basecolor)


def test_neither_the_wrap_nor_a_patch_boundary_shows(starter, monkeypatch):
    boundaries = set()

    def spy(canvas, grid, *rest, **more):
        boundaries.update(zip(grid.boundaries(0), grid.boundaries(1), strict=True))
        return blend(canvas, grid, *rest, **more)

    monkeypatch.setattr(diffusion, "blend", spy)
    monkeypatch.setattr(diffusion, "WHOLE_SIDES", 0)
    drafts = [
        starter.generate(Recipe(p, n, size=(128, 128))) for n, p in enumerate(list(FAMILIAR)[:32:2])
    ]
    bakes = [diffuse(starter, draft, 512, seed=0) for draft in drafts]
    assert (0, 0) in boundaries and len(boundaries) >= 8
    for name in MAPS:
        ratios = [
            seam_ratio([np.roll(getattr(b, name), (-8 * y, -8 * x), (0, 1)) for b in bakes], 8)
            for y, x in sorted(boundaries)
        ]
        print(f"{name}: wrap {ratios[0]:.2f}, worst boundary {max(ratios):.2f}")
        assert max(ratios) <= MAX_SEAM_RATIO


def test_patches_that_only_abut_fail_that_measure(starter):
    autoencoder = starter.networks.autoencoder
    quarters = []
    for seed, prompt in enumerate(list(FAMILIAR)[:32:2]):
        latents = starter.drafter.latents(
            starter.drafter.settle(Recipe(prompt)), [seed], Plan(prompt)
        )
        with torch.inference_mode():
            halves = [autoencoder.decode_tile(half, circular=True) for half in latents.chunk(2, 2)]
        quarters.append(torch.cat(halves, 2)[0, 5, :, :200].numpy())
    assert seam_ratio(quarters, 8) > MAX_SEAM_RATIO


def round_trip_decibels(engine, side):
    """A real set through the tiled encoder and decoder, against the untiled ones."""
    maps = resize(Material.load(shared("materials/1024/acg_rock026")).channels(), side, side)
    planes, tiles = torch.from_numpy(maps).permute(2, 0, 1), refiner(engine)
    tiled, vae = tiles.decode(tiles.encode(planes)), tiles.autoencoder
    return psnr(tiled, vae.decode(vae.encode(planes[None], tiles.spare))[0, :8])


@torch.inference_mode()
def test_the_starters_tiled_vae_matches_the_untiled_one():
    decibels = round_trip_decibels(Engine("starter", "cpu", "fp32"), 768)
    print(f"starter: {decibels:.1f} dB")
    assert decibels >= 40


@torch.inference_mode()
def test_a_tiled_decoder_with_attention_matches_the_published_decode(miniature):
    engine = Engine(miniature, "cpu", "fp32")
    drafts = engine.drafter.latents(
        engine.drafter.settle(Recipe("slate")), [0, 1, 2, 3], Plan("slate")
    )
    latents = torch.cat([torch.cat(list(pair), 2) for pair in drafts.split(2)], 1)
    tiled = refiner(engine).decode(latents)
    whole = engine.networks.autoencoder.decode_tile(latents[None], circular=False)[0, :8]
    print(f"miniature: {psnr(tiled, whole):.1f} dB")
    assert psnr(tiled, whole) >= 40


@torch.inference_mode()
def test_a_border_sensitive_vae_keeps_its_contrast(tmp_path):
    engine = Engine(load_case("border_sensitive", tmp_path).folder, "cpu", "fp32")
    maps = resize(Material.load(shared("materials/1024/acg_bricks025")).channels(), 768, 768)
    planes, tiles = torch.from_numpy(maps).permute(2, 0, 1), refiner(engine)

    def contrast(channels):
        return float(
            channels[:3].clamp(0, 1).std(dim=(1, 2)).mean() / planes[:3].std(dim=(1, 2)).mean()
        )

    def alone(tile):
        return vae.decode(vae.encode(tile[None], tiles.spare))[0]

    vae = tiles.autoencoder
    with mode.running(wrap=False):
        rows = [torch.cat([alone(t) for t in row.split(256, 2)], 2) for row in planes.split(256, 1)]
    native, tiled = contrast(torch.cat(rows, 1)), contrast(tiles.decode(tiles.encode(planes)))
    circular = contrast(torch.cat([alone(t) for t in planes[:, :256].split(256, 2)], 2))
    tiles.largest_whole = 10**6
    whole = contrast(tiles.decode(tiles.encode(planes)))
    print(f"whole {whole:.2f}")
    assert whole == pytest.approx(tiled, rel=0.05)
    draft = Material.from_channels(resize(maps, 256, 256))
    baked = contrast(
        torch.from_numpy(diffuse(engine, draft, 512, prompt="brick").basecolor).permute(2, 0, 1)
    )
    print(f"native {native:.2f}, tiled {tiled:.2f}, circular {circular:.2f}, bake {baked:.2f}")
    assert tiled == pytest.approx(native, rel=0.1)
    assert baked == pytest.approx(1, abs=0.1)
    assert circular > 1.5 * native


def test_the_refiner_is_nearer_to_a_held_out_set_than_lanczos_is(starter):
    real = Material.load(shared("materials/1024/acg_ground023")).channels()
    small = Material.from_channels(resize(real, 256, 256))
    ours = diffuse(starter, small, 1024, prompt="dark soil with dead leaves").channels()
    gaps = [
        spectrum_gap(x[..., :5], real[..., :5], 128)
        for x in (ours, lanczos(small.channels(), 1024))
    ]
    assert gaps[0] < gaps[1] - 1


@pytest.mark.parametrize("name", ["acg_ground023", "acg_rock026", "acg_tiles036"])
def test_the_unet_restores_what_a_held_out_set_lost_and_noise_does_not(starter, monkeypatch, name):
    real = resize(Material.load(shared(f"materials/1024/{name}")).channels(), 512, 512)
    small = Material.from_channels(resize(real, 128, 128))
    plain = diffuse(starter, small, 512, detail=0).channels()

    def restored():
        added = diffuse(starter, small, 512, prompt="rock").channels() - plain
        return np.corrcoef(added[..., :5].ravel(), (real - plain)[..., :5].ravel())[0, 1]

    assert restored() > 0.15
    noise_for_the_unet(monkeypatch)
    assert restored() < 0.1


def test_a_checkpoints_own_refiner_is_used(draft, tmp_path):
    folder = shutil.copytree(STARTER_FOLDER, tmp_path / "model")
    shutil.rmtree(folder / "unet_lcm")
    engine = Engine(folder, "cpu")
    assert diffuse(engine, draft, 320).size == (320, 320)
    with pytest.raises(ModelError, match="unet_lcm"):
        engine.generate(Recipe("brick"))


def test_maps_with_no_prompt_and_a_nine_channel_vae(miniature, draft):
    foreign = replace(draft, recipe=None)
    baked = diffuse(Engine(miniature, "cpu"), foreign, 300)
    assert psnr(shrunk(baked, "basecolor", draft), draft.basecolor) > 25
    with pytest.raises(InputError, match="needs a draft"):
        Engine(miniature, "cpu").generate(baked.recipe)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 8193}, "8192"),
        ({"size": 256}, "not larger"),
        ({"size": 512, "detail": 2}, "detail"),
    ],
)
def test_a_bad_bake_is_refused_before_any_model_is_needed(draft, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        Engine(tmp_path).refine(draft, **options)


def test_a_plain_resize_needs_no_model(draft, tmp_path):
    assert Engine(tmp_path).refine(draft, 512, detail=0).model == draft.model


def test_a_canvas_that_goes_whole_gives_the_picture_of_its_patches(starter, monkeypatch):
    draft = starter.generate(Recipe("cobblestone"))
    whole = diffuse(starter, draft, 512).channels()
    monkeypatch.setattr("matsmith.engine.refining.diffusion.WHOLE_SIDES", 0)
    patched = diffuse(starter, draft, 512).channels()
    print(f"whole against patches: {psnr(whole, patched):.0f} dB")
    assert 38 < psnr(whole, patched) < 100
