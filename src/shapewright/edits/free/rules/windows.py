"""Pads, convolutions, pools and resizes, whose numbers may have been worked out for one size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import prod

from shapewright.algebra import Size, ceil_div, substitute, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.expansions import same_amounts, span
from shapewright.edits.free import idioms, readings
from shapewright.edits.free.factors import Axis, Factor, axis_of, is_kept, kept, new_of, old_of
from shapewright.edits.free.propagation import Outputs, Propagation, Rule
from shapewright.edits.free.questions import SIDES, Address, Reading, formula, stays
from shapewright.edits.free.rivals import period
from shapewright.edits.free.sides import SMALL
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Definition, Number


def _amounts(
    walk: Propagation,
    node: Operation,
    at: int,
    axis: Axis,
    given: tuple[Factor, Factor],
    window: tuple[Size, Size] | None,
    is_settled: bool,
) -> tuple[Size, Size]:
    """The padding of one axis. `window` is the span and the stride of the one that reads it."""
    sizes: list[Size] = []

    def options(side: int, solution: Solution) -> Iterator[Reading]:
        traced, new = [size.old for size in given], solution.value(new_of(axis))
        if window and [*same_amounts(old_of(axis), *window)] == traced:
            yield Reading(same_amounts(new, *window)[side], "SAME", "same-padding")
        block = solution.system.windows.get(new_of(axis) + sizes[0] + sizes[1])
        if not block and window and window[0] == window[1] != 1 and isinstance(window[0], int):
            block = window[0]  # the pad has been folded into the patches that it serves
        if side and block and not solution.open(sizes[0]):
            least = (
                traced[0] if traced[0] == traced[1] - -(old_of(axis) + 2 * traced[0]) % block else 0
            )
            amount = least + -(new + solution.value(sizes[0]) + least) % block
            if solution.traced(amount) == traced[1]:
                yield Reading(amount, f"to a multiple of {block}", "pad-to-multiple")
        elif side and traced[1] != 0 and not solution.open(sizes[0]):
            yield from _to_required_multiple(solution, axis, sizes[1], *traced)
        if side and not window and sum(traced) != 0 and not solution.open(sizes[0]):
            yield from _to_earlier_size(solution, axis, solution.value(sizes[0]), sum(traced))
        is_causal = window and traced == [window[0] - window[1], -old_of(axis) % window[1]]
        filling = []
        if side and window and is_causal and traced[0] != 0:
            convention = "pad-to-multiple" * (traced[1] != 0)
            filling.append(Reading(-new % window[1], "to a whole stride", convention))
        yield from sorted([*filling, stays()], key=lambda reading: not reading.convention)
        yield from (
            readings.share_readings(traced[side], old_of(axis), new) if traced[side] != 0 else ()
        )

    for side, size in enumerate(given):
        subject = f"pad of {size.old} {SIDES[side]} {old_of(axis)}"
        settled, along = size.old if is_settled else None, new_of(axis)
        sizes.append(
            walk.parameter(
                node, SIDES[side], at, size, subject, partial(options, side), along, settled
            )
        )
    if any(size.old != 0 for size in given):
        walk.mixes(node, axis)
    return sizes[0], sizes[1]


def _to_required_multiple(
    solution: Solution, axis: Axis, variable: Size, before: Size, after: Size
) -> Iterator[Reading]:
    """As before a U-Net. A filter's own padding may have been added on both sides."""
    new = solution.value(new_of(axis))
    if block := period(solution, variable, after, new):
        for least in dict.fromkeys((0, before)):
            if after != least and after == least + -old_of(axis) % block:
                yield Reading(least + -new % block, f"to a multiple of {block}", "pad-to-multiple")


def _to_earlier_size(
    solution: Solution, axis: Axis, before: Size, amount: Size
) -> Iterator[Reading]:
    """A few elements give some earlier size by chance, unless they make up for a rounding."""
    new = solution.value(new_of(axis))
    for whole in readings.earlier_sizes(solution, old_of(axis) + amount, new)[:1]:
        larger = {size: 64 * old for size, old in solution.system.plan.traced.items()}
        grown = substitute(whole - new, larger)
        if symbols_of(whole - new) and isinstance(grown, int) and isinstance(amount, int):
            is_likely = amount > SMALL or abs(grown) < 16 * amount
            yield formula(whole - new - before, "earlier-size" * is_likely)


def pad(walk: Propagation, node: Operation, kind: kinds.Pad) -> Outputs:
    x, present = walk.operand(node, node.data[0]), walk.present(node, kind)
    walk.attributes(node)
    sources = [walk.operand(node, at) for at in node.data]
    # A pad of nothing is in the file only because it was computed.
    moving = [pair for pair, axis in zip(kind.padding, x.shape, strict=True) if not is_kept(axis)]
    is_computed = any(pair != (0, 0) for pair in moving) or not any(
        p != (0, 0) for p in kind.padding
    )
    axes, padding, is_skew = [], [], idioms.is_before_skew(walk.model, node)
    for at, (axis, old, new) in enumerate(zip(x.shape, kind.padding, present.padding, strict=True)):
        window, is_for_filter = idioms.padded_window(walk.model, node, at)
        is_batch = symbols_of(new_of(axis)) == {walk.system.plan.batch}
        is_settled = (
            is_kept(axis) or is_for_filter or (old == (0, 0) and (is_batch or not is_computed))
        )
        is_settled |= is_skew and old in ((0, 0), (1, 0))
        given = Factor(old[0], new[0]), Factor(old[1], new[1])
        padding.append(amounts := _amounts(walk, node, at, axis, given, window, is_settled))
        if not is_settled:
            _ask_about_growth(walk, node, at, axis, sum(amounts))
        size = node.outputs[0].shape[at]
        axes.append(axis if amounts == (0, 0) else axis_of(size, new_of(axis) + sum(amounts)))
    walk.rewrite(node, kinds.Pad(tuple(padding)), present)
    return [walk.derived(node, sources, axes)]


def _ask_about_growth(
    walk: Propagation, node: Operation, at: int, axis: Axis, amount: Size
) -> None:
    """A pad that grows beside a constant's axis may stand in for a table that should have grown."""
    if symbols_of(new_of(axis)) <= walk.system.traced.keys():
        growth, sizes = walk.system.variable(0), (new_of(axis), amount)
        walk.system.definitions.append(
            Definition(growth, sizes, lambda n, more: more * isinstance(n, int), node)
        )
        subject = f"the length {old_of(axis)} that it pads"
        walk.caveat(node, f"padded axis {at}", subject, growth, "stays")


def window(walk: Propagation, node: Operation, kind: kinds.Window) -> Outputs:
    x, outputs = walk.operand(node, node.data[0]), walk.mapped(node)
    axes, padding = list(outputs[0].shape), list(kind.padding or ())
    kernel, strides = list(kind.kernel), list(kind.strides)
    for n, at in enumerate(kind.axes):
        axis, size, stride = x.shape[at], span(kind, n), kind.strides[n]
        if is_kept(axis):
            continue
        if kind.function == "convolution":
            if idioms.is_box_filter(walk.model, node) and size != 1:
                walk.caveat(node, f"filter {n}", f"a box filter of {size}", new_of(axis), "stays")
        elif (width := _pool_window(walk, node, kind, n, axis)) != kernel[n]:
            kernel[n], strides[n] = width, width if stride == size else stride
            cells = walk.system.variable(old_of(axes[at]))  # type: ignore[arg-type]
            compute = partial(_cells, kind.kernel[n], old_of(axes[at]))
            sizes = width, new_of(axis), new_of(axes[at])
            walk.system.definitions.append(Definition(cells, sizes, compute, node))
            axes[at] = (Factor(old_of(axes[at]), cells),)
            continue
        if stride == size and isinstance(size, int) and size > 1:
            walk.system.windows.setdefault(new_of(axis), size)
        if padding:
            before, after = padding[n]
            given = Factor(before, before), Factor(after, after)
            is_settled = idioms.is_filter_padding(before, after, size, stride)
            padding[n] = _amounts(walk, node, at, axis, given, (size, stride), is_settled)
            if padding[n] != (before, after):
                room = new_of(axis) + sum(padding[n]) - size
                axes[at] = axis_of(old_of(axes[at]), room // stride + 1)
    wanted = replace(kind, kernel=tuple(kernel), strides=tuple(strides))
    walk.rewrite(node, replace(wanted, padding=tuple(padding)) if padding else wanted, kind)
    return [y.with_axes(axes) for y in outputs]


def _pool_window(
    walk: Propagation, node: Operation, kind: kinds.Window, n: int, axis: Axis
) -> Size:
    size, old = kind.kernel[n], old_of(axis)
    if kind.strides[n] == size and isinstance(size, int) and size > 1:
        walk.system.windows.setdefault(new_of(axis), size)

    def options(solution: Solution) -> Iterator[Reading]:
        new = solution.value(new_of(axis))
        if size == old and node.outputs[0].shape[kind.axes[n]] == 1:
            yield formula(new, "global-pool")
        found = [stays("fixed-window")]
        if size != old and kind.strides[n] == size and old % size == 0:
            is_pyramid = idioms.is_beside_global_pool(walk.model, node, kind.axes[n])
            found.insert(not is_pyramid, formula(new // (old // size), "adaptive-pool"))
        yield from found

    is_settled = not isinstance(old, int) or idioms.is_fixed_pool(walk.model, node, kind, n, old)
    subject, settled = f"window {size} on {old}", size if is_settled else None
    given = Factor(size, size)
    return walk.parameter(
        node, "kernel", kind.axes[n], given, subject, options, new_of(axis), settled
    )


def _cells(traced: Size, count: Size, width: Size, whole: Size, staying: Size) -> Size:
    """The length of a pool's output, once its window is known."""
    return staying if width == traced else count if width == whole // count else whole // width


def resize(walk: Propagation, node: Operation, kind: kinds.Resize) -> Outputs:
    sources = [walk.operand(node, at, range(node.input(at).rank)) for at in node.data]
    x, dims, present = sources[0], node.outputs[0].shape, walk.present(node, kind)
    if all(size is None for size in kind.sizes):
        return walk.mapped(node)
    axes, sizes = list(x.shape), list(present.sizes)
    for at, (axis, old, new) in enumerate(zip(x.shape, kind.sizes, present.sizes, strict=True)):
        is_passed = dims[at] == old_of(axis)
        is_batch = symbols_of(new_of(axis)) == {walk.system.plan.batch}
        if old is None or new is None:
            axes[at] = axis if is_passed and (at == 0 or kind.strides is None) else kept(dims[at])
        elif old == new and is_passed and (is_batch or not axis or (is_kept(axis) and x.is_data)):
            sizes[at] = new_of(axis)
        else:
            stride = kind.strides[at] if kind.strides else 0
            options = partial(readings.target, old, (len(dims), at), axis, stride)
            # A pool may fix the axis, which says nothing of the size that it goes back to.
            is_pooled = (
                at and not is_kept(axis) and walk.system.freed.isdisjoint(symbols_of(new_of(axis)))
            )
            # A learned grid is resized to the image's cells, even where it had as many.
            is_anchored = axis and not is_pooled and x.is_data
            along, subject = (
                new_of(axis) if is_anchored else None,
                f"size {old} from {old_of(axis)}",
            )
            sizes[at] = size = walk.parameter(
                node, "sizes", at, Factor(old, new), subject, options, along
            )
            axes[at] = axis_of(old, size)
            walk.mixes(node, axis)
    walk.rewrite(node, replace(kind, sizes=tuple(sizes)), present)
    return [walk.derived(node, sources, axes)]


def scale(walk: Propagation, node: Operation, kind: kinds.Scale) -> Outputs:
    x, [y] = walk.operand(node, node.data[0]), walk.mapped(node)
    for at, (axis, factor) in enumerate(zip(x.shape, kind.factors, strict=True)):
        if factor != 1 and not is_kept(axis):
            walk.system.numbers.append(
                Number(node, Address(node.name, "factors", at), "factors", factor)
            )
    return [y]


def space_to_batch(walk: Propagation, node: Operation, kind: kinds.SpaceToBatch) -> Outputs:
    x, present, dims = (
        walk.operand(node, node.data[0]),
        walk.present(node, kind),
        node.outputs[0].shape,
    )
    axes, padding, count = list(x.shape), [], prod(kind.blocks)
    if not kind.is_inverse:
        axes[0] = kept(count) + axes[0]
    elif axes[0][:1] == kept(count):
        axes[0] = axes[0][1:]
    else:
        walk.mixes(node, axes[0])
        axes[0] = axis_of(dims[0], new_of(axes[0]) // count)
    for at, (block, old, new) in enumerate(
        zip(kind.blocks, kind.padding, present.padding, strict=True), 1
    ):
        axis, given = x.shape[at], (Factor(old[0], new[0]), Factor(old[1], new[1]))
        if kind.is_inverse:
            padding.append(_crops(walk, node, at, axis, given))
            size = new_of(axis) * block - sum(padding[-1])
        else:
            padding.append(_amounts(walk, node, at, axis, given, None, is_kept(axis)))
            padded = new_of(axis) + sum(padding[-1])
            size = ceil_div(padded, block)
            walk.system.windows.setdefault(padded, block)
            walk.system.excess[at] = -(new_of(axis) + 2 * padding[-1][0]) % block
        axes[at] = kept(dims[at]) if is_kept((*axis, *given)) else axis_of(dims[at], size)
    walk.rewrite(node, replace(kind, padding=tuple(padding)), present)
    return [x.with_axes(axes)]


def _crops(
    walk: Propagation, node: Operation, at: int, axis: Axis, given: tuple[Factor, Factor]
) -> tuple[Size, Size]:
    """The end loses again what was added to make whole blocks."""
    excess = walk.system.excess.get(at, 0)

    def options(solution: Solution) -> Iterator[Reading]:
        if not solution.open(excess) and solution.traced(excess) == given[1].old:
            yield Reading(solution.value(excess), "what the pad added", "pad-to-multiple")
        yield stays()

    sizes = []
    for side, size in enumerate(given):
        settled = size.old if is_kept(axis) or (side, size.old) == (0, 0) else None
        subject, own = f"crop of {size.old}", options if side else lambda _: [stays()]
        sizes.append(
            walk.parameter(node, SIDES[side], at, size, subject, own, new_of(axis), settled)
        )
    return sizes[0], sizes[1]


RULES: dict[type, Rule] = {
    kinds.Pad: pad,
    kinds.Window: window,
    kinds.Resize: resize,
    kinds.Scale: scale,
    kinds.SpaceToBatch: space_to_batch,
}
