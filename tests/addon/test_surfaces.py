"""The detail network's controls: surface, grain, the 100% crop, and baking a selection."""

import json

import bpy
import numpy as np
import pytest

from tests.support.scenes import active, generate, pixels, press, shown

ops = bpy.ops.matsmith


def baked(material):
    return json.loads(active(material).bake.record)["recipe"]


def fine_contrast(values):
    return np.abs(np.diff(values.astype(float), axis=1)).mean()


def test_the_panels_surface_and_grain_reach_the_bake(addon, plane):
    material = generate("concrete")
    names = addon.ui.settings.layer.bundled_surfaces()
    settings, contrast = material.matsmith, []
    settings.refiner, settings.surface = "detail", "stucco"
    assert settings.surface in names
    for settings.grain in (0, 2):
        ops.bake(size=512)
        contrast.append(fine_contrast(pixels(shown(material, "normal"))))
    assert [baked(material)[name] for name in ("refiner", "surface", "grain")] == [
        "detail",
        "stucco",
        2,
    ]
    assert contrast[1] > 1.2 * contrast[0]
    with pytest.raises(RuntimeError, match="marzipan"):
        ops.bake(size=512, surface="marzipan")


def test_the_crop_follows_its_settings_and_changes_nothing(addon, plane, queue, run_timer):
    material = generate("red brick wall")
    crops, settings = addon.jobs.crops, material.matsmith
    settings.bake_size, count = "1024", len(bpy.data.images)
    ops.crop()
    crop = crops.of(material.matsmith)
    chosen, first = crop.surfaces, crop.pixels
    assert "brick" in chosen[0] and len(first) == 3 * crops.SIDE**2
    settings.grain = 3
    assert not crops.is_current(
        material.matsmith, addon.ui.requests.crop_options(material.matsmith, {})
    )
    press("crop")
    assert ops.bake.poll()
    settings.grain, settings.surface = 0, "stucco"
    later = press("crop")
    run_timer(until=lambda: list(queue.jobs.values()) == [later])
    assert crop.pixels == first  # The answer to the earlier request is dropped.
    run_timer()
    assert crop.surfaces[0] == "stucco" and crop.pixels != first
    assert (len(bpy.data.images), active(material).bake.record) == (count, "")
    generate("sand")
    assert not crops.of(material.matsmith).pixels


@pytest.mark.parametrize("maker", [("stablematerials", "hub"), ("lost", "folder")])
def test_the_detail_network_needs_no_download_and_no_consent(addon, plane, maker):
    material = generate()
    variant, (name, origin) = active(material), maker
    model = {"name": name, "origin": origin, "revision": "0" * 40}
    variant.draft.record = json.dumps(json.loads(variant.draft.record) | {"model": model})
    variant.location, agreed = "", addon.preferences.agreed_models()
    ops.crop(size=512)
    ops.bake(size=512, refiner="detail")
    assert json.loads(active(material).bake.record)["model"] == model
    assert addon.preferences.agreed_models() == agreed


def test_a_selection_bakes_each_of_its_materials_once(plane, queue, run_timer):
    brick = generate()
    bpy.ops.object.duplicate()
    bpy.ops.mesh.primitive_cube_add()
    left_out = generate("grass")
    bpy.ops.mesh.primitive_cube_add()
    sand = generate("sand")
    bpy.context.object.data.materials.append(bpy.data.materials.new("By hand"))
    brick.matsmith.grain = 0.5
    for obj in bpy.data.objects:
        obj.select_set(obj.active_material != left_out)
    press("bake_selected", size=384)
    assert len(queue.jobs) == 2 and not ops.bake_selected.poll()
    run_timer()
    assert [shown(each, "height").size[0] for each in (brick, sand, left_out)] == [384, 384, 256]
    assert [baked(each)["grain"] for each in (brick, sand)] == [0.5, 1]
