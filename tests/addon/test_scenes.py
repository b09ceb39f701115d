"""Export Scene: what comes back in a clean Blender, and what it leaves of the artist's file."""

import json
import struct
from pathlib import Path
from types import SimpleNamespace

import bpy
import numpy as np
import pytest

from benchmarks import round_trip
from tests.support import zoo
from tests.support.khronos import validated
from tests.support.scenes import look_down, paint, press, shown, sun
from tests.support.shared import shared

ops = bpy.ops.matsmith
SUFFIXES = (".glb", ".fbx", ".usdc")
DENSITY = 170
WITHIN = 0.02
UNREAD = {"rna_type", "depsgraph", "curves", "uv_sculpt"}  # Reading the last two crashes bpy 4.2.


@pytest.fixture(scope="module")
def trip(addon, tmp_path_factory):
    """The zoo, exported in each format and read back."""
    folder = tmp_path_factory.mktemp("trip")
    names, original = zoo.build(folder), round_trip.render(round_trip.cameras())
    files = [folder / "out" / f"zoo{suffix}" for suffix in SUFFIXES]
    for file in files:
        ops.export_scene(filepath=str(file), density=DENSITY)
    written = {file: file.read_bytes() for file in (folder / "out").iterdir()}
    files.append(folder / "plain.fbx")
    round_trip.export_plainly(files[-1])
    round_trip.save_stage(folder / "stage.blend")
    (folder / "private/own.png").unlink()
    renders = round_trip.read_back(folder / "stage.blend", *files)
    seen = {file.name: render for file, render in zip(files, renders, strict=True)}
    return SimpleNamespace(folder=folder, names=names, original=original, seen=seen, files=written)


@pytest.fixture
def wall(plane, tmp_path):
    return zoo.wall(tmp_path)


def document(file):
    data = file.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_scene_and_each_thing_in_it_render_like_the_original(trip, suffix):
    seen = trip.seen[f"zoo{suffix}"]
    errors = zoo.errors(trip.names, seen, trip.original)
    print(suffix, round_trip.error(seen, trip.original), errors)
    assert round_trip.error(seen, trip.original) < WITHIN
    # Where a turned tile lies skewed, an engine's tangents light its relief from another side.
    limits = dict.fromkeys(errors, 0.025) | {"text": 0.09, "sheared": 0.06}
    limits["baked extras"] = 0.05  # Its glowing joints are three pixels wide, and are resampled.
    assert {name: error for name, error in errors.items() if error > limits[name]} == {}


def test_blenders_own_exporter_fails_that_measure(trip):
    assert round_trip.error(trip.seen["plain.fbx"], trip.original) > 10 * WITHIN


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_material_names_parents_shape_keys_and_skins_stay(trip, suffix):
    objects = json.loads((trip.folder / f"out/zoo{suffix}.json").read_text())
    assert any(each["materials"] == ["Brick"] for each in objects.values())
    assert any(each["parent"] == "duplicates" for each in objects.values())
    assert any("Tall" in each["keys"] for each in objects.values())
    assert any("ARMATURE" in each["modifiers"] for each in objects.values())


def test_the_gltf_is_valid_and_tiles_what_can_tile(trip):
    file = trip.folder / "out/zoo.glb"
    assert validated(file)["numErrors"] == 0
    found = document(file)
    meshes = {node["name"]: node.get("mesh") for node in found["nodes"]}
    materials = {each["name"]: each for each in found["materials"]}
    assert meshes["Twin 1"] == meshes["Twin 2"] is not None
    assert {"Brick", "World", "Parted", "Holed", "Varied layered"} <= materials.keys()
    for material in (materials["Holed"], materials["Patchy baked extras"]):
        assert material["alphaMode"] == "MASK"
        assert {"occlusionTexture", "emissiveTexture"} <= material.keys()
    # The gaps between islands must not show, as holes or as relief.
    assert "alphaMode" not in materials["Brick"] | materials["Varied layered"]
    assert "normalTexture" not in materials["Noise procedural"]


def test_no_file_holds_a_path_of_this_machine(trip):
    for file, data in trip.files.items():
        for path in (trip.folder, Path(bpy.app.tempdir)):
            assert path.name.encode() not in data, file.name


def test_paint_and_a_scene_in_centimetres_reach_gltf_and_usdz(wall, plane, tmp_path):
    paint(shown(wall, "basecolor"), (0, 0.8, 0), slice(64))
    look_down(side=32)
    sun()
    round_trip.set_up(32, 32, samples=4, bounces=0)
    original = round_trip.render(round_trip.cameras())
    round_trip.save_stage(tmp_path / "stage.blend")
    plane.scale, wall.matsmith.tile_size = (100,) * 3, 200
    bpy.context.scene.unit_settings.scale_length = 0.01
    files = [tmp_path / "Mür & 5%" / f"a b{suffix}" for suffix in (".gltf", ".usdz")]
    for file in files:
        ops.export_scene(filepath=str(file))
    assert validated(files[0])["numErrors"] == 0
    assert shown(wall, "basecolor").is_dirty
    for seen in round_trip.read_back(tmp_path / "stage.blend", *files):
        assert round_trip.error(seen, original) < WITHIN


def state():
    """Every property of every datablock, by its path."""
    found, seen = (
        {"file": (bpy.data.filepath, bpy.context.mode, bpy.context.selected_objects)},
        set(),
    )

    def visit(path, value, *, owned=False):
        if isinstance(value, bpy.types.ID) and not (owned or value.is_embedded_data):
            found[path] = value.session_uid
        elif isinstance(value, bpy.types.bpy_prop_collection):
            for number, item in enumerate(value):
                visit(f"{path}[{number}]", item)
        elif not isinstance(value, bpy.types.bpy_struct):
            is_array = hasattr(value, "__len__") and not isinstance(value, str | bytes | set)
            found[path] = np.array(value[:]).tobytes() if is_array else value
        elif (key := (type(value), value.as_pointer())) not in seen:
            seen.add(key)
            for name in sorted({*value.bl_rna.properties.keys()} - UNREAD):
                visit(f"{path}.{name}", getattr(value, name))
            if isinstance(value, bpy.types.Object | bpy.types.Node):
                found[path] = value.id_properties_ensure().to_dict()

    bpy.context.view_layer.update()
    for block in sorted(bpy.data.user_map(), key=repr):
        if block.id_type not in ("WINDOWMANAGER", "SCREEN", "WORKSPACE"):
            visit(repr(block), block, owned=True)
    return found


def changes(before):
    after = state()
    return [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]


@pytest.mark.parametrize("ending", ["done", "failed", "cancelled"])
def test_the_file_and_its_undo_history_stay_as_they_were(wall, queue, run_timer, tmp_path, ending):
    wall.matsmith.variation = 0.5
    bpy.context.object.modifiers.new("Solidify", "SOLIDIFY")
    for step in range(3):
        bpy.context.object.location.x = step
        bpy.ops.ed.undo_push(message=f"Step {step}")
    bpy.ops.ed.undo()
    paint(shown(bpy.context.object.active_material, "roughness"), 0.2, slice(8))
    (file := tmp_path / "out/a.glb").parent.mkdir()
    file.write_bytes(b"earlier")
    state()  # Reading a UV map's selection makes one.
    before = state()
    density = {"done": 16, "failed": 16384, "cancelled": 2048}[ending]

    job = press("export_scene", filepath=str(file), density=density, overwrite=True)
    if ending == "cancelled":
        run_timer(lambda: job.progress.stage == "Baking Plane")
        assert job.progress.total == pytest.approx(8 * density**2, rel=0.05)
        ops.cancel(job=job.number)
    run_timer(lambda: not (queue.jobs or queue.running))

    assert ("too much at 16384 texels a metre" in job.error) == (ending == "failed")
    assert ("Baked at 16 texels a metre" in job.remark) == (ending == "done")
    assert (file.read_bytes() == b"earlier") == (ending != "done")
    assert list(file.parent.iterdir()) == [file]
    assert changes(before) == []
    bpy.context.object.active_material.node_tree.nodes.active.mute = True
    assert changes(before)
    for step, place in ((bpy.ops.ed.redo, 2), (bpy.ops.ed.undo, 1), (bpy.ops.ed.undo, 0)):
        step()
        assert bpy.context.object.location.x == place


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("//a.glb", "save the .blend first"),
        ("{}/a.obj", "must end in one of .glb"),
        ("{}/there.fbx", "already exists"),
        ("{}/there.fbx/a.glb", "is a file"),
    ],
)
def test_a_wrong_destination_is_refused_at_once(plane, queue, tmp_path, name, message):
    (tmp_path / "there.fbx").write_text("mine")
    with pytest.raises(RuntimeError, match=message):
        ops.export_scene(filepath=name.format(tmp_path))
    assert not queue.jobs and (tmp_path / "there.fbx").read_text() == "mine"


def test_a_missing_image_is_named(plane, tmp_path):
    material, node = zoo.foreign("Poster", "ShaderNodeTexImage")
    node.image = image = bpy.data.images.new("Lost", 4, 4)
    image.source, image.filepath = "FILE", str(tmp_path / "lost.png")
    plane.data.materials.append(material)
    with pytest.raises(RuntimeError, match="Poster: the image Lost has no pixels"):
        ops.export_scene(filepath=str(tmp_path / "a.glb"))
    assert not any(tmp_path.iterdir())


def test_objects_linked_from_a_file_of_the_first_release_export(plane, tmp_path):
    file = shared("released/0.1/scene.blend")
    with bpy.data.libraries.load(str(file), link=True) as (_, linked):
        linked.objects = ["Sphere", "Plane", "Cube"]
    for obj in linked.objects:
        bpy.context.scene.collection.objects.link(obj)
    bpy.ops.object.select_all(action="SELECT")
    ops.export_scene(filepath=str(tmp_path / "a.glb"), density=16)
    materials = document(tmp_path / "a.glb")["materials"]
    assert len(materials) == 3 and all("normalTexture" in each for each in materials)


def test_the_maps_of_a_selection_are_each_exported_once(wall, tmp_path):
    zoo.add("cube", wall)
    zoo.add("cube", zoo.variant(wall, "Unselected"))
    bpy.context.object.hide_set(True)
    zoo.add("cube", zoo.foreign("Even")[0])
    zoo.add("cube", zoo.variant(wall, "Layered"))
    ops.add_layer(variant=wall.matsmith.variants[0].name, mask="noise")
    bpy.ops.object.camera_add()
    bpy.ops.object.select_all(action="SELECT")
    wall.name = "Wall"
    ops.export_selected(preset="godot", folder=str(tmp_path / "out"))
    written = {file.parent.name for file in tmp_path.glob("out/*/*_basecolor.png")}
    assert written == {"Wall_godot", "Layered_godot", "Layered_layer1_godot"}


def test_the_folder_that_an_unsaved_file_asks_for_is_used_and_remembered(
    wall, queue, run_timer, tmp_path
):
    assert not bpy.data.filepath
    ops.choose_folder(directory=str(tmp_path / "chosen"))
    run_timer(lambda: not queue.jobs)
    assert len(list(tmp_path.glob("chosen/*/*_basecolor.png"))) == 1
    assert Path(wall.matsmith.folder) == tmp_path / "chosen"


def test_a_baked_page_reads_truer_through_a_bilinear_filter_once_it_is_sharpened(addon):
    from bl_ext.user_default.matsmith.scene.baker import PACKED, Maps, prefilter

    places = np.arange(0, 60, 0.25)
    wave = 128 + 80 * np.sin(places * 2 * np.pi / 6)
    maps = Maps(np.tile(wave[::4, None].round().astype(np.uint8), (4, 1, len(PACKED))), None)
    prefilter(maps, samples=1)
    sharp, left = (
        np.abs(np.interp(places, np.arange(60), maps.packed[0, :, n], period=60) - wave).mean()
        for n in map(PACKED.index, ("red", "alpha"))
    )
    assert sharp < 0.6 * left


def test_a_face_that_is_larger_than_a_page_is_cut_and_keeps_its_density(addon, plane):
    from bl_ext.user_default.matsmith.scene import atlas, meshes

    plane.scale = 15, 4, 1
    bpy.context.view_layer.update()
    pages, texels = atlas.lay_out(plane.data, plane.matrix_world, [0], 400)
    assert len(plane.data.polygons) == len(pages) == 3
    x, y = texels.reshape(-1, 4, 2).T
    areas = (x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0)).sum(axis=0) / 2
    wanted = meshes.areas(plane.data, plane.matrix_world) * 400**2
    np.testing.assert_allclose(areas, wanted, rtol=0.002)
    assert wanted.sum() == pytest.approx(30 * 8 * 400**2)
    for page in pages:
        own = texels[page.faces[meshes.owners(plane.data)]]
        assert (own > 0).all() and (own < page.size).all()


@pytest.mark.parametrize("largest", [30, 300, 1500, 4096])
def test_packed_islands_stay_on_their_page_and_apart(addon, largest):
    from bl_ext.user_default.matsmith.scene import atlas

    boxes = np.random.default_rng(0).integers(10, largest, (80, 2), endpoint=True)
    page, spots = atlas.pack(boxes)
    placed = spots[:, 0] >= 0
    low, high = spots[placed], (spots + boxes)[placed]
    assert placed.any() and (high <= page).all()
    assert placed.all() or page == (atlas.MAX_SIDE,) * 2
    assert ((low[:, None] < high) & (low < high[:, None])).all(axis=2).sum() == len(low)
