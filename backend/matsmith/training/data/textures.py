"""Unlabelled textures: colour images from a folder, or from a text-to-image model."""

from pathlib import Path

import diffusers
import numpy as np
import torch
from tqdm import tqdm

from matsmith.contract.errors import InputError
from matsmith.contract.set_names import SUFFIXES
from matsmith.maps import tiling
from matsmith.maps.io.tables import read_text
from matsmith.maps.photos import decode_photo
from matsmith.maps.surface import Map
from matsmith.training.data.tiles import Tiles
from matsmith.training.run import Run


def draw_textures(run: Run) -> tuple[Tiles, list[str]]:
    """Each texture made to tile, with its mirror image, and their captions."""
    files, side = list_textures(run.textures.folder or _generate(run)), run.config.size

    def draw(number: int) -> list[Map]:
        try:
            photo = decode_photo(files[number].read_bytes(), small=True)
            tile = tiling.prepare(photo, (side, side))
        except InputError as error:
            raise InputError(f"{files[number]}: {error}") from error
        return [tile, np.fliplr(tile)]

    pixels = run.pixels("textures", (len(files), 2, side, side, 3), draw)
    return Tiles(pixels, torch.ones(len(files))), [_caption(file) for file in files]


def list_textures(folder: Path) -> list[Path]:
    files = sorted(f for f in folder.rglob("[!.]*") if f.suffix.lower() in SUFFIXES)
    if not files:
        raise InputError(f"{folder} holds no images.")
    return files


def _caption(file: Path) -> str:
    beside = file.with_suffix(".txt")
    return read_text(beside).strip() if beside.exists() else file.stem.replace("_", " ")


def _generate(run: Run) -> Path:
    """Each process makes its share of those that are still missing."""
    assert run.textures.prompts
    lines = read_text(run.textures.prompts).splitlines()
    each = run.config.data.textures_per_prompt
    prompts = [line.strip() for line in lines if line.strip() for _ in range(each)]
    folder, pipeline = run.work / "generated", None
    folder.mkdir(exist_ok=True)
    mine = range(run.processes.process_index, len(prompts), run.processes.num_processes)
    for number in tqdm(mine, "textures", disable=None):
        if (file := folder / f"{number:06}.png").exists():
            continue
        if pipeline is None:
            pipeline = diffusers.AutoPipelineForText2Image.from_pretrained(
                run.textures.model, dtype=run.dtype, use_safetensors=True
            ).to(run.device)
            pipeline.set_progress_bar_config(disable=True)
        generator = torch.Generator().manual_seed(run.config.seed * 10**7 + number)
        prompt = f"{prompts[number]}, flat seamless texture, top view, even light"
        file.with_suffix(".txt").write_text(prompts[number], "utf-8")
        pipeline(prompt, generator=generator).images[0].save(file.with_suffix(".part"), "PNG")
        file.with_suffix(".part").replace(file)
    run.processes.wait_for_everyone()
    return folder
