"""Takes the batch through a node that holds no graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from shapewright.algebra import Expr, Symbol, equal
from shapewright.analysis.axis_rules import axis_rule
from shapewright.analysis.independence.indices import IndexRule
from shapewright.analysis.independence.states import (
    SHARED,
    BatchDim,
    Mixed,
    State,
    after_reshape,
    common,
    parallel_axes,
)
from shapewright.analysis.node_context import NodeContext
from shapewright.engine.inference import Inference
from shapewright.graph import tensor
from shapewright.graph.tensor import Element, Shape, Tensor
from shapewright.rules.floats import Real


class Move(NamedTuple):
    """An operator that puts tensors in a list, or takes them out."""

    sources: Mapping[int, int]  # the inputs that it moves, with the axes that it adds in front
    sizes: int | None = None  # an input that only declares the tensors' shape


class Operators(NamedTuple):
    """What axis rules do not say. An operator that is left out is never wrongly proven."""

    copies: Collection[str] = ()  # with one input, they give it unchanged
    bundles: Collection[str] = ()  # each output is the input at its position
    slices: Mapping[str, int] = {}  # the input that has the steps, if the node has so many
    indexing: Mapping[str, IndexRule] = {}
    sizes: Mapping[str, int] = {}  # the input that does nothing but give the output's sizes
    repeats: Mapping[str, int] = {}  # the same, where the other input is repeated to fill them
    blocks: Collection[str] = ()  # they move blocks of an image to the outside of axis 0, or back
    joins: Collection[str] = ()  # they lay tensors end to end on one axis, or cut one into such
    positions: Collection[str] = ()  # they give indices, none of them negative
    moves: Mapping[str, Move] = {}
    # For a loop: the axis along which it reads each of its last inputs, and stacks each result.
    scans: Mapping[str, Callable[[NodeContext], tuple[Sequence[int], Sequence[int]]]] = {}


def _has_axis(x: Tensor, dim: BatchDim) -> bool:
    return not isinstance(x.held, tensor.Collection) and dim.axis < len(x.dims or ())


class BatchRules:
    """Gives the states of a node's outputs from those of its inputs."""

    def __init__(self, inference: Inference, batch: Symbol, operators: Operators) -> None:
        self.batch, self.operators, self.facts = batch, operators, inference.scope.facts
        self.steady: set[Symbol] = set(inference.bound.free) - {batch}  # the same in every run
        self.nonnegative: set[str] = set()  # indices that the data decides, by qualified name
        self._parallel: dict[Hashable, dict[int, int]] = {}

    def symbols(self, *elements: Element) -> set[Symbol | None]:
        """With None for an element that is not known."""
        found: set[Symbol | None] = set()
        for element in elements:
            if isinstance(element, Real):
                found |= self.symbols(*element.operands)
            elif isinstance(element, Expr):
                found |= element.symbols
            elif not isinstance(element, int | float):
                found.add(None)
        return found

    def is_steady(self, *elements: Element) -> bool:
        return self.symbols(*elements) <= self.steady

    def batch_axis(self, dims: Shape | None) -> int | None:
        """The only axis whose size differs between the runs, if the batch size alone decides it."""
        axes = [axis for axis, size in enumerate(dims or ()) if not self.is_steady(size)]
        if dims is None or len(axes) != 1:
            return None
        return axes[0] if self.symbols(dims[axes[0]]) - self.steady == {self.batch} else None

    def by_value(self, y: Tensor, fault: Mixed) -> State:
        """Where inference knows the elements, it does not matter what they were computed from."""
        elements = (y.uniform,) if y.values is None else y.values
        if y.dims is None or y.held is not None:
            return fault
        varying = self.symbols(*elements, *y.dims) - self.steady
        if not varying:
            return SHARED
        if self.is_steady(*elements) and (filled := self.repeated((), SHARED, y.dims)):
            return filled
        return fault._replace(holds_data=False) if varying == {self.batch} else fault

    def node(self, context: NodeContext, inputs: Sequence[State]) -> Mapping[int, State]:
        """The state of each output that is proven."""
        operators, op, y = (
            self.operators,
            context.op,
            context.outputs[0] if context.outputs else Tensor(),
        )
        if all(state is SHARED for state in inputs) and not context.node.call.graphs:
            return dict.fromkeys(range(len(context.outputs)), SHARED)
        if op in operators.bundles or (op in operators.copies and len(inputs) == 1):
            return dict(enumerate(inputs))
        if op in operators.joins and (parts := self.end_to_end(context, inputs)):
            return parts
        sizes = operators.sizes.get(op, operators.repeats.get(op))
        if sizes is not None and (sizes >= len(inputs) or inputs[sizes] is SHARED):
            sizes = None
        others = {
            at: state for at, state in enumerate(inputs) if at != sizes and state is not SHARED
        }
        dims = {at: state for at, state in others.items() if isinstance(state, BatchDim)}
        if len(dims) < len(others) or not all(
            _has_axis(context.input(at), dims[at]) for at in dims
        ):
            return {}
        if op in operators.repeats:
            at = 1 - operators.repeats[op]
            source = context.input(at).dims if context.has(at) else ()
            found = self.repeated(source, dims.get(at, SHARED), y.dims)
            return {0: found} if found and dims.keys() <= {at} else {}
        if not dims:  # a weight, under sizes that are cut from a vector with the batch size in it
            is_same = y.dims is not None and self.is_steady(*y.dims)
            return {0: SHARED} if is_same and sizes is not None else {}
        if sizes is not None and self.batch_axis(y.dims) is None:
            return {}
        if dims.keys() == {0} and y.dims is not None:
            if op in operators.blocks:
                return self.blocked(context.input(0).shape, dims[0], y.dims)
            if op in operators.slices and self.keeps_whole(context, dims[0].axis):
                return {0: dims[0]}
            if self.keeps_order(context):
                return self.reshaped(context.input(0).shape, dims[0], y.dims)
        return self.parallel(context, dims, sizes)

    def end_to_end(self, context: NodeContext, inputs: Sequence[State]) -> dict[int, State]:
        """Whole batches are laid end to end on the batch's own axis, or are cut apart again."""
        dims = {at: state for at, state in enumerate(inputs) if isinstance(state, BatchDim)}
        before = [context.input(at) for at in dims]
        if len(axes := {dim.axis for dim in dims.values()}) != 1:
            return {}
        [axis] = axes
        if len(before) == len(context.outputs) or any(
            self.batch_axis(x.dims) != axis or x.rank != before[0].rank
            for x in (*before, *context.outputs)
        ):
            return {}
        old, new = ([x.shape[axis] for x in side] for side in (before, context.outputs))
        runs = {  # the stretch of the axis in which each sample comes once
            self.facts.quotient(size, dim.outer)
            for size, dim in zip(old, dims.values(), strict=True)
            if dim.outer is not None
        }
        if len(runs) != 1 or (run := runs.pop()) is None or sum(old) != sum(new):
            return {}
        counts = [self.facts.quotient(size, run) for size in (*old, *new)]
        if not self.is_steady(*counts):
            return {}
        return {port: BatchDim(axis, count) for port, count in enumerate(counts[len(old) :])}

    def keeps_whole(self, context: NodeContext, axis: int) -> bool:
        """Whether a slice takes all of this axis, forward, and leaves it in its place."""
        source, at = context.input(0).shape, self.operators.slices[context.op]
        steps = context.input(at).values if context.has(at) else ()
        others = (size for other, size in enumerate(source) if other != axis)
        return (
            steps is not None
            and all(isinstance(stride, int) and stride >= 1 for stride in steps)
            and self.batch_axis(context.outputs[0].dims) == axis
            and context.outputs[0].shape[axis] == source[axis]
            # Else that many entries could be cut from another axis.
            and not any(context.frame.scope.facts.proves(size >= source[axis]) for size in others)
        )

    def keeps_order(self, context: NodeContext) -> bool:
        rule = axis_rule(context.node, context.inputs, {})
        return rule is not None and rule.keeps_order

    def reshaped(self, source: Shape, dim: BatchDim, target: Shape) -> dict[int, State]:
        axis = self.batch_axis(target)
        if axis is None:
            return {}
        found = after_reshape(source, dim, target, axis, self.batch, self.facts)
        return {0: found} if found else {}

    def blocked(self, source: Shape, dim: BatchDim, target: Shape) -> dict[int, State]:
        if dim.axis != 0:
            return {}
        outer = self.facts.quotient((1 if dim.outer is None else dim.outer) * target[0], source[0])
        return {} if outer is None else {0: BatchDim(0, outer)}

    def repeated(self, source: Shape | None, state: State, target: Shape | None) -> BatchDim | None:
        axis = self.batch_axis(target)
        if source is None or target is None or axis is None:
            return None
        own = axis - len(target) + len(source)
        size = source[own] if own >= 0 else 1
        if not isinstance(state, BatchDim):
            times = self.facts.quotient(target[axis], size * self.batch)
            is_whole = times is not None and self.is_steady(times)
            return BatchDim(axis, None if size == 1 else 1) if is_whole else None
        times = self.facts.quotient(target[axis], size)
        if own != state.axis or times is None or not self.is_steady(times):
            return None
        return BatchDim(axis, None if state.outer is None else state.outer * times)

    def parallel(
        self, context: NodeContext, dims: Mapping[int, BatchDim], sizes: int | None
    ) -> dict[int, State]:
        first, *rest = (context.input(at).shape[dim.axis] for at, dim in dims.items())
        split = common([BatchDim(0, dim.outer) for dim in dims.values()])
        if split is None or not all(
            context.frame.scope.facts.proves(equal(first, n)) for n in rest
        ):
            return {}
        axes = {at: dim.axis for at, dim in dims.items()}
        key = (context.node.call, *context.inputs, *axes.items(), sizes)
        if key not in self._parallel:
            self._parallel[key] = parallel_axes(context.node, context.inputs, axes, sizes)
        return {port: BatchDim(axis, split.outer) for port, axis in self._parallel[key].items()}
