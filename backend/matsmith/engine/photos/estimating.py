"""The maps of a lit tile, as the photo network estimates them."""

from dataclasses import replace

import numpy as np
import torch

from matsmith.engine.photos.bands import BLACK
from matsmith.engine.photos.network import STRIDE, PhotoNetwork
from matsmith.maps import surface
from matsmith.maps.resizing import resample, resize
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

MAX_SIDE = 2048  # Relief that is any finer is mostly a camera's noise.
GAINS = -0.3, 1.0  # Logarithms. No light is brighter, and specks on black would be taken for one.
NEARLY_GREY = 0.15  # The least cast would show on such a colour, so it keeps its hue.
NEARLY_PLAIN = 0.02  # A photo with less contrast shows no shading, so it keeps its colour.
BROADEST_RELIEF = 0.12  # Of the tile. Summed over more than this, slopes give only their errors.


class Estimator:
    """It runs on the CPU. It is small, and a bake's spectra would crowd a card's model out."""

    @torch.inference_mode(False)
    def __init__(self, network: PhotoNetwork) -> None:
        self.network = network.to(memory_format=torch.channels_last)

    def estimate(self, tile: Map, unshading: float = 1.0) -> TextureSet:
        """`unshading` is how much of the shading that it finds is divided out of the colour."""
        size = tile.shape[1::-1]
        *gain, x, y, roughness = self._planes(tile)
        normals = surface.level(surface.normals_from_xy(np.dstack([x, y])))
        height = surface.integrate(normals)
        height = surface.stretch(height - blur(height[..., None], BROADEST_RELIEF)[..., 0])
        depth = surface.fit_depth(height, normals)
        maps = TextureSet.empty(*size)
        for number, plane in enumerate(maps.planes()[:3]):
            factor = resample(np.exp(gain[number] * unshading), *size)
            plane[:] = ((tile[..., number] + BLACK) * factor - BLACK).clip(0, 1)
        rest = (*np.moveaxis(normals[..., :2] * 0.5 + 0.5, 2, 0), height, roughness)
        for plane, values in zip(maps.planes()[3:], rest, strict=False):
            plane[:] = resample(values, *size).clip(0, 1)
        maps.metallic[:] = 0
        surface.fill_in_blue(maps.normal)
        return replace(maps, fitted_depth=depth)

    @torch.inference_mode()
    def _planes(self, tile: Map) -> list[Map]:
        shrink = min(MAX_SIDE / max(tile.shape), 1)
        rows, columns = (max(round(side * shrink / STRIDE), 1) * STRIDE for side in tile.shape[:2])
        photo = torch.from_numpy(resize(tile, columns, rows)).permute(2, 0, 1)[None]
        # The mirrored photo is as likely a photo, and the network errs differently on it.
        planes, mirrored = self._read(photo), self._read(photo.flip(3)).flip(2)
        mirrored[3] *= -1
        return list(planes.lerp_(mirrored, 0.5).contiguous().numpy())

    def _read(self, photo: torch.Tensor) -> torch.Tensor:
        """The colour's three gains, the normal's X and Y, and the roughness."""
        found = self.network(photo)
        gain, saturation = found.gain.clamp(*GAINS), photo.amax(1) - photo.amin(1)
        gain = gain.mean(1, keepdim=True).lerp(gain, (saturation / NEARLY_GREY).clamp(max=1))
        gain *= (photo.std(dim=(2, 3)).mean() / NEARLY_PLAIN).clamp(max=1)
        return torch.cat([gain, found.normal_xy, found.roughness], dim=1)[0]
