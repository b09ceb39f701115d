"""The published pipeline's outputs on a miniature checkpoint."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from matsmith import Recipe
from matsmith.contract.recipe import image_hash
from matsmith.engine.operation import Plan
from matsmith.maps.photos import decode_photo
from tests.support.shared import shared

CASES = ["lcm_text", "lcm_wide", "lcm_image", "ddim_text", "ddim_negative", "border_sensitive"]


@dataclass
class Case:
    folder: Path
    unet: str
    recipe: Recipe
    photo: Image.Image | None
    latents: torch.Tensor
    maps: np.ndarray

    @property
    def arguments(self):
        """For a drafter's `latents` and `channels`."""
        return self.recipe, [self.recipe.seed], Plan(self.recipe.prompt, self.photo)

    def latent_error(self, latents):
        return float((latents.cpu() - self.latents).norm() / self.latents.norm())


def load_case(name, scratch):
    reference = shared("reference")
    cases = json.loads((reference / "cases.json").read_bytes())
    assert sorted(cases) == sorted(CASES)
    case = cases[name]
    folder = scratch / name
    folder.mkdir()
    layers = [reference / layer for layer in ("miniature", case.get("overlay")) if layer]
    for part, source in {path.name: path for layer in layers for path in layer.iterdir()}.items():
        (folder / part).symlink_to(source)
    image = (reference / case["image"]).read_bytes() if "image" in case else None
    recipe = Recipe(
        prompt=case.get("prompt", ""),
        seed=case["seed"],
        quality="full" if case["unet"] == "unet" else "draft",
        size=(case["width"], case["height"]),
        steps=case["steps"],
        guidance=case["guidance"],
        negative=case.get("negative", ""),
        image=image and image_hash(image),
    )
    expected = load_file(reference / "expected" / f"{name}.safetensors")
    maps = expected["maps"].reshape(8, case["height"], case["width"]).permute(1, 2, 0).numpy() / 255
    return Case(
        folder, case["unet"], recipe, image and decode_photo(image), expected["latents"], maps
    )


def psnr(ours, theirs):
    return -10 * np.log10(np.mean((np.asarray(ours) - np.asarray(theirs)) ** 2) + 1e-20)
