"""Lays faces out on pages at a texel density, and cuts those that are larger than a page."""

import math
from dataclasses import dataclass

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from matsmith.contract.recipe import Size

from ..material import faces
from ..material.faces import read
from . import meshes, probes
from .baker import MARGIN

MAX_SIDE = 4096  # What every phone's browser takes.
MIN_SIDE = 2  # Of an island, so that a thin one is not lost between texels.
ANGLE_LIMIT = math.radians(45)
UNWRAPPED = "matsmith_unwrapped"


@dataclass(frozen=True)
class Page:
    slot: int
    size: Size
    faces: np.ndarray
    """Whether each of the mesh's is on it."""


def lay_out(
    mesh: bpy.types.Mesh, matrix: Matrix, slots: list[int], density: float
) -> tuple[list[Page], np.ndarray]:
    """Returns the pages of these slots, and each corner's place on its page, in texels."""
    places = _unwrap(mesh, matrix)
    islands = _islands(mesh, places)
    corners = read(mesh.loop_triangles, "loops", 3, np.int32)
    of_corner = islands[meshes.owners(mesh)]
    # One step a line: mypy takes minutes over numpy's calls when they are nested deep.
    edges = places[corners[:, 1:]] - places[corners[:, :1]]
    (ax, ay), (bx, by) = edges.transpose(1, 2, 0)
    doubled = ax * by - ay * bx
    areas, of_triangle = abs(doubled) / 2, of_corner[corners[:, 0]]
    flat, real = np.bincount(of_triangle, areas), np.bincount(islands, meshes.areas(mesh, matrix))
    ratios = real / flat.clip(1e-30)
    scales = density * np.sqrt(ratios)
    scales *= flat > 0
    low, _ = _bounds(places, of_corner)
    places -= low[of_corner]
    places *= scales[of_corner, None]
    places, islands = _cut(mesh, places, islands, np.isin(meshes.slots(mesh), slots))

    of_corner = islands[meshes.owners(mesh)]
    low, high = _bounds(places, of_corner)
    # Whole texels, so that an island's straight edges are as sharp as its inside.
    sizes = np.rint(high - low).clip(MIN_SIDE, MAX_SIDE - 2 * MARGIN).astype(int)
    stretches = sizes / (high - low).clip(1e-9)
    places = (places - low[of_corner]) * stretches[of_corner]
    upright = sizes[:, 1] > sizes[:, 0]
    turned = np.c_[sizes[of_corner, 1] - places[:, 1], places[:, 0]]
    places = np.where(upright[of_corner, None], turned, places)
    sizes[upright] = sizes[upright, ::-1]

    pages, origins = [], np.zeros_like(sizes)
    for slot in slots:
        waiting = np.unique(islands[meshes.slots(mesh) == slot])
        while len(waiting):
            size, spots = pack(sizes[waiting] + 2 * MARGIN)
            placed = spots[:, 0] >= 0
            origins[waiting[placed]] = spots[placed] + MARGIN
            pages.append(Page(slot, size, np.isin(islands, waiting[placed])))
            waiting = waiting[~placed]
    return pages, places + origins[of_corner]


def pack(boxes: np.ndarray) -> tuple[Size, np.ndarray]:
    """The smallest page that holds them, or else a full one, with -1 for those left over.

    Its sides are powers of two, which engines stream and compress best.
    """
    sides = [2**power for power in range(4, MAX_SIDE.bit_length())]
    pages = sorted(((w, h) for w in sides for h in sides if h <= w), key=lambda p: (p[0] * p[1], p))
    for page in pages:
        if (boxes <= page).all() and boxes.prod(axis=1).sum() <= page[0] * page[1]:
            spots = _shelve(boxes, page)
            if (spots >= 0).all():
                return page, spots
    return pages[-1], _shelve(boxes, pages[-1])


def _shelve(boxes: np.ndarray, page: Size) -> np.ndarray:
    """Tallest first, each on the first shelf with room."""
    spots, top = np.full_like(boxes, -1), 0
    shelves: list[list[int]] = []
    for number in np.argsort(-boxes[:, 1], kind="stable"):
        width, height = boxes[number].tolist()
        shelf = next((each for each in shelves if each[0] + width <= page[0]), None)
        if shelf is None and top + height <= page[1]:
            shelves.append(shelf := [0, top])
            top += height
        if shelf:
            spots[number] = shelf
            shelf[0] += width
    return spots


def store_tangents(mesh: bpy.types.Mesh, matrix: Matrix, uvs: np.ndarray) -> None:
    """As an engine will find them for these UVs, in the world."""
    placed = mesh.copy()
    # Mirrored, its corners would change their order. The frame is mirrored back instead.
    mirror = Matrix.Scale(-1 if matrix.is_negative else 1, 3)
    meshes.transform(placed, (mirror @ matrix.to_3x3()).to_4x4())
    meshes.store(placed, UNWRAPPED, "CORNER", uvs)
    placed.calc_tangents(uvmap=UNWRAPPED)
    for name, field in ((probes.TANGENT, "tangent"), (probes.BITANGENT, "bitangent")):
        meshes.store(mesh, name, "CORNER", read(placed.loops, field, 3) * mirror[0][0])
    bpy.data.meshes.remove(placed)


def _unwrap(mesh: bpy.types.Mesh, matrix: Matrix) -> np.ndarray:
    """By Smart UV Project, at its real proportions."""
    placed = mesh.copy()
    placed.transform(matrix.to_3x3().to_4x4())
    while placed.uv_layers:
        placed.uv_layers.remove(placed.uv_layers[0])
    obj = bpy.data.objects.new("Unwrapping", placed)
    bpy.context.scene.collection.objects.link(obj)
    bpy.context.view_layer.objects.active = obj
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.reveal()
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.smart_project(angle_limit=ANGLE_LIMIT, island_margin=0.001, correct_aspect=False)
    bpy.ops.object.mode_set(mode="OBJECT")
    uvs = read(placed.uv_layers[0].uv, "vector", 2).astype(float)
    bpy.data.meshes.remove(placed)
    return uvs


def _islands(mesh: bpy.types.Mesh, uvs: np.ndarray) -> np.ndarray:
    vertices, owners = read(mesh.loops, "vertex_index", kind=np.int32), meshes.owners(mesh)
    return faces.islands_of(
        np.c_[vertices, meshes.slots(mesh)[owners], (uvs * 1e5).round()], owners
    )


def _bounds(places: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = (np.full((groups.max() + 1, 2), each) for each in (np.inf, -np.inf))
    np.minimum.at(low, groups, places)
    np.maximum.at(high, groups, places)
    return low, high


def _cut(
    mesh: bpy.types.Mesh, places: np.ndarray, islands: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Along a grid of pages. An island is a flat projection, so each of its lines is a plane."""
    of_corner, step = islands[meshes.owners(mesh)], MAX_SIDE - 2 * MARGIN
    extents = _bounds(places, of_corner)[1]
    if not (large := [n for n in np.unique(islands[wanted]) if extents[n].max() > step + 1]):
        return places, islands
    points = read(mesh.vertices, "co", 3)[read(mesh.loops, "vertex_index", kind=np.int32)]
    meshes.store(mesh, UNWRAPPED, "CORNER", np.c_[places, of_corner])
    with meshes.edited(mesh) as editable:
        layer = editable.loops.layers.float_vector[UNWRAPPED]
        for island in large:
            own, on_page = points[of_corner == island].astype(float), places[of_corner == island]
            middle, centre = own.mean(axis=0), on_page.mean(axis=0)
            slopes = np.linalg.lstsq(own - middle, on_page - centre, rcond=1e-5)[0].T
            for slope, extent, start in zip(slopes, extents[island], centre, strict=True):
                for line in range(step, int(extent), step):
                    cut = [f for f in editable.faces if round(f.loops[0][layer].z) == island]
                    parts = dict.fromkeys(p for f in cut for p in (f, *f.edges, *f.verts))
                    through = middle + slope * (line - start) / (slope @ slope)
                    bmesh.ops.bisect_plane(
                        editable, geom=list(parts), dist=1e-6, plane_co=through, plane_no=slope
                    )
    after, owners = meshes.stored(mesh, UNWRAPPED).astype(float), meshes.owners(mesh)
    mesh.attributes.remove(mesh.attributes[UNWRAPPED])
    x, y, island = (np.bincount(owners, each) / np.bincount(owners) for each in after.T)
    cells = np.c_[island.round(), x // step, y // step]
    return after[:, :2], np.unique(cells, axis=0, return_inverse=True)[1].ravel()
