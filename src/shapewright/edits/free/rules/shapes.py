"""Reshapes, joins, and the nodes that make a tensor of given sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from shapewright.algebra import Size, ceil_div, product, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free import constants, idioms, readings
from shapewright.edits.free.factors import (
    Axis,
    Factor,
    axis_of,
    is_kept,
    kept,
    merged,
    new_of,
    old_of,
    regroup,
)
from shapewright.edits.free.propagation import Outputs, Propagation, Rule
from shapewright.edits.free.questions import Reading, formula, stays
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.values import AbstractValue


def elementwise(walk: Propagation, node: Operation, kind: kinds.Elementwise) -> Outputs:
    """A constant needs no variable on an axis where it meets one that stays."""
    others = [x.axes for at in node.data if (x := walk.stored(node, at)) and x.axes]
    for at in node.data if kind.broadcasts else ():
        rank = node.input(at).rank
        columns = (
            (n, axes[n - rank]) for axes in others for n in range(rank) if rank - n <= len(axes)
        )
        walk.operand(node, at, [n for n, axis in columns if axis and is_kept(axis)])
    return walk.mapped(node)


def _offer_tables(walk: Propagation, node: Operation) -> None:
    """A factor is no weight if it is plainly computed, as a triangle of ones or positions are."""
    stored = [x for at in node.data if (x := walk.stored(node, at))]
    lengths = {old_of(axis) for x in stored for axis in x.axes or () if not is_kept(axis)}
    for at in node.data[:2] if not walk.system.is_batch_only else ():
        if walk.stored(node, at) or at not in node.description.weights:
            continue
        dims = node.input(at).shape
        # Where no factor is data, one of them may still have positions.
        axes = [n for n, size in enumerate(dims) if size in lengths or not stored]
        is_table = partial(constants.is_regular, walk.model, node, at)
        if any(map(is_table, axes)):
            fixed = [n for n in range(len(dims)) if n not in axes]
            walk.operand(node, at, fixed, is_table=True)


def matmul(walk: Propagation, node: Operation, kind: kinds.MatMul) -> Outputs:
    if kind.is_plain:
        _offer_tables(walk, node)
    return walk.mapped(node)


def einsum(walk: Propagation, node: Operation, kind: kinds.Einsum) -> Outputs:
    """A constant is a weight, unless it has a length of positions or of their distances."""
    others = (x.axes for at in node.data if (x := walk.stored(node, at)) and x.axes)
    lengths = [old_of(axis) for axes in others for axis in axes if not is_kept(axis)]
    lengths = [size for n in lengths for size in (n, 2 * n - 1, 2 * n) if size != 1]
    _offer_tables(walk, node)
    for at in node.data if not walk.system.is_batch_only else ():
        dims = node.input(at).shape
        if len(dims) > 2 and any(size in lengths for size in dims):
            fixed = [axis for axis, size in enumerate(dims) if size not in lengths]
            walk.operand(node, at, fixed, is_table=True)
    return walk.mapped(node)


def reshape(walk: Propagation, node: Operation, kind: kinds.Reshape) -> Outputs:
    x, dims, present = (
        walk.operand(node, node.data[0]),
        node.outputs[0].shape,
        walk.present(node, kind),
    )
    if is_kept(merged(x.shape)) and present == kind:
        return [x.with_axes([*map(kept, dims)])]
    if (at := idioms.skewed_axis(walk.model, node)) is not None:
        axes = _skewed(walk, node, x.shape, at)
    # A first try shows whether the factors line up, before any variable is made.
    elif regroup(x.shape, dims, _trial_split) is None:
        axes = _unaligned(walk, node, x.shape, dims)
    else:
        grouped = regroup(x.shape, dims, partial(_split, walk, node, count()))
        assert grouped is not None
        axes = grouped.axes
        for factor in grouped.unplaced:
            reason = f"reshapes {node.described(0)}, where the place of {{new}} cannot be seen at 1"
            walk.limit(node, factor.new, reason)
    for axis, old, entry in zip(axes, kind.target, present.target, strict=False):
        if entry is not None and entry != old:  # the graph computes it
            walk.system.equate(new_of(axis), entry, node)
    walk.rewrite(node, kinds.Reshape(tuple(map(new_of, axes))), present)
    return [x.with_axes(axes)]


def _skewed(walk: Propagation, node: Operation, axes: Sequence[Axis], at: int) -> list[Axis]:
    """Two axes swap their lengths. For n rows, a row of 2*n has each distance and one pad."""
    rows, columns = axes[at : at + 2]
    if old_of(columns) == 2 * old_of(rows):
        walk.system.equate(new_of(columns), 2 * new_of(rows), node)
        walk.system.skewed.append(new_of(columns))
    walk.mixes(node, rows + columns)
    swapped = (axis_of(old_of(axis), new_of(axis)) for axis in (columns, rows))
    return [*axes[:at], *swapped, *axes[at + 2 :]]


def _trial_split(whole: Factor, outer: Size, inner: Size) -> tuple[Factor, Factor]:
    is_kept = whole.is_kept or not (isinstance(outer, int) and isinstance(inner, int))
    return Factor(outer, outer if is_kept else -1), Factor(inner, inner if is_kept else -1)


def _split(
    walk: Propagation,
    node: Operation,
    order: Iterator[int],
    whole: Factor,
    outer: Size,
    inner: Size,
) -> tuple[Factor, Factor]:
    if whole.is_kept or not (isinstance(outer, int) and isinstance(inner, int)):
        walk.limit(node, whole.new, "splits an axis that holds both a free size and {new}")
        return Factor(outer, outer), Factor(inner, inner)

    def options(solution: Solution) -> Iterator[Reading]:
        new = solution.value(whole.new)
        for size in readings.earlier_sizes(solution, inner):
            if any(size * other == new for other in readings.earlier_sizes(solution, outer)):
                yield formula(size, "earlier-size")
        yield stays("outer-grows")
        yield formula(new // outer)

    subject = f"split into {outer} x {inner}: the {inner}"
    size = walk.parameter(
        node, "split", next(order), Factor(inner, inner), subject, options, whole.new
    )
    first, second = Factor(outer, walk.system.variable(outer)), Factor(inner, size)
    walk.system.equate(first.new * second.new, whole.new, node)
    walk.system.windows.setdefault(whole.new, inner)
    if walk.system.plan.batch is whole.new:
        walk.mixes(node, (whole,))
    return first, second


def _unaligned(
    walk: Propagation, node: Operation, axes: Sequence[Axis], dims: Sequence[Size]
) -> list[Axis]:
    """Where the target cuts across the factors, each of its entries is a variable."""
    old, first, last = [*map(old_of, axes)], 0, 0
    shortest = min(len(old), len(dims))
    while first < shortest and old[first] == dims[first]:
        first += 1
    while first + last < shortest and old[-1 - last] == dims[-1 - last]:
        last += 1
    whole, between = merged(axes[first : len(axes) - last]), []
    for at in range(first, len(dims) - last):
        given, subject = Factor(dims[at], dims[at]), f"target {dims[at]} on axis {at}"
        options = partial(readings.extent, dims[at], len(dims), at)
        settled = 1 if dims[at] == 1 else None
        size = walk.parameter(node, "target", at, given, subject, options, new_of(whole), settled)
        between.append(axis_of(dims[at], size))
    walk.system.equate(product(map(new_of, between)), new_of(whole), node)
    walk.mixes(node, whole)
    return [*axes[:first], *between, *axes[len(axes) - last :]]


def regrouping(walk: Propagation, node: Operation, kind: kinds.Regroup) -> Outputs:
    x = walk.operand(node, node.data[0])
    used = {axis for group in kind.sources for axis in group}
    for axis in (axis for at, axis in enumerate(x.shape) if at not in used):
        walk.system.equate(new_of(axis), 1, node)
    if kind.drops_all_ones and not is_kept(merged(x.shape)):
        walk.rewrite(node, replace(kind, drops_all_ones=False), kind)
    return [x.with_axes([merged(x.shape[at] for at in group) for group in kind.sources])]


def transpose(walk: Propagation, node: Operation, kind: kinds.Transpose) -> Outputs:
    """A constant keeps its shape on the way to a resize, as it does at the resize itself."""
    readers = [reader.kind for reader, _ in walk.model.after(node, lambda n: n.function == "cast")]
    is_resized = bool(readers) and all(isinstance(own, kinds.Resize) for own in readers)
    x = walk.operand(node, node.data[0], kind.order if is_resized else ())
    return [x.with_axes([x.shape[at] for at in kind.order])]


def concat(walk: Propagation, node: Operation, kind: kinds.Concat) -> Outputs:
    """The joined axis remembers its parts, so that a later slice gets their factors back."""
    inputs = [walk.operand(node, at) for at in node.data]
    if kind.adds_axis:
        return walk.mapped(node)
    parts, plan = tuple(x.shape[kind.axis] for x in inputs), walk.system.plan
    # Several batches may run side by side, as in a siamese network.
    is_stack = len({*parts}) == 1 and plan.batch in symbols_of(new_of(parts[0]))
    [y] = walk.mapped(node, picks=is_stack)
    if is_stack or len(parts) == 1:
        return [y.with_axis(kind.axis, kept(len(parts)) + parts[0])]
    joined = y.shape[kind.axis]
    if is_kept(joined):
        return [y]
    past, source = new_of(parts[0]), walk.model.source(node.frame, node.node.inputs[node.data[0]])
    is_cache = past in plan.traced and source[1] in walk.model.inference.inputs
    if is_cache and inputs[-1].is_data and past not in symbols_of(new_of(parts[-1])):
        walk.system.pasts[past] = old_of(parts[-1])
    return [y.with_axis(kind.axis, (Factor(old_of(joined), new_of(joined), parts),))]


def broadcast(walk: Propagation, node: Operation, kind: kinds.Broadcast) -> Outputs:
    x, dims, present = (
        walk.operand(node, node.data[0]),
        node.outputs[0].shape,
        walk.present(node, kind),
    )
    axes = [*[()] * (len(dims) - len(x.shape)), *x.shape]
    first, target = len(dims) - len(kind.target), []
    for at, given in enumerate(map(Factor, kind.target, present.target), first):
        if old_of(axes[at]) == given.old:
            if not given.is_kept:
                walk.system.equate(given.new, new_of(axes[at]), node)
            target.append(given.new if not given.is_kept or is_kept(axes[at]) else new_of(axes[at]))
        elif given.old == 1:
            target.append(given.new)
        else:
            walk.system.equate(new_of(axes[at]), 1, node)
            target.append(
                walk.extent(node, "target", at, given, f"expansion to {given.old}", len(dims))
            )
            axes[at] = axis_of(given.old, target[-1])
    walk.rewrite(node, kinds.Broadcast(tuple(target)), present)
    return [x.with_axes(axes)]


def tile(walk: Propagation, node: Operation, kind: kinds.Tile) -> Outputs:
    x, present = walk.operand(node, node.data[0]), walk.present(node, kind)
    repeats = tuple(
        walk.extent(node, "repeats", at, given, f"{given.old} repeats", len(x.shape))
        for at, given in enumerate(map(Factor, kind.repeats, present.repeats))
    )
    walk.rewrite(node, kinds.Tile(repeats), present)
    pairs = zip(kind.repeats, repeats, x.shape, strict=True)
    return [x.with_axes([axis_of(old, new) + axis for old, new, axis in pairs])]


def sized(walk: Propagation, node: Operation, kind: kinds.Sized) -> Outputs:
    present, rank = walk.present(node, kind), node.outputs[0].rank
    sizes = [
        Factor(given.old, walk.extent(node, "sizes", at, given, f"size {given.old}", rank))
        for at, given in enumerate(map(Factor, kind.sizes, present.sizes))
    ]
    walk.rewrite(node, replace(kind, sizes=tuple(size.new for size in sizes)), present)
    if not kind.leads:
        return walk.mapped(node, {kind.operand: sizes})
    first = walk.operand(node, node.data[0]).shape[0]
    walk.system.equate(sizes[0].new, new_of(first), node)
    return [y.with_axis(0, first) for y in walk.mapped(node, {kind.operand: sizes}, picks=True)]


def range_(walk: Propagation, node: Operation, kind: kinds.Range) -> Outputs:
    present, sizes = walk.present(node, kind), []
    for name, plain in (("start", 0), ("limit", None), ("step", 1)):
        given = Factor(getattr(kind, name), getattr(present, name))
        options = partial(readings.extent, given.old, 1, 0)
        settled = plain if given.old == plain else None
        sizes.append(
            walk.parameter(node, name, 0, given, f"{name} {given.old}", options, None, settled)
        )
    walk.rewrite(node, kinds.Range(*sizes), present)
    start, limit, step = sizes
    is_backward = isinstance(kind.step, int) and kind.step < 0
    length = ceil_div(start - limit, -step) if is_backward else ceil_div(limit - start, step)
    old = node.outputs[0].shape[0]
    is_same = kinds.Range(*sizes) == kind
    return [AbstractValue((kept(old) if is_same else axis_of(old, length),), is_position=True)]


def along(walk: Propagation, node: Operation, kind: kinds.Along) -> Outputs:
    x, at = walk.operand(node, node.data[0]), kind.axes[0] if kind.axes else 0
    if kind.count is None:
        outputs = walk.mapped(node)
        if kind.function != "sum":
            return outputs
        return [walk.derived(node, [y], y.axes, [x.shape[at]]) for y in outputs]
    present = walk.present(node, kind)
    assert present.count is not None
    given, rank = Factor(kind.count, present.count), node.outputs[0].rank
    if rank > len(x.shape):
        length = walk.extent(node, "count", at, given, f"depth {given.old}", rank)
        axes = (*x.shape[:at], axis_of(given.old, length), *x.shape[at:])
    else:
        axis, subject = x.shape[at], f"top {given.old}"
        options = partial(readings.count, given.old, axis)
        settled = given.old if is_kept(axis) else None
        length = walk.parameter(node, "count", at, given, subject, options, new_of(axis), settled)
        axes = x.with_axis(at, axis_of(given.old, length)).shape
        walk.mixes(node, axis)
    walk.rewrite(node, replace(kind, count=length), present)
    others = (walk.operand(node, n, range(node.input(n).rank)) for n in node.data[1:])
    return [walk.derived(node, [x, *others], axes)] * len(node.outputs)


RULES: dict[type, Rule] = {
    kinds.Elementwise: elementwise,
    kinds.MatMul: matmul,
    kinds.Einsum: einsum,
    kinds.Reshape: reshape,
    kinds.Regroup: regrouping,
    kinds.Transpose: transpose,
    kinds.Concat: concat,
    kinds.Broadcast: broadcast,
    kinds.Tile: tile,
    kinds.Sized: sized,
    kinds.Range: range_,
    kinds.Along: along,
}
