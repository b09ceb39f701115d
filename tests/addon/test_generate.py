import json
import sys

import bpy
import pytest

from tests.support.scenes import active, generate, node


def links(material):
    return {
        (link.from_node.name, link.from_socket.name, link.to_node.name, link.to_socket.name)
        for link in material.node_tree.links
    }


def source(socket):
    return socket.links[0].from_node


def own_material(obj):
    material = bpy.data.materials.new("Mine")
    material.use_nodes = True
    obj.data.materials.append(material)
    return material


def test_an_object_with_no_slot_gets_a_wired_material(plane):
    material = generate(seed=5)
    assert (material.name, len(plane.material_slots)) == ("red brick wall", 1)
    shader = source(material.node_tree.get_output_node("EEVEE").inputs["Surface"])
    cycles = material.node_tree.get_output_node("CYCLES")
    assert source(cycles.inputs["Surface"]) == shader
    textures = {
        "basecolor": source(shader.inputs["Base Color"]),
        "roughness": source(shader.inputs["Roughness"]),
        "metallic": source(shader.inputs["Metallic"]),
        "normal": source(source(shader.inputs["Normal"]).inputs["Color"]),
        "height": source(source(cycles.inputs["Displacement"]).inputs["Height"]),
    }
    for role, texture in textures.items():
        image = texture.image
        assert image.name == f"red_brick_wall_5_{role}"
        assert image.packed_file and tuple(image.size) == (256, 256)
        assert image.colorspace_settings.is_data == (role != "basecolor")
        assert source(texture.inputs["Vector"]) == node(material, "placement")
        assert texture.parent.label == "Base"
    assert textures["height"].image.is_float
    settings = material.matsmith
    assert (settings.prompt, settings.model, settings.seed) == ("red brick wall", "starter", 5)
    assert json.loads(active(material).draft.record)["model"]["name"] == "starter"
    assert "torch" not in sys.modules


def test_only_the_active_empty_slot_is_filled(plane):
    mine = own_material(plane)
    plane.data.materials.append(None)
    plane.active_material_index = 1
    material = generate()
    assert [slot.material for slot in plane.material_slots] == [mine, material]
    assert len(mine.node_tree.nodes) == 2


def test_a_default_material_is_filled_in_place(plane):
    mine = own_material(plane)
    mine.node_tree.nodes["Principled BSDF"].inputs["Coat Weight"].default_value = 0.5
    assert generate() == mine
    (shader,) = [n for n in mine.node_tree.nodes if n.type == "BSDF_PRINCIPLED"]
    assert shader.inputs["Coat Weight"].default_value == 0.5
    assert shader.inputs["Base Color"].is_linked


def test_the_artists_nodes_stay_and_ours_go_clear_of_them(plane):
    tree = own_material(plane).node_tree
    noise = tree.nodes.new("ShaderNodeTexNoise")
    tree.links.new(noise.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    before = {n.name: tuple(n.location) for n in tree.nodes}
    material = generate()
    assert {name: tuple(tree.nodes[name].location) for name in before} == before
    assert source(tree.nodes["Principled BSDF"].inputs["Base Color"]) == noise
    assert node(material, "basecolor").location.y < min(y for _, y in before.values()) - 500
    for engine in ("CYCLES", "EEVEE"):
        assert source(tree.get_output_node(engine).inputs["Surface"]) == node(material, "shader")


def test_generating_again_swaps_the_maps_and_keeps_edits(plane):
    material = generate()
    tree, first = material.node_tree, node(material, "height").image.packed_file.data
    tint = tree.nodes.new("ShaderNodeHueSaturation")
    tree.links.new(node(material, "basecolor").outputs["Color"], tint.inputs["Color"])
    tree.links.new(tint.outputs["Color"], node(material, "shader").inputs["Base Color"])
    node(material, "mapping").inputs["Scale"].default_value = (4, 4, 4)
    edited = links(material)
    tree.nodes.remove(node(material, "normal_map"))
    generate()
    assert material.matsmith.seed == 1
    assert links(material) == edited
    assert node(material, "height").image.packed_file.data != first
    depth = json.loads(active(material).draft.record)["depth"]
    assert node(material, "displacement").inputs["Scale"].default_value == pytest.approx(depth * 2)


def test_a_copy_of_the_material_keeps_its_maps(plane):
    copy = generate().copy()
    data = node(copy, "basecolor").image.packed_file.data
    generate("green grass")
    assert node(copy, "basecolor").image.packed_file.data == data


def test_one_undo_takes_a_result_back(plane):
    bpy.ops.ed.undo_push()
    first = node(generate(), "basecolor").image.packed_file.data
    generate("green grass")
    bpy.ops.ed.undo()
    material = bpy.context.object.active_material
    assert node(material, "basecolor").image.packed_file.data == first
    bpy.ops.ed.undo()
    assert not (bpy.context.object.material_slots or bpy.data.materials or bpy.data.images)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompt": " "}, "prompt is empty"),
        ({"seed": -3}, "seed"),
        ({"variants": 9}, "variant count"),
        ({"image": "/no/such.jpg"}, "cannot be read"),
        ({"image": __file__}, "not a PNG"),
        ({"negative": "moss"}, "full quality"),
        ({"prompt": "brick " * 90}, "tokens long"),
        ({"model": "nope"}, "no model 'nope'"),
        ({"model": "studio/fine-tune"}, "online access is off"),
    ],
)
def test_a_mistake_names_its_cause_and_changes_nothing(plane, options, cause):
    with pytest.raises(RuntimeError, match=cause):
        generate(**options)
    assert not (plane.material_slots or bpy.data.materials or bpy.data.images)


def test_a_light_or_a_linked_material_says_why_not(plane, tmp_path):
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {bpy.data.materials.new("Theirs")})
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.materials = ["Theirs"]
    plane.data.materials.append(wanted.materials[0])
    with pytest.raises(RuntimeError, match="linked"):
        generate()
    bpy.ops.object.light_add()
    with pytest.raises(RuntimeError, match="no surface"):
        generate()


def test_a_mesh_without_uvs_gets_box_mapping_and_no_uvs(addon, plane):
    plane.data.uv_layers.remove(plane.data.uv_layers[0])
    material = generate()
    assert addon.material.mapping.is_projected(material)
    assert not plane.data.uv_layers


def test_the_shell_command_refuses_to_overwrite(addon, plane, tmp_path, capsys):
    (tmp_path / "a.blend").write_text("mine")
    assert (
        addon.command.run(["sand", "--model", "starter", "--out", str(tmp_path / "a.blend")]) == 2
    )
    assert "already exists" in capsys.readouterr().err
    assert (tmp_path / "a.blend").read_text() == "mine"
