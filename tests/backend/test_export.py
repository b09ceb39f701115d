import json
import subprocess
import sys

import MaterialX
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from matsmith import Adjustments, Material, MatsmithError
from matsmith.contract.adjustments import levels, parse_colour
from matsmith.contract.files import write_files
from matsmith.contract.record import Statistics
from matsmith.maps import colour, surface
from matsmith.maps.adjusting import apply_levels, turn
from matsmith.maps.occlusion import ambient_occlusion
from matsmith.maps.resizing import resize
from tests.support.khronos import validated
from tests.support.processes import cli

NAME = 'Mür & "Stein" ../ 5%'
share = st.floats(0, 1)
colours = st.tuples(share, share, share)


@pytest.fixture(scope="module")
def material():
    coarse = np.random.default_rng(0).random((8, 16, 8), np.float32) * 0.5 + 0.25
    return Material.from_channels(resize(coarse, 128, 64))


@pytest.fixture(scope="module", params=["five maps", "extras"])
def either(material, request):
    extras = {"opacity": material.height.round(), "emission": material.basecolor}
    return material.with_maps(extras if request.param == "extras" else {})


def test_the_gltf_passes_the_khronos_validator(either, tmp_path):
    bright = Adjustments(emission_strength=3)
    first, *_, document, _ = either.export(tmp_path, "gltf", NAME, adjustments=bright)
    (described,) = json.loads(document.read_text())["materials"]
    assert described.get("alphaMode") == ("MASK" if either.extras else None)
    assert ("emissiveTexture" in described) == ("extensions" in described) == bool(either.extras)
    assert validated(document)["messages"] == []
    first.unlink()
    assert validated(document)["numErrors"] == 1


def test_the_materialx_file_validates_and_makes_a_shader(either, tmp_path):
    from MaterialX import PyMaterialXGenGlsl, PyMaterialXGenShader

    *_, file, _ = either.export(tmp_path, "materialx", NAME, adjustments=Adjustments(depth=0.02))
    library, document = MaterialX.createDocument(), MaterialX.createDocument()
    search = MaterialX.getDefaultDataSearchPath()
    MaterialX.loadLibraries(MaterialX.getDefaultDataLibraryFolders(), search, library)
    MaterialX.readFromXmlFile(document, str(file))
    document.setDataLibrary(library)
    assert document.validate() == (True, "")
    assert all(node.getNodeDef() for node in document.getNodes())
    assert document.getNode("moved").getInputValue("scale") == pytest.approx(0.02)
    assert len(document.getNodes("image")) == len(either.maps)
    for image in document.getNodes("image"):
        assert (tmp_path / image.getInput("file").getValueString()).is_file()
    generator = PyMaterialXGenGlsl.GlslShaderGenerator.create()
    context = PyMaterialXGenShader.GenContext(generator)
    context.registerSourceCodeSearchPath(search)
    shader = generator.generate("shader", document.getNode("shader"), context)
    assert "normalmap" in shader.getSourceCode("pixel")


def test_the_command_exports_without_torch_and_overwrites_nothing(material, tmp_path):
    material.save(tmp_path / "a", "wall")
    options = "--preset godot --colour #3050a0 --metal on --roughness 0.2 0.4 --rotation 30"
    arguments = [
        "export",
        tmp_path / "a",
        *options.split(),
        "--depth",
        0.1,
        "--out",
        tmp_path / "b",
    ]
    result = cli(*arguments, PYTHONPROFILEIMPORTTIME="1")
    assert "rotation of 30 degrees" in result.stdout and "torch" not in result.stderr
    _, roughness, metallic = np.asarray(Image.open(tmp_path / "b/a_orm.png")).T / 255
    assert np.percentile(roughness, (1, 99)) == pytest.approx((0.2, 0.4), abs=0.01)
    assert metallic.min() == 1
    mean = np.asarray(Image.open(tmp_path / "b/a_basecolor.png")).mean(axis=(0, 1))
    assert mean == pytest.approx((0x30, 0x50, 0xA0), abs=5)
    assert "heightmap_scale = 5.0000" in (tmp_path / "b/a.tres").read_text()
    again = cli(*arguments)
    assert again.returncode == 2 and "already exists" in again.stderr


@given(colours, colours)
def test_a_tint_takes_the_mean_to_its_target_and_to_itself_changes_nothing(mean, target):
    statistics = Statistics(mean, (0, 1))
    tint = levels(Adjustments(target), statistics).basecolor
    np.testing.assert_allclose(np.dot(tint.scale, mean) + tint.offset, target, atol=1e-9)
    same = levels(Adjustments(mean), statistics).basecolor
    np.testing.assert_allclose(same.scale, np.eye(3), atol=1e-9)


def test_red_brick_turns_white_with_no_hue_left_and_its_joints_still_showing():
    channels = np.full((10, 10, 8), 0.5, np.float32)
    channels[..., :3], channels[:2, :, :3] = (0.6, 0.2, 0.15), 0.6
    wall = Material.from_channels(channels)
    white = apply_levels(wall, levels(Adjustments(parse_colour("#dddddd")), wall.statistics))
    assert np.ptp(white.basecolor, axis=2).max() < 0.01
    assert white.basecolor[0, 0, 0] > white.basecolor[5, 0, 0] + 0.03 > 0.8


@given(share, share, share, share)
def test_a_roughness_range_is_centred_and_never_overshot(low, high, start, end):
    low, high = sorted((low, high))
    level = levels(
        Adjustments(roughness=(start, end)), Statistics((0, 0, 0), (low, high))
    ).roughness
    ends = np.array([low, high]) * level.scale + level.offset
    assert ends.mean() == pytest.approx((start + end) / 2, abs=1e-6)
    assert np.ptp(ends) <= abs(end - start) + 1e-6


@given(share)
def test_the_two_srgb_curves_agree(value):
    linear = colour.to_linear(np.float32([value]))
    assert colour.to_srgb(linear)[0] == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_turned_normals_describe_the_turned_surface(material, turns):
    turned = turn(material, turns)
    before, after = (surface.integrate(m.normal * 2 - 1) * m.size[0] for m in (material, turned))
    np.testing.assert_allclose(after, np.rot90(before, turns), atol=0.02)


def test_occlusion_in_a_groove_is_the_cosine_of_its_walls():
    ridges = np.abs(np.arange(512, dtype=np.float32) % 256 - 128)[None].repeat(512, 0) / 128
    visible = ambient_occlusion(ridges, 0.25)  # The walls rise at 45 degrees.
    assert visible[0, 128] == pytest.approx(0.5**0.5, abs=0.04)
    assert visible[0, 0] == 1 and ambient_occlusion(ridges, 0).min() == 1


def test_a_failed_write_or_a_path_for_a_name_changes_nothing(tmp_path):
    with pytest.raises(MatsmithError, match="not a file name"):
        write_files(tmp_path / "out", {"../a": b""}, overwrite=True)
    (tmp_path / "a").write_text("mine")
    full_disk = (
        "import pathlib, resource, sys; from matsmith.contract.files import write_files;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
        "write_files(pathlib.Path(sys.argv[1]), {'a': b'new', 'b': bytes(999)}, overwrite=True)"
    )
    result = subprocess.run([sys.executable, "-c", full_disk, tmp_path], capture_output=True)
    assert b"cannot be written" in result.stderr
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("a", "mine")]
