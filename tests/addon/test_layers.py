"""Layers and wetness, and the tree that an artist sees."""

import itertools
import runpy

import bpy
import numpy as np
import pytest

from tests.support.scenes import (
    exported,
    feeding,
    generate,
    look_at,
    look_down,
    node,
    paint,
    pixels,
    render,
    render_socket,
    reopen,
    shown,
    sun,
)

ops = bpy.ops.matsmith


def add_layer(prompt="green moss", **options):
    ops.add_layer(prompt=prompt, model="starter", **options)
    return bpy.context.object.active_material.matsmith.layers[-1]


def cover(material, folder):
    return render_socket(node(material, "layer 1 mix").outputs["Mask"], folder / "a.exr")[..., 0]


def images_in(tree):
    found = {each.image for each in tree.nodes if each.type == "TEX_IMAGE"} - {None}
    return found.union(*(images_in(each.node_tree) for each in tree.nodes if each.type == "GROUP"))


def links(material):
    return {
        (link.from_node.name, link.to_node.name, link.to_socket.name)
        for link in material.node_tree.links
    }


@pytest.mark.parametrize("engine", ["CYCLES", "EEVEE"])
def test_the_default_cube_has_a_small_tree_whose_one_output_both_engines_show(
    plane, tmp_path, engine
):
    bpy.ops.wm.read_homefile()
    material = generate()
    tree = material.node_tree
    (output,) = (each for each in tree.nodes if each.type == "OUTPUT_MATERIAL")
    print(f"nodes: {len(tree.nodes)}")
    assert len(tree.nodes) <= 14
    displacement = output.inputs["Displacement"].links[0].from_node
    assert displacement.inputs["Height"].links[0].from_node == node(material, "height")
    assert displacement.mute and "Muted" in displacement.label
    assert material.diffuse_color[0] > 1.5 * material.diffuse_color[2]
    green = tree.nodes.new("ShaderNodeEmission")
    green.inputs["Color"].default_value = (0, 1, 0, 1)
    tree.links.new(green.outputs[0], output.inputs["Surface"])
    look_down(1, side=16)
    np.testing.assert_allclose(
        render(tmp_path / "a.exr", engine).mean(axis=(0, 1)), (0, 1, 0), atol=0.02
    )


@pytest.mark.parametrize("mask", ["cavities", "peaks", "noise", "base", "top", "paint"])
def test_a_layer_covers_the_share_asked_for_where_its_mask_says(plane, tmp_path, mask):
    look_down(side=128)
    if mask == "base":
        plane.rotation_euler.x = np.pi / 2
        look_at((0, 0, 0), (0, -1, 0), 2, 128)
    if mask == "top":  # Seen from the side, each row of a ball has the same area.
        bpy.data.objects.remove(plane)
        bpy.ops.mesh.primitive_uv_sphere_add()
        look_at((0, 0, 0), (0, -1, 0), 2, 128)
    material = generate()
    layer = add_layer(mask=mask)
    if mask == "paint":
        assert abs(cover(material, tmp_path)).max() < 1e-3
        for point in plane.data.color_attributes.active_color.data:
            point.color = (1, 1, 1, 1)
    for layer.amount in (0.1, 0.6, 0.3):
        seen = cover(material, tmp_path)
        rows = np.ma.masked_less(seen, -1).mean(axis=1)
        print(f"{mask}: asked for {layer.amount:.2f}, covers {rows.mean():.3f}")
        assert rows.mean() == pytest.approx(layer.amount, rel=1 / 3)
    if mask in ("base", "top"):
        less, more = (rows[:64].mean(), rows[64:].mean())[:: 1 if mask == "top" else -1]
        assert more > 5 * less
    else:
        height = render_socket(node(material, "height").outputs[0], tmp_path / "a.exr")[..., 0]
        likeness = np.corrcoef(height.ravel(), seen.ravel())[0, 1]
        assert likeness > 0.4 if mask == "peaks" else likeness < -0.2


@pytest.mark.parametrize("engine", ["CYCLES", "EEVEE"])
def test_three_layers_with_hide_repeat_and_no_uvs_compile_with_14_images(plane, tmp_path, engine):
    bpy.data.objects.remove(plane)
    bpy.ops.mesh.primitive_uv_sphere_add(calc_uvs=False)
    material = generate()
    add_layer(mask="base")
    add_layer("white snow", mask="top")
    material.matsmith.hide_repeat, material.matsmith.wetness = True, 0.2
    with pytest.raises(RuntimeError, match="Remove one first"):
        add_layer()
    assert len(images_in(material.node_tree)) == 14
    bpy.ops.object.light_add(type="SUN", rotation=(np.pi / 2, 0, 0))
    look_at((0, 0, 0), (0, -1, 0), 2, 64)
    seen = render(tmp_path / "a.exr", engine)
    moss, brick, snow = (seen[row : row + 8, 24:40].mean(axis=(0, 1)) for row in (3, 28, 53))
    print(engine, moss, brick, snow)
    assert moss[1] > moss[0] and brick[0] > 1.3 * brick[1] > 0 and snow[2] > 0.8 * snow[0] > 0


def test_blenders_own_gltf_exporter_gets_through_three_layers(plane, tmp_path, monkeypatch):
    def counted(filter, node):
        assert next(visits) < 5000, "The exporter is walking every path through a group."
        return plain(filter, node)

    bpy.data.objects.remove(plane)
    bpy.ops.mesh.primitive_uv_sphere_add(calc_uvs=False)
    material = generate()
    add_layer(mask="cavities")
    add_layer("white snow", mask="top")
    material.matsmith.hide_repeat, material.matsmith.wetness = True, 0.2
    from io_scene_gltf2.blender.exp.material.search_node_tree import FilterByType

    plain, visits = FilterByType.__call__, itertools.count()
    monkeypatch.setattr(FilterByType, "__call__", counted)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "a.glb"))
    assert next(visits) > 1 and b"baseColorTexture" in (tmp_path / "a.glb").read_bytes()


def test_wetness_darkens_adds_gloss_and_pools_in_the_lows(plane, tmp_path):
    material = generate()
    look_down(side=128)
    before = links(material)

    def maps():
        return [
            render_socket(feeding(material, n), tmp_path / "a.exr")[..., 0]
            for n in ("Base Color", "Roughness")
        ]

    dry, material.matsmith.wetness = maps(), 0.8
    colour, roughness = maps()
    height, pools = (
        render_socket(node(material, "height").outputs[0], tmp_path / "a.exr"),
        roughness < 0.05,
    )
    assert colour.mean() < 0.7 * dry[0].mean() and roughness.mean() < 0.5 * dry[1].mean()
    assert 0.1 < pools.mean() < 0.5 and height[pools].mean() < height.mean() - 0.3 * height.std()
    material.matsmith.wetness = 0
    assert links(material) == before


def test_each_layer_has_its_own_variants_and_keeps_its_paint(plane, tmp_path):
    material = generate()
    base, before = shown(material, "basecolor"), links(material)
    layer = add_layer(variants=2)
    layer.tile_size = 0.5
    ops.pick(variant=layer.variants[1].name)
    assert shown(material, "layer 1 basecolor").name == "green_moss_1_basecolor"
    assert (shown(material, "basecolor"), material.matsmith.tile_size) == (base, 2)
    assert (len(material.matsmith.variants), material.matsmith.prompt) == (1, "red brick wall")
    paint(shown(material, "layer 1 basecolor"), (0, 0, 1))
    material = reopen(tmp_path / "a.blend")
    ops.bake(size=384, detail=0)
    assert {tuple(image.size) for image in images_in(material.node_tree)} == {(384, 384)}
    ops.pick_layer(layer="layer 1")
    ops.export(preset="gltf", folder=str(tmp_path), layer="layer 1")
    np.testing.assert_allclose(
        exported(tmp_path, "basecolor").mean(axis=(0, 1)), (0, 0, 1), atol=0.01
    )
    assert "the layers' mix" in next(tmp_path.glob("*/*.txt")).read_text()
    ops.remove_layer()
    assert links(material) == before and not any("moss" in image.name for image in bpy.data.images)


def test_a_variant_becomes_a_layer_and_a_top_layer_moves_down(plane):
    material = generate(variants=2)
    add_layer()
    ops.add_layer(variant=material.matsmith.variants[1].name, mask="peaks")
    theirs = material.matsmith.variants[1].draft
    ours = shown(material, "layer 2 height")
    assert ours != theirs.height and np.array_equal(pixels(ours), pixels(theirs.height))
    ops.remove_layer(layer="layer 1")
    assert node(material, "layer 2 mix").inputs["Layer Metallic"].is_linked
    assert node(material, "layer 2 mix").inputs["Height"].links[0].from_node == node(
        material, "height"
    )


def test_a_duplicate_never_changes_its_original(plane, tmp_path):
    material = generate()
    add_layer()
    material.matsmith.hide_repeat = True
    look_down(side=64)
    sun()
    before = render(tmp_path / "a.exr")
    plane.data.materials[0] = copy = material.copy()
    node(copy, "layer 1 basecolor").image = own = bpy.data.images.new("Own", 4, 4)
    bpy.context.view_layer.update()
    assert own in images_in(node(copy, "layer 1 blend").node_tree)
    generate("sand")
    copy.matsmith.layers[0].mask, copy.matsmith.mapping = "peaks", "world"
    assert np.abs(render(tmp_path / "a.exr") - before).mean() > 0.01
    ops.remove_layer(layer="layer 1")
    plane.data.materials[0] = material
    np.testing.assert_allclose(render(tmp_path / "a.exr"), before, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"amount": 3}, "amount"), ({"prompt": " "}, "empty"), ({"variant": "x"}, "no variant")],
)
def test_a_mistake_names_its_cause_and_adds_no_layer(plane, options, cause):
    material = generate()
    with pytest.raises(RuntimeError, match=cause):
        add_layer(**options)
    assert not material.matsmith.layers


def test_one_undo_takes_a_layer_back(plane):
    bpy.ops.ed.undo_push()
    before = links(generate())
    add_layer()
    bpy.ops.ed.undo()
    material = bpy.context.object.active_material
    assert links(material) == before and not material.matsmith.layers


def test_the_courtyard_script_dresses_and_renders_its_scene(plane, tmp_path):
    main = runpy.run_path("examples/courtyard.py")["main"]
    main([str(tmp_path), "--bake", "0", "--width", "48", "--samples", "1"])
    assert all(
        obj.active_material.matsmith.variants for obj in bpy.data.objects if obj.type == "MESH"
    )
    for name in ("wide", "close"):
        assert pixels(bpy.data.images.load(str(tmp_path / f"courtyard-{name}.jpg"))).std() > 0.05
