"""A training run's settings, from TOML. configs/starter.toml explains each."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from matsmith.contract.errors import InputError
from matsmith.contract.surfaces import Surface
from matsmith.engine.models.description import SamplingDefaults

SHIPPED = {file.stem: file for file in sorted(Path(__file__).with_name("configs").glob("*.toml"))}


@dataclass(frozen=True)
class Stage:
    steps: int
    batch: int
    rate: float


@dataclass(frozen=True)
class Data:
    held_out: float
    tiles_per_set: int
    crops_per_set: int
    zoom: bool
    repaint_every: int
    turn: float
    textures_per_prompt: int


@dataclass(frozen=True)
class Conditions:
    encoders: str
    drop_text: float
    drop_all: float
    text_teacher: str
    image_teacher: str
    phrases: int


@dataclass(frozen=True)
class Vocabulary:
    teacher: str
    phrases: int
    held_out: str


@dataclass(frozen=True)
class Autoencoder:
    encoders: Literal["one", "each map"]
    crop: int
    soft_norms: bool
    perceptual_blocks: int
    adversarial_after: float
    critic_width: int


@dataclass(frozen=True)
class Sampling:
    skew: float
    skip: int
    guidance_span: float
    guidance_gain: float


@dataclass(frozen=True)
class Polish:
    other_runs: float
    proxy_steps: int


@dataclass(frozen=True)
class Refiner:
    crop: int
    enlarged: bool
    noise: float
    spread: float


@dataclass(frozen=True)
class Detail:
    inherit: bool
    held_out: list[str]
    edges: list[str]
    surfaces: dict[str, Surface]

    def __post_init__(self) -> None:
        if unknown := {each.joints for each in self.surfaces.values()} - {None, *self.surfaces}:
            raise ValueError(f"there is no surface {unknown.pop()!r} for joints")


@dataclass(frozen=True)
class Weights:
    pixel: float
    absolute: float
    fourier: float
    perceptual: float
    adversarial: float
    rendering: float
    kl: float
    blotch: float
    cast: float
    unlabelled: float
    latent_adversarial: float
    grain: float
    shapes: float
    moments: float
    nearest: float
    covariance: float
    rhythm: float
    fine: float
    colour: float
    kept: float


@dataclass(frozen=True)
class Config:
    size: int
    seed: int
    optimiser: Literal["muon", "adamw"]
    lora_rank: int
    perceptual_network: str
    data: Data
    conditions: Conditions
    vocabulary: Vocabulary
    autoencoder: Autoencoder
    sampling: Sampling
    polish: Polish
    refiner: Refiner
    detail: Detail
    weights: Weights
    defaults: SamplingDefaults
    schedule: dict[str, Any]
    networks: dict[str, dict[str, Any]]
    stages: dict[str, Stage]


TABLES = {
    "data": Data,
    "conditions": Conditions,
    "vocabulary": Vocabulary,
    "autoencoder": Autoencoder,
    "sampling": Sampling,
    "polish": Polish,
    "refiner": Refiner,
    "detail": Detail,
    "weights": Weights,
    "habits": SamplingDefaults,
}


def read_config(name: str | Path) -> Config:
    """A shipped config or a file. Each is laid over the one that it `extends`, or the starter's."""
    try:
        fields = _read(name)
        stages = {key: Stage(**stage) for key, stage in fields.pop("stages").items()}
        surfaces = fields["detail"]["surfaces"]
        surfaces.update({name: Surface(**table) for name, table in surfaces.items()})
        tables = {key: kind(**fields.pop(key)) for key, kind in TABLES.items()}
        config = Config(**fields, defaults=tables.pop("habits"), **tables, stages=stages)
        if unknown := stages.keys() - _read("starter")["stages"].keys():
            raise ValueError(f"there is no stage {min(unknown)!r}")
        if config.optimiser not in ("muon", "adamw"):
            raise ValueError("the optimiser must be muon or adamw")
        if config.autoencoder.encoders not in ("one", "each map"):
            raise ValueError('autoencoder.encoders must be "one" or "each map"')
        if any(s.steps < 0 or s.batch < 1 or s.rate <= 0 for s in stages.values()):
            raise ValueError("a stage has a negative step count, no batch or no rate")
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{name} is not a training config: {error}") from error
    return config


def _read(name: str | Path) -> dict[str, Any]:
    fields = tomllib.loads(SHIPPED.get(str(name), Path(name)).read_text("utf-8-sig"))
    if name == "starter":
        return fields
    return _merge(_read(SHIPPED[fields.pop("extends", "starter")].stem), fields)


def _merge(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    """A table with `replace = true` takes nothing from the one below it."""
    if top.pop("replace", False):
        return top
    return base | {
        key: _merge(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in top.items()
    }
