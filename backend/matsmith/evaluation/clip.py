"""The paper's two measures, through open_clip."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from matsmith.contract.errors import InputError
from matsmith.evaluation.measures import clip_iqa, clip_score
from matsmith.maps.surface import Map

QUALITIES = ("a high-quality photo", "a low-quality photo")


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
        except RuntimeError as error:
            raise InputError(f"The CLIP model {name} cannot be loaded: {error}") from error
        self.tokenize, self.device = open_clip.get_tokenizer(name), device

    @torch.inference_mode()
    def scores(self, pictures: Sequence[Map], prompts: Sequence[str]) -> tuple[float, float]:
        """CLIP Score and CLIP-IQA."""
        model = self.model.eval()
        inputs = (self.prepare(Image.fromarray((p * 255).astype(np.uint8))) for p in pictures)
        images = torch.cat([model.encode_image(each[None].to(self.device)) for each in inputs])
        texts = model.encode_text(self.tokenize([*prompts, *QUALITIES]).to(self.device))
        return clip_score(images, texts[:-2]), clip_iqa(images, texts[-2], texts[-1])
