"""Nodes and graphs, free of any file format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from shapewright.graph.registry import Call
    from shapewright.graph.tensor import Tensor

MAX_NESTING = 32  # of branches, loops and function calls
HIDDEN = "\0"  # starts the name of a tensor that only links a region to its graph


def shown(name: str) -> str:
    """A hidden name has one more mark, and then the name of the tensor that it stands for."""
    return name[2:] if name[:1] == HIDDEN else name


class Node:
    __slots__ = ("call", "inputs", "name", "outputs", "source")

    def __init__(
        self, name: str, call: Call, inputs: Sequence[str], outputs: Sequence[str], source: Any
    ) -> None:
        self.name = name
        self.call = call
        self.inputs = inputs  # "" stands for one that is left out, here and in the outputs
        self.outputs = outputs
        self.source = source  # the node in the file

    @property
    def op(self) -> str:
        return self.call.op


def reads_of(node: Node) -> list[str]:
    """A node's inputs, and what its graphs read from outside."""
    return [*node.inputs, *(name for graph in node.call.graphs for name in graph.captures)]


class Graph:
    """Nodes in an order in which they can run.

    The inputs and outputs of a nested graph line up with the last inputs and outputs of the node
    that holds it. It may also read the tensors of the graphs around it, by name.
    """

    __slots__ = (
        *("_fingerprint", "captures", "check", "constants", "inputs"),
        *("keeps_names", "nodes", "outputs", "source"),
    )

    def __init__(
        self,
        inputs: Sequence[str],
        outputs: Sequence[str],
        nodes: Sequence[Node],
        constants: dict[str, Tensor],
        captures: Sequence[str] = (),
        source: Any = None,
    ) -> None:
        self.inputs, self.outputs, self.nodes = inputs, outputs, nodes
        self.constants = constants
        self.captures = captures  # the names that it, or a graph in it, reads from outside
        self.source = source
        self.check: Callable[[Any], None] | None = None  # the format's, of the filled frame
        self.keeps_names = False  # its tensors need no prefix, and later nodes may read them
        self._fingerprint: int | None = None

    @property
    def fingerprint(self) -> int:
        """A hash of the nodes, their attributes and the constants that were read."""
        if self._fingerprint is None:
            nodes = [(node.call.fingerprint, *node.inputs, *node.outputs) for node in self.nodes]
            self._fingerprint = hash((*nodes, *map(fingerprint_of, self.constants.values())))
        return self._fingerprint


def fingerprint_of(value: object) -> int:
    if isinstance(value, Graph):
        return value.fingerprint
    if isinstance(value, tuple):
        return hash(tuple(map(fingerprint_of, value)))
    # Other objects hash by their address, which differs from one reading of a file to the next.
    return hash(repr(value)) if isinstance(value, int | float | str | bytes) else 0


class Declared(NamedTuple):
    """What a file says of a tensor. A dim is a number, the file's name for it, or None."""

    dtype: str | None
    dims: tuple[int | str | None, ...] | None
    kind: str = "tensor"  # or "sequence", "optional", "optional sequence" or "map"


class Quantization(NamedTuple):
    """A code stands for `scale * (code - zero_point)`."""

    scales: Sequence[float]
    zero_points: Sequence[int]
    axis: int | None  # along which they vary


class Port(NamedTuple):
    """What a file says of an input or an output, besides its type."""

    key: str | None  # in the signature, if the tensor goes by another name
    quantization: Quantization | None


class Model(NamedTuple):
    """A file, as the engine and the views need it."""

    format: str
    graph: Graph
    inputs: dict[str, Declared]  # those that must be fed
    defaults: dict[str, Declared]  # those that may be fed
    outputs: dict[str, str]  # the tensor of each
    details: dict[str, Any]  # for display: versions, producer and the like
    parameters: int
    operators: dict[str, int]  # the number of nodes of each
    aliases: dict[str, str]  # other names by which a user may mean an input
    # Whether a screen leaves out a tensor, given its graph and the node that makes it.
    is_plumbing: Callable[[Graph, Node | None, Tensor], bool] | None = None
    ports: Mapping[str, Port] = {}  # by tensor
    resizes_inputs: bool = False  # the runtime takes other sizes than the declared ones
    # The names of placeholders that the outputs do not need. A caller may feed them or not.
    idle_inputs: frozenset[str] = frozenset()
