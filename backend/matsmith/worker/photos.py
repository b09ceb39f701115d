"""A photo for Blender to show, which cannot read HEIC and ignores a photo's rotation."""

from matsmith.contract.limits import MAX_SIDE, MIN_SIDE, check_number
from matsmith.contract.messages import Message
from matsmith.maps.perspective import middle_corners, propose_corners
from matsmith.maps.photos import decode_photo, encode_photo


def read(message: Message) -> Message:
    """With the corners that Match takes when it is given none."""
    photo = decode_photo(message.attachments["photo"])
    proposed = propose_corners(photo)
    corners = middle_corners(photo.size, (1, 1)) if proposed is None else proposed
    body = {"size": photo.size, "corners": corners.tolist(), "straightened": proposed is not None}
    if (side := message.body.get("side")) is not None:
        check_number("side", side, MIN_SIDE, MAX_SIDE)
        photo.thumbnail((side, side))
    return Message("result", 0, body, {"photo": encode_photo(photo)})
