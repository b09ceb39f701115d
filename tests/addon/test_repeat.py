"""Hide Repeat, and telling a tile's pattern."""

import bpy
import numpy as np
import pytest

from tests.addon.test_displace import evaluated, open_length
from tests.support.scenes import feeding, fill, generate, look_down, node, render_socket

Y, X = (np.mgrid[:256, :256] + 0.5) / 256


def bricks(rows, columns, seed=0, stagger=0.5):
    """The height and the brightness of a wall whose bricks all differ."""
    random, row = np.random.default_rng(seed), (Y * rows).astype(int)
    along = X * columns + row * stagger
    inside = (np.abs(Y * rows % 1 - 0.5) < 0.4) & (
        np.abs(along % 1 - 0.5) < 0.5 - 0.1 * columns / rows
    )
    shades = random.uniform(0.3, 0.9, (rows, columns))[row, along.astype(int) % columns]
    return inside * 0.6 + random.uniform(0, 0.1, X.shape), np.where(inside, shades, 0.1)


def clouds(seed, stretch=1):
    waves = np.fft.fftfreq(256, 1 / 256)
    spectrum = np.fft.fft2(np.random.default_rng(seed).normal(size=X.shape))
    values = np.fft.ifft2(
        spectrum * np.exp(-(waves[:, None] ** 2 + (waves * stretch) ** 2) / 200)
    ).real
    return values / values.std() * 0.1 + 0.5


def correlation(values, pixels):
    values = values.mean(axis=2)
    pairs = ((each[:-pixels].ravel(), each[pixels:].ravel()) for each in (values, values.T))
    return max(np.corrcoef(*pair)[0, 1] for pair in pairs)


@pytest.mark.parametrize("seed", range(8))
def test_any_bond_is_found_either_way_up_and_clouds_have_none(addon, seed):
    patterns, random = addon.material.patterns, np.random.default_rng(seed)
    rows, columns, shift = 2 * random.integers(2, 8), random.integers(2, 5), random.integers(256)
    maps = [np.roll(each, shift, axis=0) for each in bricks(rows, columns, seed, seed % 2 / 2)]
    found = patterns.find(*maps)
    assert (len(found.joints), found.columns, found.upright) == (rows, columns, False)
    assert np.abs(((np.array(found.joints) - shift / 256) * rows + 0.5) % 1 - 0.5).max() < 0.06
    turned = patterns.find(*(each.T for each in maps))
    assert len(turned.joints) == (rows if turned.upright else columns)
    assert patterns.find(clouds(seed), clouds(seed + 9)) == patterns.Irregular(turns=True)
    assert patterns.find(clouds(seed, 4), clouds(seed + 9, 4)) == patterns.Irregular(turns=False)


def test_a_diagonal_pattern_keeps_its_lattice(addon, plane, tmp_path):
    material, diamonds = generate(), np.cos(8 * np.pi * (X + Y)) + np.cos(8 * np.pi * (X - Y))
    fill(material, height=diamonds / 5 + 0.5, basecolor=clouds(0))
    material.matsmith.tile_size = 0.5
    look_down()

    def maps():
        height = node(material, "displacement").inputs["Height"].links[0].from_socket
        return [
            render_socket(s, tmp_path / "a.exr") for s in (height, feeding(material, "Base Color"))
        ]

    before = maps()[0]
    material.matsmith.hide_repeat = True
    height, colour = maps()
    assert np.abs(height - before).max() < 0.02 and correlation(colour, 64) < 0.3


@pytest.mark.parametrize("prompt", ["grey gravel", "green moss", "rough concrete"])
def test_an_irregular_material_loses_its_repeat_and_keeps_its_contrast(plane, tmp_path, prompt):
    material = generate(prompt)
    material.matsmith.tile_size = 0.25
    look_down(side=512)
    before = render_socket(feeding(material, "Base Color"), tmp_path / "a.exr")
    material.matsmith.hide_repeat = True
    after = render_socket(feeding(material, "Base Color"), tmp_path / "a.exr")
    contrast = after.mean(axis=2).std() / before.mean(axis=2).std()
    kind = node(material, "placement")["matsmith_pattern"]
    print(f"{prompt}: correlation {correlation(after, 64):.3f}, contrast {contrast:.3f}. {kind}")
    assert correlation(before, 64) > 0.9 and abs(correlation(after, 64)) < 0.3
    assert contrast == pytest.approx(1, abs=0.1) and kind.startswith("Irregular")
    material.matsmith.hide_repeat = False
    assert sum(group.name.startswith("Matsmith Blend") for group in bpy.data.node_groups) == 0


def test_normals_turn_with_their_cells(plane, tmp_path):
    material, height = generate(), clouds(1)
    slopes = [(np.roll(height, 1, axis) - np.roll(height, -1, axis)) * 10 for axis in (1, 0)]
    normal = np.dstack([*slopes, np.ones_like(height)])
    fill(
        material,
        height=height,
        basecolor=height,
        normal=normal / np.linalg.norm(normal, axis=2, keepdims=True) / 2 + 0.5,
    )
    material.matsmith.hide_repeat, material.matsmith.rotation = True, 0.7
    look_down()
    seen = render_socket(feeding(material, "Base Color"), tmp_path / "a.exr")[..., 0]
    normals = render_socket(feeding(material, "Normal"), tmp_path / "a.exr")
    for axis, slope in enumerate(np.gradient(seen)[::-1]):
        assert np.corrcoef(-slope.ravel(), normals[..., axis].ravel())[0, 1] > 0.85


def test_brick_joints_stay_straight_over_10_tiles_and_the_bricks_vary(plane, tmp_path):
    material, (height, shade) = generate(), bricks(8, 4)
    fill(material, height=height, basecolor=shade)
    material.matsmith.tile_size = 0.2
    look_down(side=640)
    before = render_socket(feeding(material, "Base Color"), tmp_path / "a.exr")[..., 0]
    material.matsmith.hide_repeat = True
    after = render_socket(feeding(material, "Base Color"), tmp_path / "a.exr")[..., 0]
    moved = ((before < 0.15) != (after < 0.15)).mean()
    faces = (before > 0.28) & (after > 0.25)
    alike = np.corrcoef(after[faces], np.roll(after, 64, axis=1)[faces])[0, 1]
    print(f"bricks: {moved:.4f} of the pixels change sides, correlation {alike:.3f}")
    assert moved < 0.02 and alike < 0.3
    assert node(material, "placement")["matsmith_pattern"].startswith("Regular, 8 courses")


def test_a_displaced_surface_does_not_tear(plane, tmp_path):
    material = generate()
    fill(material, height=clouds(2), basecolor=clouds(3))
    material.matsmith.depth = 0.1
    bpy.ops.matsmith.displace(faces=40_000)
    position = material.node_tree.nodes.new("ShaderNodeNewGeometry").outputs["Position"]
    look_down(1.9)

    def steepest():
        moved = render_socket(position, tmp_path / "a.exr")[..., 2]
        return max(np.abs(np.diff(moved, axis=axis)).max() for axis in (0, 1))

    before, material.matsmith.hide_repeat = steepest(), True
    assert 0 < steepest() < 2.5 * before
    assert open_length(evaluated(plane)) == pytest.approx(8)
