"""A training run's settings, from TOML."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matsmith.contract.errors import InputError

STARTER_CONFIG = Path(__file__).with_name("starter.toml")


@dataclass(frozen=True)
class Stage:
    steps: int
    batch: int
    rate: float


@dataclass(frozen=True)
class Config:
    size: int
    seed: int
    tiles_per_set: int
    crop: int
    text_teacher: str
    image_teacher: str
    phrases: int
    guidance: float
    networks: dict[str, dict[str, Any]]
    stages: dict[str, Stage]


def read_config(path: Path) -> Config:
    """The starter's settings, with those in `path` laid over them."""
    try:
        fields = _merge(*(tomllib.loads(p.read_text("utf-8-sig")) for p in (STARTER_CONFIG, path)))
        stages = {name: Stage(**stage) for name, stage in fields.pop("stages").items()}
        return Config(**fields, stages=stages)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a training config: {error}") from error


def _merge(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in top.items()
    }
