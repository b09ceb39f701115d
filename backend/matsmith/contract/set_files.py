"""A texture set's files, from a folder, a zip or any one of its maps."""

import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_SIDE
from matsmith.contract.set_names import choose, is_picture

MAX_MAP_BYTES = 17 * MAX_SIDE**2  # The largest map, as four floats with no compression.
MAX_RECORD_BYTES = 100_000
MAX_FILES = 20_000


def gather_set(path: Path) -> dict[str, bytes]:
    """The set's maps by name, with our record if it has one. Other pictures there are empty."""
    try:
        if path.is_dir():
            return _from_folder(path)
        if not path.exists():
            raise InputError(f"{path} is not a folder, a zip or a picture: it does not exist.")
        if is_picture(path.name):
            return _from_folder(path.parent, [path.name])
        with zipfile.ZipFile(path) as archive:
            entries = {each.filename.replace("\\", "/"): each for each in archive.infolist()}
            sizes = {name: each.file_size for name, each in entries.items()}
            return _gather(str(path), sizes, lambda name: archive.read(entries[name]))
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a folder, a readable zip or a picture: {error}."
        ) from error


def record_name(basecolor: str) -> str:
    return f"{str(PurePosixPath(basecolor).with_suffix('')).removesuffix('_basecolor')}.json"


def photo_name(record: str) -> str:
    return f"{record.removesuffix('.json')}_photo.png"


def _from_folder(folder: Path, wanted: Collection[str] = ()) -> dict[str, bytes]:
    files = [file for file in folder.iterdir() if file.is_file()]
    here = None if wanted else choose(str(folder), [file.name for file in files])
    if not wanted and (here is None or len(here.files) == 1):
        files += filter(Path.is_file, folder.glob("[!.]*/*"))  # Such as Poly Haven's `textures`.
    sizes = {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}
    return _gather(str(folder), sizes, lambda name: (folder / name).read_bytes(), wanted)


def _gather(
    where: str, sizes: dict[str, int], read: Callable[[str], bytes], wanted: Collection[str] = ()
) -> dict[str, bytes]:
    if len(sizes) > MAX_FILES:
        raise InputError(
            f"{where} holds over {MAX_FILES} files. Put the set in a folder of its own."
        )
    if (choice := choose(where, sizes, wanted)) is None:
        seen = ", ".join([*wanted] or [*filter(is_picture, sorted(sizes))][:8])
        beside = f", to go with {seen}" if seen else ""
        raise InputError(f"{where} holds no base colour map, such as NAME_basecolor.png{beside}.")
    for name in choice.files.values():
        if not 0 < sizes[name] <= MAX_MAP_BYTES:
            fault = f"over {MAX_MAP_BYTES // 10**6} MB" if sizes[name] else "empty"
            raise InputError(f"{name} is {fault}.")
    files = {name: read(name) for name in choice.files.values()}
    record = record_name(choice.files["basecolor"])
    if 0 < sizes.get(record, 0) <= MAX_RECORD_BYTES and b'"midlevel"' in (text := read(record)):
        files[record] = text
        if 0 < sizes.get(photo := photo_name(record), 0) <= MAX_MAP_BYTES:
            files[photo] = read(photo)
    return dict.fromkeys(choice.left_out, b"") | files
