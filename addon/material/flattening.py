"""Works out what the artist's nodes make of their images, pixel by pixel.

A value is an array of rows from the bottom up, columns, and one or three channels in scene linear.
A constant has one pixel. `None` is what no image can hold, such as a procedural texture.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from bpy.types import Node, NodeSocket
from mathutils import Euler, Matrix

from . import formulas, pixels

Pixels = np.ndarray


@dataclass(frozen=True)
class Port:
    """A socket, inside the group nodes that lead to it."""

    socket: NodeSocket
    groups: tuple[Node, ...] = ()

    @property
    def node(self) -> Node:
        return self.socket.node

    def beside(self, name: str) -> "Port":
        """An input of the same node. Some have one of each type under a name."""
        return next(port for port in self.inputs() if port.socket.name == name)

    def inputs(self) -> Iterator["Port"]:
        return (Port(socket, self.groups) for socket in self.node.inputs if socket.enabled)

    def origin(self) -> "Port":
        """The output that feeds this input, or else the unlinked input whose value it has."""
        links = [link for link in self.socket.links if link.is_valid and not link.is_muted]
        if not links:
            return self
        socket, node, groups = links[0].from_socket, links[0].from_node, self.groups
        if node.mute:
            through = [link.from_socket for link in node.internal_links if link.to_socket == socket]
        elif node.type == "REROUTE":
            through = node.inputs
        elif node.type == "GROUP_INPUT" and groups:
            through, groups = _twins(groups[-1].inputs, socket), groups[:-1]
        elif node.type == "GROUP" and node.node_tree:
            ends = (n for n in node.node_tree.nodes if getattr(n, "is_active_output", False))
            through = [twin for end in ends for twin in _twins(end.inputs, socket)]
            groups = (*groups, node)
        else:
            return Port(socket, groups)
        return Port(through[0], groups).origin() if len(through) else self

    def upstream(self) -> Iterator["Port"]:
        """The outputs that lead to this input, the nearest first."""
        waiting, seen = [self], set()
        for port in waiting:
            if (origin := port.origin()).socket.is_output and origin not in seen:
                seen.add(origin)
                yield origin
                waiting += origin.inputs()

    def textures(self) -> list["Port"]:
        return [p for p in self.upstream() if p.node.type == "TEX_IMAGE" and p.node.image]


def _twins(sockets: list[NodeSocket], socket: NodeSocket) -> list[NodeSocket]:
    return [each for each in sockets if each.identifier == socket.identifier]


@dataclass(frozen=True)
class Placement:
    """How an image node lays its image on the surface."""

    coordinates: str
    """UV, or another output of the Texture Coordinate node, or the name of some other node."""
    matrix: tuple[tuple[float, ...], ...]


@dataclass
class Flattener:
    placement: Placement | None = None
    """The tile's. An image that lies otherwise is left out."""
    left_out: dict[str, None] = field(default_factory=dict)

    def value(self, port: Port) -> Pixels | None:
        """Of an input."""
        return self._input(port, {})

    def number(self, port: Port) -> float:
        """Its mean, or the input's own value where that cannot be had."""
        found = self.value(port)
        return float(port.socket.default_value if found is None else found.mean())

    def placement_of(self, texture: Port) -> Placement:
        matrix, origin = Matrix.Identity(4), texture.beside("Vector").origin()
        while origin.socket.is_output and origin.node.type == "MAPPING":
            parts = {port.socket.name: self.value(port) for port in [*origin.inputs()][1:]}
            move, turn, scale = (
                (plain,) * 3 if (part := parts.get(name)) is None else formulas.rgb(part)[0, 0]
                for name, plain in (("Location", 0), ("Rotation", 0), ("Scale", 1))
            )
            step = Matrix.LocRotScale(move, Euler(turn), scale)
            matrix @= step.inverted_safe() if origin.node.vector_type == "TEXTURE" else step
            origin = origin.beside("Vector").origin()
        if not origin.socket.is_output or origin.node.type == "UVMAP":
            name = "UV"
        else:
            name = origin.socket.name if origin.node.type == "TEX_COORD" else origin.node.name
        return Placement(name, tuple(tuple(round(each, 5) for each in row) for row in matrix))

    def leave_out(self, node: Node) -> None:
        image = getattr(node, "image", None)
        self.left_out[image.name if image else node.label or node.name] = None

    def _input(self, port: Port, known: dict[Port, Pixels | None]) -> Pixels | None:
        origin = port.origin()
        if not origin.socket.is_output or origin.node.type in ("VALUE", "RGB"):
            constant = getattr(origin.socket, "default_value", None)
            if not isinstance(constant, float | int) and origin.socket.type not in (
                "RGBA",
                "VECTOR",
            ):
                return None
            found = np.array(constant, np.float32).reshape(1, 1, -1)[..., :3]
        else:
            if origin not in known:
                known[origin] = self._output(origin, known)
            if (output := known[origin]) is None:
                return None
            found = output
        if port.socket.type != "VALUE":
            return formulas.rgb(found)
        return (
            found.mean(axis=2, keepdims=True)
            if origin.socket.type == "VECTOR"
            else formulas.grey(found)
        )

    def _output(self, port: Port, known: dict[Port, Pixels | None]) -> Pixels | None:
        node = port.node
        if node.type == "TEX_IMAGE":
            return self._texture(port)
        numeric = (
            each for each in port.inputs() if each.socket.type in ("VALUE", "RGBA", "VECTOR")
        )
        operands = {each.socket: self._input(each, known) for each in numeric}
        given = [each for each in operands.values() if each is not None]
        if len(given) == len(operands):
            found = formulas.apply(port.socket, formulas.alike(given))
            if found is not None:
                return found
        self.leave_out(node)
        # As if it were muted. A factor is a mask, and no part of what is mixed.
        mixed = (v for socket, v in operands.items() if socket.name not in ("Fac", "Factor"))
        return next((each for each in mixed if is_image(each)), None)

    def _texture(self, port: Port) -> Pixels | None:
        node, image = port.node, port.node.image
        is_tile = image and image.source in ("FILE", "GENERATED")
        if not is_tile or self.placement_of(port) != self.placement:
            self.leave_out(node)
            return None
        if port.socket.name == "Alpha":
            return pixels.raw(image)[..., 3:].copy()
        return pixels.as_shaded(image, alpha_is_linked=node.outputs["Alpha"].is_linked)


def is_image(value: Pixels | None) -> bool:
    return value is not None and value.shape[:2] != (1, 1)
