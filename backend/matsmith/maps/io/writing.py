"""Materials as PNG bytes and as folders."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from matsmith.contract.files import check_free, write_files
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Recipe
from matsmith.contract.record import EXTRAS, MAPS
from matsmith.maps import preview
from matsmith.maps.io.png import encode_png
from matsmith.maps.photos import encode_photo
from matsmith.maps.texture_set import STORED_BITS, TextureSet

OPTIONAL = (*EXTRAS, "photo")


def encode_maps(material: TextureSet) -> dict[str, bytes]:
    """The maps as PNG files: height in 16 bits, the rest in 8."""
    maps = material.maps
    with ThreadPoolExecutor() as pool:
        files = pool.map(lambda role: encode_png(maps[role], STORED_BITS[role]), maps)
        return dict(zip(maps, files, strict=True))


def file_names(name: str, optional: Iterable[str] = ()) -> dict[str, str]:
    name = safe_name(name)
    pictures = {part: f"{name}_{part}.png" for part in (*MAPS, *optional, "preview")}
    return pictures | {"record": f"{name}.json"}


def check_destination(folder: Path, name: str, *, overwrite: bool) -> None:
    check_free(folder, file_names(name, OPTIONAL).values(), overwrite=overwrite)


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
    names = file_names(name, OPTIONAL)
    contents = encode_maps(material) | {
        "preview": encode_png(preview.ball(material)),
        "record": material.record.to_json().encode(),
    }
    if material.photo:
        contents["photo"] = encode_photo(material.photo)
    write_files(folder, {names[part]: data for part, data in contents.items()}, overwrite=overwrite)
    for part in names.keys() - contents.keys():  # Those of a material that was overwritten.
        (folder / names[part]).unlink(missing_ok=True)
    return folder / names["record"]
