"""Prompts as tokens for the UNet: one projected CLIP embedding for the text, one for the image.

The encoders run on the CPU in fp32. That takes little time, leaves the GPU's memory to the UNet,
and gives every machine the same tokens.
"""

import re
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import combining, normalize

import torch
import transformers
from PIL import Image
from torch import Tensor

from matsmith.contract.errors import InputError
from matsmith.contract.models import Part
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.reporting import notify

WORD = re.compile(r"[^\W\d_]+")
LISTED_WORDS, LISTED_LETTERS = 3, 24


class Conditioner:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._embed = lru_cache(maxsize=256)(self._embed_text)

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

    def text(self, prompt: str) -> Tensor:
        """1 x 1 x width. Words that the encoder does not know are left out, with a notice."""
        if unknown := self.unknown_words(prompt):
            notify(_unknown_notice(unknown))
        return self._embed(WORD.sub(lambda word: self._known_form(word[0]), _composed(prompt)))

    def unknown_words(self, prompt: str) -> list[str]:
        words = dict.fromkeys(WORD.findall(_composed(prompt)))
        return [word for word in words if not self._known_form(word)]

    def _known_form(self, word: str) -> str:
        """The word, or else it without accents or in the other number, or else nothing."""
        if not self._meaningless:
            return word
        plain = "".join(c for c in normalize("NFKD", word.lower()) if not combining(c))
        for form in (word, plain, plain.removesuffix("s"), plain.removesuffix("es"), f"{plain}s"):
            if form and self._meaningless.isdisjoint(self._ids(form)):
                return form
        return ""

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer(text, verbose=False).input_ids)

    @cached_property
    def _meaningless(self) -> frozenset[int]:
        """An encoder that knows only whole words has zeros for the pieces that spell any other."""
        table = self._text_encoder.get_input_embeddings().weight
        return frozenset((~table.any(dim=1)).nonzero().flatten().tolist())

    def _embed_text(self, prompt: str) -> Tensor:
        ids = torch.tensor([[n for n in self._ids(prompt) if n not in self._meaningless]])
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


def _composed(prompt: str) -> str:
    """An accent that is typed apart would cut its word in two."""
    return normalize("NFC", prompt)


def _unknown_notice(words: list[str]) -> str:
    listed = ", ".join(f'"{word[:LISTED_LETTERS]}"' for word in words[:LISTED_WORDS])
    if len(words) > LISTED_WORDS:
        listed += f" and {len(words) - LISTED_WORDS} more"
    return (
        f"This model does not know {listed}, and left {'them' if words[1:] else 'it'} out. "
        "Use other English words, or the StableMaterials model."
    )
