"""The material files of the targets that have a text format."""

import base64
import json
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np

from matsmith.contract import VERSION
from matsmith.contract.record import SRGB_MAPS

EMISSIVE_STRENGTH = "KHR_materials_emissive_strength"


@dataclass(frozen=True)
class Tile:
    """Lengths are in metres."""

    name: str
    textures: dict[str, str]
    width: float
    height: float
    depth: float
    midlevel: float
    alpha: Literal["MASK", "BLEND"] | None = None
    """How its opacity is drawn, if it has one."""
    emission: float = 0.0
    """The strength of its emission, if it has one."""


def gltf(tile: Tile) -> str:
    """One quad on the ground. glTF's Y is up, and its V runs down the image."""
    x, z = tile.width / 2, tile.height / 2
    corners = [(0, 1), (1, 1), (1, 0), (0, 1), (1, 0), (0, 0)]
    attributes = {
        "POSITION": [((2 * u - 1) * x, 0, (2 * v - 1) * z) for u, v in corners],
        "NORMAL": [(0, 1, 0)] * 6,
        "TANGENT": [(1, 0, 0, 1)] * 6,
        "TEXCOORD_0": corners,
    }
    data, views, accessors = b"", [], []
    for number, rows in enumerate(attributes.values()):
        values = np.array(rows, "<f4")
        span = {"byteOffset": len(data), "byteLength": values.nbytes}
        views.append({"buffer": 0, "target": 34962, **span})  # ARRAY_BUFFER
        bounds = {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        shape = {"componentType": 5126, "count": 6, "type": f"VEC{values.shape[1]}"}  # FLOAT
        accessors.append({"bufferView": number, **shape, **bounds})
        data += values.tobytes()
    texture = {role: {"index": number} for number, role in enumerate(tile.textures)}
    material: dict[str, Any] = {
        "name": tile.name,
        "pbrMetallicRoughness": {
            "baseColorTexture": texture["basecolor"],
            "metallicRoughnessTexture": texture["orm"],
        },
        "normalTexture": texture["normal"],
        "occlusionTexture": texture["orm"],
    }
    if tile.alpha:
        material |= {"alphaMode": tile.alpha, "doubleSided": True}
    if "emission" in texture:
        factor = [min(tile.emission, 1)] * 3
        material |= {"emissiveTexture": texture["emission"], "emissiveFactor": factor}
    if tile.emission > 1:
        material["extensions"] = {EMISSIVE_STRENGTH: {"emissiveStrength": tile.emission}}
    primitive = {"attributes": {name: n for n, name in enumerate(attributes)}, "material": 0}
    uri = f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
    document = {
        "asset": {"version": "2.0", "generator": f"Matsmith {VERSION}"},
        **({"extensionsUsed": [EMISSIVE_STRENGTH]} if "extensions" in material else {}),
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": tile.name, "mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [material],
        "textures": [{"source": number} for number in range(len(texture))],
        "images": [{"uri": quote(file)} for file in tile.textures.values()],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(data), "uri": uri}],
    }
    return json.dumps(document, indent=2)


def godot(tile: Tile) -> str:
    slots = {"basecolor": "albedo", "normal": "normal", "orm": "orm", "height": "heightmap"}
    lines = [
        '[gd_resource type="ORMMaterial3D" format=3]',
        "",
        *(
            f'[ext_resource type="Texture2D" path="{file}" id="{role}"]'
            for role, file in tile.textures.items()
        ),
        "",
        "[resource]",
        f'resource_name = "{tile.name}"',
        "normal_enabled = true",
        "ao_enabled = true",
        *(f'{slot}_texture = ExtResource("{role}")' for role, slot in slots.items()),
        # Godot's unit is a centimetre on a tile of one metre.
        f"heightmap_scale = {100 * tile.depth / tile.width:.4f}",
    ]
    if tile.alpha:  # Alpha Scissor or Alpha, and no culling.
        lines += [f"transparency = {2 if tile.alpha == 'MASK' else 1}", "cull_mode = 2"]
    if tile.alpha == "MASK":
        lines.append("alpha_scissor_threshold = 0.5")
    if "emission" in tile.textures:
        lines += [
            "emission_enabled = true",
            f"emission_energy_multiplier = {tile.emission:.4f}",
            'emission_texture = ExtResource("emission")',
        ]
    return "\n".join([*lines, ""])


def materialx(tile: Tile) -> str:
    root = ElementTree.Element("materialx", version="1.38", colorspace="lin_rec709")
    types: dict[str, str] = {}

    def node(kind: str, name: str, type_: str, **inputs: str | float) -> ElementTree.Element:
        """An input is a number, or the name of an earlier node."""
        types[name] = type_
        element = ElementTree.SubElement(root, kind, name=name, type=type_)
        for key, source in inputs.items():
            fields = (
                {"type": types[source], "nodename": source}
                if isinstance(source, str)
                else {"type": "float", "value": f"{source:.6g}"}
            )
            ElementTree.SubElement(element, "input", {"name": key, **fields})
        return element

    kinds = dict.fromkeys(SRGB_MAPS, "color3") | {"normal": "vector3"}
    for role in (role for role in tile.textures if role != "occlusion"):
        image = node("image", role, kinds.get(role, "float"))
        file = {"name": "file", "type": "filename", "value": tile.textures[role]}
        space = {"colorspace": "srgb_texture"} if role in SRGB_MAPS else {}
        ElementTree.SubElement(image, "input", file | space)
    node("normalmap", "shading_normal", "vector3", **{"in": "normal"})
    node("subtract", "relief", "float", in1="height", in2=tile.midlevel)
    node("displacement", "moved", "displacementshader", displacement="relief", scale=tile.depth)
    extras: dict[str, str | float] = {}
    if tile.alpha:
        node("convert", "coverage", "color3", **{"in": "opacity"})
        extras["opacity"] = "coverage"
    if "emission" in tile.textures:
        extras |= {"emission": tile.emission, "emission_color": "emission"}
    node(
        "standard_surface",
        "shader",
        "surfaceshader",
        base=1.0,
        base_color="basecolor",
        specular_roughness="roughness",
        metalness="metallic",
        normal="shading_normal",
        **extras,
    )
    # MaterialX names are ASCII letters, digits and underscores.
    name = "M_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in tile.name)
    node("surfacematerial", name, "material", surfaceshader="shader", displacementshader="moved")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True).decode()
