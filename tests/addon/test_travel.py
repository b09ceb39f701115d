"""A material that leaves its file or its computer: whole, and telling nothing of its maker."""

import io
import json
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import bpy
import numpy as np
import pytest
from mathutils import Color
from PIL import ExifTags, Image, ImageOps

from tests.support.scenes import (
    active,
    generate,
    look_down,
    paint,
    pixels,
    render,
    render_input,
    reopen,
    shown,
    sun,
)

ops = bpy.ops.matsmith
ACES = "ocio://cg-config-v1.0.0_aces-v1.3_ocio-v2.1"


def secrets(folder):
    """Each test has its own, as Blender saves scraps of memory that an earlier one has left."""
    return [f"{word}-{zlib.crc32(bytes(folder)):x}" for word in ("Alice", "SN", "Cove", "disk")]


def phone_photo(folder, orientation=6):
    exif, (owner, serial, place, disk) = Image.Exif(), secrets(folder)
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = owner, orientation
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.BodySerialNumber] = serial
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = place
    photo = Image.new("RGB", (120, 80), (40, 90, 160))
    photo.paste((200, 60, 30), (0, 0, 48, 32))
    (folder / disk).mkdir(exist_ok=True)
    photo.save(file := folder / disk / "IMG_1.jpg", exif=exif, quality=98, subsampling=0)
    assert all(secret.encode() in file.read_bytes() + bytes(file) for secret in secrets(folder))
    return file


def upright(file):
    return np.asarray(ImageOps.exif_transpose(Image.open(file)))[::-1] / 255


def leaks(file):
    return [secret for secret in secrets(file.parent) if secret.encode() in file.read_bytes()]


def load(file, **options):
    with bpy.data.libraries.load(str(file), **options) as (found, wanted):
        wanted.materials = found.materials
    return wanted.materials[0]


def new_file():
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_plane_add(size=2)
    return bpy.context.object


@pytest.fixture(scope="module")
def fine_tune(tmp_path_factory):
    """The starter with other weights, in a folder of its name."""
    folder = tmp_path_factory.mktemp("models") / "alices-disk/starter"
    shutil.copytree("backend/matsmith/starter", folder)
    for file in folder.glob("unet_*/*.safetensors"):
        data = bytearray(file.read_bytes())
        data[-64:] = bytes(64)
        file.write_bytes(data)
    return folder


@pytest.mark.parametrize("way", ["path", "panel", "packed"])
def test_only_a_photos_pixels_are_saved(plane, tmp_path, way):
    file, panel = phone_photo(tmp_path), bpy.context.scene.matsmith
    if way != "panel":
        panel = generate("sand").matsmith
        ops.mark_asset()
    if way != "path":
        panel.photo = bpy.data.images.load(str(file))
    if way == "packed":
        panel.photo.pack()
    material = generate("", photo_mode="match", **({"image": str(file)} if way == "path" else {}))
    key = material.matsmith.active
    bpy.data.libraries.write(str(tmp_path / "asset.blend"), {material}, compress=False)
    material = reopen(tmp_path / "a.blend")
    assert leaks(tmp_path / "a.blend") == []
    np.testing.assert_allclose(pixels(active(material).photo), upright(file), atol=0.01)
    made = pixels(shown(material, "basecolor"))
    if way != "path":
        ops.generate()
        assert json.loads(active(material).draft.record)["recipe"]["seed"] == 1
    ops.recall(variant=key)
    ops.generate()
    np.testing.assert_array_equal(pixels(shown(material, "basecolor")), made)
    new_file()
    assert load(tmp_path / "asset.blend").matsmith.variants[key].photo
    for image in bpy.data.images:
        assert Path(bpy.path.abspath(image.filepath)).parent.name == "textures"
        assert not Image.open(io.BytesIO(image.packed_file.data)).info


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_that_was_only_opened_is_saved_as_upright_pixels(plane, tmp_path, orientation):
    file = phone_photo(tmp_path, orientation)
    bpy.context.scene.matsmith.photo = image = bpy.data.images.load(str(file))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), compress=False)
    assert (bpy.context.scene.matsmith.photo, len(bpy.data.images)) == (image, 1)
    assert leaks(tmp_path / "a.blend") == []
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    np.testing.assert_allclose(pixels(bpy.context.scene.matsmith.photo), upright(file), atol=0.02)


def test_a_custom_model_is_found_again_here_and_never_replaced_elsewhere(
    addon, plane, fine_tune, tmp_path, monkeypatch
):
    scene = bpy.context.scene.matsmith
    scene.prompt, scene.model, scene.custom_model = "sand", "custom", str(fine_tune)
    ops.generate()
    plane.active_material.matsmith.folder = exports = str(tmp_path / secrets(tmp_path)[-1])
    material = reopen(tmp_path / "a.blend")
    settings, made_by = material.matsmith, json.loads(active(material).draft.record)["model"]
    assert (settings.custom_model, settings.folder) == (str(fine_tune), exports)
    settings.model = "starter"
    ops.bake(size=320, refiner="diffusion")
    assert json.loads(active(material).bake.record)["model"] == made_by
    assert leaks(tmp_path / "a.blend") == []
    assert b"alices-disk" not in (tmp_path / "a.blend").read_bytes()

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another computer"))
    addon.paths._known.clear()
    assert settings.folder == "//export/"
    with pytest.raises(RuntimeError, match="folder called 'starter'"):
        ops.bake(size=384, refiner="diffusion")
    ops.recall()
    with pytest.raises(RuntimeError, match="folder called 'starter'"):
        ops.generate()
    settings.custom_model = str(Path("backend/matsmith/starter").resolve())
    with pytest.raises(RuntimeError, match=made_by["revision"][:8]):
        ops.bake(size=384, refiner="diffusion")
    settings.custom_model = str(fine_tune)
    ops.bake(size=384, refiner="diffusion")
    assert json.loads(active(material).bake.record)["model"] == made_by


def test_a_library_does_not_take_a_folder_called_starter_for_the_bundled_one(
    addon, plane, fine_tune, tmp_path
):
    draft = active(generate("sand", model=str(fine_tune))).draft
    (tmp_path / "sand.json").write_text(draft.record)
    for part in ("basecolor", "normal", "height", "roughness", "metallic", "preview"):
        image = getattr(draft, part, draft.thumbnail)
        (tmp_path / f"sand_{part}.png").write_bytes(image.packed_file.data)
    assert addon.command.run(["--library", str(tmp_path), "--out", str(tmp_path / "a.blend")]) == 0
    new_file().data.materials.append(load(tmp_path / "a.blend"))
    for run in (ops.vary, lambda: ops.bake(size=320, refiner="diffusion")):
        with pytest.raises(RuntimeError, match="folder called 'starter'"):
            run()


@pytest.mark.parametrize("second", ["another photo", "a painted copy"])
def test_unpacked_images_from_two_files_never_share_a_name(plane, tmp_path, second):
    def from_photo(colour):
        Image.new("RGB", (64, 64), colour).save(tmp_path / "photo.png")
        return generate("", image=str(tmp_path / "photo.png"), photo_mode="match", seed=0)

    material = from_photo("red")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "red.blend"))
    if second == "another photo":
        new_file()
        from_photo("blue")
    else:
        paint(shown(material, "basecolor"), (0, 0, 1))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "blue.blend"))
    load(tmp_path / "red.blend").use_fake_user = True
    bpy.ops.file.unpack_all(method="USE_LOCAL")
    reopen(tmp_path / "blue.blend")
    strongest = (
        pixels(shown(m, "basecolor")).mean(axis=(0, 1)).argmax() for m in bpy.data.materials
    )
    assert sorted(strongest) == [0, 2]
    assert len({image.filepath for image in bpy.data.images}) == len(bpy.data.images)
    assert not any(image.packed_file for image in bpy.data.images)


@pytest.mark.parametrize(
    "names",
    [
        ("weathered " * 5 + "north", "weathered " * 5 + "south"),
        ("Wall.1", "Wall 1"),
        ("Oak", "oak"),
    ],
)
def test_names_that_are_alike_export_to_two_folders(plane, tmp_path, names):
    first = generate()
    second = first.copy()
    first.name, second.name = names
    for material in (first, second, first):
        plane.active_material = material
        ops.export(preset="godot", folder=str(tmp_path), overwrite=True)
    assert len({folder.name.casefold() for folder in tmp_path.iterdir()}) == 2


def test_a_local_copy_is_whole_without_its_library(plane, tmp_path):
    (library := tmp_path / "library").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(library / "a.blend"))
    settings = generate(image=str(phone_photo(tmp_path))).matsmith
    ops.vary()
    ops.bake(size=320, detail=0, external=True)
    settings.use_colour, settings.colour, settings.variation = True, (0.2, 0.4, 0.2), 0.3
    bpy.ops.wm.save_mainfile()
    count = len(bpy.data.images)
    new_file().data.materials.append(load(library / "a.blend", link=True))
    look_down()
    sun()
    linked = render(tmp_path / "a.exr")
    ops.copy()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "b.blend"))
    library.rename(tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "b.blend"))
    np.testing.assert_allclose(render(tmp_path / "a.exr"), linked, atol=1e-4)
    whole = [image for image in bpy.data.images if not image.library and image.packed_file]
    assert len(whole) == count and all(image.size[0] for image in whole)
    assert not any("library" in image.filepath for image in whole)
    ops.bake(size=384, detail=0)
    assert len(bpy.context.object.active_material.matsmith.variants) == 2


def recoloured():
    settings = generate().matsmith
    settings.use_colour, settings.colour = True, (0.1, 0.3, 0.6)
    look_down()
    return settings.id_data


def inputs(material, file):
    """What the shader is given: its colour in linear sRGB, its roughness and its normal."""
    names = ("Base Color", "Roughness", "Normal")
    colour, *data = (render_input(material, name, file) for name in names)
    primaries = np.array([Color(axis).from_scene_linear_to_rec709_linear() for axis in np.eye(3)])
    return np.stack([colour @ primaries, *data])


REOPEN = """
import sys, bpy, numpy as np
from buildlib import demo
from tests.addon.test_travel import inputs
bpy.ops.preferences.addon_enable(module=demo.ADDON)
bpy.ops.wm.open_mainfile(filepath=sys.argv[1] + "/a.blend")
assert "Non-Color" not in [image.colorspace_settings.name for image in bpy.data.images]
np.save(sys.argv[1] + "/aces.npy", inputs(bpy.data.materials[0], sys.argv[1] + "/b.exr"))
bpy.ops.preferences.addon_disable(module=demo.ADDON)
"""


def test_a_file_renders_as_before_when_it_is_reopened_under_aces(plane, tmp_path):
    before = inputs(recoloured(), tmp_path / "a.exr")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    command = [sys.executable, "-c", REOPEN, tmp_path]
    subprocess.run(command, env=os.environ | {"OCIO": ACES}, check=True)
    errors = np.abs(np.load(tmp_path / "aces.npy") - before).mean(axis=(1, 2, 3))
    np.testing.assert_array_less(errors, 0.003)


if bpy.app.version >= (5, 0):  # Before that, a file has no working space of its own.

    def test_a_file_renders_as_before_when_it_is_converted_to_acescg(plane, tmp_path):
        material = recoloured()
        before = inputs(material, tmp_path / "a.exr")
        bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=True)
        bpy.context.view_layer.update()
        for _ in range(2):
            errors = np.abs(inputs(material, tmp_path / "a.exr") - before).mean(axis=(1, 2, 3))
            np.testing.assert_array_less(errors, 0.003)
            ops.pick()
