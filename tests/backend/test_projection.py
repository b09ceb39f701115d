"""The maths around the detail network: resampling on the device, and crisper edges."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from matsmith.engine.refining import edges, features, projection
from matsmith.maps.resizing import resample

sides = st.integers(1, 60)


@given(sides, sides, sides, sides)
def test_shrinking_is_opencvs_by_area(width, height, wider, higher):
    plane = np.random.default_rng(0).random((height + higher, width + wider), np.float32)
    ours = projection.resample(torch.from_numpy(plane), (width, height))
    np.testing.assert_allclose(ours, resample(plane, width, height), atol=2e-3)


@given(st.integers(2, 20), st.integers(2, 20))
def test_enlarging_is_the_tiles_cubic_and_wraps(columns, rows):
    plane = torch.rand(rows, columns, generator=torch.Generator().manual_seed(0))
    wrapped = features.window(plane[None], range(columns), range(rows), 2)
    ours = projection.resample(plane, (4 * columns, 4 * rows))
    torch.testing.assert_close(ours, features.enlarge(wrapped, 4)[0], atol=1e-5, rtol=0)


@pytest.mark.parametrize(("step", "least", "most"), [(0.4, 0, 0.4), (0.002, 0.9, 1.1)])
def test_a_blurred_edge_narrows_in_place_and_a_faint_one_is_left(step, least, most):
    band = ((torch.arange(32) - 4) % 32 < 16) * step
    planes = features.blur(band.expand(8, 32, 32), 1.3)
    whole = (range(32), range(32))
    plain = features.enlarge(features.window(planes, *whole, 2), 4)[0, 0] / step
    crisp = edges.enlarge_crisply(planes, edges.pull_of(planes), *whole, 4)[0, 0] / step
    assert least <= ((crisp - 0.5).abs() < 0.3).sum() / ((plain - 0.5).abs() < 0.3).sum() <= most
    assert torch.equal(crisp > 0.5, plain > 0.5)
    assert plain.min() - 1e-4 <= crisp.min() and crisp.max() <= plain.max() + 1e-4
