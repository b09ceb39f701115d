"""Public pretrained encoders that teach the starter's own, and that judge results."""

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

IMAGE_SIDE = 168
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def imagenet(images: Tensor) -> Tensor:
    """B x 3 x H x W in 0..1, as networks trained on ImageNet take it."""
    mean, std = (images.new_tensor(row)[:, None, None] for row in (IMAGENET_MEAN, IMAGENET_STD))
    return (images - mean) / std


@torch.no_grad()
def embed_texts(name: str, texts: list[str], device: torch.device) -> Tensor:
    """Mean-pooled unit vectors from a sentence encoder."""
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    model.to(device)
    unique = sorted(set(texts), key=lambda text: (len(text), text))
    parts = []
    for start in range(0, len(unique), 256):
        tokens = tokenizer(unique[start : start + 256], padding=True, return_tensors="pt").to(
            device
        )
        states = model(**tokens).last_hidden_state
        parts.append((states * tokens.attention_mask[..., None]).sum(dim=1).cpu())
    row = {text: number for number, text in enumerate(unique)}
    return torch.nn.functional.normalize(torch.cat(parts))[[row[text] for text in texts]]


@torch.no_grad()
def embed_images(name: str, images: Tensor, device: torch.device) -> Tensor:
    """Unit vectors from a DINOv2 model, for B x 3 x H x W images in 0..1."""
    model = AutoModel.from_pretrained(name).to(device)
    parts = []
    for part in images.split(16):
        small = torch.nn.functional.interpolate(
            part, size=IMAGE_SIDE, mode="bilinear", antialias=True
        )
        parts.append(model(imagenet(small).to(device)).pooler_output.cpu())
    return torch.nn.functional.normalize(torch.cat(parts))
