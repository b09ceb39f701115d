"""`matsmith train`: the stages in order. Each resumes where it stopped."""

from collections.abc import Callable
from pathlib import Path

import torch
from accelerate import PartialState

from matsmith.contract.errors import InputError
from matsmith.engine.devices import pick_device, pick_precision
from matsmith.training.autoencoder import train_autoencoder
from matsmith.training.config import STARTER_CONFIG, read_config
from matsmith.training.consistency import train_consistency
from matsmith.training.diffusion import train_diffusion
from matsmith.training.encoders import train_image_encoder, train_text_encoder
from matsmith.training.library import list_sets, split
from matsmith.training.loop import Run

STAGES: dict[str, Callable[[Run], None]] = {
    "autoencoder": train_autoencoder,
    "text": train_text_encoder,
    "image": train_image_encoder,
    "diffusion": train_diffusion,
    "consistency": train_consistency,
}
NEEDS = {"diffusion": ("autoencoder", "vae"), "consistency": ("diffusion", "unet")}


def train_checkpoint(
    data: Path,
    out: Path,
    index: Path | None = None,
    config: Path | None = None,
    only: list[str] | None = None,
    device: str | None = None,
) -> None:
    if unknown := sorted(set(only or ()) - STAGES.keys()):
        raise InputError(f"There is no stage {unknown[0]!r}. The stages are {', '.join(STAGES)}.")
    settings = read_config(config or STARTER_CONFIG)
    sets, held_out = split(list_sets(data, index))
    chosen = pick_device(device)
    processes = PartialState(cpu=chosen.type == "cpu")
    chosen = processes.device if processes.num_processes > 1 else chosen
    run = Run(settings, sets, held_out, out, chosen, pick_precision(chosen), processes)
    with processes.main_process_first():
        _claim(run)
    for name, stage in STAGES.items():
        if only and name not in only:
            continue
        if name in NEEDS and not (out / NEEDS[name][1]).is_dir():
            raise InputError(f"The {name} stage needs the {NEEDS[name][0]} stage first.")
        torch.manual_seed(settings.seed)
        stage(run)


def _claim(run: Run) -> None:
    """Refuse a folder that holds anything but an earlier run on the same sets."""
    lines = [f"train\t{entry.folder.name}\n" for entry in run.sets]
    lines += [f"held-out\t{entry.folder.name}\n" for entry in run.held_out]
    listing = run.work / "split.tsv"
    if not listing.exists():
        if run.out.exists() and any(run.out.iterdir()):
            raise InputError(f"{run.out} is not empty, and holds no training run. Choose another.")
        run.work.mkdir(parents=True)
        listing.write_text("".join(lines), "utf-8")
    elif listing.read_text("utf-8") != "".join(lines):
        raise InputError(f"{run.out} holds a run on other sets. Choose another folder.")
