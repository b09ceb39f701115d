"""Which picture of a texture set is which map, told from the names that libraries give them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from matsmith.contract.errors import InputError

# For two files of one map, the more exact format is the earlier.
SUFFIXES = (".exr", ".tif", ".tiff", ".png", ".tga", ".bmp", ".webp", ".jpg", ".jpeg")
UNREAD_SUFFIXES = (".psd", ".dds", ".hdr", ".gif", ".avif", ".heic", ".ktx2", ".tx")
NORMALS = ("normal", "normals", "normalmap", "nor", "nrm", "norm", "nrml", "nml", "n")
# What a file holds, with the words for it from the most telling to the least.
WORDS = {
    "basecolor": "basecolor basecolour albedo albedotransparency basemap diffuse color colour "
    "diff col alb dif bc d b",
    "normal_gl": " ".join(word + way for word in NORMALS for way in ("gl", "opengl", "ogl")),
    "normal_dx": " ".join(word + way for word in NORMALS for way in ("dx", "directx")),
    "normal": " ".join(NORMALS),
    "height": "height heightmap displacement displace disp h",
    "depth": "depth",
    "bump": "bump",
    "roughness": "roughness rough rgh r",
    "gloss": "glossiness gloss smoothness",
    "metallic": "metallic metalness metal mtl",
    "opacity": "opacity alpha cutout",
    "occlusion": "ambientocclusion occlusion ao mixedao occ",
    "emission": "emission emissive emit e",
    "orm": "orm arm occlusionroughnessmetallic aoroughnessmetallic",
    "rma": "rma rmao",
    "mra": "mra mrao",
    "ord": "ordp ord",
    "metallic_roughness": "metallicroughness metalrough",
    "metallic_smoothness": "metallicsmoothness metallicgloss",
    "mask": "maskmap mask",
    "other": "preview photo thumbnail sphere spec specular refl reflection roughao id cavity "
    "curvature alphamasked translucency transmission sss fuzz",
}
KINDS = {w: (kind, n) for kind, words in WORDS.items() for n, w in enumerate(words.split())}
LONGEST_PHRASE = 3
SIZE = re.compile(r"(?<![a-z\d])(\d{1,2})k(?![a-z])|(?<![a-z\d])(512|1024|2048|4096|8192)(?!\d)")
FILLER = re.compile(r"(?<![a-z\d])(?:png|jpe?g|exr|tiff?|tga|(?:8|16|32) ?bits?)(?![a-z])")
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# What may follow a map's word without making it another picture: a colourway, a workflow.
ALTERNATIVE = re.compile(r"(?:var|variation|lod|map|metalness|specular|\d)*")

Words = tuple[str, ...]


@dataclass(frozen=True)
class Choice:
    name: str
    """The set's."""
    files: dict[str, str]
    """For each kind in `WORDS` that the set has."""
    left_out: list[str]


@dataclass(frozen=True)
class _Named:
    """One way to read a file's name."""

    file: str
    prefix: Words
    kind: str
    rank: int
    rest: str


def is_picture(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() in SUFFIXES + UNREAD_SUFFIXES and not path.name.startswith(".")


def choose(where: str, names: Collection[str], wanted: Collection[str] = ()) -> Choice | None:
    """The one set among these files, or that of the `wanted` ones. `None` without a base colour."""
    pictures = sorted(filter(is_picture, names))
    sets = _sets(pictures)
    if wanted:
        sets = [each for each in sets if any(named.file in wanted for named in each)]
    if not sets:
        return None
    if len(sets) > 1:
        colours = [named for each in sets for named in each if named.kind == "basecolor"]
        raise _ambiguous(where, "base colour", colours)
    files = {}
    for kind in WORDS:
        if kind != "other" and (rivals := [named for named in sets[0] if named.kind == kind]):
            files[kind] = _best(where, [r for r in rivals if r.file in wanted] or rivals)
    left_out = [name for name in pictures if name not in files.values()]
    return Choice(" ".join(sets[0][0].prefix), files, left_out)


def _sets(pictures: list[str]) -> list[list[_Named]]:
    """A name has several readings, as in `rough_metal_diff`, and the other files tell which."""
    readings = [list(_readings(name)) for name in pictures if name.lower().endswith(SUFFIXES)]
    kinds = defaultdict(set)
    for named in (named for each in readings for named in each):
        kinds[named.prefix].add(named.kind)
    coloured = {prefix for prefix, found in kinds.items() if "basecolor" in found}
    # A lone picture such as `brick_color_chart.png` is a set only where there is no other.
    whole = {prefix for prefix in coloured if len(kinds[prefix]) > 1} or coloured
    sets = defaultdict(list)
    for each in readings:
        if fitting := [named for named in each if named.prefix in whole]:
            sets[fitting[-1].prefix].append(fitting[-1])
    return [each for each in sets.values() if any(named.kind == "basecolor" for named in each)]


def _readings(file: str) -> Iterator[_Named]:
    """From the shortest name for the set to the longest."""
    path = PurePosixPath(file)
    folder, words = _words(str(path.parent)), _words(path.stem)
    for start in range(len(words)):
        for end in range(min(start + LONGEST_PHRASE, len(words)), start, -1):
            phrase, rest = "".join(words[start:end]), "".join(words[end:])
            if phrase in KINDS and (len(phrase) > 1 or (start and not rest)):
                yield _Named(file, (*folder, *words[:start]), *KINDS[phrase], rest)
                break


def _words(text: str) -> Words:
    plain = FILLER.sub(" ", SIZE.sub(" ", HUMP.sub(" ", text).casefold()))
    return tuple(re.findall(r"[^\W\d_]+|\d+", plain))


def _best(where: str, rivals: list[_Named]) -> str:
    rivals = [each for each in rivals if each.rank == min(rival.rank for rival in rivals)]
    rivals = [each for each in rivals if ALTERNATIVE.fullmatch(each.rest)] or rivals
    if len({each.rest for each in rivals}) > 1 and not ALTERNATIVE.fullmatch(rivals[0].rest):
        raise _ambiguous(where, f"{rivals[0].kind.partition('_')[0]} map", rivals)

    def order(named: _Named) -> tuple[int, bool, int]:
        sides = (int(k or 0) * 1024 + int(n or 0) for k, n in SIZE.findall(named.file.casefold()))
        suffix = PurePosixPath(named.file).suffix.lower()
        deep = bool(re.search(r"(?<!\d)16(?![\dk])", named.file.casefold()))
        return -max(sides, default=0), not deep, SUFFIXES.index(suffix)

    return min(rivals, key=order).file


def _ambiguous(where: str, what: str, rivals: list[_Named]) -> InputError:
    names = ", ".join(each.file for each in rivals[:8]) + ", ..." * (len(rivals) > 8)
    return InputError(f"{where} holds more than one {what} ({names}). Give the one that you want.")
