"""What the wiring has to know about the surface that wears a material."""

from dataclasses import dataclass

import bpy
import numpy as np

# Fewer faces than this cannot show a tile's relief, and displacing them only bends the object.
DENSE_FACES = 10_000


@dataclass(frozen=True)
class Surface:
    has_uvs: bool = True
    uv_length: float = 1.0
    """The world length of one UV unit."""
    displaceable: bool = False
    """Dense and smooth. Displaced flat faces count relief twice, and sharp edges split open."""


def measure(obj: bpy.types.Object | None, material: bpy.types.Material) -> Surface:
    if obj is None:
        return Surface()
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    try:
        mesh = evaluated.to_mesh()
        if mesh is None or not mesh.polygons:
            return Surface()
        slots = [n for n, slot in enumerate(obj.material_slots) if slot.material == material]
        uv_length = _uv_length(mesh, np.array(obj.matrix_world)[:3, :3], slots)
        displaceable = len(mesh.polygons) >= DENSE_FACES and mesh.normals_domain == "POINT"
        return Surface(uv_length is not None, uv_length or 1.0, displaceable)
    finally:
        evaluated.to_mesh_clear()


def _uv_length(mesh: bpy.types.Mesh, transform: np.ndarray, slots: list[int]) -> float | None:
    layer = next((layer for layer in mesh.uv_layers if layer.active_render), None)
    if layer is None:
        return None
    triangles = mesh.loop_triangles
    worn = np.isin(_read(triangles, "material_index", 1, np.int32)[:, 0], slots)
    chosen = np.flatnonzero(worn) if worn.any() else np.arange(len(worn))
    points = _read(mesh.vertices, "co", 3, np.float32) @ transform.T
    world = points[_read(triangles, "vertices", 3, np.int32)[chosen]]
    flat = _read(layer.uv, "vector", 2, np.float32)[_read(triangles, "loops", 3, np.int32)[chosen]]
    area = np.linalg.norm(
        np.cross(world[:, 1] - world[:, 0], world[:, 2] - world[:, 0]), axis=1
    ).sum()
    uv_area = np.abs(np.linalg.det(flat[:, 1:] - flat[:, :1])).sum()
    return float(np.sqrt(area / uv_area)) if uv_area > 1e-9 else None


def _read(items: bpy.types.bpy_prop_collection, name: str, width: int, dtype: type) -> np.ndarray:
    values: np.ndarray = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)
