"""A drawn wall whose joints are known, as a library would ship it."""

import numpy as np
from PIL import Image

SIDE = 128


def wall(extras=False):
    """Its maps from the top row down, and its joints. The wall waves by more than they are deep."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:SIDE, :SIDE]
    along = (x + y // 16 % 2 * 16) % SIDE
    joints = (y % 16 < 3) | (along % 32 < 3)
    shade = random.uniform(0.85, 1.15, (8, 4))[y // 16, along // 32, None]
    colour = np.where(joints[..., None], (0.6, 0.6, 0.58), shade * (0.6, 0.25, 0.18))
    height = 0.55 + 0.3 * np.sin(x / SIDE * 2 * np.pi) - 0.2 * joints
    right, down = (np.roll(height, -1, axis) - np.roll(height, 1, axis) for axis in (1, 0))
    normal = np.dstack([-2 * right, 2 * down, np.ones_like(height)])
    maps = {
        "basecolor": colour + random.normal(0, 0.015, (SIDE, SIDE, 1)),
        "normal": normal / np.linalg.norm(normal, axis=2, keepdims=True) / 2 + 0.5,
        "height": height,
        "roughness": 0.6 + 0.1 * joints + 0.1 * shade[..., 0] + 0.1 * np.sin(y / SIDE * 2 * np.pi),
        "metallic": (y // 16 == 2) * 1.0,
    }
    if extras:
        maps["opacity"] = 1.0 - ((y // 16 % 4 == 1) & ~joints)
        maps["occlusion"] = 1 - 0.5 * joints
        maps["emission"] = joints[..., None] * np.array([1, 0.4, 0])
    return maps, joints


def save(maps, folder, name="Wall"):
    folder.mkdir(exist_ok=True)
    for role, values in maps.items():
        pixels = (values.clip(0, 1) * 255).round().astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}_{role}.png")
    return folder
