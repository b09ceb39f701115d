"""Reads a set of maps from the way that the artist has wired a material's images."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from matsmith.contract.adjustments import DEFAULT_TILE_SIZE
from matsmith.contract.errors import InputError
from matsmith.contract.record import SRGB_MAPS

from . import displacing, formulas, mapping, pixels, sets, surface, wiring
from .flattening import Flattener, Pixels, Placement, Port, is_image
from .nodes import spaces
from .nodes.shading import GLTF_OUTPUT, MIN_Z
from .tree import Layer, Tree, is_ours

FLAT = np.array([[[0, 0, 1]]], np.float32)
PASSING = ("MIX_SHADER", "ADD_SHADER", "BSDF_TRANSPARENT")  # They add no surface of their own.


@dataclass
class Adoption:
    """Plain values, which outlive undo."""

    placement: Placement
    tile_size: float
    files: dict[str, bytes] = field(default_factory=dict)
    """By map."""
    report: list[str] = field(default_factory=list)
    settings: dict[str, float] = field(default_factory=dict)
    """The layer's."""
    shader: dict[str, Any] = field(default_factory=dict)
    """The values of the Principled BSDF's inputs that no map takes."""
    links: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For those that are linked, the node's name and its output's number."""
    interpolation: str = "Linear"
    method: str = "BUMP"
    midlevel: float | None = None


def refusal(material: bpy.types.Material | None) -> str | None:
    if (shader := material and _shader(material)) and is_ours(shader.node):
        return "The material shows a variant already"
    if not shader:
        return "The slot needs a material with a Principled BSDF"
    return None if _tile(material, shader) else "No image texture leads to the material's shader"


def read(obj: bpy.types.Object) -> Adoption:
    """The material is not changed."""
    if reason := refusal(obj.active_material):
        raise InputError(f"{reason}.")
    return _Reader(obj).read()


def apply(layer: Layer, adoption: Adoption) -> None:
    """Once its variant is on, so that the material looks as it did."""
    material, tree = layer.id_data, Tree(layer)
    inputs = tree.node("shader").inputs
    for name, value in adoption.shader.items():
        inputs[name].default_value = value
    for name, (node, number) in adoption.links.items():
        if node in tree.nodes:
            tree.links.new(tree.nodes[node].outputs[number], inputs[name])
    for role in wiring.roles(layer):
        tree.node(role).interpolation = adoption.interpolation
    by_uvs = adoption.placement.coordinates == "UV"
    mapping.choose(material, "plain" if by_uvs else "box")
    if by_uvs:
        # Plain UV keeps a tile's shape, where an image node stretches it over the unit square.
        record = sets.record_of(sets.active(layer).draft)
        aspect = record.height / record.width
        stretch = Matrix.LocRotScale((0, (1 - aspect) / 2, 0), None, (1, aspect, 1))
        move, turn, scale = (stretch @ Matrix(adoption.placement.matrix)).decompose()
        for name, value in (("Location", move), ("Rotation", turn.to_euler()), ("Scale", scale)):
            tree.node("mapping").inputs[name].default_value = value
    layer.tile_size = adoption.tile_size
    for name, value in adoption.settings.items():
        setattr(layer, name, value)
    if adoption.midlevel is not None:
        tree.node("displacement").inputs["Midlevel"].default_value = adoption.midlevel
    material.displacement_method = adoption.method
    displacing.follow_method(material)


def _output(material: bpy.types.Material, name: str) -> Port | None:
    node = material.node_tree and material.node_tree.get_output_node("CYCLES")
    return Port(node.inputs[name]) if node else None


def _shader(material: bpy.types.Material) -> Port | None:
    found = port.upstream() if (port := _output(material, "Surface")) else ()
    return next((each for each in found if each.node.type == "BSDF_PRINCIPLED"), None)


def _tile(material: bpy.types.Material, shader: Port) -> Port | None:
    """The image that the others have to lie like: the base colour's, if it has any."""
    inputs = filter(None, (*shader.inputs(), _output(material, "Displacement")))
    found = next(filter(None, (port.textures() for port in inputs)), None)
    return found[0] if found else None


def _check_uvs(obj: bpy.types.Object, tile: Port) -> None:
    """Our nodes follow the UV map that renders."""
    others = {uvs.name for uvs in getattr(obj.data, "uv_layers", ()) if not uvs.active_render}
    for port in tile.beside("Vector").upstream():
        if port.node.type == "UVMAP" and port.node.uv_map in others:
            raise InputError(
                f"The images lie on the UV map {port.node.uv_map}. "
                "Make that the one that renders, by its camera icon."
            )


def _tile_size(obj: bpy.types.Object, placement: Placement) -> float:
    """In the scene. It is what a bump's distance is measured against."""
    surface.remember([obj])
    scale = np.abs(obj.matrix_world.to_scale()).mean()
    lengths = {
        "UV": obj.get(spaces.UV_LENGTHS, (0,))[0] * scale,
        "Generated": max(obj.dimensions),
        "Object": scale,
    }
    repeats = Matrix(placement.matrix).to_3x3().row[0].length
    length = lengths.get(placement.coordinates, 0)
    return float(length / repeats) if length and repeats else DEFAULT_TILE_SIZE


class _Reader:
    def __init__(self, obj: bpy.types.Object) -> None:
        self.material, self.nodes = obj.active_material, Flattener()
        shader = _shader(self.material)
        tile = shader and _tile(self.material, shader)
        assert shader and tile
        self.shader = shader
        self.nodes.placement = placement = self.nodes.placement_of(tile)
        _check_uvs(obj, tile)
        self.found = Adoption(placement, _tile_size(obj, placement))
        self.found.interpolation = tile.node.interpolation
        if placement.coordinates != "UV":
            self.found.report.append(f"Mapping: Box, in place of {placement.coordinates}")
        elif tile.node.extension != "REPEAT":
            self.found.report.append("Mapping: the maps repeat now")
        self.object_scale = float(np.abs(obj.matrix_world.to_scale()).mean())
        self.sources: dict[str, str] = {}
        self.has_images = False

    def read(self) -> Adoption:
        self._colour()
        for role in ("roughness", "metallic"):
            port = self.shader.beside(wiring.LABELS[role])
            self._keep(role, self._value(port), port)
        self._relief()
        self._opacity()
        self._emission()
        if not self.has_images:
            names = ", ".join(self.nodes.left_out)
            raise InputError(f"None of the material's images is a tile's map: {names}.")
        self._other_inputs()
        for port in (_output(self.material, "Surface") or self.shader).upstream():
            is_other = port.node != self.shader.node and port.node.type not in PASSING
            if is_other and port.socket.type == "SHADER":
                self.nodes.leave_out(port.node)
        self.found.report += (f"{role.capitalize()}: {name}" for role, name in self.sources.items())
        if self.found.links:
            self.found.report.append(f"Still from your nodes: {', '.join(self.found.links)}")
        if self.nodes.left_out:
            self.found.report.append(f"Left out: {', '.join(self.nodes.left_out)}")
        return self.found

    def _value(self, port: Port) -> Pixels:
        """The input's own value stands in for what cannot be flattened."""
        if (values := self.nodes.value(port)) is None:
            return np.array(port.socket.default_value, np.float32).reshape(1, 1, -1)[..., :3]
        return values

    def _keep(self, role: str, values: Pixels, *ports: Port) -> None:
        stored = (
            pixels.to_srgb(formulas.rgb(values)) if role in SRGB_MAPS else np.nan_to_num(values)
        )
        self.found.files[role] = pixels.encode_png(stored.clip(0, 1), 16 if role == "height" else 8)
        self.has_images |= is_image(values)
        names = dict.fromkeys(each.node.image.name for port in ports for each in port.textures())
        used = ", ".join(name for name in names if name not in self.nodes.left_out)
        label = "base colour" if role == "basecolor" else role
        self.sources[label] = used if is_image(values) else "the shader's own value"

    def _colour(self) -> None:
        """Occlusion that multiplies it is taken out, and multiplies it again as a setting."""
        port, occlusion = self.shader.beside("Base Color"), None
        mix = port.origin()
        if mix.socket.is_output and getattr(mix.node, "blend_type", "") == "MULTIPLY":
            share, colour, other = mix.inputs()
            if self._is_occlusion(other) and colour.textures() and not share.textures():
                port, occlusion = colour, other
                self.found.settings["occlusion_strength"] = self.nodes.number(share)
        for node in self.material.node_tree.nodes:
            if (
                node.type == "GROUP"
                and node.node_tree
                and node.node_tree.name.startswith(GLTF_OUTPUT)
            ):
                occlusion = occlusion or Port(node.inputs[0])
        self._keep("basecolor", self._value(port), port)
        if occlusion and is_image(values := self._value(occlusion)):
            self._keep("occlusion", formulas.grey(values), occlusion)

    def _is_occlusion(self, port: Port) -> bool:
        values = self.nodes.value(port)
        return values is not None and is_image(values) and np.ptp(values, axis=2).max() < 0.02

    def _relief(self) -> None:
        port = self.shader.beside("Normal")
        normals, bump = self._normals(port)
        height, depth, midlevel = self._displacement()
        heights = self._value(height) if height else FLAT
        if height and is_image(heights):
            if not is_image(normals):
                normals, port = self._bumped(normals, heights, depth), height
            # An image may hold heights in any unit.
            low, high = min(float(heights.min()), 0), max(float(heights.max()), 1)
            self._keep("height", (heights - low) / (high - low), height)
            if self.material.displacement_method != "BUMP":
                self.found.method = self.material.displacement_method
                self.found.settings["depth"] = depth * (high - low)
                self.found.midlevel = (midlevel - low) / (high - low)
        elif bump and is_image(heights := self._value(bump)):
            self._keep("height", 1 - heights if bump.node.invert else heights, bump)
        if is_image(normals):
            self._keep("normal", normals * 0.5 + 0.5, port)

    def _normals(self, port: Port) -> tuple[Pixels, Port | None]:
        """In tangent space, and the height of a bump that is the only relief."""
        origin = port.origin()
        if not origin.socket.is_output:
            return FLAT, None
        node = origin.node
        if node.type == "NORMAL_MAP" and node.space == "TANGENT":
            normals = self._value(origin.beside("Color")) * 2 - 1
            if getattr(node, "convention", "") == "DIRECTX":
                normals = normals * np.array([1, -1, 1], np.float32)
            # Blender's strength scales X and Y, and takes Z towards 1 below a strength of 1.
            strength = self.nodes.number(origin.beside("Strength"))
            z = 1 + (normals[..., 2:] - 1) * min(strength, 1)
            return _unit(np.dstack([normals[..., :2] * strength, z])), None
        if node.type == "BUMP":
            below, bump = self._normals(origin.beside("Normal"))
            height = origin.beside("Height")
            depth = self.nodes.number(origin.beside("Distance")) * (-1 if node.invert else 1)
            below, heights = formulas.alike([below, self._value(height)])
            share = self.nodes.number(origin.beside("Strength"))
            normals = _unit(below + (self._bumped(below, heights, depth) - below) * share)
            return normals, bump if is_image(below) else height
        self.nodes.leave_out(node)
        return FLAT, None

    def _bumped(self, normals: Pixels, heights: Pixels, depth: float) -> Pixels:
        scale = depth / self.found.tile_size * heights.shape[1] / 2
        right, up = ((np.roll(heights, -1, axis) - np.roll(heights, 1, axis)) for axis in (1, 0))
        return _unit(normals - np.dstack([right, up, np.zeros_like(up)]) * scale)

    def _displacement(self) -> tuple[Port | None, float, float]:
        """Its height, its depth in the scene, and its midlevel."""
        port = _output(self.material, "Displacement")
        if port is None or not (origin := port.origin()).socket.is_output:
            return None, 0, 0
        if origin.node.type != "DISPLACEMENT":
            self.nodes.leave_out(origin.node)
            return None, 0, 0
        scale, midlevel = (self.nodes.number(origin.beside(n)) for n in ("Scale", "Midlevel"))
        scale *= self.object_scale if origin.node.space == "OBJECT" else 1
        return origin.beside("Height"), scale, midlevel

    def _opacity(self) -> None:
        """The shader's Alpha, or the factor that mixes it with a Transparent BSDF."""
        port = self.shader.beside("Alpha")
        values = self._value(port)
        for mix in (_output(self.material, "Surface") or self.shader).upstream():
            if mix.node.type == "MIX_SHADER":
                share, *shaders = mix.inputs()
                first, second = (s.origin().node.type == "BSDF_TRANSPARENT" for s in shaders)
                if first != second:
                    values, shares = formulas.alike([values, self._value(share).clip(0, 1)])
                    values, port = values * (shares if first else 1 - shares), share
        if is_image(values) and values.min() < 1:
            self._keep("opacity", values, port)
        else:
            self.found.shader["Alpha"] = float(values.mean())

    def _emission(self) -> None:
        ports = [self.shader.beside(name) for name in ("Emission Color", "Emission Strength")]
        colour, strengths = formulas.alike([self._value(port) for port in ports])
        strength = float(strengths.max())
        if is_image(colour) or is_image(strengths):
            colour = colour * (strengths / strength if strength else 1)
            peak = max(float(colour.max()), 1)
            self._keep("emission", colour / peak, *ports)
            strength *= peak
        else:
            self.found.shader["Emission Color"] = (*colour[0, 0].tolist(), 1)
        self.found.shader["Emission Strength"] = strength

    def _other_inputs(self) -> None:
        taken = {*wiring.LABELS.values(), "Emission Strength"}
        for port in (port for port in self.shader.inputs() if port.socket.name not in taken):
            name, origin = port.socket.name, port.origin()
            if not origin.socket.is_output and origin.socket.type == port.socket.type:
                value = origin.socket.default_value
                self.found.shader[name] = value[:] if hasattr(value, "__len__") else value
            elif not origin.groups and origin.socket.is_output:
                self.found.links[name] = (
                    origin.node.name,
                    [*origin.node.outputs].index(origin.socket),
                )
            elif port.socket.type == "VALUE":
                self.found.shader[name] = self.nodes.number(port)
                self.found.report.append(f"{name}: its mean")
            else:
                self.nodes.leave_out(origin.node)


def _unit(normals: Pixels) -> Pixels:
    normals = normals / np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-6)
    return np.maximum(normals, np.array([-1, -1, MIN_Z], np.float32))
