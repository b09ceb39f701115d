import json

import bpy
import pytest
from PIL import Image

from tests.support.scenes import active, generate, node

ops = bpy.ops.matsmith


def recipe(variant):
    return json.loads(variant.draft.record)["recipe"]


def seeds(material):
    return [recipe(variant)["seed"] for variant in material.matsmith.variants]


def saved_size(tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), compress=False)
    return (tmp_path / "a.blend").stat().st_size


def test_variants_arrive_one_by_one_and_the_first_goes_on(plane, click, run_timer, queue):
    job = click(count=3)
    run_timer(until=lambda: plane.active_material)
    material = plane.active_material
    assert seeds(material) == [0] and job in queue.jobs.values()
    assert tuple(active(material).draft.thumbnail.size) == (256, 256)
    run_timer()
    assert (seeds(material), recipe(active(material))["seed"]) == ([0, 1, 2], 0)
    generate()
    assert seeds(material) == [0, 1, 2, 3]


def test_picking_swaps_the_maps_and_their_numbers_and_nothing_else(plane):
    material = generate()
    settings, tree = material.matsmith, material.node_tree
    settings.mapping, settings.tile_size, settings.rotation = "box", 3, 0.5
    settings.use_colour, settings.colour, settings.metal = True, (0.1, 0.2, 0.6), "off"
    own = tree.nodes.new("ShaderNodeInvert")
    tree.links.new(node(material, "roughness").outputs[0], own.inputs["Color"])
    tree.links.new(own.outputs[0], node(material, "shader").inputs["Roughness"])
    node(material, "metallic").image = mine = bpy.data.images.new("Mine", 4, 4)
    brick, offset = (
        settings.active,
        tuple(node(material, "basecolor level").inputs[4].default_value),
    )
    generate("sand")
    assert settings.depth == pytest.approx(json.loads(active(material).draft.record)["depth"] * 3)
    assert tuple(node(material, "basecolor level").inputs[4].default_value) != offset
    settings.depth = 0.02
    ops.pick(variant=brick)
    assert node(material, "normal").image == settings.variants[0].draft.normal
    assert tuple(node(material, "basecolor level").inputs[4].default_value) == offset
    kept = (settings.mapping, settings.tile_size, settings.rotation, settings.depth)
    assert kept == ("box", 3, 0.5, pytest.approx(0.02))
    assert node(material, "metallic").image == mine
    settings.mapping = "uv"
    assert own.inputs["Color"].links[0].from_node == node(material, "roughness")
    assert own.outputs[0].is_linked and all(link.is_valid for link in tree.links)
    ops.fit_depth()
    assert settings.depth == pytest.approx(json.loads(active(material).draft.record)["depth"] * 3)


def test_history_is_capped_and_what_matters_outlives_its_object(
    addon, plane, tmp_path, monkeypatch
):
    monkeypatch.setattr(addon.material.variants, "HISTORY", 1)
    material = generate()
    ops.star()
    generate()
    ops.bake(size=512, detail=0)
    generate()
    active(material).draft.basecolor.pixels[0] = 0.5
    generate(variants=4)
    assert (seeds(material), recipe(active(material))["seed"]) == ([0, 1, 2, 3, 6], 3)
    bpy.data.objects.remove(plane)
    bpy.data.orphans_purge(do_recursive=True)
    saved_size(tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert seeds(bpy.data.materials["red brick wall"]) == [0, 1, 2, 3, 6]
    assert len(bpy.data.images) == 5 * 6 + 5


def test_discarding_frees_the_file_but_not_a_copys_maps(plane, tmp_path):
    material = generate()
    with pytest.raises(RuntimeError, match="only variant"):
        ops.discard()
    one = saved_size(tmp_path)
    generate()
    ops.bake(size=512, detail=0)
    assert saved_size(tmp_path) > one + 10**6
    ops.discard()
    assert saved_size(tmp_path) < one + 20_000
    assert node(material, "height").image == material.matsmith.variants[0].draft.height
    generate()
    copy = material.copy()
    ops.discard()
    assert active(copy).draft.height.packed_file and len(bpy.data.images) == 12


def test_a_recalled_recipe_makes_the_same_maps_though_its_parent_was_discarded(plane):
    material = generate(seed=7)
    parent = material.matsmith.active
    ops.restyle(prompt="green bricks", strength=0.8)
    child, maps = material.matsmith.active, active(material).draft.basecolor.packed_file.data
    ops.discard(variant=parent)
    generate("sand", strength=0.1)
    ops.recall(variant=child)
    assert (material.matsmith.prompt, recipe(active(material))["seed"]) == ("green bricks", 7)
    ops.restyle()
    assert active(material).draft.basecolor.packed_file.data == maps


def test_a_photo_is_a_file_or_an_image_and_stays_with_its_variants(plane, tmp_path):
    Image.new("RGB", (90, 60), (30, 60, 200)).convert("CMYK").save(file := tmp_path / "a.jpg")
    material = generate("", image=str(file), photo_mode="match", variants=2)
    first, second = material.matsmith.variants
    assert first.photo == second.photo and tuple(first.photo.size) == (90, 60)
    assert first.draft.basecolor.pixels[:3] == pytest.approx((0.12, 0.24, 0.78), abs=0.03)
    file.unlink()
    ops.vary()
    made = (recipe(each)["inputs"] for each in (active(material), material.matsmith.variants[0]))
    assert len({inputs["photo"] for inputs in made}) == 1
    material.matsmith.photo = painted = bpy.data.images.new("Painted", 32, 32, float_buffer=True)
    painted.generated_color = (0.8, 0.2, 0.1, 1)
    ops.generate()
    red, green, blue = active(material).draft.basecolor.pixels[:3]
    assert red > green > blue and not painted.packed_file


def test_a_shared_or_linked_material_can_be_copied_and_changed_alone(plane, tmp_path):
    material = generate()
    bpy.ops.object.duplicate(linked=True)
    ops.copy()
    generate("sand")
    assert plane.active_material == material and len(material.matsmith.variants) == 1
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {material})
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_plane_add()
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.materials = ["red brick wall"]
    bpy.context.object.data.materials.append(wanted.materials[0])
    with pytest.raises(RuntimeError, match="linked from another file"):
        ops.vary()
    ops.copy()
    ops.vary()
    assert len(bpy.context.object.active_material.matsmith.variants) == 2


def test_an_appended_asset_can_be_regenerated_and_baked(plane, tmp_path):
    settings = generate("an old brick wall").matsmith
    settings.use_colour, settings.colour = True, (0.05, 0.1, 0.6)
    ops.mark_asset()
    saved_size(tmp_path)
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "a.blend"), assets_only=True) as (found, wanted):
        wanted.materials = found.materials
    (material,) = wanted.materials
    assert material.asset_data.description == "an old brick wall"
    assert [tag.name for tag in material.asset_data.tags] == ["Matsmith", "old", "brick", "wall"]
    middle = (128 * 256 + 128) * 4
    red, _, blue, alpha = material.preview.image_pixels_float[middle : middle + 4]
    assert blue > red and alpha == 1
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.data.materials.append(material)
    ops.generate()
    ops.bake(size=512)
    assert seeds(material) == [0, 1]
    assert tuple(node(material, "basecolor").image.size) == (512, 512)


def test_a_batchs_folders_become_an_asset_library(addon, plane, tmp_path):
    draft = active(generate("sand", seed=4)).draft
    for folder in (tmp_path / "sand_4", tmp_path / ".half_made"):
        folder.mkdir()
        (folder / "sand.json").write_text(draft.record)
        for part in ("basecolor", "normal", "height", "roughness", "metallic", "preview"):
            image = getattr(draft, part, draft.thumbnail)
            (folder / f"sand_{part}.png").write_bytes(image.packed_file.data)
    assert addon.command.run(["--library", str(tmp_path), "--out", str(tmp_path / "a.blend")]) == 0
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "a.blend"), assets_only=True) as (found, wanted):
        wanted.materials = found.materials
    (material,) = wanted.materials
    assert (material.matsmith.prompt, material.matsmith.model, seeds(material)) == (
        "sand",
        "starter",
        [4],
    )
    assert tuple(node(material, "height").image.size) == (256, 256)
