import copy
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import diffusers
import numpy as np
import pytest
import torch
import transformers
from diffusers import AutoencoderKL
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from matsmith import Engine, Material, Recipe
from matsmith.contract.errors import InputError
from matsmith.engine.models.teachers import imagenet
from matsmith.evaluation.seams import seam_ratio
from matsmith.maps import surface
from matsmith.maps.io.library import list_sets, split
from matsmith.maps.resizing import resize
from matsmith.training import loop, norms
from matsmith.training.config import read_config
from matsmith.training.data import colours, views
from matsmith.training.losses import vgg
from matsmith.training.optimiser import MUON_DECAY, Muon
from matsmith.training.pipeline import STAGES, train_checkpoint
from matsmith.training.run import Textures
from matsmith.training.unets import new_unet
from tests.support.shared import shared, unavailable

LORA = {"finetune", "redistil"}
TINY = """
size = 64
data = { tiles_per_set = 2, crops_per_set = 2, repaint_every = 2, textures_per_prompt = 1 }
conditions.phrases = 60
polish = { proxy_steps = 2, other_runs = 0.5 }
autoencoder = { crop = 32, encoders = "each map", critic_width = 4 }
networks.vae = { block_out_channels = [8, 8, 8], latent_channels = 8 }
networks.unet = { block_out_channels = [16, 16], cross_attention_dim = 16, time_embedding_dim = 16 }
networks.unet_refiner.block_out_channels = [8]
[stages]
""" + "".join(f"{stage} = {{ steps = 4, batch = 2 }}\n" for stage in STAGES if stage not in LORA)
UNET = "unet/diffusion_pytorch_model.safetensors"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("library"), np.random.default_rng(0)
    for name in ("red_brick", "green_grass", "grey_rock", "white_snow"):
        Material.from_channels(resize(rng.random((16, 16, 8), np.float32), 96, 96)).save(
            root / name
        )
    torch.manual_seed(0)
    save_file(small_vgg().state_dict(), root / "model.safetensors")
    (root / "tiny.toml").write_text(f"perceptual_network = '{root}'{TINY}")
    return root


def small_vgg():
    """VGG-16's layers in their usual order, but narrow and random."""
    layers = []
    for count in (2, 2, 3, 3, 3):
        for _ in range(count):
            layers += [torch.nn.Conv2d(8 if layers else 3, 8, 3, padding=1), torch.nn.ReLU()]
        layers.append(torch.nn.AvgPool2d(2))
    return torch.nn.ModuleDict({"features": torch.nn.Sequential(*layers)})


@pytest.fixture(scope="module")
def train(library):
    def train(out, *only, **options):
        defaults = {"config": library / "tiny.toml", "textures": Textures(library / "grey_rock")}
        train_checkpoint(library, out, only=list(only), device="cpu", **defaults | options)
        return out

    return train


@pytest.fixture(scope="module")
def whole(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("runs") / "whole")


def without(whole, out, stage):
    return shutil.copytree(whole, out, ignore=shutil.ignore_patterns(f"{stage}.*"))


def test_every_stage_runs_and_the_engine_runs_what_they_make(whole, library):
    engine, photo = Engine(whole, "cpu"), library / "grey_rock/material_basecolor.png"
    for quality in ("draft", "full"):
        material = engine.generate(Recipe("red brick", quality=quality, steps=2), image=photo)
        assert material.size == (64, 64) and material.basecolor.std() > 0
    assert engine.checkpoint.has("unet_refiner") and engine.refine(
        material, 128, refiner="diffusion"
    ).size == (128, 128)
    logs = {f.stem: json.loads(f.read_text()) for f in (whole / "training").glob("*.jsonl")}
    assert logs.keys() == STAGES.keys() - LORA - {"detail", "photo", "vocabulary"} | {"proxy"}
    papers = {"pixel", "perceptual", "adversarial", "critic", "rendering", "kl"}
    assert papers <= logs["autoencoder"].keys()
    assert len(list((whole / "training").glob("*.png"))) == 6


def test_the_later_encoders_leave_the_decoder_as_it_was(whole):
    first = torch.load(whole / "training/autoencoder.pt")["network"]["decoder.1.conv_out.weight"]
    stored = load_file(whole / "vae/diffusion_pytorch_model.safetensors")
    torch.testing.assert_close(stored["decoder.conv_out.weight"], first.half().contiguous())


@pytest.mark.parametrize("stage", ["adversarial", "consistency", "polish"])
def test_an_interrupted_run_resumes_to_the_same_weights(train, whole, tmp_path, monkeypatch, stage):
    out, order = without(whole, tmp_path / "broken", stage), list(STAGES)
    train(out, *order[order.index("diffusion") : order.index(stage)])
    steps, step = [], loop.Optimiser.step

    def fail_on_the_third(*arguments):
        steps.append(step(*arguments))
        if len(steps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(loop.Optimiser, "step", fail_on_the_third)
    with pytest.raises(KeyboardInterrupt):
        train(out, stage)
    train(out, stage)
    assert len(steps) == 5
    if stage == "consistency":
        assert not Engine(out, "cpu").checkpoint.defaults.polished
        shutil.copytree(whole, unbroken := tmp_path / "unbroken")
        whole = train(unbroken, stage)  # Without the polish that followed it.
    file = UNET if stage == "adversarial" else UNET.replace("unet", "unet_lcm")
    torch.testing.assert_close(load_file(whole / file), load_file(out / file), rtol=0, atol=0)


def test_more_steps_of_the_autoencoder_reach_the_later_stages(train, whole, library, tmp_path):
    out = shutil.copytree(whole, tmp_path / "run")

    def state():
        latents = torch.load(out / "training/latents.pt")["values"]
        return latents, len((out / "training/diffusion.jsonl").read_text().splitlines())

    before, stages = state(), ("autoencoder", "encoder", "diffusion")
    train(out, *stages)
    assert torch.equal(state()[0], before[0]) and state()[1] == before[1]
    more = (
        (library / "tiny.toml")
        .read_text()
        .replace("autoencoder = { steps = 4", "autoencoder = { steps = 8")
    )
    (tmp_path / "more.toml").write_text(more)
    train(out, *stages, config=tmp_path / "more.toml")
    latents, logged = state()
    tile = torch.from_numpy(np.load(out / "training/tiles.npy")[0, :1]).permute(0, 3, 1, 2) / 255
    fresh = Engine(out, "cpu", "fp32").networks.autoencoder.encode_tile(tile, [])
    errors = [(each[0, 0] - fresh[0]).abs().mean() for each in (latents, before[0])]
    assert errors[0] < errors[1] / 3
    assert logged == before[1] + 1


def test_a_run_without_keys_resumes_and_trains_nothing_again(train, whole, tmp_path):
    out = shutil.copytree(whole, tmp_path / "run", ignore=shutil.ignore_patterns("*.key"))
    train(out, "diffusion", "adversarial")
    assert (out / UNET).read_bytes() == (whole / UNET).read_bytes()
    assert len((out / "training/diffusion.jsonl").read_text().splitlines()) == 1


def test_sets_in_folders_called_textures_keep_their_names(library, tmp_path, caplog):
    for name, inside in (("red_brick", "textures"), ("grey_rock", "2K/Textures")):
        shutil.copytree(library / name, tmp_path / "sets" / name / inside)
    assert [entry.caption for entry in list_sets(tmp_path / "sets")] == ["grey rock", "red brick"]
    (index := tmp_path / "index.csv").write_text("id,caption\nred_brick,old wall")
    assert [entry.caption for entry in list_sets(tmp_path / "sets", index)][1] == "old wall"
    assert "no row for 1 sets, such as 'grey_rock'" in caplog.text
    index.write_text("id,caption\nBricks025,old wall")
    with pytest.raises(InputError, match=r"No id in .* such as 'grey_rock'"):
        list_sets(tmp_path / "sets", index)


def test_two_processes_share_a_stage(whole, library, tmp_path):
    out = without(whole, tmp_path / "two", "diffusion")
    (out / "training/tiles.npy").unlink()
    launch = ["torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=2", "-m"]
    options = ["--out", out, "--config", library / "tiny.toml", "--stage", "diffusion"]
    command = [sys.executable, "-m", *launch, "matsmith", "train", library, *options]
    subprocess.run(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True)
    assert (out / "training/tiles.npy").read_bytes() == (whole / "training/tiles.npy").read_bytes()
    assert json.loads((out / "training/diffusion.jsonl").read_text())["step"] == 4
    assert load_file(out / UNET)["conv_out.weight"].abs().sum() > 0


def test_textures_can_come_from_a_text_to_image_model(train, whole, miniature, tmp_path):
    blocks = {"block_out_channels": (8,), "norm_num_groups": 4}
    text = transformers.CLIPTextModel.from_pretrained(miniature / "text_encoder")
    diffusers.StableDiffusionPipeline(
        AutoencoderKL(**blocks),
        text,
        transformers.CLIPTokenizer.from_pretrained(miniature / "tokenizer"),
        diffusers.UNet2DConditionModel(
            16,
            down_block_types=("DownBlock2D",),
            up_block_types=("UpBlock2D",),
            cross_attention_dim=text.config.hidden_size,
            **blocks,
        ),
        diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        None,
        None,
        requires_safety_checker=False,
    ).save_pretrained(tmp_path / "painter")
    (tmp_path / "prompts.txt").write_text("coral\n\nsnake skin\n")
    ignored = shutil.ignore_patterns("adversarial.*", "textures*", "texture-*")
    out = shutil.copytree(whole, tmp_path / "run", ignore=ignored)
    train(
        out, "adversarial", textures=Textures(None, tmp_path / "painter", tmp_path / "prompts.txt")
    )
    assert (out / "training/generated/000001.txt").read_text() == "snake skin"
    assert np.load(out / "training/textures.npy").shape == (2, 2, 64, 64, 3)


@pytest.mark.parametrize("config", ["finetune", "refiner"])
def test_the_published_layout_takes_a_lora_and_a_refiner(
    train, miniature, tmp_path, monkeypatch, config
):
    monkeypatch.syspath_prepend(os.environ.get("MATSMITH_PEFT") or unavailable("needs peft"))
    (tmp_path / "a.toml").write_text(
        f'extends = "{config}"\nstages.{config} = {{ steps = 2, batch = 1, rate = 0.1 }}\n'
        f"stages.redistil = {{ steps = {2 * (config == 'finetune')}, batch = 1, rate = 0.1 }}\n"
        "data = { tiles_per_set = 1, crops_per_set = 1 }"
    )
    base = shutil.copytree(miniature, tmp_path / "base", copy_function=shutil.copyfile)
    for part in ("unet", "unet_lcm"):  # A small native size keeps this quick.
        settings = json.loads((base / part / "config.json").read_text())
        (base / part / "config.json").write_text(json.dumps(settings | {"sample_size": 8}))
    out = train(tmp_path / "out", config=tmp_path / "a.toml", base=str(base), textures=None)
    assert Engine(out, "cpu").generate(Recipe("red brick", size=(128, 128))).size == (128, 128)
    assert (out / "unet_refiner").is_dir() == (config == "refiner")
    if config == "finetune":
        changes = [
            (load_file(out / file)[name] - load_file(base / file)[name])
            for file in (UNET, UNET.replace("unet", "unet_lcm"))
            for name in ["down_blocks.0.resnets.0.conv1.weight"]
        ]
        assert min(change.abs().max() for change in changes) > 3e-4  # Above fp16 rounding.
        assert all("lora" in name for name in torch.load(out / "training/redistil.pt")["network"])


def test_a_polished_model_is_fine_tuned_by_look(train, whole, library, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(os.environ.get("MATSMITH_PEFT") or unavailable("needs peft"))
    (tmp_path / "a.toml").write_text(
        f"extends = 'finetune'\nperceptual_network = '{library}'\npolish.proxy_steps = 2\n"
        "stages = { finetune.steps = 1, redistil.steps = 1 }\ndata.tiles_per_set = 1"
    )
    out = train(tmp_path / "out", config=tmp_path / "a.toml", base=str(whole), textures=None)
    terms = json.loads((out / "training/redistil.jsonl").read_text())
    assert "nearest" in terms and "consistency" not in terms
    assert Engine(out, "cpu").checkpoint.defaults.polished


@torch.no_grad()
@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_muon_in_fp32_takes_torchs_steps(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.clone()
    optimisers = (
        Muon([ours], torch.float32),
        torch.optim.Muon([theirs], weight_decay=MUON_DECAY, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(5, *shape):
        ours.grad, theirs.grad = gradient, gradient.clone()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()


def test_vgg_gives_the_first_features_of_each_block(library, monkeypatch):
    monkeypatch.setattr(vgg, "POOLING_GAIN", 1)
    theirs, pictures = small_vgg(), torch.rand(1, 3, 32, 32)
    theirs.load_state_dict(load_file(library / "model.safetensors"))
    run = SimpleNamespace(config=read_config(library / "tiny.toml"), device="cpu")
    wanted = [theirs["features"][:end](imagenet(pictures)) for end in (2, 7, 12, 19, 26)]
    torch.testing.assert_close(vgg.Vgg(run, 5)(pictures), wanted)


def test_the_papers_config_builds_networks_of_the_published_size():
    config = read_config("paper")
    with torch.device("meta"):
        ours = new_unet(config.networks["unet"], 18, 64)
        theirs = diffusers.UNet2DConditionModel.from_config(
            json.loads(shared("reference/published/unet/config.json").read_text())
        )
    assert ours.num_parameters() == theirs.num_parameters()
    assert (config.weights.unlabelled, config.conditions.drop_text) == (0.15, 0.75)


def test_mistakes_are_refused_before_anything_is_trained(library, tmp_path):
    with pytest.raises(InputError, match="no stage 'vae'"):
        train_checkpoint(library, tmp_path / "a", only=["vae"])
    with pytest.raises(InputError, match="needs vae"):
        train_checkpoint(library, tmp_path / "a", only=["diffusion"])
    with pytest.raises(InputError, match="not empty"):
        train_checkpoint(library, tmp_path)
    with pytest.raises(InputError, match="Give --base"):
        train_checkpoint(library, tmp_path / "c", config="finetune")
    with pytest.raises(InputError, match="needs --textures"):
        train_checkpoint(library, tmp_path / "c", config="paper")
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


def test_flips_and_turns_move_the_surface_that_the_normals_describe():
    tile = resize(np.random.default_rng(0).random((8, 8, 8), np.float32), 63, 63) * 0.4 + 0.3
    relief = [
        surface.integrate(Material.from_channels(t).normal * 2 - 1)
        for t in (tile, views.mirror(tile), views.turn(tile, 1))
    ]
    np.testing.assert_allclose(relief[1], relief[0][:, ::-1], atol=1e-5)
    np.testing.assert_allclose(relief[2], np.rot90(relief[0]), atol=1e-5)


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
    norms.start_soft(vae)
    for weight in vae.parameters():
        weight += torch.randn_like(weight) * 0.05
    trained, x = copy.deepcopy(vae), torch.randn(4, 3, 16, 16)
    norms.set_epsilon(vae, norms.DIFFUSERS_EPSILON)
    norms.standardise_latents(vae, vae.encode(x).latent_dist.mean)
    stock = AutoencoderKL.from_config(vae.config)
    stock.load_state_dict(vae.state_dict())
    torch.testing.assert_close(stock(x).sample, trained(x).sample, atol=1e-3, rtol=1e-3)
    assert stock.encode(x).latent_dist.mean.var(dim=(2, 3)).mean() == pytest.approx(1, abs=1e-3)
