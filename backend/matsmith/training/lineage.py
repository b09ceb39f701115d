"""What each stage and cache of a run rests on, so that none outlives it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import torch

LATENTS = ("autoencoder", "encoder")
CONDITIONS = ("text", "image")
# In the order that they run.
UPSTREAM = {
    "encoder": ("autoencoder",),
    "texture": LATENTS,
    "diffusion": LATENTS,
    "adversarial": ("diffusion", "texture"),
    "consistency": ("diffusion", "adversarial"),
    "proxy": LATENTS,
    "polish": ("consistency",),
    "refiner": LATENTS,
    "finetune": LATENTS,
    "redistil": ("finetune",),
}


def key_of(work: Path, stages: Iterable[str], *more: object) -> str:
    """Changes when one of these stages takes more steps, or starts over."""
    states = [(_steps(work, stage), _noted(work, stage)) for stage in stages]
    return hashlib.sha256(repr((states, more)).encode()).hexdigest()


def is_current(work: Path, name: str, key: str) -> bool:
    return _noted(work, name) == key


def note(work: Path, name: str, key: str) -> None:
    (work / f"{name}.key").write_text(key)


def stage_key(work: Path, stage: str) -> str:
    return key_of(work, UPSTREAM.get(stage, ()))


def migrate(work: Path) -> None:
    """A run from format 1 has no keys. Its stages are taken to rest on what is there."""
    for stage in ("autoencoder", *CONDITIONS, *UPSTREAM):
        if _steps(work, stage) and not _noted(work, stage):
            note(work, stage, stage_key(work, stage))


def _noted(work: Path, name: str) -> str:
    file = work / f"{name}.key"
    return file.read_text() if file.exists() else ""


def _steps(work: Path, stage: str) -> int:
    file = work / f"{stage}.pt"
    return torch.load(file, "cpu", weights_only=True, mmap=True)["step"] if file.exists() else 0
