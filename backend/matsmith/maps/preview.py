"""Lit pictures of a material, seen along -Z under a key light and a sky."""

import cv2
import numpy as np

from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

KEY_LIGHT = np.array([-0.55, 0.55, 0.63], np.float32)
KEY_STRENGTH = 1.0
SKY_STRENGTH = 0.38
GAMMA = 2.2
BALL_SIDE = 384


def flat(channels: Map) -> Map:
    """H x W x 8 channels lit on a plane, as sRGB."""
    return _shade(channels, surface.normals_from_xy(channels[..., NORMAL_XY] * 2 - 1))


def ball(material: TextureSet, side: int = BALL_SIDE) -> Map:
    """The material on a sphere, as sRGB with alpha."""
    axis = (np.arange(side, dtype=np.float32) + 0.5) / side * 2.04 - 1.02
    x, y = np.meshgrid(axis, -axis)
    alpha = np.clip((1 - np.hypot(x, y)) * side / 2, 0, 1)
    outward = surface.normals_from_xy(np.dstack([x, y]))
    longitude, latitude = np.arctan2(outward[..., 0], outward[..., 2]), np.arcsin(outward[..., 1])
    east = np.dstack([np.cos(longitude), np.zeros_like(x), -np.sin(longitude)])
    north = np.cross(outward, east)

    # The visible half holds one and a half tiles, shrunk first so that they do not alias.
    rows, columns = material.height.shape
    width = min(columns, side)
    size = width, max(round(rows * width / columns), 1)
    per_radian = np.float32(1.5 * width / np.pi)
    u, v = longitude * per_radian + width / 2, size[1] / 2 - latitude * per_radian

    def wrapped(values: Map) -> Map:
        tile = resize(values, *size)
        return np.asarray(cv2.remap(tile, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))

    channels = np.dstack([wrapped(plane) for plane in material.planes()]).astype(np.float32)
    local = surface.normals_from_xy(channels[..., NORMAL_XY] * 2 - 1)
    normals = east * local[..., :1] + north * local[..., 1:2] + outward * local[..., 2:]
    extras = {role: wrapped(values) for role, values in material.extras.items()}
    lit = _shade(channels, normals, extras.get("emission", 0.0))
    return np.dstack([lit, alpha * extras.get("opacity", 1)])


def _shade(channels: Map, normals: Map, emission: Map | float = 0.0) -> Map:
    """Lambert and a GGX highlight."""
    albedo = channels[..., COLOUR] ** GAMMA
    roughness = np.maximum(channels[..., ROUGHNESS, None], 0.15)
    metallic = channels[..., METALLIC, None]
    half = KEY_LIGHT + np.array([0, 0, 1], np.float32)
    half /= np.linalg.norm(half)
    to_light = np.maximum(normals @ KEY_LIGHT, 0)[..., None]
    to_half = np.maximum(normals @ half, 0)[..., None]
    up, to_eye = normals[..., 1:2], np.maximum(normals[..., 2:], 0.05)

    spread = roughness**4
    facets = spread / (to_half**2 * (spread - 1) + 1) ** 2
    masking = 0.5 / (
        2 * to_light * to_eye * (1 - roughness**2) + (to_light + to_eye) * roughness**2
    )
    horizon = np.tanh((2 * to_eye * up + 0.2) / (roughness * 2))  # Height of the mirrored ray.
    gloss = KEY_STRENGTH * facets * masking * to_light + SKY_STRENGTH * (1.2 + 0.8 * horizon)
    diffuse = KEY_STRENGTH * to_light + SKY_STRENGTH * (0.9 + 0.4 * up)
    reflectance = 0.04 + (albedo - 0.04) * metallic
    light = albedo * (1 - metallic) * diffuse + reflectance * gloss + emission**GAMMA
    rolled_off = light / (1 + light**4) ** 0.25
    return np.power(rolled_off, 1 / GAMMA, dtype=np.float32)
