"""The paper's two measures, through open_clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from matsmith.contract.errors import InputError
from matsmith.evaluation.measures import clip_iqa, clip_score, ranked_first
from matsmith.maps.surface import Map

QUALITIES = ("a high-quality photo", "a low-quality photo")


@dataclass(frozen=True)
class Scores:
    score: float
    quality: float
    first: int
    """How many pictures are nearer to their own prompt than to any of the others."""


class Judge:
    def __init__(self, name: str, weights: str | None, device: torch.device) -> None:
        try:
            import open_clip
        except ImportError as error:
            raise InputError('The CLIP measures need the extra: pip install ".[clip]".') from error
        try:
            self.model, _, self.prepare = open_clip.create_model_and_transforms(
                name, weights, device=device, require_pretrained=True
            )
        except (RuntimeError, OSError) as error:
            raise InputError(f"The CLIP model {name} cannot be loaded: {error}") from error
        self.model.eval()
        self.tokenize, self.device = open_clip.get_tokenizer(name), device
        self.name = "CLIP" if self.model.logit_bias is None else "SigLIP"
        """A model that was trained with the sigmoid loss has a scale of its own."""
        self._text = cache(self._embed_text)

    @torch.inference_mode()
    def scores(self, pictures: Sequence[Map], prompts: Sequence[str]) -> Scores:
        images = torch.cat([self._embed_picture(picture) for picture in pictures])
        texts = torch.cat([self._text(f"a texture of {prompt}") for prompt in prompts])
        good, bad = (self._text(text)[0] for text in QUALITIES)
        return Scores(
            clip_score(images, texts), clip_iqa(images, good, bad), ranked_first(images, texts)
        )

    def _embed_picture(self, picture: Map) -> Tensor:
        pixels = self.prepare(Image.fromarray((picture * 255).astype(np.uint8)))
        return torch.as_tensor(self.model.encode_image(pixels[None].to(self.device)))

    def _embed_text(self, text: str) -> Tensor:
        return torch.as_tensor(self.model.encode_text(self.tokenize([text]).to(self.device)))
