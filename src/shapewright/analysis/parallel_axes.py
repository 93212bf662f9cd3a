"""The axes along which a node works index by index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shapewright.algebra import Cond, Size, Symbol, equal, symbol, symbols_of
from shapewright.algebra.conditions import parts_of
from shapewright.analysis.mapping import AXIS, Mapped, Position, rerun
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Tensor


class ParallelAxis(NamedTuple):
    inputs: dict[int, int]  # the axis of each input that runs along it
    outputs: dict[int, int]
    stretched: set[int]  # the inputs whose size of 1 serves every index


def parallel_axes(
    node: Node, arguments: Sequence[Tensor | None], batched: set[int]
) -> list[ParallelAxis]:
    """Inputs keep their elements only if the rule needs them, as it needs a list of axes."""
    blank = {at for at, x in enumerate(arguments) if x and (x.values is None or at in batched)}
    for at, x in enumerate(arguments):
        if x and x.dims and at not in blank and _is_whole(_map(node, arguments, blank | {at})):
            blank.add(at)
    # Some rules need the numbers of the weights, or of the last axes.
    for sized, leading in ((blank, None), (blank & batched, None), (blank & batched, -1)):
        mapped = _map(node, arguments, sized, leading)
        if mapped is not None and _is_whole(mapped):
            return list(_lanes(node, mapped))
    return []


def _map(
    node: Node, arguments: Sequence[Tensor | None], blank: set[int], end: int | None = None
) -> Mapped | None:
    positions: dict[Symbol, Position] = {}
    stand_ins = list(arguments)
    for at in blank:
        if (x := arguments[at]) and x.dims is not None:
            own = [symbol(f"axis_{at}_{axis}", order=at, low=1) for axis in range(x.rank)][:end]
            positions.update((found, (at, AXIS, axis)) for axis, found in enumerate(own))
            stand_ins[at] = Tensor(x.dtype, (*own, *x.dims[len(own) :]))
    return rerun(node, stand_ins, positions)


def _is_whole(mapped: Mapped | None) -> bool:
    """Whether the data decides nothing about the outputs' shapes."""
    return mapped is not None and all(
        y.dims is not None and all(s.is_input or s.compute for s in symbols_of(*y.dims))
        for y in mapped.outputs
    )


def _lanes(node: Node, mapped: Mapped) -> Iterator[ParallelAxis]:
    ways = [parts_of(c, "or") for c in mapped.required if isinstance(c, Cond)]
    broadcast = symbols_of(*(size for pair in mapped.axes.broadcast for size in pair))
    broadcast |= {s for s in mapped.positions if any(equal(s, 1) in own for own in ways)}
    groups: dict[Size, frozenset[Size]] = {}
    for lane in mapped.axes.lanes:
        own = {size for size in lane if size != 1}
        merged = frozenset(own).union(*(groups.get(size, ()) for size in own))
        groups.update(dict.fromkeys(merged, merged))
    for group in dict.fromkeys(groups.values()):
        members = [position for size, position in mapped.positions.items() if size in group]
        if len(members) < len(group):
            continue
        inputs = {at: axis for at, _, axis in members}
        ports = {
            port: [axis for axis, size in enumerate(y.shape) if symbols_of(size) & group]
            for port, (y, name) in enumerate(zip(mapped.outputs, node.outputs, strict=False))
            if name
        }
        is_passed = all(
            len(axes) == 1 and mapped.outputs[port].shape[axes[0]] in group
            for port, axes in ports.items()
        )
        if is_passed and len(inputs) == len(members):
            stretched = {mapped.positions[size][0] for size in broadcast & group}
            yield ParallelAxis(inputs, {port: axes[0] for port, axes in ports.items()}, stretched)
