"""The engine: a recipe in, a material out."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import transformers
from PIL import Image

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.files import read_photo
from matsmith.contract.progress import Listener, ignore
from matsmith.contract.recipe import (
    DEFAULT_DETAIL,
    DEFAULT_MODEL,
    DEFAULT_STRENGTH,
    Recipe,
    check_number,
    image_hash,
)
from matsmith.engine.checkpoint import Checkpoint, DecodePath
from matsmith.engine.deriving import derive
from matsmith.engine.devices import pick_device
from matsmith.engine.drafting import Drafter, unet_part
from matsmith.engine.networks import Networks
from matsmith.engine.refining import Refiner
from matsmith.maps import enlarging
from matsmith.maps.material import Material
from matsmith.maps.photos import decode_photo
from matsmith.maps.resizing import resize

MAX_BATCH = 4

ImageFile = bytes | str | os.PathLike[str]

transformers.logging.disable_progress_bar()


class Engine:
    """Runs one checkpoint. Its parts are fetched and loaded when a job first needs them."""

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str | None = None,
        precision: str | None = None,
        *,
        decode: DecodePath | None = None,
    ) -> None:
        self.checkpoint = Checkpoint(os.fspath(model))
        self.networks = Networks(self.checkpoint, pick_device(device), precision)
        self.drafter = Drafter(self.networks, decode)

    def generate(
        self,
        recipe: Recipe,
        *,
        image: ImageFile | None = None,
        parent: Material | None = None,
        progress: Listener = ignore,
    ) -> Material:
        """One material. `image` is a file or its bytes, and `parent` what to vary or restyle."""
        return next(self.variants(recipe, 1, image=image, parent=parent, progress=progress))

    def variants(
        self,
        recipe: Recipe,
        count: int,
        *,
        image: ImageFile | None = None,
        parent: Material | None = None,
        progress: Listener = ignore,
    ) -> Iterator[Material]:
        """Materials for `count` seeds from the recipe's on. A GPU denoises them in batches."""
        self.checkpoint.listen = progress
        if recipe.source:
            raise InputError("This recipe was refined from a draft. Pass that draft to refine.")
        recipe, photo = _attach(recipe, image)
        recipe = _adopt(recipe, parent)
        if parent and not recipe.size:
            shrink = min(self.checkpoint.native_side(unet_part(recipe)) / max(parent.size), 1)
            width, height = (max(round(side * shrink), limits.MIN_SIDE) for side in parent.size)
            recipe = replace(recipe, size=(width, height))
        seeds = [variant.seed for variant in recipe.variants(count)]
        recipe = self.drafter.settle(recipe)
        assert recipe.size
        width, height = recipe.size
        large = max(width, height) > self.checkpoint.native_side(unet_part(recipe))
        if large and recipe.detail is None:
            recipe = replace(recipe, detail=DEFAULT_DETAIL)
        # A batch rounds a little differently from its members alone, and only a GPU gains by it.
        together = 1 if self.networks.device.type == "cpu" else MAX_BATCH
        for start in range(0, count, together):
            batch = seeds[start : start + together]
            label = f"Generating {start + 1} of {count}" if count > 1 else "Generating"
            work = partial(derive, self.drafter, recipe, batch, photo, parent, progress, label)
            for seed, channels in zip(batch, self.networks.finite(work), strict=True):
                rows, columns = channels.shape[:2]
                size = (min(columns, width), min(rows, height)) if large else (width, height)
                variant = replace(recipe, seed=seed)
                draft = Material.from_channels(
                    resize(channels, *size), variant, self.checkpoint.source
                )
                yield self._enlarge(draft, variant, progress) if large else draft

    def refine(
        self,
        material: Material,
        size: int | tuple[int, int],
        *,
        detail: float = DEFAULT_DETAIL,
        prompt: str | None = None,
        seed: int | None = None,
        progress: Listener = ignore,
    ) -> Material:
        """The same material at a larger size: its longer side, or its width and height.

        `detail` runs from 0, a plain resize, to 1. The prompt and the seed default to those that
        made the material. Without a prompt, the base colour itself tells the model what it sees.
        """
        self.checkpoint.listen = progress
        if not isinstance(size, tuple | list):
            check_number("size", size, limits.MIN_SIDE, limits.MAX_SIDE)
        source = material.digest
        made = material.recipe or Recipe(source=source)
        recipe = replace(
            made,
            prompt=made.prompt if prompt is None else prompt,
            seed=made.seed if seed is None else seed,
            size=enlarging.fit_size(material.size, size),
            detail=detail,
            source=source,
        )
        return self._enlarge(material, recipe, progress)

    def warm(self, progress: Listener = ignore) -> None:
        """Load what a text draft needs."""
        self.checkpoint.listen = progress
        self.networks.denoiser("unet_lcm", self.networks.conditioner.text(""))

    def refining_rate(self, material: Material, progress: Listener = ignore) -> float:
        """About how many seconds a megapixel of `refine` takes on this device."""
        self.checkpoint.listen = progress
        recipe = material.recipe or Recipe(source="0" * 64)
        return 1e6 * self.networks.finite(
            lambda: self._refiner(material, recipe, progress).seconds_per_pixel(progress)
        )

    def _enlarge(self, draft: Material, recipe: Recipe, progress: Listener) -> Material:
        size, detail, model = recipe.size, recipe.detail, draft.model
        assert size and detail is not None
        if detail:
            model = self.checkpoint.source
            channels = self.networks.finite(
                lambda: self._refiner(draft, recipe, progress).refine(
                    draft.channels(), size, detail, recipe.seed, progress
                )
            )
        else:
            low = draft.channels()
            channels = enlarging.add_detail(low, enlarging.enlarge(low, size), size, 1)
        return Material.from_channels(channels, recipe, model, draft=draft)

    def _refiner(self, draft: Material, recipe: Recipe, progress: Listener) -> Refiner:
        text = bool(recipe.prompt.strip())
        picture = None if text else draft.picture()
        condition = self.networks.conditioner.positive(recipe.prompt, picture)
        spare = self.drafter.spare_channels(text=text, progress=progress)
        return Refiner(self.networks, condition, spare)


def _adopt(recipe: Recipe, parent: Material | None) -> Recipe:
    """The recipe naming its parent and its strength."""
    if (recipe.operation in ("vary", "restyle")) != (parent is not None):
        raise InputError("To vary or restyle, pass the parent's maps. No other operation has one.")
    if parent and recipe.parent not in (None, parent.digest):
        raise InputError("These maps are not the parent that the recipe names.")
    if recipe.operation != "generate" and recipe.strength is None:
        recipe = replace(recipe, strength=DEFAULT_STRENGTH)
    return replace(recipe, parent=parent.digest) if parent else recipe


def _attach(recipe: Recipe, image: ImageFile | None) -> tuple[Recipe, Image.Image | None]:
    """The recipe naming its image, and that image."""
    if image is None:
        if recipe.image:
            raise InputError("This recipe was made from an image. Pass that image with it.")
        if recipe.operation == "match":
            raise InputError("Matching needs a photo.")
        return recipe, None
    data = image if isinstance(image, bytes) else read_photo(Path(image))
    if recipe.image not in (None, image_hash(data)):
        raise InputError("This image is not the one that the recipe names.")
    return replace(recipe, image=image_hash(data)), decode_photo(data)
