"""Match: a photo made into a material, with the bundled photo network."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.cameras import Camera
from benchmarks.photo import degrees
from benchmarks.photo_angles import kept_detail
from matsmith import Engine, Material, MatsmithError, Recipe
from matsmith.contract.corners import format_corners, parse_corners
from matsmith.contract.record import MAPS
from matsmith.contract.surfaces import BUNDLED_FOLDER
from matsmith.engine.photos.network import PhotoNetwork
from matsmith.evaluation.seams import MAX_SEAM_RATIO, seam_ratio
from matsmith.maps import surface
from matsmith.maps.colour import to_linear, to_srgb
from matsmith.maps.photos import encode_photo
from matsmith.maps.resizing import resize
from matsmith.maps.texture_set import to_pixels
from matsmith.maps.tiling import Tiling
from matsmith.training.data.lighting import MARGIN, Light, shade
from matsmith.training.pipeline import train_checkpoint
from tests.support.shared import shared
from tests.support.walls import save, wall

SUN = Light(direction=1.9, elevation=0.8, sun=0.8, softness=0.03, lean=0, blue=0)


def png(values):
    return encode_photo(Image.fromarray(to_pixels(np.float32(values), 8)).convert("RGB"))


def match(engine, photo, side=None, seed=0, **parameters):
    size = side and (side, side)
    recipe = Recipe(operation="match", size=size, seed=seed, parameters=parameters)
    return engine.generate(recipe, image=photo)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def grainy_wall(repeats):
    colour = np.tile(np.roll(wall()[0]["basecolor"], (7, 9), (0, 1)), (repeats, repeats, 1))
    grain = np.random.default_rng(0).normal(0, 0.04, (*colour.shape[:2], 1))
    return np.float32(colour + grain).clip(0, 1)


@pytest.fixture(scope="module")
def rock():
    """A set that the network has not seen, and its photo in the sun."""
    real = Material.load(shared("materials/512/acg_rock022"))
    real = Material.from_channels(resize(real.channels(), 256, 256))
    relief = np.pad(real.height * real.depth * 256, MARGIN, "wrap")
    lit = shade(to_linear(real.basecolor), real.normal * 2 - 1, real.roughness, relief, SUN)
    return real, np.float32(to_srgb(lit.clip(0, 1)))


def test_it_finds_the_relief_and_takes_out_its_shading_and_noise_does_not(
    starter, rock, monkeypatch
):
    real, photo = rock

    tiling = Tiling.plan(Image.fromarray(to_pixels(photo, 8)))
    colour, truth, lit = (
        tiling.lay(m, real.size) for m in (real.basecolor, real.normal * 2 - 1, photo)
    )

    def scores(**parameters):
        made = match(starter, png(photo), 256, corners="0,0,256,0,256,256,0,256", **parameters)
        ours = made.normal * 2 - 1
        return (
            correlation(ours[..., :2], truth[..., :2]),
            degrees(ours, truth) / degrees(truth),
            np.abs(made.basecolor - colour).mean() / np.abs(lit - colour).mean(),
        )

    agreement, distance, error = scores()
    assert agreement > 0.45 and distance < 0.9 and error < 0.9 < scores(strength=0)[2]
    forward = PhotoNetwork.forward
    torch.manual_seed(0)
    monkeypatch.setattr(PhotoNetwork, "forward", lambda net, x: forward(net, torch.rand_like(x)))
    assert abs(scores()[0]) < 0.1


def test_the_height_is_the_normals_relief(starter, rock):
    made = match(starter, png(rock[1]), 256)
    slopes = surface.slopes(made.normal * 2 - 1)
    assert correlation(np.array(surface.gradient(made.height)), np.array(slopes)) > 0.7
    assert made.depth > 0 and not made.metallic.any()


def test_white_specks_on_black_are_not_taken_for_light(starter):
    specks = np.random.default_rng(0).random((128, 128, 1)) > 0.98
    photo = png(np.repeat(specks * 0.9 + 0.03, 3, axis=2))
    unshaded, untouched = (
        np.percentile(match(starter, photo, 128, strength=share).basecolor, 99)
        for share in (0.5, 0)
    )
    assert unshaded > 0.65 * untouched


def test_a_plain_photo_is_flat_and_keeps_its_colour(starter):
    made = match(starter, png(np.full((60, 90, 3), (0.1, 0.25, 0.8))))
    assert made.size == (256, 256) and degrees(made.normal * 2 - 1) < 1
    assert np.abs(made.basecolor - (0.1, 0.25, 0.8)).max() < 0.03


@pytest.mark.parametrize("name", ["gravel", "grass"])
def test_it_keeps_the_layout_and_evens_the_light(starter, name):
    photo = Image.open(shared(f"materials/photos/{name}.png")).convert("RGB").resize((256, 256))
    even = np.asarray(photo, np.float32) / 255
    made = match(starter, png(even * np.linspace(0.55, 1.1, 256)[None, :, None]))
    assert correlation(made.basecolor, Tiling.plan(made.photo).lay(even, made.size)) > 0.9
    assert np.ptp(made.basecolor, axis=2).max() < 1e-3
    assert made.basecolor[:, :64].mean() == pytest.approx(made.basecolor[:, -64:].mean(), rel=0.06)


def test_there_is_no_seam_where_the_photos_have_one(starter):
    photos = [Image.open(shared(f"materials/photos/{n}.png")) for n in ("gravel", "grass")]
    crops = [
        np.asarray(p)[n : n + 128, n : n + 128] / 255 for p in photos for n in range(0, 360, 45)
    ]
    made = [match(starter, png(crop), 128) for crop in crops]
    assert match(starter, png(crops[0]), 128, seed=1).digest != made[0].digest
    ratios = [seam_ratio([getattr(each, role) for each in made], 8) for role in MAPS]
    assert max(ratios) <= MAX_SEAM_RATIO < seam_ratio(crops, 8)


def test_a_slanted_photo_comes_back_square_with_its_own_pixels(starter, tmp_path):
    colour, camera = grainy_wall(3), Camera((800, 600), 25, 10, 3, fill=0.72)
    photo = encode_photo(camera.shoot(to_pixels(colour, 8)))
    draft = match(starter, photo, 128, corners=format_corners(camera.corners()))
    draft.save(tmp_path)
    baked = starter.refine(Material.load(tmp_path), 384)
    assert kept_detail(baked.basecolor, colour) > 0.7
    assert np.abs(resize(baked.channels(), 128, 128) - draft.channels()).mean() < 0.01
    # Blender keeps the whole photo, and not the part that the tile is made of.
    bare = replace(draft, photo=None)
    again = starter.refine(bare, 384, image=photo)
    assert np.abs(again.basecolor - baked.basecolor).max() < 0.01
    assert kept_detail(starter.refine(bare, 384, detail=0).basecolor, colour) < 0.4


def test_paint_hides_the_photo_and_an_old_match_is_baked_from_its_maps(starter):
    colour = grainy_wall(3)
    draft = match(starter, png(colour), 128)
    draft.basecolor[:, :48] = 0.2, 0.3, 0.9
    baked = starter.refine(draft, 384).basecolor
    assert np.abs(baked[:, 24:120] - (0.2, 0.3, 0.9)).max() < 0.02
    assert kept_detail(baked[:, 168:360], colour[:, 168:360]) > 0.7
    old = replace(draft, recipe=replace(draft.recipe, parameters={"strength": 0.5}), photo=None)
    baked = starter.refine(old, 256, image=png(colour)).basecolor
    assert np.abs(resize(baked, 64, 64) - resize(draft.basecolor, 64, 64)).mean() < 0.01


def test_a_bake_beyond_the_photo_keeps_all_of_it(starter):
    colour = grainy_wall(2)
    baked = starter.refine(match(starter, png(colour), 128), 512)
    assert baked.size == (512, 512)
    assert kept_detail(resize(baked.basecolor, 256, 256), colour) > 0.7


def test_proposed_corners_are_recorded_and_given_ones_set_the_shape(starter):
    camera = Camera((640, 480), 30, fill=1)
    photo = encode_photo(camera.shoot(to_pixels(grainy_wall(2), 8)))
    made = match(starter, photo, 64)
    assert camera.skew(np.array(parse_corners(made.recipe.parameters["corners"])))[0] < 1
    assert starter.generate(made.recipe, image=photo).digest == made.digest
    wide = match(starter, photo, corners=format_corners(camera.corners(0.8, 0.4)))
    assert wide.size == pytest.approx((512, 256), abs=6)
    with pytest.raises(MatsmithError, match="outside the photo, which is 640 x 480"):
        match(starter, photo, corners="0,0,700,0,700,400,0,400")


def test_it_needs_no_model(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    made = match(Engine("nobody/nothing", "cpu"), png(grainy_wall(1)[:3, :5]), 64)
    assert made.recipe.model is None and np.isfinite(made.channels()).all()
    assert sum(file.stat().st_size for file in (BUNDLED_FOLDER / "photo").iterdir()) < 8e6


def test_a_studio_trains_a_photo_network_of_its_own(starter, tmp_path):
    (library := tmp_path / "sets").mkdir()
    shutil.copytree(save(wall()[0], library / "one"), library / "two")
    (config := tmp_path / "a.toml").write_text("stages.photo = { steps = 2, batch = 2 }")
    train_checkpoint(library, tmp_path / "own", config=config, only=["photo"], device="cpu")
    own, bundled = (
        match(engine, png(grainy_wall(1)), 64) for engine in (Engine(tmp_path / "own"), starter)
    )
    assert np.isfinite(own.channels()).all() and own.digest != bundled.digest
