"""Materials that every exporter understands, and their texture files."""

import itertools
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Node, NodeSocket
from mathutils import Color

from matsmith.contract.names import safe_name

from .. import versions
from ..material import images, pixels
from .baker import LINEAR, Maps
from .looks import Look
from .order import OUT, Format, Order
from .probes import PACKED

LEVEL = 128  # A normal's X and Y, where it does not lean.
MIN_TRANSLUCENT_SHARE = 0.02  # As in the presets. With less, an alpha map is a cut-out.


class Wardrobe:
    def __init__(self, order: Order) -> None:
        self._format, self._names = order.format, set[str]()
        self._kept: set[bpy.types.Image] = set()
        self._folder = order.path(OUT if order.format == Format.USDC else "textures")
        self._folder.mkdir()
        # Beside the scene's file, they must not be taken for another export's.
        is_beside = order.format in (Format.GLTF, Format.USDC)
        self._prefix = f"{safe_name(order.name)}_" if is_beside else ""

    def keep(self, look: Look) -> bpy.types.Material:
        """The material as it is, with copies of its images' files."""
        for image in {node.image for node in look.images()} - self._kept:
            if image.source == "GENERATED":
                image.scale(*image.size)  # Blender packs only pixels that have been changed.
                image.pack()
            if image.source == "FILE":
                data = images.file_of(image)
                suffix = ".png" if data.startswith(pixels.PNG) else Path(image.filepath).suffix
                file = self._file(Path(image.name).stem, suffix or ".exr")
                file.write_bytes(data)
                if image.packed_file:
                    image.unpack(method="REMOVE")
                image.name, image.filepath = file.stem, str(file)
            self._kept.add(image)
        return look.material

    def make(self, name: str, look: Look, maps: Maps) -> bpy.types.Material:
        assert look.shader
        material = bpy.data.materials.new(name)
        versions.enable_nodes(material)
        for field in ("use_backface_culling", "surface_render_method", "diffuse_color"):
            setattr(material, field, getattr(look.material, field))
        shader = next(n for n in material.node_tree.nodes if n.type == "BSDF_PRINCIPLED")
        for new, old in zip(shader.inputs, look.shader.inputs, strict=True):
            new.default_value = old.default_value
        planes = dict(zip(PACKED, np.moveaxis(maps.packed, 2, 0), strict=True))
        self._colour(shader, name, maps.packed[..., :3], planes["alpha"])
        self._greys(shader, name, planes)
        self._normal(shader, name, maps.packed[..., 3:5])
        if maps.emission is not None:
            self._emission(shader, name, maps.emission)
        return material

    def _colour(self, shader: Node, name: str, colour: np.ndarray, alpha: np.ndarray) -> None:
        mean = Color(LINEAR[colour[::4, ::4]].mean(axis=(0, 1)))
        # FBX keeps this beside the texture.
        shader.inputs["Base Color"].default_value[:3] = mean.from_rec709_linear_to_scene_linear()
        shader.inputs["Alpha"].default_value = alpha.max() / 255
        if _is_even(alpha) and _is_even(colour):
            return
        levels = colour if _is_even(alpha) else np.dstack([colour, alpha])
        texture = self._texture(shader, f"{name}_basecolor", levels, srgb=True)
        _link(texture.outputs["Color"], shader.inputs["Base Color"])
        shader.inputs["Base Color"].default_value[:3] = 1, 1, 1  # Some importers multiply by it.
        if not _is_even(alpha):
            socket = texture.outputs["Alpha"]
            if self._format.is_gltf and _is_cut_out(alpha):
                socket = _through(socket, "ShaderNodeMath", operation="ROUND").outputs[0]
            _link(socket, shader.inputs["Alpha"])

    def _greys(self, shader: Node, name: str, planes: dict[str, np.ndarray]) -> None:
        """glTF packs them in one image. FBX and USD take one each, and no occlusion."""
        inputs = {"roughness": shader.inputs["Roughness"], "metallic": shader.inputs["Metallic"]}
        for role, socket in inputs.items():
            socket.default_value = planes[role].mean() / 255
        varying = [r for r in ("occlusion", *inputs) if not _is_even(planes[r])]
        if not self._format.is_gltf:
            for role in (role for role in varying if role in inputs):
                texture = self._texture(shader, f"{name}_{role}", planes[role][..., None])
                _link(texture.outputs["Color"], inputs[role])
        elif varying:
            levels = np.dstack([planes[role] for role in ("occlusion", *inputs)])
            texture = self._texture(shader, f"{name}_orm", levels)
            parts = _through(texture.outputs["Color"], "ShaderNodeSeparateColor").outputs
            for part, socket in zip(parts[1:], inputs.values(), strict=True):
                _link(part, socket)
            if "occlusion" in varying:
                _through(parts[0], "ShaderNodeGroup", node_tree=_gltf_output())

    def _normal(self, shader: Node, name: str, slopes: np.ndarray) -> None:
        if (slopes != LEVEL).any():
            x, y = np.meshgrid(*[np.linspace(-1, 1, 256)] * 2)
            heights = (np.sqrt((1 - x**2 - y**2).clip(0)) * 127.5 + 128).astype(np.uint8)
            levels = np.dstack([slopes, heights[slopes[..., 0], slopes[..., 1]]])
            texture = self._texture(shader, f"{name}_normal", levels)
            node = shader.id_data.nodes.new("ShaderNodeNormalMap")
            _link(texture.outputs["Color"], node.inputs["Color"])
            _link(node.outputs[0], shader.inputs["Normal"])

    def _emission(self, shader: Node, name: str, light: np.ndarray) -> None:
        strength = max(float(light.max()), 1.0)
        levels = pixels.to_srgb(light.clip(0) / strength) * 255 + 0.5
        socket = self._texture(shader, f"{name}_emission", levels, srgb=True).outputs["Color"]
        if self._format.is_usd:  # It has no strength, and its exporter makes this the map's scale.
            node = _through(socket, "ShaderNodeVectorMath", operation="MULTIPLY_ADD")
            node.inputs[1].default_value, socket, strength = (strength,) * 3, node.outputs[0], 1
        _link(socket, shader.inputs["Emission Color"])
        shader.inputs["Emission Strength"].default_value = strength

    def _texture(self, shader: Node, name: str, levels: np.ndarray, *, srgb: bool = False) -> Node:
        file = self._file(name, ".png")
        _save_png(file, levels.astype(np.uint8))
        node = shader.id_data.nodes.new("ShaderNodeTexImage")
        node.image = image = bpy.data.images.load(str(file))
        image.name, image.alpha_mode = file.stem, "CHANNEL_PACKED"
        if srgb:
            versions.read_as_srgb(image)
        else:
            image.colorspace_settings.is_data = True
        return node

    def _file(self, name: str, suffix: str) -> Path:
        """Its own, also on a disk that ignores case. The map's role stays at its end."""
        start, _, role = name.rpartition("_")
        for number in itertools.count(1):
            parts = (start and safe_name(start), str(number) * (number > 1), safe_name(role))
            stem = self._prefix + "_".join(filter(None, parts))
            if stem.casefold() not in self._names:
                break
        self._names.add(stem.casefold())
        return self._folder / f"{stem}{suffix}"


def _save_png(file: Path, levels: np.ndarray) -> None:
    """By Blender, whose row filters make it a third smaller than `pixels.encode_png` would."""
    height, width, count = levels.shape
    image = bpy.data.images.new(file.stem, width, height, alpha=count == 4, is_data=True)
    values = np.ones((height, width, 4), np.float32)
    values[..., : max(count, 3)] = levels / np.float32(255)
    image.pixels.foreach_set(values.ravel())
    image.save(filepath=str(file))
    bpy.data.images.remove(image)


def _is_even(levels: np.ndarray) -> bool:
    return bool((levels == levels[0, 0]).all())


def _is_cut_out(alpha: np.ndarray) -> bool:
    """It is neither clear nor solid only on the holes' edges, so an engine need not sort it."""
    between, edge = (alpha > 25) & (alpha < 230), max(max(alpha.shape) // 512, 1)
    for axis in (0, 1):
        between = between & np.roll(between, edge, axis) & np.roll(between, -edge, axis)
    return bool(between.mean() < MIN_TRANSLUCENT_SHARE)


def _link(start: NodeSocket, end: NodeSocket) -> None:
    start.id_data.links.new(start, end)


def _through(socket: NodeSocket, kind: str, **settings: object) -> Node:
    node = socket.id_data.nodes.new(kind)
    for name, value in settings.items():
        setattr(node, name, value)
    _link(socket, node.inputs[0])
    return node


def _gltf_output() -> bpy.types.NodeTree:
    """The glTF exporter knows it by the start of its name."""
    tree = bpy.data.node_groups.new("glTF Material Output", "ShaderNodeTree")
    tree.interface.new_socket("Occlusion", socket_type="NodeSocketFloat")
    return tree
