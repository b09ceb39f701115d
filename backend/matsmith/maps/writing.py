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
from matsmith.maps.material import Material
from matsmith.maps.surface import Map


def encode_png(values: Map, bits: int = 8) -> bytes:
    """Grey, RGB or RGBA values in 0..1."""
    pixels = (np.clip(values, 0, 1) * (2**bits - 1) + 0.5).astype(f"uint{bits}")
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(
            pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        )
    return cv2.imencode(".png", pixels)[1].tobytes()


def encode_maps(material: Material) -> dict[str, bytes]:
    """The five maps as PNG files: height in 16 bits, the rest in 8."""
    with ThreadPoolExecutor() as pool:
        files = pool.map(
            lambda m: encode_png(getattr(material, m), 16 if m == "height" else 8), MAPS
        )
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


def write_material(material: Material, folder: Path, name: str | None, *, overwrite: bool) -> Path:
    name = name or (material.recipe.prompt if material.recipe else "")
    check_destination(folder, name, overwrite=overwrite)
    names = file_names(name)
    contents = encode_maps(material) | {
        "preview": encode_png(preview.ball(material)),
        "record": material.record.to_json().encode(),
    }
    write_files(folder, {names[part]: data for part, data in contents.items()}, overwrite=overwrite)
    return folder / names["record"]
