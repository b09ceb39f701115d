"""Node groups written as formulas."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

import bpy

# The custom property by which a group is found again, whatever it has been renamed to.
MARK = "matsmith"
COLUMN, ROW = 200, 190

Operand = Any  # A Value, a number or three numbers.


class Value:
    """An output socket. Arithmetic on it adds Math or Vector Math nodes."""

    def __init__(self, graph: "Graph", socket: bpy.types.NodeSocket) -> None:
        self.graph, self.socket = graph, socket

    def do(self, operation: str, *others: Operand) -> "Value":
        """Numbers among vectors are repeated on each axis."""
        operands = (self, *others)
        if not any(map(_is_vector, operands)):
            return self.graph.node("ShaderNodeMath", *operands, operation=operation)[0]
        vectors = ((each,) * 3 if isinstance(each, int | float) else each for each in operands)
        outputs = self.graph.node("ShaderNodeVectorMath", *vectors, operation=operation)
        return outputs[int(operation in ("DOT_PRODUCT", "LENGTH", "DISTANCE"))]

    def __add__(self, other: Operand) -> "Value":
        return self.do("ADD", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.do("SUBTRACT", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.do("MULTIPLY", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.do("DIVIDE", other)

    def __neg__(self) -> "Value":
        return self * -1

    def __matmul__(self, other: Operand) -> "Value":
        return self.do("DOT_PRODUCT", other)

    def __gt__(self, other: Operand) -> "Value":
        return self.do("GREATER_THAN", other)

    def __lt__(self, other: Operand) -> "Value":
        return self.do("LESS_THAN", other)

    def __abs__(self) -> "Value":
        return self.do("ABSOLUTE")

    def floor(self) -> "Value":
        return self.do("FLOOR")

    def round(self) -> "Value":
        return (self + 0.5).floor()

    def min(self, other: Operand) -> "Value":
        return self.do("MINIMUM", other)

    def max(self, other: Operand) -> "Value":
        return self.do("MAXIMUM", other)

    def clamp(self) -> "Value":
        return self.max(0).min(1)

    def complement(self) -> "Value":
        return self.do("MULTIPLY_ADD", -1, 1)

    def cross(self, other: Operand) -> "Value":
        return self.do("CROSS_PRODUCT", other)

    def turned(self, angle: Operand) -> "Value":
        """Anticlockwise about Z."""
        kind = "ShaderNodeVectorRotate"
        return self.graph.node(kind, self, rotation_type="Z_AXIS", Angle=angle)[0]

    def length(self) -> "Value":
        return self.do("LENGTH")

    def unit(self) -> "Value":
        return self.do("NORMALIZE")

    def across(self, normal: "Value") -> "Value":
        """The part that lies in the plane of a unit normal."""
        return self - normal * (self @ normal)

    def sign(self) -> "Value":
        """-1 or 1, and never 0."""
        return (self > 0).do("MULTIPLY_ADD", 2, -1)

    def towards(self, other: Operand, share: Operand) -> "Value":
        gap = other - self if isinstance(other, Value) else self.do("MULTIPLY_ADD", -1, other)
        return gap.do("MULTIPLY_ADD", share, self)

    def xyz(self) -> list["Value"]:
        return list(self.graph.node("ShaderNodeSeparateXYZ", self).values())[:3]


def _is_vector(operand: Operand) -> bool:
    if isinstance(operand, Value):
        return operand.socket.type in ("VECTOR", "RGBA")
    return isinstance(operand, tuple)


class Graph:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        self.tree = tree
        self._inputs = tree.nodes.new("NodeGroupInput")
        self._outputs = tree.nodes.new("NodeGroupOutput")
        self._bypass: bpy.types.Node | None = None
        self._columns: dict[str, int] = defaultdict(int)
        self._heights = defaultdict(int, {0: 1})

    def input(self, name: str, kind: str, default: object = None, **settings: object) -> Value:
        socket = self.tree.interface.new_socket(name, socket_type=f"NodeSocket{kind}")
        for key, value in settings.items():
            setattr(socket, key, value)
        if default is not None:
            socket.default_value = default
        return Value(self, self._inputs.outputs[name])

    def output(self, name: str, value: Value, kind: str = "Vector") -> None:
        self.tree.interface.new_socket(name, in_out="OUTPUT", socket_type=f"NodeSocket{kind}")
        self.tree.links.new(value.socket, self._outputs.inputs[name])
        if self._bypass and name in self._inputs.outputs:
            self.tree.links.new(self._inputs.outputs[name], self._bypass.inputs[name])
        self._outputs.location = (max(self._heights) + 1) * COLUMN, 0

    def shield(self) -> None:
        """Lead Blender's glTF exporter past the formulas. Call it before adding an output.

        It walks every path back from a group's first output node, which takes hours where formulas
        share terms. Renders use the active one, so the first just passes on inputs of like name.
        """
        self._bypass, self._outputs = self._outputs, self.tree.nodes.new("NodeGroupOutput")
        self._bypass.label, self._bypass.location = "For the glTF exporter", (COLUMN, 2 * ROW)
        self._outputs.is_active_output = True

    def node(self, kind: str, *operands: Operand, **settings: Any) -> dict[int | str, Value]:
        """Operands fill the inputs in order. A capitalised setting names an input.

        Returns the outputs, by place and by name.
        """
        node = self.tree.nodes.new(kind)
        named = {k.replace("_", " "): settings.pop(k) for k in [*settings] if k[0].isupper()}
        for key, value in settings.items():
            setattr(node, key, value)
        column = 1
        for place, operand in [*enumerate(operands), *named.items()]:
            if isinstance(operand, Value):
                self.tree.links.new(operand.socket, node.inputs[place])
                column = max(column, self._columns[operand.socket.node.name] + 1)
            else:
                node.inputs[place].default_value = operand
        node.location, node.select = (column * COLUMN, -self._heights[column] * ROW), False
        self._columns[node.name] = column
        self._heights[column] += 1
        outputs = [Value(self, socket) for socket in node.outputs]
        return {**dict(enumerate(outputs)), **{o.socket.name: o for o in outputs}}

    def vector(self, x: Operand, y: Operand, z: Operand = 0) -> Value:
        return self.node("ShaderNodeCombineXYZ", x, y, z)[0]

    def factor(self, name: str, default: float = 0) -> Value:
        return self.input(name, "Float", default, min_value=0, max_value=1, subtype="FACTOR")

    def random(self, seed: Value) -> Value:
        """Three numbers in 0..1."""
        return self.node("ShaderNodeTexWhiteNoise", seed)["Color"]


def built(
    name: str, build: Callable[[Graph], None], key: object = None, kind: str = "ShaderNodeTree"
) -> bpy.types.NodeTree:
    """A group that is built once for each file and `key`. Materials share it, so none edits it."""
    mark = name if key is None else f"{name} {zlib.crc32(repr(key).encode()):08x}"
    for tree in bpy.data.node_groups:
        if tree.get(MARK) == mark and not tree.library:
            return tree
    tree = bpy.data.node_groups.new(f"Matsmith {name}", kind)
    tree[MARK] = mark
    build(Graph(tree))
    return tree


def release(tree: bpy.types.NodeTree | None) -> None:
    """Remove a group of ours that nothing uses any more, as it may hold on to images."""
    if tree and MARK in tree and not (tree.users or tree.library):
        bpy.data.node_groups.remove(tree)


def group(name: str) -> Callable[[Callable[[Graph], None]], Callable[[], bpy.types.NodeTree]]:
    """Turns a function that builds a shader group into one that returns it."""
    return lambda build: wraps(build)(lambda: built(name, build))
