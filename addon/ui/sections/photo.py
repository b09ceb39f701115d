"""The Photo panel."""

import numpy as np
from bpy.types import Context, UILayout

from matsmith.contract.corners import parse_corners
from matsmith.contract.messages import JobKind

from ...jobs.queue import queue
from ...material import images, photos
from ...material.target import Target
from ...material.tree import Layer
from .. import icons, pictures
from ..choices import settings_of
from ..widgets import progress_bar

PIXELS = 200


def draw(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.use_property_split = False
    if job := queue.job_for(Target.active(context.object), JobKind.PHOTO):
        progress_bar(layout.row(align=True), job)
    else:
        layout.template_ID(settings, "photo", open="matsmith.open_photo")
    layout.row().prop(settings, "photo_mode", expand=True)
    if not (photo := settings.photo):
        return
    is_matched = settings.photo_mode == "match"
    if is_matched and photos.corners(settings):
        _corners(layout, context, settings)
    else:
        icons.draw(layout, context, icons.of_image(photo), PIXELS)
        if is_matched:
            layout.operator("matsmith.open_photo", text="Find the Corners").path = photo.name
    if is_matched:
        layout.prop(settings, "photo_strength")


def _corners(layout: UILayout, context: Context, settings: Layer) -> None:
    photo, corners = settings.photo, photos.corners(settings)
    uid, points = photo.session_uid, np.array(parse_corners(corners))
    state = uid, images.stamp(photo), corners
    icon = icons.of("photo", state, lambda: pictures.framed(uid, points))
    icons.draw(layout, context, icon, PIXELS)
    row = layout.row(align=True)
    row.operator("matsmith.move_corners", icon="MOD_LATTICE")
    if photos.own_corners(settings):
        row.operator("matsmith.reset_corners", text="", icon="LOOP_BACK")
    elif photo[photos.STRAIGHTENED]:
        layout.label(text="It will be straightened", icon="INFO")
