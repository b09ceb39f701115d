"""Gives each mesh plain materials, and the UVs with which they look as its own did."""

import math
import time
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.recipe import Size

from ..material import wiring
from ..material.faces import read
from . import atlas, meshes, probes
from .baker import Baker, prefilter
from .freezing import Piece
from .looks import Look, Route
from .plain import Wardrobe
from .remarks import Remarks
from .transforms import Residuals

# An automatic density stays within these: texels in all, and texels a metre.
BUDGET, FINEST = 4 * 4096**2, 1024
MIN_TEXELS = 1024**2  # A small object may be finer, up to this.
MAX_TEXELS = 32 * 4096**2
OVERSAMPLING = 2  # Of a material's own pixels, beyond which a bake gains nothing.
ALIASING = 1.5  # Where it has this many of them across a texel, each is read four times.
TILE_COST = 0.2  # Of a tile's texel, as against an atlas's.


@dataclass
class Lot:
    """Pieces that will look the same, and so share one mesh."""

    routes: dict[int, tuple[Look, Route]]
    """Of the slots that have faces and a material."""
    areas: np.ndarray
    """Of each slot, in square metres."""
    pieces: list[Piece] = field(default_factory=list)

    def taking(self, route: Route) -> dict[int, Look]:
        return {slot: look for slot, (look, own) in self.routes.items() if own is route}


def dress(
    pieces: list[Piece],
    residuals: Residuals,
    density: int,
    wardrobe: Wardrobe,
    remarks: Remarks,
    report: Listener,
) -> None:
    """The meshes take in their objects' residuals too."""
    probes.give_instances_their_random()
    lots = _sort(pieces, residuals)
    looks = dict.fromkeys(pair for lot in lots for pair in lot.routes.values())
    for look, route in looks:
        _check(look, route, remarks)
    dresser = _Dresser(lots, density, wardrobe, remarks, report)
    for lot in lots:
        dresser.dress(lot, residuals.get(lot.pieces[0].obj, Matrix()))
    dresser.close()


def choose_density(area: float, finest: float) -> int:
    """Texels a metre, for so many square metres of materials that have `finest` pixels."""
    most = min(max(FINEST, math.sqrt(MIN_TEXELS / area)), math.sqrt(BUDGET / area))
    return max(int(min(most, finest * OVERSAMPLING)), 1)


def _sort(pieces: list[Piece], residuals: Residuals) -> list[Lot]:
    worn = {material for piece in pieces for material in piece.materials if material}
    looks = {material: Look(material) for material in worn}
    placed = {each for each, look in looks.items() if look.shader and look.differs_by_object()}
    lots: dict[object, Lot] = {}
    routes: dict[object, dict[int, tuple[Look, Route]]] = {}
    metres = bpy.context.scene.unit_settings.scale_length
    for piece in pieces:
        obj, key = piece.obj, (piece.obj.data, piece.materials)
        if key not in routes:
            meshes.set_materials(obj.data, [*piece.materials] or [None])
            used = np.unique(meshes.slots(obj.data)).tolist()
            found = {n: looks.get(obj.data.materials[n]) for n in used}
            routes[key] = {n: (look, look.route(obj)) for n, look in found.items() if look}
        changed = {look.material for look, r in routes[key].values() if r is not Route.AS_IT_IS}
        linear = np.array(obj.matrix_world.to_3x3())
        shape = [np.array(residuals.get(obj, Matrix())), linear.T @ linear * bool(changed)]
        own = obj if changed & placed else tuple((each.round(4) + 0.0).tobytes() for each in shape)
        if (alike := (key, None if piece.is_crowd else own)) not in lots:
            areas = np.bincount(meshes.slots(obj.data), meshes.areas(obj.data, obj.matrix_world))
            lots[alike] = Lot(routes[key], areas * metres**2)
        lots[alike].pieces.append(piece)
    return list(lots.values())


def _check(look: Look, route: Route, remarks: Remarks) -> None:
    name = look.material.name
    for image in (node.image for node in look.images()):
        if image.source == "FILE" and not image.size[0]:
            raise InputError(f"{name}: the image {image.name} has no pixels. Is its file missing?")
    if not look.is_whole:
        remarks.add("Only a Principled BSDF can be exported, so these will differ", name)
    if route is not Route.AS_IT_IS:
        for socket in look.lost_inputs():
            remarks.add(f"Exported with an even {socket}", name)
        if wiring.is_displaced(look.material):
            remarks.add("Exported without displacement", name)


def _tile_size(look: Look) -> Size:
    assert look.tile
    sizes = np.array([(4, 4), *(node.image.size for node in look.tile.images if node.image)])
    width, height = sizes.max(axis=0).clip(max=limits.MAX_SIDE).tolist()
    return width, height


class _Dresser:
    def __init__(
        self, lots: list[Lot], density: int, wardrobe: Wardrobe, remarks: Remarks, report: Listener
    ) -> None:
        self.wardrobe, self.remarks, self.report = wardrobe, remarks, report
        self.metres = bpy.context.scene.unit_settings.scale_length
        baked = [
            (look, lot.areas[n]) for lot in lots for n, look in lot.taking(Route.ATLAS).items()
        ]
        area = max(sum(area for _, area in baked), 1e-12)
        finest = max((self._fineness(look) for look, _ in baked), default=1)
        self.density = density or choose_density(area, finest)
        if area * self.density**2 > MAX_TEXELS:
            raise InputError(
                f"{area:,.0f} square metres have to be baked, which is too much at {self.density} "
                f"texels a metre. Choose {int(math.sqrt(MAX_TEXELS / area))} or less."
            )
        tiled = {look for lot in lots for look in lot.taking(Route.TILE).values()}
        self.total = sum(area * self.density**2 * self._samples(look) for look, area in baked)
        self.total += sum(math.prod(_tile_size(look)) for look in tiled) * TILE_COST
        self.done, self.cost, self.stage, self.began = 0.0, 1.0, "", time.monotonic()
        self.baker = Baker(self._advance)
        self.names: dict[bpy.types.ID, str] = {}
        self.tiles: dict[Look, bpy.types.Material] = {}
        self.vectors: dict[Look, bpy.types.Material] = {}
        self.surfaces: dict[Look, probes.Probe] = {}
        self.kept: set[Look] = set()

    def dress(self, lot: Lot, residual: Matrix) -> None:
        first = lot.pieces[0]
        obj, name = first.obj, first.obj.data.name
        self._begin(f"Mapping {obj.name}", 0)
        obj.data = mesh = obj.data.copy()
        meshes.remove_ngons(mesh)
        materials = {slot: self._tile(look) for slot, look in lot.taking(Route.TILE).items()}
        materials |= {slot: look.material for slot, look in lot.taking(Route.AS_IT_IS).items()}
        self.kept.update(lot.taking(Route.AS_IT_IS).values())
        worn = [materials.get(slot) for slot in range(len(mesh.materials))]
        if lot.taking(Route.TILE) or lot.taking(Route.ATLAS):
            indices = self._map(lot, worn)
        else:
            indices = meshes.slots(mesh)
        used, indices = np.unique(indices, return_inverse=True)
        mesh.materials.clear()
        if any(worn):
            meshes.set_materials(mesh, [worn[number] for number in used])
            mesh.polygons.foreach_set("material_index", indices.astype(np.int32))
        meshes.transform(mesh, residual)
        for key in meshes.restore_keys(obj, first.keys) if first.keys else ():
            self.remarks.add("Shape keys that a modifier does not keep", f"{key} of {obj.name}")
        meshes.tidy(mesh)
        self.names[mesh] = name
        for piece in lot.pieces:
            piece.obj.data = mesh
            for modifier in piece.obj.modifiers:
                modifier.show_viewport = modifier.show_render = True

    def close(self) -> None:
        """What is exported takes the names of what it stands for."""
        self.baker.close()
        for look in self.kept:
            self.wardrobe.keep(look)
        unused = [mesh for mesh in bpy.data.meshes if mesh not in self.names and not mesh.users]
        bpy.data.batch_remove(unused)
        for look in {*self.tiles, *self.surfaces} - self.kept:
            look.material.name = ""
        for block, name in self.names.items():
            block.name = name

    def _map(self, lot: Lot, worn: list[bpy.types.Material | None]) -> np.ndarray:
        """Returns each face's place in `worn`, which gains a material for each page."""
        obj, baked = lot.pieces[0].obj, lot.taking(Route.ATLAS)
        mesh, pages, texels = obj.data, list[atlas.Page](), np.empty(0)
        if baked:
            density = self.density * self.metres
            pages, texels = atlas.lay_out(mesh, obj.matrix_world, [*baked], density)
        if not mesh.uv_layers:
            mesh.uv_layers.new(do_init=False)
        layer = next(each for each in mesh.uv_layers if each.active_render).name
        uvs, indices = meshes.stored(mesh, layer, 2).astype(float), meshes.slots(mesh)
        owners, tiled = meshes.owners(mesh), lot.taking(Route.TILE)
        if moved := {n: look for n, look in tiled.items() if look.tile and look.tile.vector}:
            for look in set(moved.values()) - set(self.vectors):
                self.vectors[look] = probes.vector(look)
            vectors = [self.vectors[moved[n]] if n in moved else None for n in range(len(worn))]
            found = self.baker.corners(obj, vectors)
            for among in (indices[owners] == slot for slot in moved):
                uvs[among] = found[among] - np.floor(found[among].mean(axis=0))
        for page in pages:
            uvs[page.faces[owners]] = texels[page.faces[owners]] / page.size
        if pages:
            atlas.store_tangents(mesh, obj.matrix_world, uvs)
        for page in pages:
            indices[page.faces] = len(worn)
            own = np.where(page.faces[owners, None], texels, np.nan)
            worn.append(self._page(obj, baked[page.slot], own, page.size))
        _put_first(mesh, layer, uvs)
        return indices

    def _tile(self, look: Look) -> bpy.types.Material:
        if look not in self.tiles:
            name = look.material.name
            self._begin(f"Flattening {name}", TILE_COST)
            maps = self.baker.tile(probes.tile(look), _tile_size(look))
            self.tiles[look] = material = self.wardrobe.make(name, look, maps)
            self.names[material] = name
            if {node.interpolation for node in look.images()} == {"Closest"}:
                for node in Look(material).images():
                    node.interpolation = "Closest"
        return self.tiles[look]

    def _page(
        self, obj: bpy.types.Object, look: Look, texels: np.ndarray, size: Size
    ) -> bpy.types.Material:
        if look not in self.surfaces:
            self.surfaces[look] = probes.surface(look)
        self._begin(f"Baking {obj.name}", 1)
        self.remarks.add(f"Baked at {self.density} texels a metre", look.material.name)
        maps = self.baker.page(obj, self.surfaces[look], texels, size, self._samples(look))
        prefilter(maps, self._samples(look))
        return self.wardrobe.make(f"{look.material.name} {obj.name}", look, maps)

    def _fineness(self, look: Look) -> float:
        return (look.density() or math.inf) / self.metres

    def _samples(self, look: Look) -> int:
        return 4 if self._fineness(look) > ALIASING * self.density else 1

    def _begin(self, stage: str, cost: float) -> None:
        self.stage, self.cost = stage, cost
        self._advance(0)

    def _advance(self, texels: float) -> None:
        self.done = min(self.done + texels * self.cost, self.total)
        taken = time.monotonic() - self.began
        left = taken * (self.total / self.done - 1) if self.done > self.total / 50 else None
        self.report(Progress(self.stage, int(self.done), int(self.total), left))


def _put_first(mesh: bpy.types.Mesh, name: str, uvs: np.ndarray) -> None:
    """These UVs replace that map, as engines read the first. Others, like a lightmap's, stay."""
    others = {each.name: read(each.uv, "vector", 2) for each in mesh.uv_layers if each.name != name}
    while mesh.uv_layers:
        mesh.uv_layers.remove(mesh.uv_layers[0])
    for each, values in ({name: uvs} | others).items():
        mesh.uv_layers.new(name=each).uv.foreach_set("vector", values.astype(np.float32).ravel())
