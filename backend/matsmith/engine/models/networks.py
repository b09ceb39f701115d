"""A checkpoint's networks on a device, each loaded when it is first needed."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from matsmith.contract.errors import ModelError, is_out_of_memory
from matsmith.contract.models import Origin, Part
from matsmith.contract.surfaces import BUNDLED_FOLDER
from matsmith.engine import memory, probe_cache
from matsmith.engine.devices import cause_of, name_of, pick_device, pick_precision
from matsmith.engine.models.autoencoder import Autoencoder, AutoencoderOverflowError
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.conditioning import Conditioner
from matsmith.engine.models.denoiser import Denoiser
from matsmith.engine.photos.estimating import Estimator
from matsmith.engine.photos.network import PhotoNetwork
from matsmith.engine.reporting import notify
from matsmith.engine.sampling import make_scheduler

log = logging.getLogger(__name__)


class Placement(NamedTuple):
    device: torch.device
    unet: torch.dtype
    autoencoder: torch.dtype


class Networks:
    def __init__(self, checkpoint: Checkpoint, device: str | None, precision: str | None) -> None:
        self.checkpoint, self._is_named = checkpoint, device not in (None, "auto")
        self._placement = self._placed(pick_device(device), precision)
        self.failure = ""
        """Why the GPU that was picked is no longer used."""
        self.conditioner = Conditioner(checkpoint)
        self._denoisers: dict[Part, Denoiser] = {}

    @property
    def device(self) -> torch.device:
        return self._placement.device

    @property
    def dtype(self) -> torch.dtype:
        return self._placement.unet

    @cached_property
    def autoencoder(self) -> Autoencoder:
        return Autoencoder(self.checkpoint, self.device, self._placement.autoencoder)

    @cached_property
    def photo(self) -> Estimator:
        """The bundled one, unless a model in a folder has its own. Nothing is fetched for it."""
        own = self.checkpoint.origin == Origin.FOLDER and self.checkpoint.has(Part.PHOTO)
        checkpoint = self.checkpoint if own else Checkpoint(str(BUNDLED_FOLDER))
        return Estimator(checkpoint.load(PhotoNetwork, Part.PHOTO))

    def denoiser(self, part: Part, condition: Tensor) -> Denoiser:
        if part not in self._denoisers:
            self._denoisers.clear()  # Two UNets would not fit a small card.
            self._denoisers[part] = Denoiser(
                self.checkpoint, part, self.device, self.dtype, self.autoencoder
            )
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

    def recovering[Result](self, work: Callable[[], Result]) -> Result:
        """Redo work that overflowed in fp32, and work that a GPU failed at on the CPU.

        The change stays if it helps, since only then is the cause known. An overflow is
        remembered for later runs too.
        """
        before, part, failure = self._placement, "", ""
        try:
            return work()
        except FloatingPointError as error:
            part = "autoencoder" if isinstance(error, AutoencoderOverflowError) else "unet"
            if getattr(before, part) == torch.float32:
                raise ModelError(
                    f"{self.checkpoint.name} gives values that are not numbers, even in fp32. "
                    "Its weights may be damaged."
                ) from error
        except RuntimeError as error:
            if before.device.type == "cpu" or self._is_named or is_out_of_memory(error):
                raise
            failure = f"The GPU failed ({cause_of(error)})."
        # Outside the handlers, whose tracebacks would keep the old networks on the device.
        if failure:
            result = self._tried(self._placed(torch.device("cpu"), None), work)
            self.failure = failure
            notify(f"{failure} Matsmith now runs on the CPU.")
        else:
            log.warning("The %s overflowed in %s. Redoing it in fp32.", part, getattr(before, part))
            wider: dict[str, Any] = {part: torch.float32}
            result = self._tried(before._replace(**wider), work)
            probe_cache.note(self._overflow_key(before, part), True)
        return result

    def make_room(self, size: int) -> None:
        """For another network. The UNet is loaded again when it is next needed."""
        if not memory.fits(self.device, size):
            self._denoisers.clear()

    def _placed(self, device: torch.device, precision: str | None) -> Placement:
        dtype = pick_precision(device, precision)
        placement = Placement(device, dtype, dtype)
        overflowed: dict[str, Any] = {
            part: torch.float32
            for part in ("unet", "autoencoder")
            if precision in (None, "auto")
            and probe_cache.recall(self._overflow_key(placement, part))
        }
        return placement._replace(**overflowed)

    def _overflow_key(self, placement: Placement, part: str) -> str:
        device, dtype = name_of(placement.device), getattr(placement, part)
        return f"overflows {self.checkpoint.name} {part} {device} {dtype}"

    def _tried[Result](self, placement: Placement, work: Callable[[], Result]) -> Result:
        before = self._placement
        self._reload(placement)
        try:
            return self.recovering(work)
        except BaseException:
            self._reload(before)
            raise

    def _reload(self, placement: Placement) -> None:
        self._placement = placement
        self._denoisers.clear()
        for name, member in vars(Networks).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)
