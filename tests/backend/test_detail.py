"""The detail network, on the bundled weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.detail import lanczos
from matsmith import Engine, Material, MatsmithError, Recipe
from matsmith.contract.errors import CancelledError
from matsmith.contract.recipe import fit_size, refining
from matsmith.contract.record import MAPS
from matsmith.contract.surfaces import BUNDLED_FOLDER, bundled_surfaces
from matsmith.engine.refining import detail, features
from matsmith.engine.refining.diffusion import DiffusionRefiner
from matsmith.engine.refining.network import DetailNetwork, Sharpener
from matsmith.evaluation.report import FAMILIAR
from matsmith.evaluation.seams import MAX_SEAM_RATIO, seam_ratio
from matsmith.evaluation.spectra import octave_ratio, spectrum_gap
from matsmith.maps import enlarging, surface
from matsmith.maps.adjusting import turn
from matsmith.maps.io.library import list_sets, split
from matsmith.maps.resizing import resize
from matsmith.maps.sketching import blur
from tests.support.hub import serve
from tests.support.oracle import psnr
from tests.support.processes import cli
from tests.support.shared import shared


def draft_of(engine, prompt, side=128):
    return engine.generate(Recipe(prompt, size=(side, side)))


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def fine(values):
    values = np.atleast_3d(values)
    return values - blur(values, 2 / values.shape[1])


def noise_for_the_network(monkeypatch):
    """As strong as what it draws."""
    torch.manual_seed(0)
    for kind, name in ((DetailNetwork, "forward"), (Sharpener, "draw")):

        def replaced(*arguments, real=getattr(kind, name), **options):  # noqa: B008
            drawn = real(*arguments, **options)
            return torch.randn_like(drawn) * drawn.std(dim=(2, 3), keepdim=True)

        monkeypatch.setattr(kind, name, replaced)


def test_it_fits_its_budget_and_knows_40_surfaces():
    files = [file for file in BUNDLED_FOLDER.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) <= 8e6 and len(bundled_surfaces()) >= 40
    assert "/" not in (BUNDLED_FOLDER / "detail/config.json").read_text()


@given(st.integers(64, 1024), st.integers(64, 1024), st.integers(1025, 8192))
def test_passes_grow_to_the_size_by_four_at_most(width, height, side):
    size = fit_size((width, height), side)
    steps = np.array([(width, height), *detail.pass_sizes((width, height), size)])
    assert tuple(steps[-1]) == size
    assert (steps[1:] >= steps[:-1]).all() and (steps[1:] <= 4 * steps[:-1]).all()


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_enlarging_keeps_a_ramp_and_the_colour_transform_inverts(down, across):
    rows, columns = torch.meshgrid(torch.arange(7.0), torch.arange(9.0), indexing="ij")
    large = features.enlarge((rows * down + columns * across)[None], 4)[0]
    y, x = ((torch.arange(4.0 * n) + 0.5) / 4 + 1.5 for n in (3, 5))
    torch.testing.assert_close(large, y[:, None] * down + x * across, atol=1e-4, rtol=0)
    colour = torch.tensor([abs(down), abs(across), 0.5] * 3)[:8].view(8, 1, 1)
    torch.testing.assert_close(features.to_colour(features.to_planes(colour)[:3]), colour[:3])


@pytest.mark.parametrize(
    ("size", "refiner"),
    [(1024, None), (256, None), (701, None), ((640, 128), None), (1024, "both")],
)
def test_a_bake_averages_back_to_half_its_draft(starter, size, refiner):
    draft = draft_of(starter, "red brick wall")
    baked = starter.refine(draft, size, refiner=refiner, grain=2)
    assert baked.size == (size if isinstance(size, tuple) else (size, size))
    assert (baked.recipe.refiner, baked.depth) == (refiner or "detail", draft.depth)
    # A normal's Z follows from its X and Y, and has a lower mean on a rougher surface.
    for ours, theirs in zip(baked.planes(), draft.planes(), strict=True):
        assert psnr(resize(ours, 64, 64), resize(theirs, 64, 64)) >= 35
        assert 0 <= ours.min() <= ours.max() <= 1
    np.testing.assert_allclose(np.linalg.norm(baked.normal * 2 - 1, axis=2), 1, atol=0.011)


def test_a_sharp_set_keeps_its_own_pixels(starter):
    real = Material.load(shared("materials/512/ph_forest_leaves_04"))
    small = Material.from_channels(real.channels()[:128, :128])
    baked = starter.refine(small, 512)
    assert psnr(resize(baked.basecolor, 128, 128), small.basecolor) >= 35


def test_tiles_and_the_crop_are_exactly_the_whole(starter, monkeypatch):
    draft = draft_of(starter, "red brick wall")
    whole = starter.refine(draft, 1024).channels()
    crop, surfaces = starter.crop(refining(draft.recipe, draft.size, 1024), draft, 128)
    assert surfaces[1:] == ["mortar"]
    np.testing.assert_allclose(crop.channels(), whole[448:576, 448:576], atol=1e-4)
    monkeypatch.setattr(detail, "TILE", 50)
    np.testing.assert_allclose(starter.refine(draft, 1024).channels(), whole, atol=1e-4)


def test_half_precision_draws_the_same_detail(starter, monkeypatch):
    draft = draft_of(starter, "red brick wall", 64)
    single = Engine("starter", "cpu", "fp32").refine(draft, 256)
    monkeypatch.setattr(detail, "pick_precision", lambda _: torch.bfloat16)
    half = Engine("starter", "cpu", "bf16").refine(draft, 256)
    assert 40 < psnr(half.channels(), single.channels()) < 100
    assert len(np.unique((half.height * 65535).round())) > 10_000


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (33, 17)])
def test_tiny_and_plain_maps_bake(starter, shape):
    plain = Material.from_channels(np.full((*shape, 8), 0.5, np.float32))
    np.testing.assert_allclose(starter.refine(plain, 130).channels(), 0.5, atol=0.01)


def test_the_wrap_does_not_show_and_does_where_the_draft_has_a_seam(starter):
    drafts = [draft_of(starter, prompt, 64) for prompt in list(FAMILIAR)[:32:2]]
    bakes = [starter.refine(draft, 256, seed=n) for n, draft in enumerate(drafts)]
    for name in MAPS:
        assert seam_ratio([getattr(baked, name) for baked in bakes], 4) <= MAX_SEAM_RATIO, name
    assert seam_ratio([baked.basecolor[:200, :200] for baked in bakes], 4) > MAX_SEAM_RATIO


@pytest.mark.parametrize("name", ["acg_rock026", "acg_bark007", "acg_ground023"])
def test_it_restores_a_held_out_set_and_noise_does_not(starter, monkeypatch, name):
    real = resize(Material.load(shared(f"materials/1024/{name}")).channels(), 512, 512)
    small = resize(real, 128, 128)
    plain, prompt = lanczos(small, 512), name[4:-3]

    def measures():
        made = starter.refine(Material.from_channels(small), 512, prompt=prompt).channels()
        gap = spectrum_gap(made[..., :5], real[..., :5], 64)
        return gap, correlation((made - plain)[..., :5], (real - plain)[..., :5])

    gap, restored = measures()
    assert gap < spectrum_gap(plain[..., :5], real[..., :5], 64) / 2 and restored > 0.08
    noise_for_the_network(monkeypatch)
    assert measures()[1] < restored / 2


@pytest.mark.parametrize("prompt", ["old red brick wall", "grey cliff face", "oak tree bark"])
def test_rough_materials_get_fine_octaves(starter, prompt):
    draft = draft_of(starter, prompt, 64)
    baked, plain = (starter.refine(draft, 1024, detail=d).channels() for d in (None, 0))
    for part in (slice(0, 3), slice(3, 5)):
        assert octave_ratio(baked[..., part]) >= 0.5 > octave_ratio(plain[..., part])


def test_a_pit_is_dark_and_low_at_once_and_in_noise_it_is_not(starter, monkeypatch):
    draft = draft_of(starter, "oak tree bark")

    def together():
        baked, bare = (starter.refine(draft, 512, grain=grain) for grain in (1, 0))
        return correlation(
            fine(baked.basecolor - bare.basecolor)[..., 1], fine(baked.height - bare.height)
        )

    assert together() > 0.2
    noise_for_the_network(monkeypatch)
    assert together() < 0.1


def test_new_height_and_normals_agree_at_the_drafts_depth(starter):
    draft = draft_of(starter, "grey cliff face")
    baked = starter.refine(draft, 1024)
    pair = surface.slopes(baked.normal * 2 - 1), surface.gradient(baked.height * baked.depth)
    # A central difference is blind to the very finest octave.
    slopes, gradients = (blur(fine(np.dstack(each)), 1 / 1024) for each in pair)
    assert correlation(gradients, slopes) > 0.8
    assert 0.6 < gradients.std() / slopes.std() < 1.2


def test_an_8_bit_height_loses_its_terraces():
    swell = 0.5 + 0.02 * np.sin(np.arange(256, dtype=np.float32) * np.pi / 128)[None].repeat(64, 0)
    stepped = (swell * 255).round() / np.float32(255)
    smooth = enlarging.without_terraces(stepped)
    assert np.abs(np.diff(smooth)).max() < np.abs(np.diff(stepped)).max() / 5
    assert np.abs(smooth - stepped).max() <= 0.501 / 255
    assert enlarging.without_terraces(swell) is swell


@pytest.mark.parametrize("turned", [False, True])
def test_grain_runs_the_way_the_drafts_does(starter, turned):
    draft = draft_of(starter, "weathered barn wood")
    draft = turn(draft, 1) if turned else draft
    grain = starter.refine(draft, 512).basecolor - starter.refine(draft, 512, grain=0).basecolor
    down, across = (np.diff(grain, axis=axis).std() for axis in (0, 1))
    assert (across / down if turned else down / across) > 1.3


@pytest.mark.parametrize("prompt", ["white subway tiles", "green bathroom tiles"])
def test_clean_stays_clean_with_crisper_edges(starter, prompt):
    draft = draft_of(starter, prompt)
    baked, gritty = (starter.refine(draft, 1024, surface=name) for name in (None, "rock"))
    plain = starter.refine(draft, 1024, detail=0)

    def steps(material, percentile):
        return np.percentile(
            np.abs(np.diff(material.channels()[..., :5], axis=0)).sum(2), percentile
        )

    assert steps(baked, 50) <= steps(plain, 50) < steps(gritty, 50)
    assert steps(baked, 99.8) > 1.15 * steps(plain, 99.8)


@pytest.mark.parametrize(
    ("prompt", "surfaces"),
    [
        ("old red brick wall", ["brick", "mortar"]),
        ("white marble tiles", ["marble"]),
        ("blue mosaic", ["glazed tile"]),
        ("polished chrome", ["polished metal"]),
        ("red plastic", ["plastic"]),
        ("oak tree bark", ["bark"]),
        ("FADED JEANS", ["denim"]),
        ("rusty iron", ["worn metal", "rust"]),
    ],
)
def test_the_surface_follows_the_prompt_by_region(starter, prompt, surfaces):
    regions = starter.baker.detail.catalogue.regions(
        draft_of(starter, prompt, 256).channels(), prompt, None
    )
    assert [region.surface.split()[-1] for region in regions] == [s.split()[-1] for s in surfaces]
    np.testing.assert_allclose(sum(region.share for region in regions), 1, atol=1e-5)


def test_glossy_parts_get_no_grit_whatever_the_surface(starter):
    channels = draft_of(starter, "grey cliff face").channels()
    channels[..., 6] = np.where(np.arange(128) < 64, 0.05, 0.8)
    draft = Material.from_channels(channels)
    gritty, bare = (starter.refine(draft, 512, surface="rock", grain=g).basecolor for g in (1, 0))
    assert fine(gritty - bare)[:, 32:224].std() < fine(gritty - bare)[:, 288:480].std() / 10


def test_mortar_is_drawn_in_the_joints(starter):
    draft = draft_of(starter, "old red brick wall", 256)
    _, mortar = starter.baker.detail.catalogue.regions(draft.channels(), "brick", None)
    redness = draft.basecolor[..., 0] - draft.basecolor[..., 2]
    assert correlation(mortar.share, redness) < -0.6


def test_without_a_prompt_the_maps_choose_far_better_than_chance(starter):
    catalogue = starter.baker.detail.catalogue
    _, held_out = split(list_sets(shared("materials/512"), shared("materials/index.csv")))
    fitting = [
        {n for n, score in catalogue.scores(e.caption).items() if score >= 1} for e in held_out
    ]
    chosen = [catalogue.choose(Material.load(e.folder).channels(), "") for e in held_out]
    right = np.mean([name in names for name, names in zip(chosen, fitting, strict=True)])
    chance = np.mean([name in names for name in chosen for names in fitting])
    print(f"{right:.0%} fit the caption, against {chance:.0%} by chance")
    assert right > 3 * chance


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"surface": "cheese"}, "no surface 'cheese'.*brick"),
        ({"grain": 9}, "grain"),
        ({"refiner": "x"}, "refiner must"),
    ],
)
def test_a_mistake_is_refused_before_any_model_is_needed(starter, tmp_path, options, cause):
    with pytest.raises(MatsmithError, match=cause):
        Engine(tmp_path, "cpu").refine(draft_of(starter, "sand", 64), 256, **options)


def test_by_default_the_published_layout_does_only_the_first_doubling(
    miniature, starter, monkeypatch
):
    sizes, refine = [], DiffusionRefiner.refine
    monkeypatch.setattr(DiffusionRefiner, "refine", lambda *a: sizes.append(a[2]) or refine(*a))
    engine, draft = Engine(miniature, "cpu"), draft_of(starter, "sand", 64)
    baked = engine.refine(draft, 512)
    assert (sizes, baked.recipe.refiner, baked.model.name) == ([(128, 128)], "both", "miniature")
    large = replace(draft, **{name: resize(getattr(draft, name), 1024, 64) for name in MAPS})
    assert engine.refine(large, 1100).recipe.refiner == "detail" and len(sizes) == 1


def test_the_detail_network_alone_downloads_nothing(miniature, starter, tmp_path):
    replace(draft_of(starter, "sand", 64), recipe=None).save(tmp_path / "a", "sand")
    options = (
        "--size",
        256,
        "--refiner",
        "detail",
        "--surface",
        "Glazed_Tile",
        "--out",
        tmp_path / "b",
    )
    with serve(miniature) as hub:
        result = cli("refine", tmp_path / "a", *options, HF_ENDPOINT=hub.url, HF_HOME=str(tmp_path))
    assert (result.returncode, hub.requests) == (0, [])
    assert Material.load(tmp_path / "b").recipe.surface == "glazed tile"


def test_it_reports_progress_and_can_be_cancelled_between_tiles(starter):
    heard = []

    def cancel(progress):
        heard.append(progress.fraction)
        if progress.fraction > 0.2:
            raise CancelledError

    with pytest.raises(CancelledError):
        starter.refine(draft_of(starter, "sand", 256), 1024, progress=cancel)
    assert heard[-1] == 0.25
