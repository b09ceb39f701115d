"""Materials as PNG bytes and as folders."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from matsmith.contract.files import check_free, write_files
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Recipe
from matsmith.contract.record import MAPS
from matsmith.maps import preview
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import STORED_BITS, TextureSet, to_pixels


def encode_png(values: Map, bits: int = 8) -> bytes:
    """Grey, RGB or RGBA values in 0..1."""
    planes = [to_pixels(plane, bits) for plane in np.moveaxis(np.atleast_3d(values), 2, 0)]
    return cv2.imencode(".png", cv2.merge([*planes[2::-1], *planes[3:]]))[1].tobytes()


def encode_maps(material: TextureSet) -> dict[str, bytes]:
    """The five maps as PNG files: height in 16 bits, the rest in 8."""
    with ThreadPoolExecutor() as pool:
        files = pool.map(lambda m: encode_png(getattr(material, m), STORED_BITS[m]), MAPS)
        return dict(zip(MAPS, files, strict=True))


def file_names(name: str) -> dict[str, str]:
    name = safe_name(name)
    return {part: f"{name}_{part}.png" for part in (*MAPS, "preview")} | {"record": f"{name}.json"}


def check_destination(folder: Path, name: str, *, overwrite: bool) -> None:
    check_free(folder, file_names(name).values(), overwrite=overwrite)


def plan_folders(out: Path, name: str, recipes: list[Recipe], *, overwrite: bool) -> list[Path]:
    """Where each variant goes, checked before any time is spent on making it."""
    folders = [out / f"{safe_name(name)}_{recipe.seed}" for recipe in recipes]
    if len(recipes) == 1:
        folders = [out]
    for folder in folders:
        check_destination(folder, name, overwrite=overwrite)
    return folders


def write_material(material: TextureSet, folder: Path, name: str, *, overwrite: bool) -> Path:
    check_destination(folder, name, overwrite=overwrite)
    names = file_names(name)
    contents = encode_maps(material) | {
        "preview": encode_png(preview.ball(material)),
        "record": material.record.to_json().encode(),
    }
    write_files(folder, {names[part]: data for part, data in contents.items()}, overwrite=overwrite)
    return folder / names["record"]
