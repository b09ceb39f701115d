"""Texture sets as the libraries and our own presets write them."""

import io
import zipfile

import cv2
import numpy as np
import OpenEXR
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from matsmith import Engine, Material
from matsmith.contract import set_files
from matsmith.contract.errors import InputError
from matsmith.contract.names import safe_name
from matsmith.contract.presets import PRESETS
from matsmith.contract.record import ALL_MAPS
from matsmith.contract.set_names import KINDS, choose
from matsmith.maps import conventions, surface
from matsmith.maps.colour import to_linear
from matsmith.maps.io.library import list_sets
from matsmith.maps.io.png import encode_png
from matsmith.maps.io.unpacking import flip_green
from matsmith.maps.resizing import resize
from tests.support.shared import shared


@pytest.fixture(scope="module")
def real():
    """A scan, with a metallic map and extras in which a mix-up would show."""
    scan = Material.load(shared("materials/512/acg_bricks025"))
    maps = {role: values[:128, :128] for role, values in scan.maps.items()}
    height = maps["height"]
    more = {"metallic": height.T, "occlusion": height[::-1], "opacity": height[:, ::-1]}
    return scan.with_maps(maps | more | {"emission": maps["basecolor"][::-1]})


def contents(real, word):
    match word:
        case "directx":
            return np.abs(np.float32([0, 1, 0]) - real.normal)
        case "signed":
            return real.normal * 2 - 1
        case "gloss":
            return 1 - real.roughness
        case "deep":
            return 1 - real.height
        case "noise":
            return np.random.default_rng(0).random(real.basecolor.shape, np.float32)
    return real.maps[word]


def encode(values, suffix):
    if suffix == "exr":
        half = values.astype(np.float16)
        channels = {"RGB" if values.ndim == 3 else "Y": np.ascontiguousarray(half)}
        OpenEXR.File({"compression": OpenEXR.PIZ_COMPRESSION}, channels).write(file := io.BytesIO())
        return file.getvalue()
    if suffix == "tiff":
        return cv2.imencode(".tiff", values[..., ::-1] if values.ndim == 3 else values)[1].tobytes()
    kind = {"jpg": "JPEG", "tif": "TIFF"}.get(suffix, suffix)
    picture = Image.fromarray((values * 255).round().astype(np.uint8))
    options = {"quality": 100, "subsampling": 0} if suffix == "jpg" else {}
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write(real, folder, pattern, files):
    """`files` is `WORD.suffix=channel+channel`. A .tiff is in floats, and a .tif in bytes."""
    held = set()
    for name, channels in (each.split("=") for each in files.split()):
        values = np.dstack([contents(real, word) for word in channels.split("+")]).squeeze()
        suffix = name.rpartition(".")[2].lower()
        if channels in ("basecolor", "emission") and suffix in ("exr", "tiff"):
            values = to_linear(values)
        stem, _, extension = name.rpartition(".")
        file = folder / f"{pattern.format(stem)}.{extension}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(encode(values, suffix))
        held |= {*channels.split("+")}
    same = {"directx": "normal", "signed": "normal", "gloss": "roughness", "deep": "height"}
    return {same.get(word, word) for word in held} - {"noise"}


def assert_same(read, real, roles, levels):
    assert {*read.extras} == roles & {*real.extras}
    for role in roles:
        ours, theirs = (
            each.maps[role][..., :2] if role == "normal" else each.maps[role]
            for each in (read, real)
        )
        np.testing.assert_allclose(ours, theirs, atol=levels / 255, err_msg=role)


LIBRARIES = {
    "ambientCG": (
        "Metal047B_2K-JPG_{}",
        "Color.jpg=basecolor NormalGL.jpg=normal NormalDX.jpg=directx Displacement.jpg=height "
        "Roughness.jpg=roughness Metalness.jpg=metallic AmbientOcclusion.jpg=occlusion "
        "Opacity.jpg=opacity Emission.jpg=emission",
    ),
    "Poly Haven": (
        "textures/rough_metal_{}_4k",
        "diff.exr=basecolor nor_dx.exr=directx disp.exr=height rough_ao.png=noise "
        "arm.png=occlusion+roughness+metallic spec.png=noise",
    ),
    "Poliigon": (
        "2K/BricksOld001_{}_2K_METALNESS",
        "COL_VAR1.png=basecolor COL_VAR2.png=noise NRM.png=normal DISP.jpg=noise "
        "DISP16.tiff=height ROUGHNESS.png=roughness METALNESS.png=metallic AO.png=occlusion "
        "BUMP.png=noise MASK.png=opacity",
    ),
    "Megascans": (
        "vl0mfbllw_2K_{}",
        "Albedo.png=basecolor Normal.png=directx Displacement.exr=height Displacement.jpg=noise "
        "Gloss.png=gloss Specular.png=noise Cavity.png=noise Metalness.png=metallic",
    ),
    "Megascans for Unreal": (
        "T_Brick_Wall_vl0m_2K_{}",
        "D.tga=basecolor N.tga=directx ORDp.tga=occlusion+roughness+height",
    ),
    "Substance for Unreal": (
        "Crate_Default_{}",
        "BaseColor.tga=basecolor+opacity Normal.tga=directx Emissive.tiff=emission "
        "OcclusionRoughnessMetallic.tga=occlusion+roughness+metallic",
    ),
    "Substance for Unity": (
        "Crate{}",
        "AlbedoTransparency.tif=basecolor+opacity Normal.tiff=signed "
        "MaskMap.tif=metallic+occlusion+height+gloss Height.png=height",
    ),
    "glTF": (
        "wall_{}",
        "baseColor.png=basecolor normal.png=normal metallicRoughness.png=gloss+roughness+metallic",
    ),
    "a base": (
        "Concrete_Base_{}",
        "Color.PNG=basecolor Normal.PNG=normal Mixed_AO.PNG=occlusion Roughness.PNG=roughness",
    ),
    "short": ("WALL {}", "BC.bmp=basecolor NORM.bmp=directx depth.png=deep"),
    "depth that is a height": ("wall-{}", "col.png=basecolor N.exr=signed depth.png=height"),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_librarys_set_reads_back_as_a_folder_a_zip_and_a_map(real, tmp_path, library):
    roles = write(real, folder := tmp_path / "set", *LIBRARIES[library])
    files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
    (folder / "Metal047B.png").write_bytes(encode_png(real.basecolor[:8, :8]))
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for file in files:
            archive.write(file, file.relative_to(tmp_path))
            archive.writestr(f"__MACOSX/set/._{file.name}", "")
    first = LIBRARIES[library][1].partition(".")[0]
    one = next(file for file in files if first in file.name)
    for source in (tmp_path / "set.zip", one, folder):
        read = Material.load(source, (lines := []).append)
        assert_same(read, real, roles, 4 if library == "ambientCG" else 0.6)
        assert all(file.name in " ".join(lines) for file in files)
    assert "Metal047B.png" in lines[-1] and lines[-1].startswith("Left out")


@pytest.mark.parametrize("preset", PRESETS)
def test_our_own_exports_read_back(real, tmp_path, preset):
    real.export(tmp_path, preset, "rough metal")
    roles = {*ALL_MAPS} - ({"height"} if preset == "gltf" else set())
    assert_same(Material.load(tmp_path), real, roles, 0.6)


def test_the_two_downloads():
    chain = Material.load(shared("materials/downloads/Chainmail004_1K"), (lines := []).append)
    assert "Normal: Chainmail004_1K_Normal.jpg (DirectX, by its slopes)" in lines
    assert lines[-1] == "Left out: Chainmail004_1K_ID.jpg"
    up, upward = surface.slopes(chain.normal * 2 - 1)[1], surface.gradient(chain.height)[1]
    assert np.corrcoef(up.ravel(), upward.ravel())[0, 1] > 0.3
    assert chain.depth > 0.002
    assert 0.05 < (chain.extras["opacity"] < 0.5).mean() < 0.8
    folder = shared("materials/downloads/fabric_pattern_07")
    packed = np.asarray(Image.open(folder / "fabric_pattern_07_arm_1k.jpg")) / 255
    np.testing.assert_allclose(Material.load(folder).roughness, packed[..., 1], atol=2 / 255)


def test_the_convention_of_real_normals_is_told_with_and_without_a_height():
    verdicts = []
    for entry in list_sets(shared("materials/512"))[::9]:
        files = {file.stem: file for file in entry.folder.iterdir()}
        normal, height = (
            np.asarray(Image.open(files[role]).convert(mode), np.float32) / 255
            if role in files
            else None
            for role, mode in (("normal", "RGB"), ("height", "L"))
        )
        for known in (height, None):
            verdicts.append(conventions.is_directx(flip_green(normal[..., :2]), known))
    assert verdicts.count(True) > 0.9 * len(verdicts)
    assert verdicts.count(False) <= 2
    noise = np.random.default_rng(0).uniform(0.4, 0.6, (256, 256, 3)).astype(np.float32)
    assert conventions.is_directx(noise, noise[..., 2]) is None


def test_normals_follow_from_a_height(real, tmp_path):
    write(real, tmp_path, "a_{}", "color.png=basecolor bump.png=height")
    read = Material.load(tmp_path, (lines := []).append)
    assert "Normal: made from the height" in lines
    ours, theirs = (each.normal[2:-2, 2:-2, 1].ravel() for each in (read, real))
    assert np.corrcoef(ours, theirs)[0, 1] > 0.5
    assert read.depth > 0


def test_maps_of_different_sizes_are_read_at_the_largest(real, tmp_path):
    write(real, tmp_path, "a_2K_{}", "color.png=basecolor")
    (tmp_path / "a_1K_color.png").write_bytes(encode_png(real.basecolor[:64, :64]))
    (tmp_path / "a_1K_rough.png").write_bytes(encode_png(resize(real.roughness, 64, 64)))
    read = Material.load(tmp_path)
    assert read.size == real.size
    assert np.abs(read.roughness - real.roughness).mean() < 0.3 * real.roughness.std() + 0.01


def test_ambiguity_names_the_files_and_one_of_them_settles_it(real, tmp_path):
    write(real, tmp_path, "wall_{}", "color.png=basecolor rough.png=roughness")
    write(real, tmp_path, "wall_metal_{}", "color.png=noise rough.png=height")
    with pytest.raises(InputError, match=r"wall_color\.png, wall_metal_color\.png"):
        Material.load(tmp_path)
    assert_same(Material.load(tmp_path / "wall_rough.png"), real, {"basecolor", "roughness"}, 0.6)
    write(real, tmp_path, "wall_{}", "normal_wet.png=noise normal_dry.png=normal")
    with pytest.raises(InputError, match=r"wall_normal_dry\.png, wall_normal_wet\.png"):
        Material.load(tmp_path / "wall_color.png")
    assert_same(Material.load(tmp_path / "wall_normal_dry.png"), real, {"normal"}, 0.6)


@pytest.mark.parametrize("suffix", ["exr", "tga", "tiff", "png"])
def test_a_damaged_or_empty_map_is_named(real, tmp_path, suffix):
    write(real, tmp_path, "a_{}", f"color.png=basecolor normal.{suffix}=normal")
    file = tmp_path / f"a_normal.{suffix}"
    for length, fault in ((900, "not a readable"), (0, "empty")):
        file.write_bytes(file.read_bytes()[:length])
        with pytest.raises(InputError, match=f"a_normal.{suffix} is {fault}"):
            Material.load(tmp_path)


def test_a_bad_zip_is_refused(tmp_path, monkeypatch):
    (file := tmp_path / "a.zip").write_text("words")
    with pytest.raises(InputError, match="readable zip"):
        Material.load(file)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a_color.png", bytes(2000))
    monkeypatch.setattr(set_files, "MAX_MAP_BYTES", 1000)
    with pytest.raises(InputError, match=r"a_color\.png is over"):
        Material.load(file)


@given(st.lists(st.sampled_from([*KINDS, "4k", "Wall", "2", "é"]), min_size=1, max_size=4))
def test_our_own_files_are_told_apart_whatever_the_material_is_called(words):
    names = {role: f"{safe_name(' '.join(words))}_{role}.png" for role in (*ALL_MAPS, "preview")}
    choice = choose("It", names.values())
    assert choice.left_out == [names.pop("preview")]
    assert choice.files == names


@pytest.mark.parametrize("detail", [0, None])
def test_a_bake_carries_the_extras(real, detail):
    baked = Engine("starter", "cpu").refine(real, 512, detail=detail)
    for role, values in real.extras.items():
        assert baked.extras[role].shape[:2] == (512, 512)
        assert np.abs(resize(baked.extras[role], 128, 128) - values).mean() < 0.005


def test_a_cut_outs_holes_keep_their_size_and_get_crisp_edges():
    chain = Material.load(shared("materials/downloads/Chainmail004_1K"))
    small = chain.extras["opacity"]
    large = Engine("starter", "cpu").refine(chain, 1024, detail=0).extras["opacity"]
    assert large.mean() == pytest.approx(small.mean(), abs=0.02)
    assert (np.abs(large - 0.5) < 0.4).mean() < 0.4 * (np.abs(small - 0.5) < 0.4).mean()
