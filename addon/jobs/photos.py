"""The job that opens a photo. Blender reads no HEIC, and ignores a photo's rotation and profile."""

import bpy

from matsmith.contract.corners import format_corners
from matsmith.contract.messages import JobKind, Message

from ..material import images, photos
from ..material.target import Target
from .queue import Job
from .timing import submit


def open_photo(target: Target, source: str) -> Job:
    """Its pixels become the panel's photo, with the corners that Match would take."""
    message = Message(JobKind.PHOTO, attachments={"photo": photos.read(source)})

    def apply_result(reply: Message) -> None:
        settings = target.resolve() if target.material else bpy.context.scene.matsmith
        photo = photos.pack(reply.attachments["photo"])
        photo[photos.PROPOSED] = format_corners(reply.body["corners"])
        photo[photos.STRAIGHTENED] = reply.body["straightened"]
        images.replace(settings, "photo", photo)

    return submit(Job(message, target, apply_result, "Open Photo"))
