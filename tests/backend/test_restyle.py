"""Restyling a set that is larger than the model draws."""

import numpy as np

from matsmith import Material, Recipe
from matsmith.maps.resizing import resize
from tests.support.shared import shared


def fine(plane):
    """What the starter's 256 pixels cannot hold."""
    return (plane - resize(resize(plane, 256, 256), 2048, 2048))[::3, ::3].ravel()


def test_a_2k_set_keeps_its_resolution_and_its_fine_relief(starter):
    parent = Material.load(shared("materials/2048/acg_bricks008"))
    made = starter.generate(Recipe("blue bricks", operation="restyle"), parent=parent)
    assert made.size == made.recipe.size == (2048, 2048)
    for number in (3, 4, 5):  # The normals and the height.
        old, new = (fine(each.planes()[number]) for each in (parent, made))
        assert np.corrcoef(old, new)[0, 1] > 0.95 and 0.9 < new.std() / old.std() < 1.1
    red, _, blue = made.statistics.colour
    assert blue > 2 * red
    old, new = (fine(each.basecolor.mean(axis=2)) for each in (parent, made))
    assert np.corrcoef(old, new)[0, 1] > 0.9
