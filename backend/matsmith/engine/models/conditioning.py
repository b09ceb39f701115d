"""Prompts as tokens for the UNet: one projected CLIP embedding for the text, one for the image.

The encoders run on the CPU in fp32. That takes little time, leaves the GPU's memory to the UNet,
and gives every machine the same tokens.
"""

from functools import cached_property, lru_cache
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor

from matsmith.contract.errors import InputError
from matsmith.contract.models import Part
from matsmith.engine.models.checkpoint import Checkpoint


class Conditioner:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.text = lru_cache(maxsize=256)(self._text)

    def positive(self, prompt: str, photo: Image.Image | None) -> Tensor:
        """1 x tokens x width."""
        tokens = [self.text(prompt)] if prompt.strip() else []
        return torch.cat(tokens + ([self.image(photo)] if photo else []), dim=1)

    def negative(self, prompt: str) -> Tensor:
        if prompt.strip() or self._checkpoint.defaults.negative == "empty text":
            return self.text(prompt.strip())
        return self._black

    def image(self, photo: Image.Image) -> Tensor:
        pixels = self._processor(images=photo, return_tensors="pt").pixel_values
        embedding = self._vision_encoder(pixel_values=pixels).image_embeds
        return embedding[:, None]

    def _text(self, prompt: str) -> Tensor:
        ids = self._tokenizer(prompt, return_tensors="pt", verbose=False).input_ids
        limit = self._text_encoder.config.max_position_embeddings
        if ids.shape[1] > limit:
            raise InputError(
                f"The prompt is {ids.shape[1]} tokens long, and {self._checkpoint.name} reads "
                f"{limit}. Shorten it."
            )
        embedding = self._text_encoder(input_ids=ids).text_embeds
        return embedding[:, None]

    @cached_property
    def _black(self) -> Tensor:
        return self.image(Image.new("RGB", (512, 512)))

    @cached_property
    def _tokenizer(self) -> Any:
        return self._companion(transformers.CLIPTokenizer, Part.TOKENIZER)

    @cached_property
    def _processor(self) -> Any:
        return self._companion(transformers.CLIPImageProcessorPil, Part.PROCESSOR)

    @cached_property
    def _text_encoder(self) -> Any:
        return self._checkpoint.load(transformers.CLIPTextModelWithProjection, Part.TEXT_ENCODER)

    @cached_property
    def _vision_encoder(self) -> Any:
        return self._checkpoint.load(
            transformers.CLIPVisionModelWithProjection, Part.VISION_ENCODER
        )

    def _companion(self, kind: Any, part: Part) -> Any:
        with self._checkpoint.reading(part):
            return kind.from_pretrained(self._checkpoint.folder(part), local_files_only=True)
