"""`matsmith train`: the stages in order. Each resumes where it stopped."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import transformers
from accelerate import PartialState
from diffusers import DDIMScheduler

from matsmith.contract.errors import InputError
from matsmith.contract.models import Part
from matsmith.engine.devices import pick_device, pick_precision
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.description import DEFAULTS_FILE, KEY_FILES
from matsmith.maps.io.library import describe, list_sets, split
from matsmith.training import lineage
from matsmith.training.config import Config, read_config
from matsmith.training.data.textures import list_textures
from matsmith.training.run import Run, Textures
from matsmith.training.samples import write_sheet
from matsmith.training.stages import autoencoder, encoders
from matsmith.training.stages.adversarial import train_adversarial
from matsmith.training.stages.consistency import train_consistency
from matsmith.training.stages.detail import train_detail
from matsmith.training.stages.diffusion import train_diffusion
from matsmith.training.stages.finetune import train_finetune, train_redistil
from matsmith.training.stages.photo import train_photo
from matsmith.training.stages.polish import train_polish
from matsmith.training.stages.refiner import train_refiner
from matsmith.training.stages.vocabulary import train_vocabulary


@dataclass(frozen=True)
class Step:
    train: Callable[[Run], None]
    needs: tuple[str, ...] = ()
    """Paths in the run's folder."""
    shows: Part | None = None
    """The part whose samples go on the stage's sheet."""
    on_request: bool = False
    """Whether it runs only when it is named."""


ENCODED = (Part.VAE, Part.TEXT_ENCODER)
STAGES = {
    "autoencoder": Step(autoencoder.train_autoencoder, (), Part.VAE),
    "encoder": Step(autoencoder.train_encoder, ("training/autoencoder.pt",), Part.VAE),
    "texture": Step(autoencoder.train_texture_encoder, (Part.VAE,)),
    "text": Step(encoders.train_text_encoder),
    "image": Step(encoders.train_image_encoder),
    "diffusion": Step(train_diffusion, ENCODED, Part.BASE_UNET),
    "adversarial": Step(train_adversarial, (Part.BASE_UNET, "training/texture.pt"), Part.BASE_UNET),
    "consistency": Step(train_consistency, (Part.BASE_UNET,), Part.LCM_UNET),
    "polish": Step(train_polish, (Part.LCM_UNET,), Part.LCM_UNET),
    "refiner": Step(train_refiner, ENCODED, Part.REFINER_UNET),
    "finetune": Step(train_finetune, (), Part.BASE_UNET),
    "redistil": Step(train_redistil, ("training/finetune.pt",), Part.LCM_UNET),
    "vocabulary": Step(train_vocabulary, (), Part.LCM_UNET, on_request=True),
    "detail": Step(train_detail, (), Part.DETAIL, on_request=True),
    "photo": Step(train_photo, on_request=True),
}
CLIP_PARTS = {
    Part.TEXT_ENCODER: transformers.CLIPTextModelWithProjection,
    Part.VISION_ENCODER: transformers.CLIPVisionModelWithProjection,
    Part.TOKENIZER: transformers.CLIPTokenizer,
    Part.PROCESSOR: transformers.CLIPImageProcessorPil,
}


def train_checkpoint(
    data: Path,
    out: Path,
    *,
    index: Path | None = None,
    config: str | Path = "starter",
    base: str | None = None,
    textures: Textures | None = None,
    only: list[str] | None = None,
    device: str | None = None,
    report: Callable[[str], object] | None = None,
) -> None:
    """When a run begins, `report` is told which file of each set became which map."""
    if unknown := sorted(set(only or ()) - STAGES.keys()):
        raise InputError(f"There is no stage {unknown[0]!r}. The stages are {', '.join(STAGES)}.")
    settings, textures = read_config(config), textures or Textures()
    wanted = only or [name for name, step in STAGES.items() if not step.on_request]
    names = [name for name in STAGES if settings.stages[name].steps and name in wanted]
    if idle := sorted(set(only or ()) - set(names)):
        raise InputError(f"The config gives the {idle[0]} stage no steps.")
    _check(settings, names, base, textures)
    start = Checkpoint(base) if base else None
    sets, held_out = split(list_sets(data, index), settings.data.held_out)
    if start and start.has(Part.BASE_UNET):
        settings = replace(settings, size=start.native_side(Part.BASE_UNET))
    chosen = pick_device(device)
    processes = PartialState(cpu=chosen.type == "cpu")
    if processes.num_processes > 1 and chosen.type != "cpu":
        chosen = processes.device
    precision = pick_precision(chosen)
    run = Run(settings, sets, held_out, textures, start, out, chosen, precision, processes)
    with processes.main_process_first():
        _claim(run, report)
        lineage.migrate(run.work)
    _furnish(run)
    for name in names:
        stage = STAGES[name]
        if missing := [need for need in stage.needs if not (out / need).exists()]:
            raise InputError(f"The {name} stage needs {missing[0]}. Run the stage that makes it.")
        torch.manual_seed(settings.seed)
        stage.train(run)
        awaits_encoder = name == "autoencoder" and settings.autoencoder.encoders != "one"
        if stage.shows and not awaits_encoder:
            write_sheet(run, name, stage.shows)


def _check(config: Config, names: list[str], base: str | None, textures: Textures) -> None:
    """What would otherwise come to light only after hours."""
    if not base and ({"finetune", "redistil"} & set(names) or config.conditions.encoders == "base"):
        raise InputError("This config needs a checkpoint to start from. Give --base.")
    if "adversarial" in names:
        if textures.folder:
            list_textures(textures.folder)
        elif not (textures.model and textures.prompts and textures.prompts.is_file()):
            raise InputError(
                "The adversarial stage needs --textures, or --texture-model and --texture-prompts."
            )
    elif textures != Textures() and not config.stages["adversarial"].steps:
        raise InputError("Only the adversarial stage uses textures, and the config leaves it out.")


def _claim(run: Run, report: Callable[[str], object] | None) -> None:
    """Refuse a folder that holds anything but an earlier run on the same sets."""
    lines = [f"train\t{entry.name}\n" for entry in run.sets]
    lines += [f"held-out\t{entry.name}\n" for entry in run.held_out]
    listing = run.work / "split.tsv"
    if not listing.exists():
        if run.out.exists() and any(run.out.iterdir()):
            raise InputError(f"{run.out} is not empty, and holds no training run. Choose another.")
        if report:
            describe([*run.sets, *run.held_out], report)
        run.work.mkdir(parents=True)
        listing.write_text("".join(lines), "utf-8")
    elif listing.read_text("utf-8") != "".join(lines):
        raise InputError(f"{run.out} holds a run on other sets. Choose another folder.")


def _furnish(run: Run) -> None:
    """Put in what no stage makes: the base's, a frozen CLIP, the schedule, the defaults."""
    furnished = (run.out / DEFAULTS_FILE).exists()
    run.processes.wait_for_everyone()
    if furnished:
        return
    base, clip = run.base, run.config.conditions.encoders
    if base and run.processes.is_main_process:
        for part in filter(base.has, KEY_FILES):
            # Only the bytes: a cache's files are links, and may be read-only.
            copy = shutil.copyfile
            shutil.copytree(
                base.folder(part), run.out / part, copy_function=copy, dirs_exist_ok=True
            )
    if not base:
        run.publish(DDIMScheduler(**run.config.schedule), Part.SCHEDULER)
    if clip not in ("taught", "base"):
        for part, kind in CLIP_PARTS.items():
            run.publish(kind.from_pretrained(clip), part)
    run.publish_defaults(base.defaults if base else run.config.defaults)
