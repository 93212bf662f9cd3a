"""Takes the batch through a node on an axis along which the node works in parallel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from shapewright.algebra import symbols_of
from shapewright.analysis.axis_rules import AxisRule, ParallelAxis, axes_of, axis_rule, rerun
from shapewright.edits.batch.context import BatchDims, Batching
from shapewright.edits.batch.dims import COPY, FRONT, BatchDim
from shapewright.edits.described import Operation
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Shape, Tensor


class _Option(NamedTuple):
    """A way through a node that needs no change to the node."""

    cost: int
    inputs: dict[int, BatchDim]
    outputs: BatchDims


def through(
    batching: Batching, node: Operation, lift: Callable[[], None] | None = None
) -> BatchDims:
    """`lift` makes the node work on operands and outputs at FRONT, should that serve better."""
    batched = batching.batched(node)
    key = (node.node.call, *node.inputs, *batched.items())
    if key not in batching.memo:
        batching.memo[key] = min(_options(batching, node), key=lambda o: o.cost, default=None)
    option: _Option | None = batching.memo[key]
    is_in_front = all(
        batching.layouts.cost(node.input(at).dims or (), dim, FRONT) < COPY
        for at, dim in batched.items()
    )
    has_ranks = all(node.input(at).dims is not None for at in node.data)
    if lift and has_ranks and (option is None or (option.cost >= COPY and is_in_front)):
        lift()
        return [FRONT] * len(node.outputs)
    if option is None:
        batching.refuse(node, _obstacle(node, min(batched)))
    for at, dim in option.inputs.items():
        batching.bring(node, at, dim)
    return option.outputs


def _obstacle(node: Operation, at: int) -> str:
    if node.node.call.rule is None:
        return f"has no rule, so what it does with a batch in {node.described(at)} is not known"
    sizes = symbols_of(*(size for y in node.outputs for size in y.dims or ()))
    if sizes - symbols_of(*(size for x in node.inputs if x for size in x.dims or ())):
        return (
            f"gives a size that the data in {node.described(at)} decides, which would differ "
            "from sample to sample"
        )
    return f"has no axis on which it would keep the samples of {node.described(at)} apart"


def _options(batching: Batching, node: Operation) -> Iterator[_Option]:
    batched = batching.batched(node)
    # Scalars at FRONT are vectors of one element with the batch on them.
    are_scalars = all(x.dims == () for x in (*map(node.input, batched), *node.outputs))
    inputs = [
        Tensor(x.dtype, (1,)) if x and are_scalars and at in batched else x
        for at, x in enumerate(node.inputs)
    ]
    for axis in _parallel_axes(node.node, inputs, {*batched}):
        if not batched.keys() <= axis.inputs.keys():
            continue
        if are_scalars:
            yield _Option(0, {}, [FRONT] * len(node.outputs))
        else:
            yield from _along(batching, node, axis)


def _parallel_axes(
    node: Node, inputs: list[Tensor | None], batched: set[int]
) -> list[ParallelAxis]:
    """Those that every output has. Operands keep their elements only if the rule needs them."""

    def rule_for(operands: set[int], end: int | None = None) -> AxisRule | None:
        rule = axis_rule(node, inputs, axes_of(inputs, operands, end))
        return rule if rule and rule.is_complete else None

    blank = {at for at, x in enumerate(inputs) if x and (x.values is None or at in batched)}
    for at, x in enumerate(inputs):
        if x and x.dims and at not in blank and rule_for(blank | {at}):
            blank.add(at)
    # Some rules need the numbers of the weights, or of the last axes.
    rule = rule_for(blank) or rule_for(batched) or rule_for(batched, -1)
    ports = {port for port, name in enumerate(node.outputs) if name}
    return [axis for axis in rule.parallel_axes if ports <= axis.outputs.keys()] if rule else []


def _along(batching: Batching, node: Operation, parallel: ParallelAxis) -> Iterator[_Option]:
    batched, cost = batching.batched(node), batching.layouts.cost
    sizes = {at: node.input(at).shape[axis] for at, axis in parallel.inputs.items()}
    size = sizes[min(batched)]
    left = {at for at in parallel.stretched - batched.keys() if sizes[at] == 1}
    if any(own != size for at, own in sizes.items() if at not in left):
        return
    present = (dim.before for at, dim in batched.items() if dim.axis == parallel.inputs[at])
    for before in dict.fromkeys((*present, 1, 1 if size == 0 else size)):
        inputs = {at: BatchDim(n, before) for at, n in parallel.inputs.items() if at not in left}
        outputs = [
            BatchDim(parallel.outputs[port], before) if port in parallel.outputs else None
            for port in range(len(node.outputs))
        ]
        if gives(batching, node, inputs, outputs):
            costs = (cost(node.input(at).shape, batched.get(at), d) for at, d in inputs.items())
            yield _Option(sum(costs), inputs, outputs)


def gives(
    batching: Batching, node: Operation, inputs: Mapping[int, BatchDim], outputs: BatchDims
) -> bool:
    """Whether the node as it is turns operands with these batch dims into the right shapes."""
    layouts, facts = batching.layouts, batching.facts

    def text(dims: Shape | None) -> str:  # float arithmetic gets a new symbol each time
        return str(dims and [*map(facts.simplify, dims)])

    arguments = [
        Tensor(x.dtype, layouts.shape(x.shape, inputs[at])) if x and at in inputs else x
        for at, x in enumerate(node.inputs)
    ]
    whole = rerun(node.node, arguments, facts=facts)
    alone = rerun(node.node, node.inputs, facts=facts)
    if whole is None or alone is None or batching.batch in symbols_of(*whole.required):
        return False
    return all(
        sample.dims is not None and text(y.dims) == text(layouts.shape(sample.dims, dim))
        for y, sample, dim in zip(whole.outputs, alone.outputs, outputs, strict=False)
        if dim
    )
