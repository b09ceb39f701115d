"""What every model is made of, how each quality samples it, and how a recipe names it."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from matsmith.contract.errors import InputError

DEFAULT_MODEL = "stablematerials"
STARTER_MODEL = "starter"
PUBLISHED = "gvecchio/StableMaterials@4d452731535bd5c74261d6645623a573326f6f36"
PUBLISHED_LICENCE = "OpenRAIL"
PUBLISHED_DRAFT_BYTES = 4_270_000_000


class Part(StrEnum):
    """The folders of a checkpoint."""

    SCHEDULER = "scheduler"
    TOKENIZER = "tokenizer"
    PROCESSOR = "processor"
    TEXT_ENCODER = "text_encoder"
    VISION_ENCODER = "vision_encoder"
    BASE_UNET = "unet"
    LCM_UNET = "unet_lcm"
    REFINER_UNET = "unet_refiner"
    VAE = "vae"
    DETAIL = "detail"
    PHOTO = "photo"


DRAFT_PARTS = (Part.SCHEDULER, Part.TOKENIZER, Part.TEXT_ENCODER, Part.VAE, Part.LCM_UNET)


class Quality(StrEnum):
    DRAFT = "draft"
    FINE = "fine"
    FULL = "full"


@dataclass(frozen=True)
class Sampler:
    unet: Part
    steps: int
    guided: bool
    """DDIM with classifier-free guidance, which has a pass for a negative prompt. Otherwise LCM."""


SAMPLERS = {
    Quality.DRAFT: Sampler(Part.LCM_UNET, 4, guided=False),
    Quality.FINE: Sampler(Part.LCM_UNET, 16, guided=False),
    Quality.FULL: Sampler(Part.BASE_UNET, 50, guided=True),
}


class Origin(StrEnum):
    BUNDLED = "bundled"
    HUB = "hub"
    FOLDER = "folder"


@dataclass(frozen=True)
class Model:
    """A checkpoint as a recipe names it. Recipes travel, so a folder goes by its name alone."""

    name: str
    origin: Origin
    revision: str | None = None
    """A commit, or a fingerprint of the weights. The engine fills it in."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.origin not in tuple(Origin):
            raise InputError(f"{self!r} names no model.")
        object.__setattr__(self, "origin", Origin(self.origin))

    @classmethod
    def at(cls, location: str) -> "Model":
        """For `starter`, `stablematerials`, a hub id with an optional `@revision`, or a path."""
        if location == STARTER_MODEL:
            return cls(location, Origin.BUNDLED)
        folder = Path(location).expanduser()
        if location == DEFAULT_MODEL or (hub_id(location) and not folder.is_dir()):
            return cls(location, Origin.HUB)
        return cls(folder.resolve().name, Origin.FOLDER)

    def is_served_by(self, other: "Model") -> bool:
        """The same weights under any name will do, and so will a newer bundled starter."""
        if self.origin == other.origin == Origin.BUNDLED:
            return True
        if self.revision and other.revision:
            return self.revision == other.revision
        return (self.name, self.origin) == (other.name, other.origin)

    def __str__(self) -> str:
        kind = "the model in the folder" if self.origin == Origin.FOLDER else "the model"
        revision = f" (revision {self.revision[:8]})" if self.revision else ""
        return f"{kind} {self.name!r}{revision}"


def hub_id(name: str) -> tuple[str, str] | None:
    """The repository and the revision that a name stands for, if it is not a local folder's."""
    pattern = r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?"
    match = re.fullmatch(pattern, PUBLISHED if name == DEFAULT_MODEL else name, re.ASCII)
    return match and (match[1], match[2] or "main")
