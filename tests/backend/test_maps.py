import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from matsmith import Material, Recipe
from matsmith.contract.errors import InputError
from matsmith.contract.record import MAPS, Record
from matsmith.evaluation.seams import seam_ratio
from matsmith.maps import preview, surface
from matsmith.maps.io.png import encode_png
from matsmith.maps.io.reading import read_material
from matsmith.maps.photos import decode_photo
from matsmith.maps.resizing import resize
from tests.support.shared import shared

waves = st.tuples(st.integers(-4, 4), st.integers(1, 4), st.floats(0.002, 0.03))


def ripple(across=2, up=3, depth=0.02, rows=96, columns=128):
    """A height in 0..1, and the exact normals of that height at `depth` tile widths."""
    x, y = np.meshgrid(np.arange(columns) / columns, -np.arange(rows) / rows)
    phase = 2 * np.pi * (across * x + up * y)
    slope = depth * np.pi * np.cos(phase)
    normals = np.dstack([-slope * across, -slope * up * columns / rows, np.ones_like(x)])
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    return (0.5 + 0.5 * np.sin(phase)).astype(np.float32), normals.astype(np.float32)


@pytest.fixture
def material():
    height, normals = ripple()
    colour = np.dstack([height, height * 0.5, 1 - height])
    return Material(colour, normals * 0.5 + 0.5, height, 1 - height, height**2, Recipe("ripple"))


@given(waves)
def test_depth_and_height_are_recovered_from_normals(wave):
    height, normals = ripple(*wave)
    assert surface.fit_depth(height, normals) == pytest.approx(wave[2], rel=0.02)
    np.testing.assert_allclose(surface.integrate(normals), (height - 0.5) * wave[2], atol=1e-5)


def test_a_few_grazing_normals_do_not_decide_the_depth():
    height, normals = ripple(across=0, up=1)
    normals[0] = (0, -0.995, 0.1)
    assert surface.fit_depth(height, normals) < 0.02 * 1.6


def test_a_height_that_does_not_explain_the_normals_has_no_depth():
    height, normals = ripple()
    assert surface.fit_depth(np.full_like(height, 0.5), normals) == 0
    assert surface.fit_depth(1 - height, normals) == 0


@given(waves, st.floats(-0.1, 0.1), st.floats(-0.1, 0.1))
def test_levelling_removes_a_tilt_and_keeps_the_relief(wave, right, up):
    _, normals = ripple(*wave)
    tilted = normals / normals[..., 2:] + np.array([right, up, 0], np.float32)
    tilted /= np.linalg.norm(tilted, axis=2, keepdims=True)
    np.testing.assert_allclose(surface.level(tilted), normals, atol=1e-4)


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_any_xy_gives_a_unit_normal_that_faces_out(x, y):
    normal = surface.normals_from_xy(np.array([[[x, y]]], np.float32))[0, 0]
    assert np.linalg.norm(normal) == pytest.approx(1, abs=1e-5)
    assert normal[2] > 0


@given(st.integers(0, 63), st.integers(0, 63))
def test_enlarging_does_not_know_where_the_edge_is(down, across):
    tile = np.random.default_rng(0).random((64, 64, 2), np.float32)
    rolled = resize(np.roll(tile, (down, across), (0, 1)), 128, 256)
    expected = np.roll(resize(tile, 128, 256), (4 * down, 2 * across), (0, 1))
    np.testing.assert_allclose(rolled, expected, atol=1e-5)


def test_the_seam_measure_tells_a_wrap_from_a_crop():
    rng = np.random.default_rng(0)
    tiles = [resize(rng.random((16, 16), np.float32), 128, 128) for _ in range(16)]
    assert seam_ratio(tiles, 8) < 1.1
    assert seam_ratio([tile[:96, :100] for tile in tiles], 8) > 2


def test_a_saved_folder_reads_back(material, tmp_path):
    record = material.save(tmp_path)
    names = {f"ripple_{part}.png" for part in (*MAPS, "preview")} | {"ripple.json"}
    assert {file.name for file in tmp_path.iterdir()} == names
    assert Record.from_json(record.read_bytes()) == material.record
    read = read_material(tmp_path)
    np.testing.assert_allclose(read.channels(), material.channels(), atol=0.6 / 255)
    np.testing.assert_allclose(read.height, material.height, atol=0.6 / 65535)
    colour = np.asarray(Image.open(tmp_path / "ripple_basecolor.png")) / 255
    np.testing.assert_allclose(colour, material.basecolor, atol=0.6 / 255)


@given(st.integers(1, 300), st.integers(1, 9), st.sampled_from([1, 3, 4]), st.sampled_from([8, 16]))
def test_libpng_reads_our_pngs(rows, columns, count, bits):
    values = np.random.default_rng(0).normal(0.5, 0.4, (rows, columns, count)).astype(np.float32)
    read = cv2.imdecode(np.frombuffer(encode_png(values, bits), np.uint8), cv2.IMREAD_UNCHANGED)
    read = np.atleast_3d(read)[..., [2, 1, 0, 3][-count:] if count == 4 else slice(None, None, -1)]
    np.testing.assert_allclose(read, values.clip(0, 1) * (2**bits - 1), atol=0.51)


@given(st.integers(0, 255), st.integers(0, 255))
def test_reading_a_normal_map_twice_changes_no_stored_value(x, y):
    once = surface.complete_normal_map(np.float32([[[x, y]]]) / 255)
    stored = (once[..., :2] * 255).round()
    assert np.array_equal(
        (surface.complete_normal_map(stored / 255)[..., :2] * 255).round(), stored
    )
    assert np.linalg.norm(once * 2 - 1) == pytest.approx(1, abs=0.011)


def test_saving_never_overwrites_unasked(material, tmp_path):
    (tmp_path / "ripple_height.png").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        material.save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    material.save(tmp_path, overwrite=True)
    assert Image.open(tmp_path / "ripple_height.png").mode == "I;16"


def test_the_preview_is_lit_from_the_upper_left(material):
    ball = preview.ball(material, 64)
    assert (ball[0, 0, 3], ball[32, 32, 3]) == (0, 1)
    assert ball[12:28, 12:28, :3].mean() > ball[36:52, 36:52, :3].mean() * 1.2


@pytest.mark.parametrize(
    "names",
    [
        "Metal022_2K-JPG_{}.png Color NormalGL Displacement Roughness Metalness",
        "rough_metal_{}_4k.PNG diff nor_gl disp rough metal",
        "Wall_{}.png Base_Color Normal_OpenGL Height Roughness Metallic",
        "WALL-{}.png BASECOLOR NORMAL_DIRECTX HEIGHT GLOSSINESS METALLIC",
        "Tiles036_{}.png Albedo NormalDX Disp Rough Metalness",
    ],
)
def test_other_libraries_folders_read_the_same(material, tmp_path, names):
    pattern, *words = names.split()
    for role, word in zip(MAPS, words, strict=True):
        values = getattr(material, role).copy()
        if word.upper().endswith(("DX", "DIRECTX")):
            values[..., 1] = 1 - values[..., 1]
        values = 1 - values if word == "GLOSSINESS" else values
        (tmp_path / pattern.format(word)).write_bytes(encode_png(values, 16))
    (tmp_path / "Metal022.png").write_bytes(encode_png(material.basecolor[:8, :8]))
    (tmp_path / f"._{pattern.format(words[0])}").write_bytes(b"macOS")
    np.testing.assert_allclose(read_material(tmp_path).channels(), material.channels(), atol=1e-4)


def test_a_missing_height_comes_from_the_normals(material, tmp_path):
    material.save(tmp_path)
    (tmp_path / "ripple_height.png").unlink()
    (tmp_path / "ripple_metallic.png").unlink()
    read = read_material(tmp_path)
    np.testing.assert_allclose(read.height, material.height, atol=0.02)
    assert not read.metallic.any()


def test_an_unclear_folder_names_the_cause(material, tmp_path):
    with pytest.raises(InputError, match="no base colour"):
        read_material(tmp_path)
    material.save(tmp_path, "one")
    (tmp_path / "one_normal.png").write_bytes(b"broken")
    with pytest.raises(InputError, match=r"one_normal\.png is not a readable"):
        read_material(tmp_path)
    material.save(tmp_path, "two")
    with pytest.raises(InputError, match="more than one"):
        read_material(tmp_path)


def test_the_published_models_own_output_gets_a_plausible_depth():
    real = Material.from_channels(read_material(shared("reference/real_output")).channels())
    assert 0.002 < real.depth < 0.03
    assert max(abs(slope.mean()) for slope in surface.slopes(real.normal * 2 - 1)) < 1e-3


def encoded(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def test_a_photo_is_turned_upright_and_a_bad_one_refused():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert decode_photo(encoded(Image.new("RGB", (20, 10)), "JPEG", exif=exif)).size == (10, 20)
    with pytest.raises(InputError, match="damaged"):
        decode_photo(encoded(Image.effect_noise((64, 64), 50))[:500])
    with pytest.raises(InputError, match="megapixels"):
        decode_photo(encoded(Image.new("1", (13000, 13000))))
