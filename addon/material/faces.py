"""Measures a mesh's faces: which are flat panels, and how large their UVs lie on them."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from .nodes.spaces import REST_NORMAL

PANEL_SHARE = 0.035  # Of the area, that must face one way. A 32-sided column's facets have less.
MINOR = 0.15  # A share of the area that may be otherwise, such as bevels and rims.
GENTLE_FOLDS = np.cos(np.radians([1, 25]) / 2)
TOLERANCE = np.log(1.04)
MAX_ISLAND_FACES = 100_000  # A larger mesh is taken for one island, as finding them is slow.


@dataclass(frozen=True)
class Faces:
    """Each array has a row for each face."""

    areas: np.ndarray
    slots: np.ndarray
    panels: np.ndarray
    steps: np.ndarray
    """(U, V) x (X, Y, Z): where one UV unit leads."""
    lengths: np.ndarray
    """Of a UV unit along U and V, typical of the face's island. 0 where it has no UVs."""
    suited: np.ndarray
    """Its island is evenly stretched, and does not stand bricks on end."""

    def table(self) -> np.ndarray:
        """The lengths, then whether it is a panel, has UVs, and has suitable ones."""
        return np.c_[self.lengths, self.panels, self.lengths[:, 0] > 0, self.suited]

    def typical(self, among: np.ndarray) -> np.ndarray:
        one = np.zeros(among.sum(), int)
        return np.array(
            [medians(each, self.areas[among], one)[0] for each in self.table()[among].T]
        )

    def unlike(self, among: np.ndarray) -> np.ndarray:
        """Which of these faces one row for them all would not serve."""
        return among & _differs(self.table(), self.typical(among))


def read(collection: Any, name: str, width: int = 1, kind: type = np.float32) -> np.ndarray:
    values: np.ndarray = np.empty(len(collection) * width, kind)
    collection.foreach_get(name, values)
    return values.reshape(-1, width) if width > 1 else values


def measure(mesh: bpy.types.Mesh) -> Faces:
    starts, totals, slots = (
        read(mesh.polygons, name, kind=np.int32)
        for name in ("loop_start", "loop_total", "material_index")
    )
    areas, normals = read(mesh.polygons, "area") + 1e-12, read(mesh.polygon_normals, "vector", 3)
    owners = np.repeat(np.arange(len(starts)), totals)
    panels = _panels(mesh, areas, normals, owners)
    layer = next((layer for layer in mesh.uv_layers if layer.active_render), None)
    steps, lengths = np.zeros((len(starts), 2, 3)), np.zeros((len(starts), 2))
    if layer is None:
        return Faces(areas, slots, panels, steps, lengths, np.zeros(len(starts), bool))

    vertices = read(mesh.attributes[".corner_vert"].data, "value", kind=np.int32)
    uvs, corners = read(layer.uv, "vector", 2), starts[:, None] + totals[:, None] * [0, 1, 2] // 3
    points = read(mesh.attributes["position"].data, "vector", 3)[vertices[corners]]
    edges, uv_edges = points[:, 1:] - points[:, :1], uvs[corners[:, 1:]] - uvs[corners[:, :1]]
    mapped = np.abs(np.linalg.det(uv_edges)) > 1e-14
    steps[mapped] = np.linalg.solve(uv_edges[mapped], edges[mapped])
    islands = np.zeros(len(starts), int)
    if len(starts) <= MAX_ISLAND_FACES:
        islands = islands_of(np.c_[vertices, slots[owners], (uvs * 1e5).round()], owners)
    own = np.linalg.norm(steps, axis=2)
    lengths = np.c_[tuple(medians(each, areas * mapped, islands) for each in own.T)]

    level = np.cross(normals, (0, 0, 1))
    sine = np.linalg.norm(level, axis=1)
    sideways = (sine > 0.1) & (np.abs((steps[:, 1] * level).sum(axis=1)) > 0.7 * own[:, 1] * sine)
    wrong = panels & (sideways | _differs(own, lengths))
    suited = np.bincount(islands, areas * wrong) <= MINOR * np.bincount(islands, areas)
    return Faces(areas, slots, panels, steps, lengths, suited[islands] & (lengths[:, 0] > 0))


def medians(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each value, its group's weighted median. Groups are numbered from 0 without gaps."""
    order, totals = np.lexsort((values, groups)), np.bincount(groups, weights)
    found = np.searchsorted(weights[order].astype(float).cumsum(), totals.cumsum() - totals / 2)
    return np.where(totals > 0, values[order][found.clip(max=len(order) - 1)], 0)[groups]


def _differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (np.abs(np.log((first + 1e-9) / (second + 1e-9))) > TOLERANCE).any(axis=1)


def _panels(
    mesh: bpy.types.Mesh, areas: np.ndarray, normals: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Flat, and no facet of something round: much faces the same way, or the folds are sharp."""
    stored = mesh.attributes.get(REST_NORMAL)
    shading = stored.data if stored and stored.domain == "CORNER" else mesh.corner_normals
    at_corners = normals[owners]
    is_bent = (read(shading, "vector", 3) * at_corners).sum(axis=1) < 0.9999
    flat = np.bincount(owners, is_bent) == 0
    ways = np.unique((normals * 50).round() @ (1, 128, 128**2), return_inverse=True)[1]
    shares = areas / areas.sum()
    panels = flat & (np.bincount(ways, shares)[ways] >= PANEL_SHARE)
    if shares[panels].sum() > 1 - MINOR:
        return np.ones_like(panels)
    edges = read(mesh.attributes[".corner_edge"].data, "value", kind=np.int32)
    sums = np.c_[tuple(np.bincount(edges, part) for part in at_corners.T)]
    folds = np.linalg.norm(sums, axis=1) / np.bincount(edges).clip(1)  # Cosines of half the angle.
    folded = folds[(folds > 0) & (folds < GENTLE_FOLDS[0])]
    return flat if len(folded) and (folded > GENTLE_FOLDS[1]).mean() < MINOR else panels


def islands_of(corners: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each face, the number of the set that it is joined to by corners with equal rows."""
    mixed = corners.astype(np.int64) @ (1, 2**24 + 43, 2**33 + 17, 2**51 + 21)
    _, first, joints = np.unique(mixed, return_index=True, return_inverse=True)
    roots, neighbours = np.arange(owners[-1] + 1), owners[first][joints]
    while ((ours := roots[owners]) != (theirs := roots[neighbours])).any():
        np.minimum.at(roots, np.maximum(ours, theirs), np.minimum(ours, theirs))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return np.unique(roots, return_inverse=True)[1]
