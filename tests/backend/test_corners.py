"""Corners: as text, straightening by them, and proposing them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.cameras import Camera
from matsmith import MatsmithError
from matsmith.contract.corners import check_inside, format_corners, parse_corners
from matsmith.contract.messages import JobKind, Message
from matsmith.maps.perspective import middle_corners, propose_corners, straighten, true_aspect
from matsmith.maps.photos import decode_photo, encode_photo
from tests.support.processes import worker
from tests.support.shared import shared
from tests.support.walls import wall

WALL = (wall()[0]["basecolor"].clip(0, 1) * 255).astype(np.uint8)
BRICKS = np.tile(WALL, (2, 2, 1))
offsets = st.floats(0, 3000)


@given(st.lists(offsets, min_size=8, max_size=8))
def test_corners_survive_their_text(nudges):
    corners = np.reshape(nudges, (4, 2)) + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * 12000
    np.testing.assert_allclose(parse_corners(format_corners(corners)), corners, atol=0.051)


@given(st.text("0123456789,.-e nainf", max_size=40) | st.text(max_size=10))
def test_any_text_is_corners_or_an_input_error(text):
    try:
        assert len(parse_corners(text)) == 4
    except MatsmithError as error:
        assert "corners" in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,0,99,0,99,99", "eight numbers"),
        ("0,0,99,0,99,nan,0,99", "eight numbers"),
        ("0,0,1,0,1,1,0,1", "in pixels"),
        ("0,0,0,99,99,99,99,0", "clockwise"),
        ("0,0,99,0,0,99,99,99", "clockwise"),
        ("0,0,99,0,30,30,0,99", "dent"),
        ("0,0,190,0,190,20,0,20", "8 times"),
        ("0,0,201,0,200,99,0,99", "201,0 is outside the photo, which is 200 x 100"),
    ],
)
def test_bad_corners_are_refused_with_the_cause(text, cause):
    with pytest.raises(MatsmithError, match=cause):
        check_inside(parse_corners(text), (200, 100))


def test_an_upright_rectangle_is_cropped_pixel_for_pixel():
    photo = Image.fromarray(BRICKS[:200])
    cut = straighten(photo, middle_corners(photo.size, (1, 1)), (1, 1))
    assert np.array_equal(cut, BRICKS[:200, 28:228])
    wide = straighten(photo, middle_corners(photo.size, (1, 1)), (2, 1))
    assert np.array_equal(wide, BRICKS[50:150, 28:228])


@given(st.floats(-40, 40), st.floats(-30, 30), st.sampled_from([0.5, 1, 1.5, 2]))
def test_a_rectangle_has_its_true_shape_from_any_angle(yaw, pitch, aspect):
    camera = Camera((800, 600), yaw, pitch, 4)
    assert true_aspect(camera.corners(aspect), camera.size) == pytest.approx(aspect, rel=0.03)


def test_straightening_undoes_the_camera():
    camera = Camera((640, 480), 35, -15, 5)
    straight = straighten(camera.shoot(WALL), camera.corners(), (1, 1))
    assert straight.width == straight.height
    assert np.abs(np.asarray(straight.resize((128, 128)), int) - WALL).mean() < 4


@pytest.mark.parametrize("angles", [(35, 0, 0), (0, -30, 0), (-25, 20, 6), (0, 0, 3)])
def test_a_wall_shot_at_an_angle_gets_a_square_along_its_courses(angles):
    camera = Camera((640, 480), *angles, fill=1)
    corners = propose_corners(camera.shoot(BRICKS))
    check_inside(parse_corners(format_corners(corners)), camera.size)
    degrees, aspect = camera.skew(corners)
    assert degrees < 1 and aspect == pytest.approx(1, abs=0.05)
    assert camera.skew(middle_corners(camera.size, (1, 1)))[0] > 2.9


def test_a_wall_from_straight_on_and_a_blank_are_left_alone():
    assert propose_corners(Camera((640, 480), fill=0.9).shoot(BRICKS)) is None
    assert propose_corners(Image.new("RGB", (300, 200), "grey")) is None
    assert propose_corners(Image.new("RGB", (1, 1))) is None


@pytest.mark.parametrize("name", ["brick", "gravel", "grass"])
def test_of_real_photos_only_the_bricks_are_straightened(name):
    photo = Image.open(shared(f"materials/photos/{name}.png")).convert("RGB")
    assert (propose_corners(photo) is not None) == (name == "brick")


def test_the_worker_shows_a_photo_with_the_corners_that_match_takes():
    camera = Camera((640, 480), 30, fill=1)
    slanted, plain = encode_photo(camera.shoot(BRICKS)), encode_photo(Image.new("RGB", (90, 60)))
    with worker() as link:
        replies = []
        for number, photo in enumerate((slanted, plain, b"not a photo")):
            link.send(Message(JobKind.PHOTO, number, {"side": 320}, {"photo": photo}))
            replies.append(link.until("result", "error")[-1])
    first, second, third = (reply.body for reply in replies)
    assert first["straightened"] and camera.skew(np.array(first["corners"]))[0] < 1
    assert first["size"] == [640, 480]
    assert decode_photo(replies[0].attachments["photo"]).size == (320, 240)
    assert second["corners"] == [[15, 0], [75, 0], [75, 60], [15, 60]]
    assert not second["straightened"] and "damaged" in third["message"]
