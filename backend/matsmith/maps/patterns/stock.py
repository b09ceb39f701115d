"""What a pattern is cut from: a draft of the material, with its own joints taken out."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from matsmith.contract.surfaces import Surface
from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import LUMINANCE
from matsmith.maps.masks import distance_to
from matsmith.maps.sketching import blur, local_mean, skew
from matsmith.maps.surface import Map

# Widths are in tile widths.
JOINT_SCALE, EDGE_WIDTH, TONE_WIDTH, MOTTLE_WIDTH = 0.015, 0.012, 0.03, 0.006
# The skew of the relief, below which its low places are joints. Wood's grain has grooves too.
JOINTED, JOINTED_WOOD = -0.5, -1.3
MIN_FACE_SHARE = 0.25
SHRINK = 1.3  # A unit is smaller than what the model draws on a whole tile. Fibres would vanish.
STRAIGHT, FIBRE_LENGTH = 0.45, 0.04  # Wood whose grain is less coherent is combed.
SHIFTS, OUTLIER = 12, 2.5
# The contrast of brightness that a face is brought up to, by no more than this gain.
LEAST_TEXTURE, MOST_GAIN, PALE_CALM = 0.06, 3.0, 0.8
# Joints of the draft's that are nearer its faces' brightness are not used. Shadow helps dark ones.
DARKER, LIGHTER = 0.12, 0.25
MORTAR_HUE = 0.5  # The share of a joint's hue that is its own, and has not bled from the faces.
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
    shrink: float
    """How much smaller its texture is on a unit."""

    @classmethod
    def of(cls, draft: Map, kind: Surface, chance: np.random.Generator) -> Stock:
        floors, faces = _joints(draft, JOINTED_WOOD if kind.directional else JOINTED)
        face = draft[faces].mean(axis=0)
        texture = (draft if faces.all() else _filled(draft, faces, chance)) - face
        grain, coherence = _direction(texture)
        if kind.directional and coherence < STRAIGHT:
            texture = _combed(texture, grain)
        texture[..., COLOUR] = _livened(texture[..., COLOUR], face, kind)
        normals = surface.normals_from_xy(draft[..., NORMAL_XY] * 2 - 1)
        if kind.clean:
            texture[..., NORMAL_XY] = blur(texture[..., NORMAL_XY], MOTTLE_WIDTH)
        depth = surface.fit_depth(draft[..., HEIGHT], normals)
        shrink = 1.0 if kind.directional else SHRINK
        return cls(face, texture, _joint(face, draft[floors], kind), grain, depth, shrink)


def liveliness(face: Map) -> float:
    """How much of the usual variation suits this colour. A little shows a lot on white."""
    return 1 - PALE_CALM * float(face[COLOUR] @ LUMINANCE) ** 2


def _joints(draft: Map, jointed: float) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
    """The floors of its joints, and the faces that are clear of them."""
    height = draft[..., HEIGHT, None]
    relief = (height - blur(height, JOINT_SCALE))[..., 0]
    if skew(relief) < jointed:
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
    # What is left of a joint stands out from the rest.
    limit = OUTLIER * np.median(np.abs(fine[faces]), axis=0) + 1e-4
    fine = np.tanh(fine / limit) * limit
    filled, missing = fine.copy(), 1 - known
    for shift in chance.integers(0, faces.shape, (SHIFTS, 2)).tolist():
        filled += np.roll(fine, shift, (0, 1)) * missing
        missing *= 1 - np.roll(known, shift, (0, 1))
    return tone + filled


def _livened(colour: Map, face: Map, kind: Surface) -> Map:
    """A plain draft's fibres or mottle, made strong enough to read. The rest is decoder's noise."""
    figure = colour if kind.directional else blur(colour, MOTTLE_WIDTH)
    wanted = LEAST_TEXTURE * liveliness(face) * (face[COLOUR] @ LUMINANCE + 0.05)
    gain = np.clip(wanted / ((colour @ LUMINANCE).std() + 1e-6), 1, MOST_GAIN)
    return figure * gain if kind.clean else colour + figure * (gain - 1)


def _direction(texture: Map) -> tuple[float, float]:
    """The way along which it changes least, and its coherence, by the structure tensor."""
    shade = np.ascontiguousarray(texture[..., COLOUR] @ LUMINANCE)
    x, y = (np.asarray(cv2.Scharr(shade, cv2.CV_32F, *axis)) for axis in ((1, 0), (0, 1)))
    doubled = complex((y * y - x * x).sum(), -2 * (x * y).sum())
    return float(np.angle(doubled) / 2), abs(doubled) / float((x * x + y * y).sum() + 1e-9)


def _combed(texture: Map, grain: float) -> Map:
    """Drawn out into fibres. A draft of parquet has its grain running every way."""
    rows, columns = texture.shape[:2]
    down, across = np.fft.fftfreq(rows)[:, None] * columns, np.fft.rfftfreq(columns) * columns
    along = across * np.cos(grain) + down * np.sin(grain)
    # Fibres are finer than the mottle that they are made of.
    gain = np.exp(-2 * (np.pi * FIBRE_LENGTH * along) ** 2) * np.hypot(down, across) ** 0.5
    spectrum = np.fft.rfft2(texture, axes=(0, 1)) * gain[..., None]
    combed = np.fft.irfft2(spectrum, (rows, columns), axes=(0, 1)).astype(np.float32)
    return combed * texture.std(axis=(0, 1)) / (combed.std(axis=(0, 1)) + 1e-6)


def _joint(face: Map, floors: Map, kind: Surface) -> Map:
    """A dark gap in wood and metal. Elsewhere the draft's own mortar, or grout if it has none."""
    joint, shade = face.copy(), face[COLOUR] @ LUMINANCE
    joint[ROUGHNESS], joint[METALLIC] = max(face[ROUGHNESS], JOINT_ROUGHNESS), 0
    own = floors[:, COLOUR].mean(axis=0) if len(floors) else face[COLOUR]
    if kind.directional or face[METALLIC] > 0.5:
        joint[COLOUR] *= GAP_SHADE
    elif not (kind.clean or -DARKER < own @ LUMINANCE - shade < LIGHTER):
        joint[COLOUR] = own * MORTAR_HUE + own @ LUMINANCE * (1 - MORTAR_HUE)
    else:
        joint[COLOUR] = DARK_GROUT if shade > PALE else LIGHT_GROUT
    return joint
