"""The buttons of the Photo panel."""

from contextlib import suppress

import bpy
import gpu
import numpy as np
from bpy.props import StringProperty
from bpy.types import Context, Event
from gpu_extras.batch import batch_for_shader

from matsmith.contract.corners import format_corners, parse_corners
from matsmith.contract.errors import InputError

from ...jobs.photos import open_photo
from ...jobs.queue import Job
from ...material import images, photos
from ...material.target import Target, refusal
from .. import choices, framing
from .base import ONCE, Browsing, file_filter
from .editing import Edit
from .viewing import ViewTool

SUFFIXES = (
    "jpg",
    "jpeg",
    "png",
    "heic",
    "heif",
    "tif",
    "tiff",
    "webp",
    "avif",
    "bmp",
    "gif",
    "tga",
)
HANDLE, REACH = 7, 40  # Pixels: a handle's radius, and how near to it a drag has to start.
GRID_CELLS = 6
WHITE, SHADOW, HOVERED = (1, 1, 1, 1), (0, 0, 0, 0.6), (1, 0.6, 0.15, 1)


class OpenPhoto(Browsing, bpy.types.Operator):
    """Take a photo's upright pixels, without its location or its path, and find its corners"""

    bl_idname = "matsmith.open_photo"
    bl_label = "Open Photo"

    path: StringProperty(description="A photo's path, or an image's name", options=ONCE)
    filter_glob: file_filter(*(f".{suffix}" for suffix in SUFFIXES))

    def jobs(self, context: Context) -> list[Job]:
        if not (source := self.path or self.filepath).strip():
            raise InputError("Choose a photo.")
        return [open_photo(Target.active(context.object), source)]


class ClosePhoto(Edit, bpy.types.Operator):
    """Generate without the photo. Variants that were made from it keep it"""

    bl_idname = "matsmith.close_photo"
    bl_label = "Close Photo"
    changes_material = False

    @classmethod
    def obstacle(cls, context: Context) -> str | None:
        return None if choices.settings_of(context).photo else "There is no photo"

    def run(self, context: Context) -> None:
        images.replace(choices.settings_of(context), "photo", None)


class MoveCorners(ViewTool, bpy.types.Operator):
    """Drag four corners to a rectangle on the surface, which Match straightens and crops to"""

    bl_idname = "matsmith.move_corners"
    bl_label = "Move Corners"
    hint = "Drag the corners until the grid follows the surface"
    changes_material = False

    @classmethod
    def obstacle(cls, context: Context) -> str | None:
        if not photos.corners(choices.settings_of(context)):
            return "Open a photo first"
        return refusal(context.object) or super().obstacle(context)

    def run(self, context: Context) -> None:
        settings = choices.settings_of(context)
        self.corners = np.array(parse_corners(photos.corners(settings)))
        self.size, self.held = np.array(settings.photo.size), list[int]()
        self.open(context, "IMAGE_EDITOR", image=settings.photo, show_repeat=False)

    def press(self) -> None:
        self.held, self.grip = self._under_pointer(), (self.corners, self._in_photo(self.pointer))

    def drag(self, start: tuple[int, int], event: Event) -> None:
        corners, origin = self.grip
        if self.held:
            with suppress(InputError):  # They stay in the last shape that was possible.
                way = self._in_photo(self.pointer) - origin
                self.corners = framing.moved(corners, self.held, way, self.size)

    def keep(self) -> None:
        settings = choices.settings_of(bpy.context)
        text = format_corners(self.corners.tolist())
        choices.assign(settings, photos.corner_settings(settings.photo, text))

    def draw_view(self) -> None:
        corners, scale = self._on_screen(self.corners), bpy.context.preferences.system.ui_scale
        outline = np.roll(corners.repeat(2, axis=0), 1, axis=0)
        for ends, width in (
            (self._on_screen(framing.grid(self.corners, GRID_CELLS)), 1),
            (outline, 2),
        ):
            self._lines(ends, SHADOW, (width + 1.5) * scale)
            self._lines(ends, WHITE, width * scale)
        active = self.held if self.is_down else self._under_pointer()
        for number, corner in enumerate(corners):  # A square is a short, wide line.
            for radius, colour in (
                (HANDLE + 1, SHADOW),
                (HANDLE, HOVERED if number in active else WHITE),
            ):
                half = np.array([radius * scale, 0])
                self._lines(np.array([corner - half, corner + half]), colour, 2 * radius * scale)

    def _lines(self, ends: np.ndarray, colour: tuple[float, ...], width: float) -> None:
        shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
        shader.uniform_float("viewportSize", (self.region.width, self.region.height))
        shader.uniform_float("lineWidth", width)
        shader.uniform_float("color", colour)
        batch_for_shader(shader, "LINES", {"pos": [(x, y, 0) for x, y in ends]}).draw(shader)

    def _under_pointer(self) -> list[int]:
        """The nearest corner, or from well inside them all four."""
        if self.pointer is None:
            return []
        distances = np.linalg.norm(self._on_screen(self.corners) - self.pointer, axis=1)
        if distances.min() < REACH * bpy.context.preferences.system.ui_scale:
            return [int(distances.argmin())]
        is_inside = framing.depth_inside(self.corners, *self._in_photo(self.pointer)) > 0
        return [0, 1, 2, 3] if is_inside else []

    def _in_photo(self, point: tuple[int, int]) -> np.ndarray:
        across, up = self.region.view2d.region_to_view(*point)
        return np.asarray(self.size * (across, 1 - up))

    def _on_screen(self, points: np.ndarray) -> np.ndarray:
        origin = self._in_photo((0, 0))
        return np.asarray((points - origin) * 1000 / (self._in_photo((1000, 1000)) - origin))


class ResetCorners(Edit, bpy.types.Operator):
    """Go back to the corners that Matsmith found"""

    bl_idname = "matsmith.reset_corners"
    bl_label = "Reset Corners"
    changes_material = False

    @classmethod
    def obstacle(cls, context: Context) -> str | None:
        return None if photos.own_corners(choices.settings_of(context)) else "They are not moved"

    def run(self, context: Context) -> None:
        choices.settings_of(context).corners = ""


CLASSES = (OpenPhoto, ClosePhoto, MoveCorners, ResetCorners)
