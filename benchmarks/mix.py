"""How SigLIP's preference between two prompts moves with a mix's amount.

python -m benchmarks.mix [--model starter] [--seeds 2]
"""

import argparse
from typing import Any

import numpy as np
import torch
import transformers

from matsmith import Engine, Recipe
from matsmith.maps import preview
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

JUDGE, JUDGED_SIDE = "google/siglip-base-patch16-224", 224
PAIRS = (
    ("red brick wall", "green grass"),
    ("oak planks", "rusty metal"),
    ("cobblestone", "yellow sand"),
    ("white marble", "gravel"),
)
AMOUNTS = (0.0, 0.25, 0.5, 0.75, 1.0)


class Preference:
    def __init__(self) -> None:
        self.model: Any = transformers.SiglipModel.from_pretrained(JUDGE)
        self.tokenizer: Any = transformers.TokenizersBackend.from_pretrained(JUDGE)

    @torch.inference_mode()
    def __call__(self, pictures: list[Map], prompts: tuple[str, str]) -> Map:
        """For each picture, 100 x its cosine with the second prompt less that with the first."""
        texts = [f"a texture of {prompt}" for prompt in prompts]
        ids = self.tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt")
        small = np.stack([resize(each, JUDGED_SIDE, JUDGED_SIDE) for each in pictures])
        found = self.model(ids.input_ids, torch.from_numpy(small).permute(0, 3, 1, 2) * 2 - 1)
        return np.asarray(100 * found.image_embeds @ found.text_embeds.diff(dim=0)[0])


def measure(engine: Engine, seeds: int) -> None:
    preference = Preference()
    print("Amounts:", *AMOUNTS)
    for first, second in PAIRS:
        for seed in range(seeds):
            recipes = (
                Recipe(first, seed, operation="mix", parameters={"other": second, "amount": n})
                for n in AMOUNTS
            )
            lit = [preview.flat(engine.generate(recipe).channels()) for recipe in recipes]
            found = preference(lit, (first, second))
            print(f"{first} to {second}, seed {seed}:", *(f"{n:+.1f}" for n in found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    measure(Engine(options.model), options.seeds)
