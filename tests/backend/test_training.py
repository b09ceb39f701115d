import copy
import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from matsmith import Engine, Material, Recipe
from matsmith.contract.errors import InputError
from matsmith.evaluation.seams import seam_ratio
from matsmith.maps import surface
from matsmith.maps.library import list_sets, split
from matsmith.maps.resizing import resize
from matsmith.training import autoencoder, colours, loop, views
from matsmith.training.stages import train_checkpoint
from tests.support.shared import shared

TINY = """
size = 64
tiles_per_set = 4
crop = 32
phrases = 60
networks.vae = { block_out_channels = [8, 8, 8], latent_channels = 6 }
networks.unet = { block_out_channels = [16, 16], cross_attention_dim = 16, time_embedding_dim = 16 }
[stages]
""" + "".join(
    f"{stage} = {{ steps = 4, batch = 2 }}\n"
    for stage in ("autoencoder", "text", "image", "diffusion", "consistency")
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("library"), np.random.default_rng(0)
    for name in ("red_brick", "green_grass", "grey_rock", "white_snow"):
        Material.from_channels(resize(rng.random((16, 16, 8), np.float32), 96, 96)).save(
            root / name
        )
    (root / "tiny.toml").write_text(TINY)
    return root


def test_a_run_resumes_to_the_same_weights_and_the_engine_runs_them(library, tmp_path, monkeypatch):
    def train(out, *only):
        train_checkpoint(library, tmp_path / out, None, library / "tiny.toml", list(only), "cpu")

    monkeypatch.setattr(loop, "SAVE_EVERY", 2)
    train("whole")
    engine = Engine(tmp_path / "whole", "cpu")
    photo = library / "grey_rock/material_basecolor.png"
    for quality in ("draft", "full"):
        material = engine.generate(Recipe("red brick", quality=quality, steps=2), image=photo)
        assert material.size == (64, 64)
        assert material.basecolor.std() > 0

    shutil.copytree(
        tmp_path / "whole",
        tmp_path / "broken",
        ignore=shutil.ignore_patterns("diffusion.*", "unet*"),
    )
    steps, step = [], loop.Optimiser.step

    def fail_on_the_third(*arguments):
        steps.append(step(*arguments))
        if len(steps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop.Optimiser, "step", fail_on_the_third)
    with pytest.raises(KeyboardInterrupt):
        train("broken", "diffusion")
    train("broken", "diffusion")
    assert len(steps) == 5
    weights = "unet/diffusion_pytorch_model.safetensors"
    torch.testing.assert_close(
        *(load_file(tmp_path / run / weights) for run in ("whole", "broken")), rtol=0, atol=0
    )
    lines = (tmp_path / "broken/training/diffusion.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in lines] == [2, 4]


def test_mistakes_are_refused_before_anything_is_trained(library, tmp_path):
    with pytest.raises(InputError, match="no stage 'vae'"):
        train_checkpoint(library, tmp_path / "a", only=["vae"])
    with pytest.raises(InputError, match="needs the autoencoder stage"):
        train_checkpoint(library, tmp_path / "a", only=["diffusion"])
    with pytest.raises(InputError, match="not empty"):
        train_checkpoint(library, tmp_path)
    (tmp_path / "bad.toml").write_text("sise = 3")
    with pytest.raises(InputError, match="sise"):
        train_checkpoint(library, tmp_path / "b", config=tmp_path / "bad.toml")


@pytest.mark.parametrize(
    "text",
    [
        'id,caption\nred_brick,"old, red bricks"\n',
        "\ufeffMy library\r\n\r\nID;Caption\r\n;\r\nRed_Brick ; old, red bricks\r\n",
        "caption\tid\nold, red bricks\tred_brick",
    ],
)
def test_captions_read_as_spreadsheets_save_them(library, tmp_path, text):
    (tmp_path / "index.csv").write_text(text, "utf-8", newline="")
    captions = [entry.caption for entry in list_sets(library, tmp_path / "index.csv")]
    assert captions == ["green grass", "grey rock", "old, red bricks", "white snow"]


def test_a_tenth_of_the_groups_is_held_out_with_five_large_sets():
    training, held_out = split(list_sets(shared("materials/512"), shared("materials/index.csv")))
    ours, theirs = ({entry.group for entry in side} for side in (training, held_out))
    assert not ours & theirs
    assert len(theirs) / len(ours | theirs) == pytest.approx(0.1, abs=0.005)
    assert sum((shared("materials/1024") / e.folder.name).exists() for e in held_out) >= 5


def test_a_cut_finds_the_pattern_and_wraps():
    rng = np.random.default_rng(0)
    courses = np.sin(np.arange(240) * 2 * np.pi / 30)[:, None, None].astype(np.float32)
    tiles = [resize(rng.random((30, 30, 2), np.float32), 240, 240) for _ in range(16)]
    assert len(views.cut_periodic(courses + tiles[0] * 0.2, 100)) in (90, 120)
    for _ in range(2):
        tiles = [views.cut_periodic(tile, 100).swapaxes(0, 1) for tile in tiles]
    assert seam_ratio(tiles, 1) < 1.25


def test_mirroring_mirrors_the_surface_that_the_normals_describe():
    tile = resize(np.random.default_rng(0).random((8, 8, 8), np.float32), 63, 63) * 0.4 + 0.3
    relief = [
        surface.integrate(Material.from_channels(t).normal * 2 - 1)
        for t in (tile, views.mirror(tile))
    ]
    np.testing.assert_allclose(relief[1], relief[0][:, ::-1], atol=1e-5)


@given(st.sampled_from(sorted(colours.PALETTE)))
def test_repainting_reaches_the_colour(word):
    wall = np.random.default_rng(0).normal((0.6, 0.3, 0.2), 0.02, (16, 16, 3)).astype(np.float32)
    painted = colours.to_lab(colours.repaint(wall, colours.named(word)))
    np.testing.assert_allclose(painted.mean(axis=(0, 1)), colours.named(word), atol=1.5)


@torch.no_grad()
def test_preparing_the_autoencoder_for_the_engine_keeps_its_function():
    torch.manual_seed(0)
    blocks = {
        "down_block_types": ("DownEncoderBlock2D",) * 2,
        "up_block_types": ("UpDecoderBlock2D",) * 2,
    }
    vae = AutoencoderKL(
        block_out_channels=(8, 16), norm_num_groups=1, mid_block_add_attention=False, **blocks
    )
    autoencoder.initialise(vae)
    for weight in vae.parameters():
        weight += torch.randn_like(weight) * 0.05
    trained, x = copy.deepcopy(vae), torch.randn(4, 3, 16, 16)
    autoencoder.restore_epsilon(vae)
    autoencoder.standardise_latents(vae, x, torch.device("cpu"))
    stock = AutoencoderKL.from_config(vae.config)
    stock.load_state_dict(vae.state_dict())
    torch.testing.assert_close(stock(x).sample, trained(x).sample, atol=1e-3, rtol=1e-3)
    assert stock.encode(x).latent_dist.mean.var(dim=(2, 3)).mean() == pytest.approx(1, abs=1e-3)
