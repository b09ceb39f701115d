"""Gives each layer the placement that the material's mapping and its objects call for."""

from dataclasses import replace

import bpy

from matsmith.contract.adjustments import DEFAULT_TILE_SIZE

from . import samples, sets, surface, wiring
from .nodes import placing, spaces
from .nodes.graph import MARK
from .patterns import Courses, describe
from .surface import Kinds
from .tree import Layer, Tree, find, layers_of

# Custom properties of the base layer's placement node. Each layer's has a PATTERN.
MODE, KINDS, PATTERN = "matsmith_mapping", "matsmith_kinds", "matsmith_pattern"
PROJECTED = ("box", "world")
# A read that is this many deviations higher counts e times as much in a blend.
HEIGHT_STEP = 0.8
ORIGIN_DRIVERS = {"Origin Rotation": "ROT", "Origin Scale": "SCALE"}


def current(material: bpy.types.Material) -> str:
    node = find(material, "placement")
    return str(node.get(MODE, "auto")) if node else "auto"


def origin(material: bpy.types.Material) -> bpy.types.Object | None:
    node = find(material, "coordinates")
    return node.object if node else None


def kinds(material: bpy.types.Material) -> Kinds:
    node = find(material, "placement")
    return Kinds(node.get(KINDS, 0) if node else 0)


def is_projected(material: bpy.types.Material) -> bool:
    """On some of its objects, at least."""
    mapping, found = current(material), kinds(material)
    return mapping in PROJECTED or bool(found & (Kinds.BARE | Kinds.UNSUITED) & ~_by_uvs(mapping))


def is_blended(material: bpy.types.Material, obj: bpy.types.Object) -> bool:
    """On this object its maps are read at several places, so no UVs can stand for it."""
    projected = Kinds.CURVED & ~_by_uvs(current(material))
    return bool(pattern_of(material) or surface.kinds_of(obj) & projected)


def _by_uvs(mapping: str) -> Kinds:
    if mapping in PROJECTED:
        return Kinds(0)
    return Kinds.SUITED if mapping == "auto" else Kinds.SUITED | Kinds.UNSUITED


def begin(tree: Tree) -> None:
    """Wire a material for the first time."""
    wiring.wire(tree)
    inputs = tree.node("placement").inputs
    inputs["Tile Size"].default_value = (
        DEFAULT_TILE_SIZE / bpy.context.scene.unit_settings.scale_length
    )
    bpy.context.view_layer.update()
    objects = measure(tree.material)
    if lengths := next(
        (o[spaces.UV_LENGTHS] for o in objects if any(o.get(spaces.UV_LENGTHS, ()))), None
    ):
        inputs["UV Lengths"].default_value = lengths


def choose(material: bpy.types.Material, mapping: str) -> None:
    tree, before = Tree(material.matsmith), current(material)
    wiring.wire(tree)
    node, coordinates = tree.node("mapping"), tree.node("coordinates")
    tree.node("placement")[MODE] = mapping
    tree.node("placement").inputs["Real Size"].default_value = mapping != "plain"
    if before == "plain" and mapping != "plain":
        node.inputs["Scale"].default_value = (1, 1, 1)  # It held the repeats.
    if before == "world" and mapping != "world":
        coordinates.object = None
    if all(link.from_node == coordinates for link in node.inputs[0].links):
        tree.links.new(
            coordinates.outputs["Object" if mapping in PROJECTED else "UV"], node.inputs[0]
        )
    for layer in filter(sets.active, layers_of(material)):
        wiring.link_coordinates(Tree(layer))
    measure(material)


def measure(material: bpy.types.Material) -> list[bpy.types.Object]:
    """Returns the objects that wear it."""
    objects = surface.wearers(material)
    surface.remember(objects)
    suit(material, objects)
    return objects


def suit(material: bpy.types.Material, objects: list[bpy.types.Object]) -> None:
    """After its objects have been measured."""
    found = Kinds(0)
    for each in set(map(surface.kinds_of, objects)):
        found |= each
    if found != kinds(material):
        Tree(material.matsmith).node("placement")[KINDS] = int(found)
    follow(material)


def follow(material: bpy.types.Material) -> None:
    """Changes nothing that is right already, so it may be called after any edit."""
    if material.matsmith.origin != origin(material):  # The node's own field may have been set.
        material.matsmith.origin = origin(material)
    features = _features(material)
    for layer in layers_of(material):
        if find(layer, "placement") and (sets.active(layer) or not layer.name):
            _place(Tree(layer), features)
    if (hold := find(material, "hold")) and hold.inputs["UV Seams"].default_value != features.uv:
        hold.inputs["UV Seams"].default_value = features.uv


def pattern_of(layer: Layer) -> str:
    """What Hide Repeat has found the layer to be."""
    node = find(layer, "placement")
    return str(node.get(PATTERN, "")) if node else ""


def _features(material: bpy.types.Material) -> placing.Features:
    mapping, found = current(material), kinds(material)
    if material.asset_data or not found:  # It cannot be fitted to objects in another file.
        found |= Kinds.FLAT_SUITED | Kinds.CURVED_BARE | Kinds.PER_FACE
    by_uvs = _by_uvs(mapping)
    uv, box = found & by_uvs, found & (Kinds.BARE | Kinds.UNSUITED | Kinds.SUITED) & ~by_uvs
    space = "empty" if origin(material) else "world" if mapping == "world" else "object"
    return placing.Features(
        uv=bool(uv),
        box=bool(box),
        any_uvs=bool(uv and box and mapping != "auto"),
        space=space if box else "object",
        curved_uv=bool(uv & Kinds.CURVED),
        curved_box=bool(box & Kinds.CURVED),
        per_face=Kinds.PER_FACE in found,
        posed=bool(box) and Kinds.POSED in found,
        displaced=wiring.is_displaced(material),
    )


def _place(tree: Tree, features: placing.Features) -> None:
    layer, node = tree.layer, tree.node("placement")
    hidden = tree.material.matsmith.hide_repeat and sets.active(layer)
    features = replace(features, pattern=samples.pattern(layer) if hidden else None)
    before = node.node_tree and node.node_tree.get(MARK)
    tree.regroup("placement", placing.placement(features))
    _drive_origin(node, origin(tree.material))
    wiring.blend(tree, features.reads)
    if (blend := find(layer, "blend")) and sets.active(layer):
        # Between a unit and its joints the weights alone must decide, or the joints would wander.
        is_jointed = isinstance(features.pattern, Courses) and not features.curved_box
        wanted = 0 if is_jointed else min(1 / HEIGHT_STEP / samples.heights(layer)[1], 40)
        if abs(blend.inputs["Follow Height"].default_value - wanted) > 1e-3:
            blend.inputs["Follow Height"].default_value = wanted
    if before != node.node_tree.get(MARK) or PATTERN not in node:
        node[PATTERN] = describe(features.pattern) if features.pattern else ""
        wiring.hide_unlinked(node.outputs)
        wiring.hide_unlinked(node.inputs, "Tile Size", "Rotation", "Object Offset")


def _drive_origin(node: bpy.types.Node, empty: bpy.types.Object | None) -> None:
    """Drivers without Python, so that they work without the add-on and in any file."""
    animation = node.id_data.animation_data
    for name, channel in ORIGIN_DRIVERS.items():
        socket = node.inputs[name]
        curve = animation and animation.drivers.find(socket.path_from_id("default_value"))
        if (curve.driver.variables[0].targets[0].id if curve else None) == empty and bool(
            curve
        ) == bool(empty):
            continue
        socket.driver_remove("default_value")
        for axis, curve in zip(
            "XYZ", socket.driver_add("default_value") if empty else (), strict=False
        ):
            curve.driver.type = "AVERAGE"
            variable = curve.driver.variables.new()
            variable.type = "TRANSFORMS"
            target = variable.targets[0]
            target.id, target.transform_type, target.rotation_mode = (
                empty,
                f"{channel}_{axis}",
                "XYZ",
            )
