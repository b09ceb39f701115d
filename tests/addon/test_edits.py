"""What the artist has painted or swapped in is what every job uses, and it is never lost."""

import bpy
import numpy as np
import pytest
from PIL import Image

from tests.support.scenes import (
    active,
    exported,
    generate,
    look_down,
    node,
    paint,
    pixels,
    press,
    render_input,
    reopen,
    shown,
    to_linear,
)

ops = bpy.ops.matsmith
BLUE, GREEN = (0, 0, 1), (0, 1, 0)
CORNER = slice(0, 64), slice(0, 64)


@pytest.fixture
def material(plane):
    plane.scale = (1.1, 1.1, 1)  # So that no ray misses its edge. The tile stays 2 m.
    return generate()


def export(folder):
    ops.export(preset="materialx", folder=str(folder))
    return folder


def mean(image):
    return pixels(image).mean(axis=(0, 1))


def own_image(colour, size=(96, 96)):
    image = bpy.data.images.new("Mine", *size)
    paint(image, colour)
    return image


def exists(colour, region=CORNER):
    """Whether some image in the file has that colour there."""
    maps = (image for image in bpy.data.images if image.size[0] >= 64)
    return any(np.allclose(pixels(image)[region], colour, atol=0.003) for image in maps)


@pytest.mark.parametrize("kept", ["in memory", "packed"])
def test_paint_on_the_height_is_exported_baked_and_restyled(material, tmp_path, kept):
    height = shown(material, "height")
    paint(height, 0.9, *CORNER)
    if kept == "packed":
        height.pack()
    expected = pixels(height)[..., 0]
    np.testing.assert_allclose(exported(export(tmp_path), "height"), expected, atol=1e-4)
    ops.bake(size=512, detail=0)
    assert pixels(shown(material, "height"))[8:120, 8:120] == pytest.approx(0.9, abs=0.01)
    ops.restyle(prompt="grey bricks")
    np.testing.assert_allclose(pixels(active(material).parent.height)[..., 0], expected, atol=1e-4)
    assert pixels(shown(material, "height"))[CORNER].mean() > 0.7


@pytest.mark.parametrize("size", [400, 512, 640])
@pytest.mark.parametrize("kept", ["packed", "saved"])
def test_baking_a_painted_bake_keeps_the_paint_and_starts_from_it(material, tmp_path, kept, size):
    ops.bake(size=512, detail=0)
    paint(shown(material, "basecolor"), BLUE, *CORNER)
    paint(shown(material, "basecolor"), GREEN, 300)  # One pixel wide.
    painted = pixels(shown(material, "basecolor"))
    if kept == "packed":
        shown(material, "basecolor").pack()
    else:
        material = reopen(tmp_path / "a.blend")
    for _ in range(2):
        ops.bake(size=size, detail=0)
        baked = pixels(shown(material, "basecolor"))
        assert baked.shape == (size, size, 3)
        np.testing.assert_allclose(baked[4:44, 4:44].mean(axis=(0, 1)), BLUE, atol=0.01)
    if size == 512:
        np.testing.assert_array_equal(baked, painted)
    material = reopen(tmp_path / "a.blend")
    first, _ = material.matsmith.variants
    ops.pick(variant=first.name)
    np.testing.assert_array_equal(pixels(shown(material, "basecolor")), painted)


def test_baking_the_draft_again_spares_a_painted_bake_that_is_not_shown(material, tmp_path):
    ops.bake(size=512, detail=0)
    paint(shown(material, "basecolor"), BLUE, *CORNER)
    shown(material, "basecolor").pack()
    ops.show(maps="draft")
    ops.bake(size=512, detail=0)
    material = reopen(tmp_path / "a.blend")
    assert exists(BLUE) and pixels(shown(material, "basecolor"))[CORNER][..., 2].mean() < 0.5


def test_paint_on_a_hidden_draft_does_not_reach_a_bake_of_what_is_shown(material):
    ops.bake(size=512, detail=0)
    before = mean(shown(material, "basecolor"))
    paint(active(material).draft.basecolor, BLUE)
    ops.bake(size=600, detail=0)
    np.testing.assert_allclose(mean(shown(material, "basecolor")), before, atol=0.01)


@pytest.mark.parametrize("mapping", ["uv", "box"])
def test_an_image_of_the_artists_own_is_exported_baked_and_restyled(material, tmp_path, mapping):
    material.matsmith.mapping, material.matsmith.hide_repeat = mapping, mapping == "box"
    node(material, "basecolor").image = own_image(GREEN, (300, 100))
    colour = exported(export(tmp_path), "basecolor")
    assert colour.shape == (300, 300, 3)
    np.testing.assert_allclose(colour.mean(axis=(0, 1)), GREEN, atol=0.01)
    if mapping == "box":
        assert node(material, "blend").node_tree.nodes["basecolor 1"].image.name == "Mine"
    ops.mark_asset()
    red, green, _ = material.preview.image_pixels_float[(128 * 256 + 128) * 4 :][:3]
    assert green > 2 * red
    ops.bake(size=512, detail=0)
    assert tuple(shown(material, "basecolor").size) == (512, 512)
    np.testing.assert_allclose(mean(shown(material, "basecolor")), GREEN, atol=0.01)
    ops.restyle(prompt="red brick wall")
    np.testing.assert_allclose(mean(active(material).parent.basecolor), GREEN, atol=0.01)
    assert shown(material, "basecolor") == active(material).draft.basecolor
    reopen(tmp_path / "a.blend")
    np.testing.assert_allclose(mean(bpy.data.images["Mine"]), GREEN)


def test_restyle_shows_its_result_in_place_of_a_swapped_image_and_keeps_that(material, tmp_path):
    node(material, "basecolor").image = own_image(GREEN)
    ops.restyle(prompt="red brick wall")
    child = material.matsmith.active
    assert shown(material, "basecolor") == active(material).draft.basecolor
    material = reopen(tmp_path / "a.blend")
    ops.recall(variant=child)
    assert shown(material, "basecolor").name == "Mine"
    np.testing.assert_allclose(mean(shown(material, "basecolor")), GREEN)


def test_a_texture_node_of_the_artists_own_is_what_is_shown(material, tmp_path):
    tree, settings = material.node_tree, material.matsmith
    settings.use_colour = True
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image = own_image(GREEN)
    tree.links.new(texture.outputs["Color"], node(material, "shader").inputs["Base Color"])
    settings.colour = (0.1, 0.5, 0.1)
    look_down()
    seen = render_input(material, "Base Color", tmp_path / "a.exr")
    colour = to_linear(exported(export(tmp_path), "basecolor"))
    for values in (seen, colour):
        np.testing.assert_allclose(values, np.broadcast_to((0.1, 0.5, 0.1), seen.shape), atol=0.01)


@pytest.mark.parametrize(
    ("file", "space"),
    [
        ("a.jpg", "sRGB"),
        ("a.png", "Display P3"),
        ("a.tga", "Linear Rec.709"),
        ("a.webp", "Non-Color"),
        ("deep.png", "sRGB"),
        ("alpha.png", "sRGB"),
        ("a.exr", "ACEScg"),
    ],
)
def test_any_format_and_colour_space_exports_as_it_renders(material, tmp_path, file, space):
    ramp = np.linspace(0.3, 0.7, 256)
    values = np.dstack([*np.meshgrid(ramp, ramp), np.full((256, 256), 0.4)])
    if file == "a.exr":
        source = bpy.data.images.new("Source", 256, 256, float_buffer=True)
        paint(source, values)
        source.file_format = "OPEN_EXR"
        source.save(filepath=str(tmp_path / file))
    elif file == "deep.png":
        Image.fromarray((values[..., 0] * 65535).astype(np.uint16)).save(tmp_path / file)
    else:
        values = np.dstack([values, values[..., 0]]) if file == "alpha.png" else values
        Image.fromarray((values * 255).astype(np.uint8)).save(tmp_path / file)
    image = bpy.data.images.load(str(tmp_path / file))
    image.colorspace_settings.name = space
    look_down()
    for role in ("basecolor", "roughness"):
        node(material, role).image = image
    seen = render_input(material, "Base Color", tmp_path / "seen.exr")
    grey = seen @ (0.2126, 0.7152, 0.0722)  # As the shader takes a colour for a number.
    export(tmp_path)
    np.testing.assert_allclose(
        to_linear(exported(tmp_path, "basecolor")), seen.clip(0, 1), atol=0.015
    )
    np.testing.assert_allclose(exported(tmp_path, "roughness"), grey, atol=0.015)


@pytest.mark.parametrize("order", ["edit first", "colour first"])
@pytest.mark.parametrize("edit", ["paint", "replace"])
def test_color_is_the_mean_of_an_edited_base_colour(material, tmp_path, edit, order):
    def change():
        grain = np.random.default_rng(0).uniform(0.6, 0.8, (256, 256, 1))
        if edit == "replace":
            node(material, "basecolor").image = own_image(0, (256, 256))
        paint(shown(material, "basecolor"), grain)
        paint(shown(material, "roughness"), grain)

    def adjust():
        settings = material.matsmith
        settings.use_colour, settings.colour = True, (0.5, 0.5, 0.5)
        settings.use_roughness, settings.roughness_low, settings.roughness_high = True, 0.2, 0.4

    look_down()
    for step in (change, adjust) if order == "edit first" else (adjust, change):
        step()
        bpy.context.view_layer.update()
    seen = render_input(material, "Base Color", tmp_path / "a.exr")
    colour = to_linear(exported(export(tmp_path), "basecolor"))
    for values in (seen, colour):
        np.testing.assert_allclose(values.mean(axis=(0, 1)), 0.5, atol=0.01)
    rough = np.percentile(exported(tmp_path, "roughness"), (1, 99))
    np.testing.assert_allclose(rough, (0.2, 0.4), atol=0.01)


@pytest.mark.parametrize("change", ["undo", "reload"])
def test_color_follows_the_pixels_through_undo_and_reload(material, tmp_path, change):
    material.matsmith.use_colour, material.matsmith.colour = True, (0.2, 0.2, 0.2)
    look_down()
    paint(shown(material, "basecolor"), 0.8)
    bpy.ops.ed.undo_push()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    if change == "undo":
        bpy.ops.ed.undo_push()
        bpy.ops.ed.undo()
    else:
        paint(shown(material, "basecolor"), 0.3)
        ops.pick()
        shown(material, "basecolor").reload()
        bpy.context.view_layer.update()
    seen = render_input(bpy.context.object.active_material, "Base Color", tmp_path / "a.exr")
    np.testing.assert_allclose(seen.mean(axis=(0, 1)), 0.2, atol=0.01)


def test_each_child_keeps_the_parent_that_it_was_made_from(material, tmp_path):
    parent, children = material.matsmith.active, {}
    for colour in (BLUE, GREEN):
        ops.pick(variant=parent)
        paint(shown(material, "basecolor"), colour)
        ops.vary(variants=2)
        children[material.matsmith.active] = colour
    material = reopen(tmp_path / "a.blend")
    assert len({variant.parent.basecolor for variant in material.matsmith.variants[1:]}) == 2
    for key, colour in children.items():
        child = material.matsmith.variants[key]
        np.testing.assert_allclose(mean(child.parent.basecolor), colour, atol=0.003)
        made = pixels(child.draft.basecolor)
        ops.recall(variant=key)
        ops.vary()
        np.testing.assert_array_equal(pixels(shown(material, "basecolor")), made)


def test_paint_on_a_parent_does_not_reach_the_copy_in_its_child(material):
    before = pixels(shown(material, "basecolor"))
    ops.vary()
    paint(material.matsmith.variants[0].draft.basecolor, BLUE)
    np.testing.assert_array_equal(pixels(active(material).parent.basecolor), before)


def test_undo_after_a_save_or_an_export_keeps_the_paint(material, tmp_path):
    paint(shown(material, "basecolor"), BLUE, *CORNER)
    for step in (lambda: export(tmp_path), lambda: ops.bake(size=512, detail=0), None):
        bpy.ops.ed.undo_push()
        step() if step else bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
        bpy.ops.ed.undo_push()
        bpy.ops.ed.undo()
        assert exists(BLUE)
    reopen(tmp_path / "a.blend")
    assert exists(BLUE)


def test_an_empty_texture_node_or_a_missing_file_is_named(material, tmp_path):
    node(material, "height").image = None
    with pytest.raises(RuntimeError, match="no image for its Height map"):
        export(tmp_path)
    Image.new("L", (8, 8)).save(file := tmp_path / "gone.png")
    node(material, "height").image = bpy.data.images.load(str(file))
    file.unlink()
    with pytest.raises(RuntimeError, match=r"gone\.png has no pixels"):
        ops.bake(size=512)


def test_a_save_takes_in_a_bake_that_waits_for_object_mode(material, run_timer, tmp_path):
    job = press("bake", size=512, detail=0)
    bpy.ops.object.mode_set(mode="EDIT")
    run_timer(until=lambda: "Object Mode" in job.progress.stage)
    assert tuple(shown(reopen(tmp_path / "a.blend"), "basecolor").size) == (512, 512)


def test_closing_the_file_on_a_waiting_bake_is_told(material, run_timer, queue):
    job = press("bake", size=512, detail=0)
    bpy.ops.object.mode_set(mode="EDIT")
    run_timer(until=lambda: "Object Mode" in job.progress.stage)
    bpy.ops.wm.read_homefile(use_empty=True)
    assert "finished result" in queue.notice_for(None).text
    queue.notices.clear()


@pytest.mark.parametrize("job", ["bake", "vary"])
def test_a_pick_while_a_job_runs_stays(material, run_timer, job):
    other = material.matsmith.active
    source = generate().matsmith.active
    press(job, **({"size": 512, "detail": 0} if job == "bake" else {"variants": 1}))
    ops.pick(variant=other)
    run_timer()
    variants = material.matsmith.variants
    assert material.matsmith.active == other
    assert shown(material, "basecolor") == variants[other].draft.basecolor
    if job == "bake":
        ops.pick(variant=source)
        assert tuple(shown(material, "basecolor").size) == (512, 512)
    else:
        assert len(variants) == 3


def test_paint_while_a_bake_runs_stays_on_show(material, run_timer):
    press("bake", size=512, detail=0)
    paint(shown(material, "basecolor"), BLUE)
    run_timer()
    np.testing.assert_allclose(mean(shown(material, "basecolor")), BLUE)
    assert tuple(active(material).bake.basecolor.size) == (512, 512)
