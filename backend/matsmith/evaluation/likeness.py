"""Lit pictures of materials as DINOv2 sees them, and a library to compare them with."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from matsmith.engine.models.teachers import IMAGE_SIDE, embed_images
from matsmith.maps import preview
from matsmith.maps.io.library import Entry
from matsmith.maps.material import Material
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

JUDGE = "facebook/dinov2-small"
VIEWS = 3


def features(pictures: Sequence[Map], device: torch.device) -> Tensor:
    small = np.stack([resize(picture, IMAGE_SIDE, IMAGE_SIDE) for picture in pictures])
    return embed_images(JUDGE, torch.from_numpy(small).permute(0, 3, 1, 2), device)


def views(entry: Entry) -> Iterator[Map]:
    """A set whole, and two quarters of it, as a model may draw it at either scale."""
    channels = resize(Material.load(entry.folder).channels(), 2 * IMAGE_SIDE, 2 * IMAGE_SIDE)
    yield preview.flat(resize(channels, IMAGE_SIDE, IMAGE_SIDE))
    for corner in (slice(None, IMAGE_SIDE), slice(IMAGE_SIDE, None)):
        yield preview.flat(channels[corner, corner])


class Gallery:
    """Real sets, each in several views."""

    def __init__(self, entries: Sequence[Entry], device: torch.device) -> None:
        self.entries = [entry for entry in entries for _ in range(VIEWS)]
        self.categories = [entry.category for entry in self.entries]
        batches = (entries[start : start + 256] for start in range(0, len(entries), 256))
        self.features = torch.cat(
            [
                features([view for each in batch for view in views(each)], device)
                for batch in batches
            ]
        )

    def nearest(self, others: Tensor) -> tuple[Tensor, list[Entry]]:
        """The cosine to the nearest view, and its set."""
        cosines, numbers = (others @ self.features.T).max(dim=1)
        return cosines, [self.entries[number] for number in numbers]

    def same_set_cosine(self) -> float:
        """Between two quarters of one set: about what a copy would reach, at the least."""
        return float((self.features[1::VIEWS] * self.features[2::VIEWS]).sum(dim=1).median())
