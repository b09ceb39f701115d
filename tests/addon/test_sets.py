"""Sets from elsewhere: their extra maps, adopting the artist's nodes, and color by part."""

import shutil

import bpy
import numpy as np
import pytest

from tests.addon.test_layers import images_in, links
from tests.support import walls
from tests.support.scenes import (
    active,
    exported,
    feeding,
    look_down,
    node,
    pixels,
    render,
    render_socket,
    reopen,
    shown,
    sun,
    to_linear,
)
from tests.support.shared import shared

ops = bpy.ops.matsmith
EXTRAS = ("opacity", "occlusion", "emission")
BLUE = np.array([0x2F, 0x4F, 0x6F]) / 255


def import_wall(folder, extras=True):
    maps, joints = walls.wall(extras)
    ops.import_set(path=str(walls.save(maps, folder / f"wall{extras}")))
    maps = {role: values[::-1] for role, values in maps.items()}
    return bpy.context.object.active_material, maps, joints[::-1]


def seen(material, name, folder):
    return render_socket(feeding(material, name), folder / "a.exr")


def test_the_chainmail_has_holes_and_says_where_its_maps_came_from(plane, tmp_path):
    folder = shared("materials/downloads/Chainmail004_1K")
    ops.import_set(path=shutil.make_archive(tmp_path / "mail", "zip", folder))
    material = reopen(tmp_path / "a.blend")
    assert "Normal.jpg (DirectX" in active(material).report
    assert "Left out: Chainmail004_1K_ID.jpg" in active(material).report
    assert str(tmp_path).encode() not in active(material).report.encode()
    bpy.context.scene.world = bpy.data.worlds.new("Green")
    bpy.context.scene.world.use_nodes = True
    bpy.context.scene.world.node_tree.nodes["Background"].inputs[0].default_value = (0, 1, 0, 1)
    look_down(side=256)
    holes = pixels(shown(material, "opacity"))[..., 0] < 0.01
    green = render(tmp_path / "a.exr", samples=1)[..., 1]
    assert holes.mean() > 0.05 and green[holes].mean() > 0.97 > green[~holes].mean() + 0.1
    up = np.diff(pixels(shown(material, "height"))[..., 0], axis=0)
    assert np.corrcoef(up.ravel(), pixels(shown(material, "normal"))[1:, :, 1].ravel())[0, 1] < -0.3


def test_extras_come_and_go_with_their_variant_and_reach_the_bake_and_the_export(plane, tmp_path):
    material, *_ = import_wall(tmp_path, extras=False)
    plain, shader = links(material), node(material, "shader").inputs
    _, maps, _ = import_wall(tmp_path)
    look_down(side=walls.SIDE)
    np.testing.assert_allclose(
        seen(material, "Alpha", tmp_path)[..., 0], maps["opacity"], atol=0.02
    )
    glow = seen(material, "Emission Color", tmp_path) * shader["Emission Strength"].default_value
    np.testing.assert_allclose(glow, to_linear(maps["emission"]), atol=0.02)
    material.matsmith.emission_strength = 4
    ops.pick(variant=material.matsmith.variants[0].name)
    assert links(material) == plain and shader["Emission Strength"].default_value == 0
    ops.pick(variant=material.matsmith.variants[1].name)
    assert material.matsmith.emission_strength == 4
    ops.bake(size=256, detail=0, model="starter")
    assert {tuple(shown(material, role).size) for role in EXTRAS} == {(256, 256)}
    ops.export(preset="godot", folder=str(tmp_path / "out"))
    for name, channel, role in (("basecolor", 3, "opacity"), ("orm", 0, "occlusion")):
        values = exported(tmp_path / "out", name)[::2, ::2, channel]
        assert np.abs(values - maps[role]).mean() < 0.03
    assert "energy_multiplier = 4.0" in next(tmp_path.glob("out/*/*.tres")).read_text()


def test_extras_follow_hide_repeat_and_layers_within_14_images(plane, tmp_path):
    material, *_ = import_wall(tmp_path, extras=False)
    material.matsmith.hide_repeat, material.matsmith.tile_size = True, 1
    import_wall(tmp_path)
    look_down(side=96)
    for name in ("Alpha", "Emission Color"):
        assert feeding(material, name).node == node(material, "blend")
    alone, before = seen(material, "Emission Color", tmp_path), links(material)
    plain, glowing = (variant.name for variant in material.matsmith.variants)
    ops.add_layer(variant=plain, mask="noise", amount=0.5)
    cover = render_socket(node(material, "layer 1 mix").outputs["Mask"], tmp_path / "a.exr")
    covered = seen(material, "Emission Color", tmp_path)
    assert alone.max() > 0.9
    np.testing.assert_allclose(covered, alone * (1 - cover), atol=0.01)
    ops.add_layer(variant=glowing, mask="noise", amount=1)
    material.matsmith.wetness = 0.2
    drawn = {each for each in images_in(material.node_tree) if "occlusion" not in each.name}
    assert len(drawn) == 14
    cover = render_socket(node(material, "layer 2 mix").outputs["Mask"], tmp_path / "a.exr")
    own = render_socket(node(material, "layer 2 blend").outputs["Alpha"], tmp_path / "a.exr")
    assert own.min() < 0.01
    np.testing.assert_allclose(cover, own, atol=0.01)
    material.matsmith.wetness = 0
    for name in ("layer 1", "layer 2"):
        ops.remove_layer(layer=name)
    assert links(material) == before


@pytest.mark.parametrize("name", ["nothing", "empty", "text.zip"])
def test_a_path_with_no_set_is_named_and_changes_nothing(plane, tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.zip").write_text("no zip")
    with pytest.raises(RuntimeError, match=name):
        ops.import_set(path=str(tmp_path / name))
    assert not bpy.data.materials


def test_faces_take_their_color_and_the_nodes_show_what_is_exported(plane, tmp_path):
    material, maps, joints = import_wall(tmp_path, extras=False)
    settings, before = material.matsmith, links(material)
    look_down(side=walls.SIDE)
    settings.use_face_colour, settings.face_colour = True, to_linear(BLUE)
    settings.use_roughness, settings.roughness_low, settings.roughness_high = True, 0, 0.2
    for number, settings.use_joint_colour in enumerate((False, True)):
        settings.joint_colour = (0.02, 0.02, 0.02)
        ops.export(preset="gltf", folder=str(tmp_path / str(number)))
        colour = exported(tmp_path / str(number), "basecolor")
        assert np.abs(colour[~joints].mean(axis=0) - BLUE).max() < 3 / 255
        assert np.abs(seen(material, "Base Color", tmp_path) - to_linear(colour)).max() < 0.01
        wanted = 0.152 if number else maps["basecolor"][joints].mean(axis=0)
        assert np.abs(colour[joints].mean(axis=0) - wanted).max() < 3 / 255
    settings.use_face_colour = settings.use_joint_colour = settings.use_roughness = False
    assert links(material) == before


class Artist:
    """Wires a material by hand."""

    def __init__(self, obj, folder, maps):
        self.material, self.folder = bpy.data.materials.new("Old wall"), walls.save(maps, folder)
        self.material.use_nodes = True
        obj.data.materials.append(self.material)
        self.tree = self.material.node_tree
        self.shader, self.output = (
            self.tree.nodes[n] for n in ("Principled BSDF", "Material Output")
        )
        uvs = self.add("TexCoord")["UV"]
        self.vector = self.add("Mapping", uvs, (0.25, 0.5, 0), (0, 0, 0), (0.5, 0.5, 1))[0]

    def add(self, kind, *operands, **settings):
        made = self.tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(made, name, value)
        for socket, operand in zip([s for s in made.inputs if s.enabled], operands, strict=False):
            self.put(socket, operand)
        return made.outputs

    def put(self, socket, operand):
        if isinstance(operand, bpy.types.NodeSocket):
            self.tree.links.new(operand, socket)
        else:
            socket.default_value = operand

    def image(self, name, is_data=True):
        image = bpy.data.images.load(str(self.folder / f"Wall_{name}.png"))
        image.colorspace_settings.is_data = is_data
        return self.add("TexImage", self.vector, image=image)

    def feed(self, **inputs):
        for name, operand in inputs.items():
            self.put(self.shader.inputs[name.replace("_", " ")], operand)


def packed(artist):
    """As from a game: packed channels, gloss, DirectX normals, alpha and a graded colour."""
    shade, gloss, metal = artist.add("SeparateColor", artist.image("b")[0])
    colour = artist.image("a", is_data=False)
    graded = artist.add("HueSaturation", 0.6, 0.8, 1.2, 1, colour[0])[0]
    shaded = artist.add("Mix", 0.7, graded, shade, data_type="RGBA", blend_type="MULTIPLY")[2]
    flipped = artist.add("RGBCurve", 1, artist.image("c")[0])[0]
    for point, y in zip(flipped.node.mapping.curves[1].points, (1, 0), strict=True):
        point.location.y = y
    flipped.node.mapping.update()
    artist.feed(Base_Color=shaded, Alpha=colour["Alpha"], Metallic=metal, IOR=1.8)
    artist.feed(Roughness=artist.add("Invert", 1, gloss)[0], Emission_Strength=0.3)
    artist.feed(Normal=artist.add("NormalMap", 0.8, flipped)[0])
    artist.feed(Emission_Color=artist.image("emission", is_data=False)[0])
    moved = artist.add("Displacement", artist.image("height")[0], 0.5, 0.01)[0]
    artist.put(artist.output.inputs["Displacement"], moved)


def bumped(artist):
    """One picture for everything, partly through a group."""
    group = bpy.data.node_groups.new("Dull", "ShaderNodeTree")
    for way in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Value", in_out=way, socket_type="NodeSocketFloat")
    start, ramp, end = map(
        group.nodes.new, ("NodeGroupInput", "ShaderNodeValToRGB", "NodeGroupOutput")
    )
    ramp.color_ramp.elements[0].color = (0.3, 0.3, 0.3, 1)
    group.links.new(start.outputs[0], ramp.inputs[0])
    group.links.new(ramp.outputs[0], end.inputs[0])
    colour = artist.image("basecolor", is_data=False)[0]
    bump = artist.add("Bump", 0.7, 0.05)[0]
    artist.put(bump.node.inputs["Height"], artist.image("waves")[0])
    artist.feed(Base_Color=colour, Roughness=artist.add("Group", colour, node_tree=group)[0])
    artist.feed(Normal=bump, Metallic=0.2)


@pytest.mark.parametrize("wire", [packed, bumped])
def test_an_adopted_material_looks_as_it_did_and_keeps_the_artists_nodes(plane, tmp_path, wire):
    maps, _ = walls.wall(extras=True)
    maps["a"] = np.dstack([maps["basecolor"], maps["opacity"]])
    maps["b"] = np.dstack([maps["occlusion"], 1 - maps["roughness"], maps["metallic"]])
    maps["c"] = np.abs(np.array([0, 1, 0]) - maps["normal"])
    y, x = np.mgrid[:128, :128] * np.pi / 8
    maps["waves"] = 0.5 + np.sin(x) / 4 + np.sin(y) / 4
    artist = Artist(plane, tmp_path / "maps", maps)
    wire(artist)
    look_down(side=64)
    sun()
    before, own = render(tmp_path / "a.exr", samples=16), links(artist.material)
    bpy.ops.ed.undo_push()
    ops.adopt()
    material = plane.active_material
    error = np.abs(render(tmp_path / "a.exr", samples=16) - before).mean() / before.mean()
    print(wire.__name__, f"{error:.4f}", active(material).report)
    assert error < 0.02 and "Left out" not in active(material).report
    assert {link for link in own if link[1] != "Material Output"} <= links(material)
    assert material.matsmith.tile_size == pytest.approx(4)
    if wire is packed:
        for role in ("occlusion", "metallic", "roughness", "height"):
            values = pixels(shown(material, role))[::-1, :, 0]
            np.testing.assert_allclose(values, maps[role], atol=1 / 255)
        assert "Roughness: Wall_b.png" in active(material).report
    with pytest.raises(RuntimeError, match="variant already"):
        ops.adopt()
    bpy.ops.ed.undo()
    assert links(bpy.context.object.active_material) == own


def test_adopting_names_what_no_map_can_hold(plane, tmp_path):
    artist = Artist(plane, tmp_path / "maps", walls.wall()[0])
    with pytest.raises(RuntimeError, match="No image texture"):
        ops.adopt()
    colour = artist.image("basecolor", is_data=False)[0]
    noise = artist.add("TexNoise")[0]
    artist.feed(Base_Color=artist.add("Mix", noise, colour, data_type="RGBA")[2])
    artist.vector = artist.add("TexCoord")["Object"]
    artist.feed(Roughness=artist.image("roughness")[0])
    plane.data.uv_layers.new(name="Second")
    second = artist.add("UVMap", uv_map="Second")[0]
    artist.put(artist.tree.nodes["Mapping"].inputs[0], second)
    with pytest.raises(RuntimeError, match="UV map Second"):
        ops.adopt()
    second.node.uv_map = ""
    ops.adopt()
    lost = active(artist.material).report.splitlines()[-1]
    assert lost.startswith("Left out") and "Noise Texture" in lost and "Wall_roughness.png" in lost
    np.testing.assert_allclose(
        pixels(shown(artist.material, "basecolor")), pixels(colour.node.image)
    )
