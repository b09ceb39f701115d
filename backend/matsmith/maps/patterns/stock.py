"""What a pattern is cut from: a draft of the material, with its own joints taken out."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import LUMINANCE
from matsmith.maps.masks import distance_to
from matsmith.maps.sketching import blur, local_mean, skew
from matsmith.maps.surface import Map

# Widths are in tile widths.
JOINT_SCALE, EDGE_WIDTH, TONE_WIDTH = 0.015, 0.011, 0.03
JOINTED = -0.6  # The skew of the relief, below which its low places may be joints.
MIN_FACE_SHARE = 0.25
SHIFTS = 12
FIBROUS = 0.35  # The share of the texture's slopes that lie one way.
DISTINCT = 0.2  # In sRGB: joints of the draft's that are nearer its faces than this are not used.
GAP_SHADE, LIGHT_GROUT, DARK_GROUT, PALE = 0.3, (0.74, 0.72, 0.68), (0.47, 0.46, 0.44), 0.55
JOINT_ROUGHNESS = 0.85


@dataclass(frozen=True)
class Stock:
    face: Map
    """The 8 channels' means on the faces."""
    texture: Map
    """H x W x 8: how the faces vary about that, all over the tile."""
    joint: Map
    """The 8 channels in the joints."""
    grain: float
    """The direction of its fibres or veins, in radians clockwise from the right."""
    depth: float

    @classmethod
    def of(cls, draft: Map, chance: np.random.Generator) -> "Stock":
        joints, faces = _joints(draft)
        face = draft[faces].mean(axis=0)
        texture = draft - face if faces.all() else _filled(draft, faces, chance) - face
        grain, share = _direction(texture)
        normals = surface.normals_from_xy(draft[..., NORMAL_XY] * 2 - 1)
        joint = _joint(face, draft[joints], fibrous=share > FIBROUS)
        return cls(face, texture, joint, grain, surface.fit_depth(draft[..., HEIGHT], normals))


def _joints(draft: Map) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
    """The floors of its joints, and the faces that are clear of them. Close grooves are grain."""
    height = draft[..., HEIGHT, None]
    relief = (height - blur(height, JOINT_SCALE))[..., 0]
    if skew(relief) < JOINTED:
        faces = distance_to(relief < -1.2 * relief.std()) > EDGE_WIDTH * draft.shape[1]
        if faces.mean() > MIN_FACE_SHARE:
            return relief < -2 * relief.std(), faces
    return np.zeros(relief.shape, bool), np.ones(relief.shape, bool)


def _filled(draft: Map, faces: NDArray[np.bool], chance: np.random.Generator) -> Map:
    """The faces' tone runs on over the joints, under texture from elsewhere on the faces."""
    known = faces[..., None].astype(np.float32)
    tone = local_mean(draft, known, TONE_WIDTH)
    tone[..., NORMAL_XY], tone[..., HEIGHT] = 0.5, draft[..., HEIGHT][faces].mean()
    fine = (draft - local_mean(draft, known, TONE_WIDTH / 2)) * known
    filled, missing = fine.copy(), 1 - known
    for shift in chance.integers(0, faces.shape, (SHIFTS, 2)):
        filled += np.roll(fine, shift, (0, 1)) * missing
        missing *= 1 - np.roll(known, shift, (0, 1))
    return tone + filled


def _direction(texture: Map) -> tuple[float, float]:
    """By the structure tensor: the way along which it changes least, and how clearly."""
    shade = np.ascontiguousarray(texture[..., COLOUR] @ LUMINANCE)
    x, y = (np.asarray(cv2.Scharr(shade, cv2.CV_32F, *axis)) for axis in ((1, 0), (0, 1)))
    along, slant, total = (y * y - x * x).sum(), -2 * (x * y).sum(), (x * x + y * y).sum()
    return float(np.arctan2(slant, along) / 2), float(np.hypot(along, slant) / (total + 1e-9))


def _joint(face: Map, floors: Map, *, fibrous: bool) -> Map:
    """The draft's own mortar, or else a dark gap between boards and grout between the rest."""
    joint = face.copy()
    joint[ROUGHNESS], joint[METALLIC] = max(face[ROUGHNESS], JOINT_ROUGHNESS), 0
    if len(floors) and np.linalg.norm(floors[:, COLOUR].mean(axis=0) - face[COLOUR]) > DISTINCT:
        joint[COLOUR] = floors[:, COLOUR].mean(axis=0)
    elif fibrous:
        joint[COLOUR] *= GAP_SHADE
    else:
        joint[COLOUR] = DARK_GROUT if face[COLOUR] @ LUMINANCE > PALE else LIGHT_GROUT
    return joint
