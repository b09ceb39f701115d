"""A checkpoint's networks on a device, each loaded when it is first needed."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from matsmith.contract.errors import ModelError
from matsmith.contract.models import Origin, Part
from matsmith.contract.surfaces import BUNDLED_FOLDER
from matsmith.engine import probe_cache
from matsmith.engine.devices import name_of, pick_precision
from matsmith.engine.models.autoencoder import Autoencoder
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.conditioning import Conditioner
from matsmith.engine.models.denoiser import Denoiser
from matsmith.engine.photos.estimating import Estimator
from matsmith.engine.photos.network import PhotoNetwork
from matsmith.engine.sampling import make_scheduler

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Networks:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, precision: str | None) -> None:
        self.checkpoint, self.device = checkpoint, device
        self.dtype = pick_precision(device, precision)
        self._overflow = f"overflows {checkpoint.name} {name_of(device)} {self.dtype}"
        if precision in (None, "auto") and probe_cache.recall(self._overflow):
            self.dtype = torch.float32
        self.conditioner = Conditioner(checkpoint)
        self._denoisers: dict[Part, Denoiser] = {}

    @cached_property
    def autoencoder(self) -> Autoencoder:
        return Autoencoder(self.checkpoint, self.device, self.dtype)

    @cached_property
    def photo(self) -> Estimator:
        """The bundled one, unless a model in a folder has its own. Nothing is fetched for it."""
        own = self.checkpoint.origin == Origin.FOLDER and self.checkpoint.has(Part.PHOTO)
        checkpoint = self.checkpoint if own else Checkpoint(str(BUNDLED_FOLDER))
        return Estimator(checkpoint.load(PhotoNetwork, Part.PHOTO))

    def denoiser(self, part: Part, condition: Tensor) -> Denoiser:
        if part not in self._denoisers:
            self._denoisers.clear()  # Two UNets would not fit a small card.
            self._denoisers[part] = Denoiser(self.checkpoint, part, self.device, self.dtype)
        config = self._denoisers[part].config
        widths = condition.shape[-1], self.autoencoder.config.latent_channels
        if widths != (config.cross_attention_dim, config.in_channels):
            raise ModelError(
                f"The encoders, {part} and vae of {self.checkpoint.name} do not match."
            )
        return self._denoisers[part]

    def scheduler(self, steps: int, *, few_step: bool, strength: float = 1.0) -> Any:
        config = self.checkpoint.config(Part.SCHEDULER)
        with self.checkpoint.reading(Part.SCHEDULER):
            return make_scheduler(config, steps, few_step=few_step, strength=strength)

    def finite(self, work: Callable[[], Result]) -> Result:
        """Redo work that overflowed in fp32, and stay there, in later runs too."""
        try:
            return work()
        except FloatingPointError as error:
            if self.dtype == torch.float32:
                raise ModelError(
                    f"{self.checkpoint.name} gives values that are not numbers, even in fp32. "
                    "Its weights may be damaged."
                ) from error
        log.warning("The result was not finite in %s. Redoing it in fp32.", self.dtype)
        half = self.dtype
        self._reload_in(torch.float32)
        try:
            result = self.finite(work)
        except BaseException:
            self._reload_in(half)
            raise
        probe_cache.note(self._overflow, True)  # Only now is the precision known to be the cause.
        return result

    def _reload_in(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._denoisers.clear()
        vars(self).pop("autoencoder", None)
