"""What an edit changes in a graph, as a value. A format's editor applies it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from shapewright.analysis.node_context import NodeContext
from shapewright.edits.kinds import Kind
from shapewright.engine.frame import Frame

if TYPE_CHECKING:
    from shapewright.edits.builder import Builder

Primitive: TypeAlias = Literal[
    "tensor",  # one of the graph, by its `name`, as it is after the patch
    "output",  # what the node that is being replaced gives at `port`; it has the `node`
    "constant",  # has the `array`
    "shape",  # of x
    "cast",  # x
    "reshape",  # x, target; the target may have one -1, and a 0 in it is a size of 0
    "transpose",  # x; has the `order`
    "concat",  # the parts; has the `axis`
    "gather",  # x, indices, none of them negative; has the `axis`
    "range",  # a scalar limit; it counts from 0
    "tile",  # x, repeats
    "pad",  # x, amounts: before and after for the first axis, then for the next; fills with 0
    "reduce",  # x; has the `function` ("sum", "mean", "max") and the `axes`, which it keeps
    "matmul",  # a, b, each of rank 2 or more
    "elementwise",  # has the `function`, a key of `edits.functions.BUILT`; it broadcasts
]


class Value:
    """A tensor of the graph, or one that new nodes compute. Equal values are one object.

    It is made in its `frame`, and its inputs in that frame or in one around it.
    """

    __slots__ = ("dtype", "frame", "inputs", "primitive", "settings")

    def __init__(
        self,
        frame: Frame,
        primitive: Primitive,
        inputs: tuple[Value, ...],
        dtype: str | None,
        settings: dict[str, Any],
    ) -> None:
        self.frame, self.primitive, self.inputs = frame, primitive, inputs
        self.dtype, self.settings = dtype, settings


class Feed(NamedTuple):
    """An operand of a node is another value."""

    node: NodeContext
    operand: int
    value: Value


class Rewrite(NamedTuple):
    """A node gets other parameters. Its data operands are as any `Feed` has left them."""

    node: NodeContext
    kind: Kind


class Replace(NamedTuple):
    """All that read an output of a node read another value, under the same name."""

    node: NodeContext
    port: int
    value: Value


class Deliver(NamedTuple):
    """A result of a graph is another value. An output of the model keeps its name."""

    frame: Frame
    result: int
    value: Value


Change: TypeAlias = Feed | Rewrite | Replace | Deliver


class Patch:
    """Changes, to be applied in order. `index_type` is the dtype in which sizes are computed."""

    def __init__(self, index_type: str) -> None:
        self.index_type = index_type
        self.changes: list[Change] = []
        self.values: dict[Hashable, Value] = {}
        self.builders: dict[int, Builder] = {}  # by the id of their frame

    def builder(self, frame: Frame) -> Builder:
        return self.builders[id(frame)]

    def add(self, change: Change) -> None:
        self.changes.append(change)

    def count(self, *kinds: type[Feed | Rewrite | Replace]) -> int:
        """The number of nodes that such changes touch."""
        changes = (change for change in self.changes if isinstance(change, kinds))
        return len({(id(change.node.frame), change.node.node) for change in changes})
