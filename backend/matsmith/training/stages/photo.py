"""The photo stage: the network that Match reads a photo with, saved as `photo`."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from matsmith.contract.models import Part
from matsmith.engine.photos.bands import BLACK
from matsmith.engine.photos.network import PhotoNetwork
from matsmith.maps.channels import CHANNELS
from matsmith.maps.io.reading import read_material
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.training.data.snapshots import Snapshots
from matsmith.training.loop import fit
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run

SIDES = (512, 256)
RIM = 4  # Crops do not tile, so this much of each edge is not judged.


def train_photo(run: Run) -> None:
    def channels(side: int, number: int) -> Map:
        return resize(read_material(run.sets[number].folder).channels(), side, side)

    tables = [
        run.pixels(f"photo-{side}", (len(run.sets), side, side, CHANNELS), partial(channels, side))
        for side in SIDES
    ]
    snapshots = Snapshots([table.numpy() for table in tables])
    network = PhotoNetwork()
    make_periodic(network)

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        taken = zip(*(snapshots.take(random) for _ in range(batch)), strict=True)
        maps, light = (torch.from_numpy(np.stack(each)).float().to(run.device) for each in taken)
        photo, colour, normal_xy, roughness = maps.permute(0, 3, 1, 2).split([3, 3, 2, 1], dim=1)
        found = network(photo)
        tilt = found.normal_xy - normal_xy
        return {
            "normals": 4 * _distance(tilt),
            # Broad slopes are slight, but they are what the height is made of.
            "shapes": 2 * _distance(tilt, 4),
            "colour": 3 * _distance((photo + BLACK) * found.gain.exp() - BLACK - colour),
            "roughness": 0.3 * _distance(found.roughness - roughness),
            "light": (found.light - light).square().mean(),
        }

    fit(run, "photo", network, loss)
    run.publish(network, Part.PHOTO)


def _distance(error: Tensor, blur: int = 1) -> Tensor:
    """The mean of each photo's RMS. Squares make the answer shrink where it is unsure, and the root
    makes a little relief on a flat set count beside an error on a rough one.
    """
    inner = avg_pool2d(error[..., RIM:-RIM, RIM:-RIM], blur)
    return (inner.square().mean((1, 2, 3)) + 0.01**2).sqrt().mean()
