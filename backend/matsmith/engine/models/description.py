"""What a checkpoint holds and says of itself. `contract.models` has what all of them share."""

from dataclasses import dataclass
from typing import Literal

from matsmith.contract.models import Part, Sampler
from matsmith.contract.recipe import Refiner

DEFAULTS_FILE = "matsmith.json"
DIFFUSERS_WEIGHTS, TRANSFORMERS_WEIGHTS = "diffusion_pytorch_model.safetensors", "model.safetensors"
# The file that a part is not whole without.
KEY_FILES = {
    Part.SCHEDULER: "scheduler_config.json",
    Part.TOKENIZER: "tokenizer_config.json",
    Part.PROCESSOR: "preprocessor_config.json",
    Part.TEXT_ENCODER: TRANSFORMERS_WEIGHTS,
    Part.VISION_ENCODER: TRANSFORMERS_WEIGHTS,
    Part.BASE_UNET: DIFFUSERS_WEIGHTS,
    Part.LCM_UNET: DIFFUSERS_WEIGHTS,
    Part.REFINER_UNET: DIFFUSERS_WEIGHTS,
    Part.VAE: DIFFUSERS_WEIGHTS,
    Part.DETAIL: DIFFUSERS_WEIGHTS,
    Part.PHOTO: DIFFUSERS_WEIGHTS,
}
OPTIONAL_PARTS = (Part.REFINER_UNET, Part.DETAIL, Part.PHOTO)

DecodePath = Literal["auto", "circular", "margin"]


@dataclass(frozen=True)
class SamplingDefaults:
    """A checkpoint's optional matsmith.json. The defaults are the published model's."""

    guidance: float = 10.0
    full_guidance: float | None = None
    """For the base UNet, where it needs another than the few-step one."""
    unwrapped_share: float = 0.25
    """The share of the first steps that pad with zeros, which anchors regular patterns."""
    negative: Literal["black image", "empty text"] = "black image"
    decode: DecodePath = "auto"
    guides_mean: bool = True
    """Whether guidance also pushes a tile's mean colour and finish, or only its texture."""
    refiner_noise: float = 1.0
    """The share of the schedule's noise that its refiner was trained with."""
    polished: bool = False
    """Whether the few-step UNet has passed its teacher, so that distilling would set it back."""
    refiner: str = Refiner.BOTH
    """The default of a bake: `detail` where its diffusion refiner makes the result no better."""

    def __post_init__(self) -> None:
        if not (
            self.guidance >= 1
            and (self.full_guidance is None or self.full_guidance >= 1)
            and 0 <= self.unwrapped_share < 1
            and 0 <= self.refiner_noise <= 1
            and self.negative in ("black image", "empty text")
            and self.decode in ("auto", "circular", "margin")
            and self.refiner in tuple(Refiner)
        ):
            raise ValueError(f"a value is out of range in {self}")

    def guidance_for(self, sampler: Sampler) -> float:
        return (self.full_guidance if sampler.guided else None) or self.guidance
