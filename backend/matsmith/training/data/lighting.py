"""A quick stand-in for a path tracer: a surface under sun and sky, seen from straight on.

Lengths are in pixels. Directions are angles from the right towards the top of the picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from matsmith.maps.surface import Map

MARGIN = 16
"""How far shadows reach, and so how much wider on each side the relief is than the other maps."""
DISTANCES = (1, 2, 3, 5, 9, MARGIN)
SECTORS = np.arange(8, dtype=np.float32) * np.float32(np.pi / 4)
REFLECTANCE = 0.035


@dataclass(frozen=True)
class Light:
    direction: float
    elevation: float
    sun: float
    """Its share of the light on a flat surface. The sky gives the rest."""
    softness: float
    """The sun's radius, in radians."""
    lean: float
    """How much brighter the sky is on the sun's side: 0 over open ground, near 1 on a wall."""
    blue: float
    """How much bluer the sky is than the sun."""

    @property
    def vector(self) -> Map:
        """How a tilt to the right, and one upwards, brighten the surface."""
        length = self.sun * np.cos(self.elevation) + (1 - self.sun) * self.lean * 0.5
        return np.array([np.cos(self.direction), np.sin(self.direction)], np.float32) * length


def shade(colour: Map, normals: Map, roughness: Map, relief: Map, light: Light) -> Map:
    """Linear light, exposed so that a flat matte surface shows its own `colour`."""
    open_sky, sky = _sky(normals, relief, light)
    sun, gloss = _sun(normals, roughness, relief, light)
    tint = np.array([-1, 0, 1], np.float32) * light.blue * light.sun * (1 - light.sun)
    sunlight, skylight = light.sun - tint, 1 - light.sun + tint
    direct = sun[..., None] * sunlight + sky[..., None] * skylight
    # What hides the sky is lit too, and so on: a geometric series.
    hidden = (1 - open_sky)[..., None]
    bounced = cv2.blur(colour * direct, (7, 7)) * hidden / (1 - 0.7 * colour * hidden)
    shine = gloss[..., None] * sunlight + (REFLECTANCE * sky)[..., None] * skylight
    return colour * (direct + bounced) * (1 - REFLECTANCE) + shine


def _horizon(relief: Map, direction: float, distances: tuple[int, ...] = DISTANCES) -> Map:
    """The tangent of its elevation."""
    rows, columns = (side - 2 * MARGIN for side in relief.shape)
    here = relief[MARGIN:-MARGIN, MARGIN:-MARGIN]
    horizon = np.zeros_like(here)
    for distance in distances:
        x, y = round(distance * np.cos(direction)), round(-distance * np.sin(direction))
        there = relief[MARGIN + y :, MARGIN + x :][:rows, :columns]
        np.maximum(horizon, (there - here) / float(np.hypot(x, y)), out=horizon)
    return horizon


def _sky(normals: Map, relief: Map, light: Light) -> tuple[Map, Map]:
    """The share of an even sky that each point sees, and the light that this sky gives it."""
    x, y, z = np.moveaxis(normals, 2, 0).copy()
    seen = []
    for direction in SECTORS:
        facing = x * np.cos(direction) + y * np.sin(direction)
        tangent = np.maximum(_horizon(relief, float(direction)), -facing / z)
        # The integral of the cosine to the normal, from the horizon up to the zenith.
        level = 1 / (1 + tangent * tangent)
        seen.append(z * level + facing * (np.pi / 2 - np.arctan(tangent) - tangent * level))
    weights = 1 + light.lean * np.cos(SECTORS - light.direction)
    return np.mean(seen, axis=0), np.tensordot(weights / len(SECTORS), seen, 1)


def _sun(normals: Map, roughness: Map, relief: Map, light: Light) -> tuple[Map, Map]:
    """Its diffuse light and its GGX highlight, with cast shadows."""
    flat, up = float(np.cos(light.elevation)), float(np.sin(light.elevation))
    towards = np.array(
        [flat * np.cos(light.direction), flat * np.sin(light.direction), up], np.float32
    )
    horizon = np.arctan(_horizon(relief, light.direction, (*range(1, 7), 8, 10, 13, MARGIN)))
    lit = ((light.elevation - horizon) / (2 * light.softness) + 0.5).clip(0, 1)
    facing = (normals @ towards).clip(0)
    halfway = towards + np.array([0, 0, 1], np.float32)
    aligned = (normals @ (halfway / np.linalg.norm(halfway))).clip(0)
    width = roughness**4 + light.softness**2 / 4 + 0.002
    lobe = width / np.square(aligned * aligned * (width - 1) + 1)
    diffuse = lit * facing / up
    return diffuse, diffuse * lobe * REFLECTANCE / (4 * np.maximum(facing * normals[..., 2], 0.25))
