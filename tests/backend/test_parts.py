"""Color by part, and what the presets make of a set's extra maps."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from matsmith import Adjustments, Material, MatsmithError
from matsmith.contract.adjustments import parse_colour
from matsmith.maps.adjusting import adjusted, joint_mask, parts_of
from matsmith.maps.export import is_cut_out
from matsmith.maps.resizing import resize
from tests.support import walls
from tests.support.processes import cli
from tests.support.shared import shared

BLUE = np.array([0x2F, 0x4F, 0x6F])


@pytest.fixture(scope="module")
def wall():
    maps, joints = walls.wall()
    return Material(**{role: values.astype(np.float32) for role, values in maps.items()}), joints


def exported(material, folder, **adjustments):
    first, *_ = material.export(folder, "gltf", "a", adjustments=Adjustments(**adjustments))
    return np.asarray(Image.open(first)).astype(float)


def check_blue_faces(material, faces, joints, folder):
    colour = exported(material, folder, face_colour=parse_colour("#2F4F6F"))
    errors = colour[faces].mean(axis=0) - BLUE, (colour - material.basecolor * 255)[joints].mean(0)
    print("faces and joints:", np.abs(errors).max(axis=1).round(1))
    assert np.abs(errors).max() < 3


def test_joints_are_found_where_no_level_of_height_parts_them(wall, tmp_path):
    material, joints = wall
    assert material.height[joints].max() > np.median(material.height[~joints])
    check_blue_faces(material, ~joints, joints, tmp_path)


@pytest.mark.parametrize("name", ["acg_bricks082a", "ph_red_brick_03", "acg_tiles036"])
def test_real_faces_take_the_colour_and_their_joints_stay(name, tmp_path):
    material = Material.load(shared(f"materials/512/{name}"))
    low, high = np.quantile(material.height, (0.1, 0.5))
    check_blue_faces(material, material.height >= high, material.height <= low, tmp_path)


def test_bevels_and_pits_of_the_faces_colour_are_no_joints(wall):
    material, joints = wall
    grooves = cv2.dilate(joints.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    bevels = grooves & ~joints
    tilted = np.where(grooves[..., None], np.float32((0.85, 0.5, 0.85)), np.float32((0.5, 0.5, 1)))
    height = np.where(joints, 0.1, np.where(bevels, 0.3, 0.8)).astype(np.float32)
    material = material.with_maps({"normal": tilted, "height": height})
    parts = parts_of(material)
    assert joint_mask(material, replace(parts, veto=(1, 1, 1)))[bevels].mean() > 0.5
    mask = joint_mask(material, parts)
    assert mask[bevels].mean() < 0.1 and mask[joints].mean() > 0.95


def test_the_height_says_which_part_is_the_joints(wall):
    material, _ = wall
    flat = material.with_maps({"height": material.height * 0})
    assert not joint_mask(flat, parts_of(flat)).any()
    rough = material.with_maps({"basecolor": material.basecolor * 0, "roughness": flat.height})
    shares = [joint_mask(rough, parts_of(rough, spread)).mean() for spread in (-0.5, 0, 0.5)]
    assert shares[0] < shares[1] < shares[2]


def test_a_part_without_its_own_colour_takes_the_whole_one(wall):
    material, joints = wall
    green, red = parse_colour("#208020"), parse_colour("#c02020")
    whole, both = (
        adjusted(material, Adjustments(green, joint_colour=own)).basecolor for own in (None, red)
    )
    np.testing.assert_allclose(both[~joints], whole[~joints], atol=1e-4)
    np.testing.assert_allclose(both[joints].mean(axis=0) * 255, (0xC0, 0x20, 0x20), atol=3)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 2, 256]), st.floats(-1, 1))
def test_any_maps_give_finite_colours(rows, columns, steps, spread):
    channels = np.random.default_rng(0).integers(steps, size=(rows, columns, 8)) / steps
    material = Material.from_channels(channels.astype(np.float32))
    wanted = Adjustments(face_colour=(0, 0, 1), joint_colour=(1, 1, 1), joint_spread=spread)
    assert np.isfinite(adjusted(material, wanted).basecolor).all()


def test_the_command_colours_by_part_as_python_does(wall, tmp_path):
    wall[0].save(tmp_path / "a", "a")
    options = (
        "--preset gltf --name a --face-color #2F4F6F --joint-colour #101010 --joint-spread 0.2"
    )
    cli("export", tmp_path / "a", "--out", tmp_path / "b", *options.split())
    colours = {"face_colour": parse_colour("#2F4F6F"), "joint_colour": parse_colour("#101010")}
    wanted = exported(Material.load(tmp_path / "a"), tmp_path / "c", joint_spread=0.2, **colours)
    assert np.array_equal(Image.open(tmp_path / "b/a_basecolor.png"), wanted)
    with pytest.raises(MatsmithError, match="joint spread"):
        Adjustments(joint_spread=2)


def test_holes_are_cut_out_at_any_size_and_a_veil_is_blended():
    holes = walls.wall(extras=True)[0]["opacity"].astype(np.float32)
    assert is_cut_out(holes) and is_cut_out(resize(holes, 1024, 1024))
    assert not is_cut_out(0.5 + holes / 2)


def test_extras_are_saved_named_and_not_left_to_the_next_material(wall, tmp_path):
    plain = wall[0]
    holed = plain.with_maps({"opacity": plain.metallic})
    assert (
        len({plain.digest, holed.digest, plain.with_maps({"occlusion": plain.metallic}).digest})
        == 3
    )
    holed.save(tmp_path, "a")
    assert Material.load(tmp_path).digest == holed.digest
    plain.save(tmp_path, "a", overwrite=True)
    assert Material.load(tmp_path).digest == plain.digest
