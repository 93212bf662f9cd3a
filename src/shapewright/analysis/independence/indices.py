"""Follows the numbers of the samples, as in `x[arange(batch), last]`, to where they are indices.

Such an index reads from its own sample if it steps by just one sample's share of the axis. Alone,
it lies inside that share, or the sample would not run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from shapewright.algebra import Expr, Size, equal
from shapewright.analysis.independence.states import BatchDim, Indices, Mixed, State
from shapewright.analysis.node_context import NodeContext
from shapewright.graph.tensor import Element, Tensor

if TYPE_CHECKING:
    from shapewright.analysis.independence.rules import BatchRules

_INDEX_TYPES = ("int32", "int64")


class Indexing(NamedTuple):
    """A node that may make or use indices."""

    rules: BatchRules
    context: NodeContext
    inputs: Sequence[State]
    fault: Mixed

    def strides(self) -> dict[int, Size]:
        """Of the inputs that are indices with one stride for all their elements."""
        found = {at: x.strides for at, x in enumerate(self.inputs) if isinstance(x, Indices)}
        return {at: own[0] for at, own in found.items() if len(own) == 1}

    def result(self, *strides: Size) -> Indices | None:
        """The output as indices, with the batch where it would be if the inputs were data."""
        own = self.strides()
        plain = [
            x.dim if isinstance(x, Indices) and at in own else x for at, x in enumerate(self.inputs)
        ]
        dim = self.rules.node(self.context, plain).get(0)
        if own and isinstance(dim, BatchDim) and self.context.outputs[0].dtype in _INDEX_TYPES:
            return Indices(dim, strides, self.fault)
        return None

    def is_size(self, element: Element) -> bool:
        """Whether it is the same in every run, and not negative."""
        is_steady = isinstance(element, int | Expr) and self.rules.is_steady(element)
        return is_steady and self.context.frame.scope.facts.proves(element >= 0)


IndexRule: TypeAlias = Callable[[Indexing], State | None]


def is_nonnegative(rules: BatchRules, node: NodeContext) -> bool:
    """Whether the node finds positions in its data, or only passes some on."""
    operators = rules.operators
    if not node.outputs or node.outputs[0].dtype not in _INDEX_TYPES:
        return False
    is_copy = node.op in operators.copies and len(node.inputs) == 1
    passes = is_copy or operators.indexing.get(node.op) is rearranged
    return node.op in operators.positions or (passes and node.key(0) in rules.nonnegative)


def counted(node: Indexing) -> State | None:
    start, _, context = (node.context.input(at).uniform for at in range(3))
    y, rules = node.context.outputs[0], node.rules
    if y.dtype not in _INDEX_TYPES or rules.batch_axis(y.dims) != 0:
        return None
    each = rules.facts.quotient(y.shape[0], rules.batch)
    if not all(map(node.is_size, (start, context, each))):
        return None
    return Indices(BatchDim(0), (each * context,), node.fault)


def rearranged(node: Indexing) -> State | None:
    strides = node.strides()
    return node.result(strides[0]) if strides.keys() == {0} else None


def scaled(node: Indexing) -> State | None:
    if len(strides := node.strides()) != 1:
        return None
    ((at, stride),) = strides.items()
    factor = node.context.input(1 - at).uniform
    return node.result(stride * factor) if node.is_size(factor) else None


def added(node: Indexing) -> State | None:
    strides = node.strides()
    unsure = (at for at in range(2) if node.context.key(at) not in node.rules.nonnegative)
    others = (node.context.input(at) for at in unsure if at not in strides)
    if not all(node.is_size(end) for x in others for end in _lower_ends(x)):
        return None  # a negative index counts from the end of the whole batch
    return node.result(sum(strides.values()))


def _lower_ends(x: Tensor) -> Sequence[Element]:
    return x.values if x.values is not None else (x.span or (None,))[:1]


def selected(node: Indexing) -> State | None:
    """Exporters wrap negative indices by hand, under a condition that is plainly false here."""
    flag = node.context.input(0).uniform
    if flag not in (0, 1) or node.context.input(2 - flag).dims != node.context.outputs[0].dims:
        return None
    chosen: State = node.inputs[2 - flag]
    return chosen


def joined(node: Indexing) -> State | None:
    """Single columns, put side by side on the last axis to make coordinates."""
    dims, strides = node.context.outputs[0].dims, node.strides()
    parts = [x.dims for x in node.context.inputs if x and x.dims != ()]
    if not dims or dims[-1] != len(parts):
        return None
    is_stacked = node.context.attribute("axis") in (-1, len(dims) - 1)
    columns = [(*dims[:-1], 1), *([dims[:-1]] if is_stacked else [])]
    if not all(part in columns for part in parts):
        return None
    return node.result(*(strides.get(at, 0) for at in range(len(parts))))


def _picks_own(node: Indexing, strides: Sequence[Size], first: int) -> bool:
    """Whether indices into the first input's axes from `first` on stay in their own sample."""
    dim, dims = node.inputs[0], node.context.input(0).dims
    if not isinstance(dim, BatchDim) or dim.outer not in (1, None) or dims is None:
        return False
    if not first <= dim.axis < min(first + len(strides), len(dims)):
        return False
    proves = node.context.frame.scope.facts.proves
    return not node.context.attribute("batch_dims") and all(
        proves(equal(stride * node.rules.batch, dims[axis] if axis == dim.axis else 0))
        for axis, stride in enumerate(strides, first)
    )


def gathered(node: Indexing, axis: Element) -> State | None:
    indices, dims = node.inputs[1], node.context.input(0).dims
    if not isinstance(indices, Indices) or not isinstance(axis, int) or not dims:
        return None
    axis %= len(dims)
    if len(indices.strides) != 1 or not _picks_own(node, indices.strides, axis):
        return None
    return indices.dim._replace(axis=axis + indices.dim.axis)


def gathered_by_coordinates(node: Indexing) -> BatchDim | None:
    indices, dims = node.inputs[1], node.context.input(1).dims
    if not isinstance(indices, Indices) or not dims or dims[-1] != len(indices.strides):
        return None
    return indices.dim if _picks_own(node, indices.strides, 0) else None


def scattered(node: Indexing) -> State | None:
    rows, target, updates = gathered_by_coordinates(node), node.inputs[0], node.inputs[2]
    if rows is None or not isinstance(target, BatchDim):
        return None
    return BatchDim(target.axis) if updates in (rows, rows._replace(outer=None)) else None
