"""Slices, splits, gathers and scatters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

from shapewright.algebra import Size, Symbol, ceil_div, minimum, symbols_of, total
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free import idioms, readings
from shapewright.edits.free.factors import (
    Axis,
    Factor,
    axis_of,
    is_kept,
    kept,
    merged,
    new_of,
    old_of,
)
from shapewright.edits.free.propagation import Outputs, Propagation, Rule
from shapewright.edits.free.questions import Reading, formula
from shapewright.edits.free.rivals import period
from shapewright.edits.free.rules.frames import offer_frames
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Readings
from shapewright.edits.free.values import AbstractValue

_MOST_BLOCKS = 64


def _boundaries(axis: Axis) -> dict[Size, Size]:
    """The old positions at which a part of the axis ends, with what they become."""
    if len(axis) == 1 and axis[0].parts:
        olds, news = (accumulate(map(size, axis[0].parts)) for size in (old_of, new_of))
        return dict(zip(olds, news, strict=True))
    count = axis[0].old if len(axis) > 1 and axis[0].is_kept else 0
    blocks = range(1, count + 1) if isinstance(count, int) and count <= _MOST_BLOCKS else ()
    return {n * old_of(axis[1:]): n * new_of(axis[1:]) for n in blocks}


def _is_block(axis: Axis, start: Size, length: Size) -> bool:
    """Whether a slice takes one index of a fixed outer factor, and all of the inner ones."""
    return len(axis) > 1 and length == old_of(axis[1:]) and start + length in _boundaries(axis)


def _between(axis: Axis, start: Size, old: Size, new: Size) -> Axis:
    """A whole part keeps its factors."""
    parts = axis[0].parts if len(axis) == 1 else ()
    for part, at in zip(parts, [0, *accumulate(map(old_of, parts))], strict=False):
        if (at, old_of(part), new_of(part)) == (start, old, new):
            return part
    for whole in (axis, axis[1:]):
        if whole and (old, new) == (old_of(whole), new_of(whole)):
            return whole
    return axis_of(old, new)


def _position(
    walk: Propagation,
    node: Operation,
    name: str,
    at: int,
    x: AbstractValue,
    given: Factor,
    options: Readings | None = None,
) -> tuple[Size, Size]:
    """What a position on an axis becomes: as the node is to hold it, and counted from the front."""
    axis, traced = x.shape[at], given.old
    old, new, ends = old_of(axis), new_of(axis), _boundaries(axis)
    is_back = isinstance(traced, int) and traced < 0
    if name == "index" and isinstance(old, int) and old > 2:
        (taken := walk.indices.setdefault(new, set())).add(traced % old)
        if len(taken) == old:
            walk.limit(node, new, "ends a loop over {new} that was unrolled for the traced size")
    front = old + traced if is_back else traced
    is_joint = front in ends and not (is_back and traced == -1)
    is_outermost = traced == -1 or (traced == 0 and (old != 1 or is_kept(axis)))
    settled = ends[front] - new * is_back if is_joint else traced if is_outermost else None
    subject = f"{name} {traced} of {old}"
    options = options or partial(readings.position, traced, axis, name == "end")
    along = new if x.is_data or not is_kept(axis) else None
    size = walk.parameter(node, name, at, given, subject, options, along, settled)
    return size, size + new * is_back


def _start(traced: Size, axis: Axis, span: list[Symbol], solution: Solution) -> Iterator[Reading]:
    """A crop with equal margins keeps either them or its length, which an equation may give."""
    old, new = old_of(axis), solution.value(new_of(axis))
    length = solution.system.traced[span[0]] if span else None
    is_centred = length is not None and traced == (old - length) // 2
    if is_centred and not solution.open(*span):
        yield formula((new - solution.value(span[0])) // 2, "centred")
    yield from readings.position(traced, axis, False, solution)
    if is_centred and length is not None:
        yield formula((new - length) // 2)


def _end(
    traced: Size,
    axis: Axis,
    is_end: bool,
    first: Size,
    span: list[Symbol],
    variable: list[Size],
    solution: Solution,
) -> Iterator[Reading]:
    """A crop whose start moves may keep its length, and does so by convention if it is centred."""
    found = [*readings.position(traced, axis, is_end, solution)]
    if is_end and isinstance(traced, int) and traced > 0 and not solution.open(first):
        found = [*_by_length(traced, axis, first, span, variable[0], solution), *found]
        if solution.changes(first) and solution.traced(first) + traced == old_of(axis):
            found.append(formula(solution.value(new_of(axis)) - solution.value(first)))
    if span and not solution.open(first) and solution.changes(first):
        length = solution.system.traced[span[0]]
        is_centred = solution.value(first) == (solution.value(new_of(axis)) - length) // 2
        keeping = formula(solution.value(first) + length, "centred" * is_centred)
        found.insert(0 if is_centred else len(found), keeping)
    yield from found


def _by_length(
    traced: int, axis: Axis, first: Size, span: list[Symbol], end: Size, solution: Solution
) -> Iterator[Reading]:
    """A crop to whole windows, or one that takes a pad off again."""
    old, new, start = old_of(axis), solution.value(new_of(axis)), solution.value(first)
    if not (isinstance(old, int) and traced < old and solution.changes(new)):
        return
    if start == 0:
        length = span[0] if span else end
        block = solution.system.windows.get(length) or period(
            solution, end, new - old + traced, new
        )
        if block and traced == old // block * block:
            yield Reading(new // block * block, f"to a multiple of {block}", "crop-to-multiple")
    elif isinstance(start, int):
        for length in readings.earlier_sizes(solution, traced - start, new)[:1]:
            if not solution.open(length) and 2 * start < traced - start:
                yield formula(start + length, "earlier-size")


def _cut(
    walk: Propagation,
    node: Operation,
    x: AbstractValue,
    at: int,
    old: kinds.Bounds,
    new: kinds.Bounds,
) -> tuple[kinds.Bounds, Size]:
    """The new bounds along an axis, and the length between them."""
    axis, whole = x.shape[at], new_of(x.shape[at])
    is_backward = isinstance(old.step, int) and old.step < 0
    is_interleaved = idioms.is_interleaved(walk.model, node, at)
    given = Factor(old.step, new.step)
    options = partial(readings.count, old.step, axis)
    settled = old.step if old.step in (1, -1) or is_interleaved else None
    step = walk.parameter(node, "step", at, given, f"step {old.step}", options, whole, settled)
    start, first = None, whole - 1 if is_backward else 0
    end, last = None, -1 if is_backward else whole
    span: list[Symbol] = []  # the distance between them, which an equation may give before either

    if old.start is not None and new.start is not None:
        given = Factor(old.start, new.start)
        if is_interleaved:
            start = first = old.start
        else:
            start, first = _position(
                walk, node, "start", at, x, given, partial(_start, old.start, axis, span)
            )
    if old.end is not None and new.end is not None:
        # The seam of a roll is one number, so its end is read as its start is.
        is_seam = idioms.is_rolled(walk.model, node, at)
        ending = partial(_end, old.end, axis, not is_seam, first, span, made := list[Size]())
        end, last = _position(walk, node, "end", at, x, Factor(old.end, new.end), ending)
        made.append(end)
        if isinstance(old.end, int) and isinstance(size := old_of(axis), int) and old.end > size:
            last = minimum(last, whole)
    distance = first - last if is_backward else last - first
    traced = walk.system.traced
    if (
        start in traced
        and end in traced
        and isinstance(size := old_of(axis), int)
        and old.step == 1
    ):
        ends = range(size)[traced[start] : traced[end]]
        span.append(walk.system.variable(len(ends)))
        walk.system.equate(span[0], distance, node)
        distance = span[0]
    return kinds.Bounds(start, end, step), ceil_div(distance, -step if is_backward else step)


def slice_(walk: Propagation, node: Operation, kind: kinds.Slice) -> Outputs:
    source = node.data[0]
    x = walk.operand(node, source, range(node.input(source).rank))
    present, dims = walk.present(node, kind), node.outputs[0].shape
    sizes = iter([size for at, size in enumerate(dims) if at not in kind.added])
    axes, bounds = [], list(present.bounds)
    for at, (axis, old, new) in enumerate(zip(x.shape, kind.bounds, present.bounds, strict=True)):
        size = 1 if at in kind.dropped else next(sizes)
        if old == kinds.Bounds() and at not in kind.dropped:
            axes.append(axis)
        elif is_kept(axis) and old == new and (x.is_data or (size == 1 and old.start in (0, None))):
            axes += [] if at in kind.dropped else [kept(size)]
        elif at in kind.dropped:
            was, now = (0 if own.start is None else own.start for own in (old, new))
            given = Factor(was, now)
            bounds[at] = new._replace(start=_position(walk, node, "index", at, x, given)[0])
            walk.mixes(node, axis)
        else:
            start = 0 if old.start is None else old.start
            if old.step != 1 or not (size == old_of(axis) or _is_block(axis, start, size)):
                walk.mixes(node, axis)
            bounds[at], length = _cut(walk, node, x, at, old, new)
            axes.append(_between(axis, start, size, length))
    walk.rewrite(node, replace(kind, bounds=tuple(bounds)), present)
    for at in kind.added:
        axes.insert(at, ())
    return [x.with_axes(axes)]


def split(walk: Propagation, node: Operation, kind: kinds.Split) -> Outputs:
    x, at, count = walk.operand(node, node.data[0]), kind.axis, len(node.outputs)
    axis, present = x.shape[at], walk.present(node, kind)
    if kind.drops_axis:
        walk.system.equate(new_of(axis), count, node)
        return [x.with_axis(at)] * count
    olds = [y.shape[at] if y.dims else old_of(axis) // count for y in node.outputs]
    if is_kept(axis) and present == kind:
        return [x.with_axis(at, kept(size)) for size in olds]
    starts = [0, *accumulate(olds)]
    if count > 2 and {*olds} == {1} and not _boundaries(axis):
        walk.limit(node, new_of(axis), "starts a loop that was unrolled for the traced size")
    if count > 1 and not all(_is_block(axis, a, b - a) for a, b in pairwise(starts)):
        walk.mixes(node, axis)
    if kind.lengths is None or present.lengths is None:
        if not all(start in _boundaries(axis) for start in starts[1:-1]):
            walk.caveat(node, "parts", f"{count} equal parts", new_of(axis), "equal-parts")
        lengths = [new_of(axis) // count] * count
        if new_of(axis) in walk.system.traced and isinstance(olds[0], int) and len({*olds}) == 1:
            lengths = [walk.system.variable(olds[0])] * count  # so that a part can give the whole
        walk.system.equate(total(lengths), new_of(axis), node)
    elif present != kind:
        rest = new_of(axis) - total(size for size in present.lengths if size is not None)
        lengths = [rest if size is None else size for size in present.lengths]
        walk.system.equate(total(lengths), new_of(axis), node)
    else:
        cuts = (
            _position(walk, node, f"boundary {n}", at, x, Factor(start, start))[1]
            for n, start in enumerate(starts[1:-1], 1)
        )
        lengths = [b - a for a, b in pairwise([0, *cuts, new_of(axis)])]
        walk.rewrite(node, replace(kind, lengths=tuple(lengths)), present)
    parts = zip(starts, olds, lengths, strict=False)
    return [x.with_axis(at, _between(axis, *part)) for part in parts]


def picked_axes(node: Operation, kind: kinds.Gather) -> range:
    depth = node.input(node.data[1]).shape[-1] if kind.form == "coordinates" else 1
    return range(kind.axis, kind.axis + (depth if isinstance(depth, int) else 0))


def gather(walk: Propagation, node: Operation, kind: kinds.Gather) -> Outputs:
    table, at = node.data[:2]
    picked, indices = picked_axes(node, kind), node.input(at)
    others = [axis for axis in range(node.input(table).rank) if axis not in picked]
    x = walk.operand(node, table, () if kind.scatters else others)
    is_constant = indices.is_constant and not walk.stored(node, at)
    if is_constant and (stored := walk.stored(node, table)):
        # A single index is a position, as the bound of a slice is.
        if indices.size == 1 and not is_kept(x.shape[kind.axis]):
            given = Factor(indices.uniform, indices.uniform)
            walk.system.indices.append(
                (node, at, _position(walk, node, "index", kind.axis, x, given)[0])
            )
            walk.mixes(node, x.shape[kind.axis])
        if indices.size == 1 and (stored.is_data or not is_kept(x.shape[kind.axis])):
            walk.settle(node, at)
            return walk.mapped(node, picks=True)
    fixed: Sequence[int] = [indices.rank - 1] if kind.form == "coordinates" else []
    source = merged(x.shape[axis] for axis in picked)
    if x.is_data and is_kept(source) and indices.size == old_of(source):
        fixed = range(indices.rank)  # they reorder an axis that stays
    own = walk.operand(node, at, fixed)
    if kind == kinds.Gather("slices", kind.axis):
        offer_frames(walk.system, node, at, source)
    batch = walk.system.plan.batch
    for axis in (x.shape[axis] for axis in picked):
        # Only indices that count through the batch keep its samples apart.
        if not (own.is_position and batch in symbols_of(new_of(axis))):
            walk.mixes(node, axis)
    return walk.mapped(node, picks=True)


RULES: dict[type, Rule] = {kinds.Slice: slice_, kinds.Split: split, kinds.Gather: gather}
