"""Materials as PNG bytes and as folders."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from matsmith.contract.errors import InputError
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
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so the maps cannot go in it.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is read-only.")
    for file in file_names(name).values():
        if not overwrite and (folder / file).exists():
            raise InputError(
                f"{folder / file} already exists. Choose another folder or name, or overwrite it."
            )


def plan_folders(out: Path, name: str, recipes: list[Recipe], *, overwrite: bool) -> list[Path]:
    """Where each variant goes, checked before any time is spent on making it."""
    folders = [out / f"{safe_name(name)}_{recipe.seed}" for recipe in recipes]
    if len(recipes) == 1:
        folders = [out]
    for folder in folders:
        check_destination(folder, name, overwrite=overwrite)
    return folders


def write_material(material: Material, folder: Path, name: str | None, *, overwrite: bool) -> Path:
    """Write every file aside first, so that a full disk leaves the folder as it was."""
    name = name or (material.recipe.prompt if material.recipe else "")
    check_destination(folder, name, overwrite=overwrite)
    names = file_names(name)
    contents = encode_maps(material) | {
        "preview": encode_png(preview.ball(material)),
        "record": material.record.to_json().encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".matsmith") as staging:
        for part, data in contents.items():
            Path(staging, part).write_bytes(data)
        for part, file in names.items():
            Path(staging, part).replace(folder / file)
    return folder / names["record"]
