"""Pattern, Mix, Redraw and a photo's corners from the panel, and what guides a first-timer."""

import json

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from PIL import Image

from tests.addon.test_variants import recipe, seeds
from tests.support.scenes import (
    active,
    generate,
    look_down,
    node,
    pixels,
    render_socket,
    reopen,
    shown,
)

ops = bpy.ops.matsmith


def colours(material):
    return pixels(shown(material, "basecolor"))


def mask(name="Region", columns=slice(0, 32)):
    values = np.zeros((64, 64, 4), np.float32)
    values[..., 3] = values[:, columns, 0] = values[:, columns, 1] = values[:, columns, 2] = 1
    image = bpy.data.images.new(name, 64, 64)
    image.pixels.foreach_set(values.ravel())
    return image


def test_a_pattern_on_an_empty_slot_sets_the_tile_size_and_is_recalled(plane):
    panel = bpy.context.scene.matsmith
    panel.rows, panel.unit_length_mm = 5, 215
    with pytest.raises(RuntimeError, match="nearest that can"):
        generate()
    ops.fit_counts()
    material = generate()
    own, made = material.matsmith, colours(material)
    assert own.use_pattern and recipe(active(material))["parameters"]["rows"] == panel.rows != 5
    # Four bricks and their joints.
    assert 4 * 0.215 < own.tile_size < 4 * 0.25
    own.pattern, own.prompt, own.seed = "hexagon", "sand", 9
    ops.recall()
    ops.generate()
    np.testing.assert_array_equal(colours(material), made)


def test_a_mix_follows_its_mask_and_is_baked_after_reopening(plane, tmp_path):
    panel = bpy.context.scene.matsmith
    panel.mix_prompt, panel.mix_mask = "green grass", mask()
    generate("red brick wall")
    material = reopen(tmp_path / "a.blend")
    ops.bake(size=320)
    for columns, is_grass in ((slice(40, 120), True), (slice(200, 280), False)):
        red, green, _ = colours(material)[:, columns].mean(axis=(0, 1))
        assert (green > red) == is_grass
    assert material.matsmith.use_mix and material.matsmith.mix_mask


def test_a_redraw_keeps_the_rest_of_a_draft_and_of_a_bake(addon, plane):
    material = generate()
    with pytest.raises(RuntimeError, match="Paint the region"):
        ops.redraw()
    own = material.matsmith
    own.redraw_mask, own.redraw_prompt = mask(columns=slice(24, 40)), "green moss"
    for side in (256, 384):
        if side > 256:
            ops.bake(size=side)
        before, parent = colours(material), own.active
        ops.redraw()
        after = colours(material)
        np.testing.assert_array_equal(after[:, : side // 5], before[:, : side // 5])
        red, green, _ = after[:, side // 2].mean(axis=0)
        assert green > red and own.prompt == "red brick wall"
        assert addon.material.variants.subject_of(active(material)) == own.prompt
        ops.pick(variant=parent)
    ops.pick(variant=own.variants[1].name)
    ops.bake(size=320)
    assert addon.material.variants.size_mark(active(material)) == "320 px"


def test_the_brush_finds_the_tile_under_a_view_and_leaves_no_trace(addon, plane, tmp_path):
    material = generate()
    material.matsmith.tile_size = 1
    look_down(width=4, side=40)
    bpy.context.view_layer.update()
    counts = [len(each) for each in (bpy.data.images, bpy.data.scenes, material.node_tree.nodes)]
    view = bpy.context.scene.camera.matrix_world.inverted()
    projection = Matrix.Diagonal((0.5, 0.5, -0.1, 1))  # Four metres wide.
    places = addon.material.probing.tile_coordinates(material.matsmith, view, projection, (40, 40))
    assert counts == [*map(len, (bpy.data.images, bpy.data.scenes, material.node_tree.nodes))]
    assert np.isnan(places[:9]).all() and node(material, "output").is_active_output
    vector = node(material, "basecolor").inputs["Vector"].links[0].from_socket
    wanted = render_socket(vector, tmp_path / "a.exr")[..., :2] % 1
    np.testing.assert_allclose(places[10:30, 10:30], wanted[10:30, 10:30], atol=0.01)
    canvas = addon.ui.canvas.Canvas(np.zeros((50, 50), np.float32))
    canvas.look(places)
    canvas.begin()
    canvas.stroke((15, 20), (15, 20), 2, 1)  # Where two tiles meet.
    assert canvas.mask[25, [0, -1]].all() and not canvas.mask[:, 15:35].any()
    canvas.undo()
    assert not canvas.mask.any()


def test_a_photos_corners_crop_it_stay_with_it_and_are_recalled(addon, plane, tmp_path):
    values = np.random.default_rng(0).integers(0, 40, (120, 200, 3), np.uint8)
    values[:, :130, 0] += 150
    values[:, 130:, 2] += 150
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(values)).save(tmp_path / "a.jpg", exif=turned)
    Image.fromarray(values[::-1]).save(tmp_path / "b.png")
    photos, panel, blue = (
        addon.material.photos,
        bpy.context.scene.matsmith,
        "136,8,196,8,196,68,136,68",
    )
    ops.open_photo(path=str(tmp_path / "a.jpg"))
    assert tuple(panel.photo.size) == (200, 120) and not bpy.data.materials
    assert photos.corners(panel) == "40,0,160,0,160,120,40,120"
    addon.ui.choices.assign(panel, photos.corner_settings(panel.photo, blue))
    generate("", photo_mode="match")
    material = reopen(tmp_path / "a.blend")
    own = material.matsmith
    assert photos.corners(own) == blue and colours(material)[..., 0].max() < 0.3
    ops.open_photo(path=str(tmp_path / "b.png"))
    assert not photos.own_corners(own)
    ops.recall()
    assert photos.corners(own) == blue
    ops.reset_corners()
    ops.generate()
    assert colours(material)[..., 0].mean() > 0.3
    ops.close_photo()
    assert active(material).photo and not own.photo


@pytest.mark.parametrize("seed", range(5))
def test_the_grid_between_any_corners_crosses_where_their_diagonals_do(addon, seed):
    moves = np.random.default_rng(seed).uniform(-20, 20, (4, 2))
    corners = np.array([(0, 0), (100, 0), (100, 100), (0, 100)]) + moves

    def crossing(points):
        a, b, c, d = np.column_stack([points, np.ones(4)])
        point = np.cross(np.cross(a, b), np.cross(c, d))
        return point[:2] / point[2]

    middle = crossing(corners[[0, 2, 1, 3]])
    np.testing.assert_allclose(crossing(addon.ui.framing.grid(corners, 2)), middle, atol=1e-6)
    assert addon.ui.framing.depth_inside(corners, *middle) > 0


def test_generate_moves_on_after_a_nudge_and_a_hiding_tint_is_pointed_out(addon, plane):
    material = generate()
    own, is_hidden = material.matsmith, addon.material.variants.is_colour_hidden
    own.strength, own.photo_strength, own.use_colour = 0.6, 0.4, True
    ops.generate()
    assert seeds(material) == [0, 1] and not is_hidden(own)
    ops.restyle(prompt="blue bricks")
    assert is_hidden(own)
    own.use_colour = False
    assert not is_hidden(own)
    ops.step()
    assert own.active == own.variants[0].name


def test_fill_falls_back_on_a_name_that_says_something(plane):
    for name in ("M_OldBrick.001", "Material.002"):
        plane.data.materials.append(bpy.data.materials.new(name))
    ops.fill(model="starter")
    named, unnamed = (each.matsmith for each in plane.data.materials)
    assert json.loads(named.variants[0].draft.record)["recipe"]["prompt"] == "old brick"
    assert not unnamed.variants


def test_what_the_model_says_of_a_request_stays_in_the_panel(addon, plane, queue):
    generate(quality="full")
    target = addon.material.target.Target.active(plane)
    assert "Draft" in queue.notice_for(target).text
    generate(quality="draft")
    assert not queue.notice_for(target)


def test_a_model_that_is_chosen_in_the_panel_serves_the_next_material(plane):
    first, second, scripted = (bpy.data.materials.new(name).matsmith for name in "abc")
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    with bpy.context.temp_override(window=window, area=area, region=area.regions[0]):
        first.model = "starter"
        second.prompt = "sand"
    scripted.prompt = "sand"
    assert (second.model, scripted.model) == ("starter", "stablematerials")
