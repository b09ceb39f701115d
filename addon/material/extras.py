"""The nodes of opacity, emission and occlusion, which are there only while a variant has them.

The base's opacity cuts through the whole material, and a layer's shows what is below it.
"""

from collections.abc import Collection

import bpy
from bpy.types import NodeSocket

from matsmith.contract.record import EXTRAS

from . import sets, wiring
from .nodes import covering, shading
from .nodes.covering import EMISSION
from .tree import Layer, Tree, find, is_ours, layers_of

# The shader's custom property: the strength that its emission map had, or -1 while it has one.
KEPT_STRENGTH = "matsmith_emission"


def prepare(tree: Tree, wanted: Collection[str]) -> None:
    """Add and remove the image nodes, before wiring. One with the artist's own image stays."""
    layer = tree.layer
    for role in EXTRAS:
        if role in wanted:
            tree.node(role)
        elif (node := find(layer, role)) and node.image in {None, *sets.held(layer, role)}:
            if role == "occlusion":
                tree.unsplice("darkening")
            tree.remove(role)
            blend = find(layer, "blend")
            _unlink(blend and blend.outputs.get(wiring.LABELS[role]))
    if layer.name:
        _renew_mix(layer)
    elif find(layer, "occlusion"):
        tree.node("gltf", shading.gltf_output())
    else:
        tree.remove("gltf")


def link_emission(material: bpy.types.Material) -> None:
    """Through each mix from the first layer that glows on, so that what lies over it covers it."""
    base = material.matsmith
    glow = wiring.source(Tree(base), "emission") if find(base, "emission") else None
    for layer in layers_of(material)[1:]:
        if (mix := _renew_mix(layer)) and EMISSION in mix.inputs:
            _carry(glow, mix.inputs[EMISSION])
            glow = mix.outputs[EMISSION] if glow or find(layer, "emission") else None
            wiring.hide_unlinked(mix.inputs)
            wiring.hide_unlinked([mix.outputs[EMISSION]], *[EMISSION] * bool(glow))
    if (shader := find(material, "shader")) is None:
        return
    _carry(glow, shader.inputs[EMISSION])
    strength, kept = shader.inputs["Emission Strength"], shader.get(KEPT_STRENGTH, 1)
    if glow and kept >= 0:
        strength.default_value, shader[KEPT_STRENGTH] = strength.default_value or kept, -1.0
    elif not glow and kept < 0:  # Or the whole surface would glow white.
        shader[KEPT_STRENGTH], strength.default_value = max(strength.default_value, 0), 0


def darken(tree: Tree, amount: float) -> None:
    """Multiply the base colour by the occlusion."""
    if not (amount and find(tree.layer, "occlusion")):
        tree.unsplice("darkening")
        return
    after = wiring.source(tree, "basecolor", "basecolor level")
    inputs = tree.splice("darkening", shading.darkening(), after, hide=True).inputs
    inputs["Amount"].default_value = amount
    if not inputs["Occlusion"].is_linked:
        tree.links.new(wiring.source(tree, "occlusion"), inputs["Occlusion"])


def _renew_mix(layer: Layer) -> bpy.types.Node | None:
    """One in an older file has no sockets for these maps."""
    return find(layer, "mix") and Tree(layer).regroup("mix", covering.mix(layer.mask))


def _carry(glow: NodeSocket | None, socket: NodeSocket) -> None:
    """Anything else that the artist has wired there stays."""
    start = socket.links[0].from_socket if socket.is_linked else None
    if start == glow:
        return
    if start and not (
        is_ours(start.node) and (start.name == EMISSION or start.node.name.endswith(" emission"))
    ):
        return
    if glow:
        socket.id_data.links.new(glow, socket)
    else:
        _unlink(socket)


def _unlink(socket: NodeSocket | None) -> None:
    for link in socket.links if socket else ():
        link.id_data.links.remove(link)
