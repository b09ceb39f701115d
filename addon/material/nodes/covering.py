"""The groups that put a layer, or water, over what is below. `coverage` fits their numbers."""

from dataclasses import dataclass

import bpy

from . import spaces
from .graph import Graph, Value, built, group

CHANNELS = {
    "Base Color": "Color",
    "Metallic": "Float",
    "Roughness": "Float",
    "Normal": "Vector",
    "Height": "Float",
}
EMISSION = "Emission Color"
NOISE_DEVIATION = 0.077  # Of the Noise Texture below, about its mean of 0.5.
WET_DARKENING, WET_ROUGHNESS, WATER_ROUGHNESS = 0.55, 0.22, 0.03


@dataclass(frozen=True)
class Mask:
    """A layer lies where a sum of terms is over a threshold. These are the terms' weights."""

    below: float
    """Of the height below, in its standard deviations."""
    noise: float
    shape: float = 0
    """Of how far the surface looks up, or lies towards the object's base, from -1 to 1."""
    own: float = 0.4


MASKS = {
    "cavities": Mask(below=-1, noise=0.55),
    "peaks": Mask(below=1, noise=0.55),
    "top": Mask(below=-0.7, noise=0.8, shape=9),
    "base": Mask(below=-1, noise=1, shape=5),
    "noise": Mask(below=-0.8, noise=1.4),
    "paint": Mask(below=-1, noise=0.5),
}


def mix(mask: str) -> bpy.types.NodeTree:
    """Every mask's group has the same sockets."""
    return built(f"Mix by {mask.title()}", lambda graph: _mix(graph, mask), key=EMISSION)


def _mix(graph: Graph, name: str) -> None:
    graph.shield()
    below, above = _channels(graph, ""), _channels(graph, "Layer ")
    paint = graph.factor("Paint", 1)
    threshold, softness = graph.input("Threshold", "Float"), graph.input("Edge", "Float", 0.5)
    size = graph.input("Patch Size", "Float", 0.5, min_value=0, subtype="DISTANCE")
    # Each height's mean and deviation, and then the layer's depth over the base's.
    mean, deviation, _ = graph.input("Heights", "Vector", (0.5, 0.1, 0)).xyz()
    own_mean, own_deviation, depth = graph.input("Layer Heights", "Vector", (0.5, 0.1, 1)).xyz()
    span, seed = graph.input("Span", "Float", 6), graph.input("Seed", "Float")

    mask, relief = MASKS[name], above["Height"] - own_mean
    field = (below["Height"] - mean) / deviation * mask.below + relief / own_deviation * mask.own
    field += _noise(graph, size, seed) * mask.noise
    if mask.shape:
        field += (_upwards(graph) if name == "top" else _lowness(graph)) * mask.shape
    cover = ((field - threshold - paint.complement() * span) / softness + 0.5).clamp()
    cover *= (paint * 20).min(1)
    cover *= (alpha := graph.node("ShaderNodeMath", 0, 0)[0])  # The layer's opacity, linked below.
    above["Height"] = relief.do("MULTIPLY_ADD", depth, below["Height"].max(mean))
    for channel, kind in CHANNELS.items():
        value = below[channel].towards(above[channel], cover)
        graph.output(channel, value.unit() if channel == "Normal" else value, kind)
    graph.output("Mask", cover, "Float")
    # These come last, as a node keeps its links to another group's sockets by their numbers.
    opacity = graph.input("Layer Alpha", "Float", 1, hide_value=True)
    graph.tree.links.new(opacity.socket, alpha.socket.node.inputs[0])
    glow, own_glow = (
        graph.input(prefix + EMISSION, "Color", (0, 0, 0, 1), hide_value=True)
        for prefix in ("", "Layer ")
    )
    graph.output(EMISSION, glow.towards(own_glow, cover), "Color")


@group("Wetness")
def wetness(graph: Graph) -> None:
    """Water darkens what soaks it up, and stands in the lows of faces that look up."""
    graph.shield()
    maps, amount = _channels(graph, ""), graph.factor("Wetness")
    level, deviation = graph.input("Level", "Float"), graph.input("Deviation", "Float", 0.1)
    size = graph.input("Patch Size", "Float", 1, min_value=0, subtype="DISTANCE")
    surface = graph.input("Surface", "Vector", hide_value=True)
    water = _noise(graph, size, amount * 0).do("MULTIPLY_ADD", deviation, level)
    depth = (water - maps["Height"]) / deviation
    pool = (depth * 4 + 0.5).clamp() * (surface @ (0, 0, 1)).do("MULTIPLY_ADD", 10, -8.5).clamp()
    soaked = (amount * (depth * 0.3 + 1.6).max(0.8)).min(1).max(pool)
    darkening = soaked * maps["Metallic"].complement() * WET_DARKENING
    roughness = maps["Roughness"].towards(maps["Roughness"].min(WET_ROUGHNESS), soaked)
    maps["Base Color"] *= darkening.complement()
    maps["Roughness"] = roughness.towards(WATER_ROUGHNESS, pool)
    maps["Normal"] = maps["Normal"].towards(surface * spaces.facing(graph), pool).unit()
    maps["Height"] = maps["Height"].towards(water, pool)
    for channel, kind in CHANNELS.items():
        graph.output(channel, maps[channel], kind)


def _channels(graph: Graph, prefix: str) -> dict[str, Value]:
    return {n: graph.input(prefix + n, kind, hide_value=True) for n, kind in CHANNELS.items()}


def _noise(graph: Graph, size: Value, seed: Value) -> Value:
    """With a deviation of 1. It moves with the object, and differs from one to the next."""
    posed = spaces.on_mesh(graph, spaces.UNPOSED_NORMAL).length() > 0.1
    here = graph.node("ShaderNodeTexCoord")["Object"]
    here = here.towards(spaces.on_mesh(graph, spaces.UNPOSED_POSITION), posed)
    shift = graph.node("ShaderNodeObjectInfo")["Random"].do("MULTIPLY_ADD", 50, seed)
    position = here * spaces.object_scale(graph) / size + shift
    noise = graph.node("ShaderNodeTexNoise", position, Scale=1, Detail=3, Roughness=0.65)[0]
    return (noise - 0.5) / NOISE_DEVIATION


def _upwards(graph: Graph) -> Value:
    shading = graph.node("ShaderNodeNewGeometry")["Normal"] * spaces.facing(graph)
    return spaces.stored_normal(graph, spaces.REST_NORMAL, shading)[0] @ (0, 0, 1)


def _lowness(graph: Graph) -> Value:
    """1 at the bottom of the object's bounding box and -1 at its top, however it is turned."""
    rise = graph.vector(*(axis @ (0, 0, 1) for axis in spaces.object_axes(graph)))
    below = spaces.on_object(graph, spaces.CENTRE) - graph.node("ShaderNodeTexCoord")["Object"]
    reach = spaces.on_object(graph, spaces.REACH) @ abs(rise)
    return ((below @ rise) / reach * (reach > 1e-3)).max(-1).min(1)
