"""What the mapping has to know about the surfaces that wear a material."""

from dataclasses import dataclass

import bpy
import numpy as np

from .nodes.placing import UV_LENGTHS
from .target import SURFACE_TYPES
from .tree import find

MEASURED_AT = "matsmith_scale"
# Fewer faces than this cannot show a tile's relief, and displacing them only bends the object.
DENSE_FACES = 10_000
SAMPLED_FACES = 400
# A mesh is flat panels if nearly all of its area faces a few ways.
PANEL_DIRECTIONS, PANEL_SHARE = 8, 0.85
UNEVEN = 1.25
DEFAULT_CUBE_US = {0.125, 0.375, 0.625, 0.875}


@dataclass(frozen=True)
class Surface:
    lengths: tuple[float, float, float] | None = None
    """What the UV Mapping group reads. `None` where there are no UVs."""
    unsuited: bool = False
    """Its UVs are too unevenly stretched for one tile size, or would stand bricks on end."""
    displaceable: bool = False
    """Dense and smooth. Displaced flat faces count relief twice, and sharp edges split open."""


def wearers(material: bpy.types.Material) -> list[bpy.types.Object]:
    return [
        obj
        for obj in bpy.data.objects
        if obj.type in SURFACE_TYPES
        and any(slot.material == material for slot in obj.material_slots)
    ]


def remember(obj: bpy.types.Object) -> Surface:
    """Measure an object, and leave its UV lengths on it for the nodes."""
    surface = measure(obj)
    if obj.mode == "EDIT":  # Its mesh is not up to date, so it is left stale until later.
        obj.pop(MEASURED_AT, None)
    elif not obj.library:
        obj[UV_LENGTHS] = surface.lengths or (0.0, 0.0, 0.0)
        obj[MEASURED_AT] = tuple(obj.matrix_world.to_scale())
        obj.update_tag(refresh={"OBJECT"})
    return surface


def is_stale(obj: bpy.types.Object) -> bool:
    """It wears one of our materials, and is new to it or has another scale, applied or not."""
    if (
        obj.library
        or obj.type not in SURFACE_TYPES
        or not any(s.material and find(s.material, "placement") for s in obj.material_slots)
    ):
        return False
    scale = tuple(obj.matrix_world.to_scale())
    return not np.allclose(obj.get(MEASURED_AT, (0, 0, 0)), scale, rtol=1e-3, atol=0)


def lacks_uvs(obj: bpy.types.Object) -> bool:
    return obj.type == "MESH" and not obj.data.uv_layers and not any(obj.get(UV_LENGTHS, ()))


def measure(obj: bpy.types.Object) -> Surface:
    if obj.mode == "EDIT":
        return Surface((2, 2, 0) if obj.type != "MESH" or obj.data.uv_layers else None)
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    try:
        mesh = evaluated.data if obj.type == "MESH" else evaluated.to_mesh()
        if mesh is None or not mesh.polygons:
            return Surface()
        dense = len(mesh.polygons) >= DENSE_FACES and mesh.normals_domain == "POINT"
        layer = next((layer for layer in mesh.uv_layers if layer.active_render), None)
        if layer is None:
            return Surface(displaceable=dense)
        return Surface(*_uv_lengths(mesh, layer, np.array(obj.matrix_world)[:3, :3]), dense)
    finally:
        evaluated.to_mesh_clear()


def _uv_lengths(
    mesh: bpy.types.Mesh, layer: bpy.types.MeshUVLoopLayer, transform: np.ndarray
) -> tuple[tuple[float, float, float] | None, bool]:
    """From a sample of faces, so that a large mesh takes no longer."""
    count = len(mesh.polygons)
    chosen = np.random.default_rng(0).choice(count, min(count, SAMPLED_FACES), replace=False)
    faces = [mesh.polygons[int(number)] for number in chosen]
    corners = [[face.loop_start + face.loop_total * n // 3 for n in range(3)] for face in faces]
    points = np.array([[mesh.vertices[mesh.loops[n].vertex_index].co for n in c] for c in corners])
    uvs = np.array([[layer.uv[n].vector for n in c] for c in corners])
    edges, uv_edges = points[:, 1:] - points[:, :1], uvs[:, 1:] - uvs[:, :1]
    areas = np.array([face.area for face in faces])
    mapped = (np.abs(np.linalg.det(uv_edges)) > 1e-14) & (areas > 0)
    if not mapped.any():
        return None, False
    steps = np.linalg.solve(uv_edges[mapped], edges[mapped])  # faces x (U, V) x (X, Y, Z)
    areas = areas[mapped] / areas[mapped].sum()
    normals = np.array([face.normal for face in faces])[mapped].round(2) + 0.0
    directions = np.unique(normals, axis=0, return_inverse=True)[1].ravel()
    panels = np.sort(np.bincount(directions, areas))[-PANEL_DIRECTIONS:].sum() > PANEL_SHARE
    if panels and directions.max() and mesh.normals_domain == "POINT":
        # Smooth shading bends the normals, unless the faces are small against the panels.
        panels = count > SAMPLED_FACES
    if not panels:  # The nodes multiply by the mean scale alone.
        steps = steps @ transform.T / max(np.linalg.norm(transform, axis=0).mean(), 1e-9)
    lengths = np.linalg.norm(steps, axis=2)
    typical = np.array([_median(column, areas) for column in lengths.T])
    off = (np.abs(np.log((lengths + 1e-12) / (typical + 1e-12))) > np.log(UNEVEN)).any(axis=1)
    along_u, along_v = typical.tolist()
    uneven = bool(panels and areas[off].sum() > 1 - PANEL_SHARE)
    default_cube = count == 6 and set(uvs[..., 0].ravel()) <= DEFAULT_CUBE_US
    return (along_u, along_v, float(panels)), uneven or default_cube


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = values.argsort()
    return float(values[order][np.searchsorted(weights[order].cumsum(), 0.5)])
