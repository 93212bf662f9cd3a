"""Calls, branches, loops and lists."""

from __future__ import annotations

from dataclasses import replace

from shapewright.analysis.tensors import qualified
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free.factors import Axis, Factor, axis_of, is_kept, kept, new_of, old_of
from shapewright.edits.free.propagation import Outputs, Propagation, Rule
from shapewright.edits.free.system import Template
from shapewright.edits.free.values import AbstractValue, Items, unchanged
from shapewright.engine.frame import Frame
from shapewright.graph.tensor import Collection, Tensor

Axes = tuple[Axis, ...] | None


def identity(walk: Propagation, node: Operation, kind: kinds.Identity) -> Outputs:
    is_result = any(
        node.output_key(port) in walk.model.results for port in range(len(node.outputs))
    )
    return [walk.operand(node, at) if is_result else walk.stored(node, at) for at in node.data]


def constant(walk: Propagation, node: Operation, kind: kinds.Constant) -> Outputs:
    """One that a nested graph gives as it is."""
    if node.outputs[0].uniform not in (0, 1) and not kind.is_variable:
        walk.caveat(node, "value", "a constant result", walk.anywhere, "stays")
    return ()


def _enter(walk: Propagation, node: Operation, frame: Frame, operands: tuple[int, ...]) -> None:
    pairs = zip(frame.graph.inputs, operands, strict=False)
    walk.walk(frame, {name: walk.stored(node, at) for name, at in pairs})


def call(walk: Propagation, node: Operation, kind: kinds.Call) -> Outputs:
    _enter(walk, node, kind.frame, node.data)
    return [walk.result(kind.frame, port) for port in range(len(node.outputs))]


def _agree(walk: Propagation, node: Operation, a: Axes, b: Axes) -> bool:
    """Makes two tensors keep one shape, if they had one."""
    if a is None or b is None or [*map(old_of, a)] != [*map(old_of, b)]:
        reason = "gives sizes that differ from case to case, and cannot follow {new}"
        for axis in (*(a or ()), *(b or ())):
            walk.limit(node, new_of(axis), reason)
        return False
    for first, second in zip(a, b, strict=True):
        walk.system.meet(first, second, node)
    return True


def _side_result(walk: Propagation, frame: Frame, port: int) -> AbstractValue:
    """A constant that a side passes on must follow what the other sides give."""
    maker = walk.model.makers.get(qualified(frame, frame.graph.outputs[port]))
    if maker and maker.frame is frame and maker.kind == kinds.Identity() and len(maker.data) == 1:
        return walk.operand(maker, maker.data[0])
    return walk.result(frame, port)


def branch(walk: Propagation, node: Operation, kind: kinds.Branch) -> Outputs:
    test = walk.stored(node, node.data[0])
    for frame in kind.frames:
        _enter(walk, node, frame, node.data[1:])
    if node.region and len(kind.frames) < len(node.region.frames) and test and test.values:
        subject = "a side that does not run at the old size"
        walk.caveat(node, "side", subject, walk.anywhere, "nothing-folded")
    outputs = []
    for port, y in enumerate(node.outputs):
        first, *others = (_side_result(walk, frame, port) for frame in kind.frames)
        is_alike = all(_agree(walk, node, first.axes, other.axes) for other in others)
        outputs.append((first if is_alike else unchanged(y))._replace(values=None, is_data=True))
    return outputs


def loop(walk: Propagation, node: Operation, kind: kinds.Loop) -> Outputs:
    body, state = kind.frames[-1], list[AbstractValue | None]()
    for carried in kind.carried:
        if walk.model.is_invariant(kind, carried):
            state.append(walk.stored(node, carried.operand))
        else:
            state.append(walk.operand(node, carried.operand)._replace(values=None, is_data=True))
    trips, slices = _trips(walk, node, kind), {}
    for each in kind.scanned:
        whole = walk.operand(node, each.operand)
        slices[each.name] = whole.with_axis(each.axis)._replace(is_data=True)
        walk.system.meet(trips, whole.shape[each.axis], node)
        walk.mixes(node, whole.shape[each.axis])
    counters = {name: unchanged(body[name])._replace(is_data=True) for name in body.graph.inputs}
    for at, frame in enumerate(kind.frames):
        own = {carried.names[at]: x for carried, x in zip(kind.carried, state, strict=True)}
        walk.walk(frame, {**(counters if frame is body else {}), **own, **slices})
    outputs: list[AbstractValue | None] = [None] * len(node.outputs)
    for carried, x in zip(kind.carried, state, strict=True):
        before, after = node.input(carried.operand), node.outputs[carried.port]
        if x and x.items and _length(before) != _length(after):
            is_counted = _length(before) == () and _length(after) == kept(old_of(trips))
            grown = trips if is_counted else axis_of(old_of(_length(after)), walk.system.opaque())
            outputs[carried.port] = x.with_axes([grown])
        elif x:
            is_steady = _agree(walk, node, x.axes, walk.result(body, carried.result).axes)
            outputs[carried.port] = x if is_steady else unchanged(after)._replace(is_data=True)
    for stacked in kind.stacked:
        item = walk.result(body, stacked.result).axes
        axes = None if item is None else (*item[: stacked.axis], trips, *item[stacked.axis :])
        outputs[stacked.port] = AbstractValue(axes, is_data=True)
    return outputs


def _trips(walk: Propagation, node: Operation, kind: kinds.Loop) -> Axis:
    if kind.scanned:
        return walk.operand(node, kind.scanned[0].operand).shape[kind.scanned[0].axis]
    assert node.region is not None
    assert node.region.trips is not None
    count, present = node.region.trips, walk.present(node, kind)
    if kind.limit is not None and present.limit is not None:
        given = Factor(kind.limit, present.limit)
        limit = walk.extent(node, "limit", 0, given, f"{kind.limit} trips", 1)
        walk.rewrite(node, replace(present, limit=limit), present)
        if kind.limit == count:
            return axis_of(count, limit)
    # The numbers in its test may change.
    return axis_of(count, walk.system.opaque()) if isinstance(count, int) else kept(count)


def _length(x: Tensor) -> Axis:
    return kept(x.held.length) if isinstance(x.held, Collection) and x.held.length != 0 else ()


def list_(walk: Propagation, node: Operation, kind: kinds.List) -> Outputs:
    action, y, present = kind.action, node.outputs[kind.port], walk.present(node, kind)
    is_new = action in ("new", "of", "unstack", "split")
    whole = (
        AbstractValue((_length(y),), items=Items()) if is_new else walk.stored(node, node.data[0])
    )
    if whole is None or whole.items is None or action == "split":
        return walk.mapped(node)
    items, length = whole.items, None
    given = node.data if is_new else node.data[1:2] if action in ("fill", "write") else ()
    for at in given:
        x = walk.operand(node, at)
        if action in ("unstack", "fill") and x.axes:
            walk.mixes(node, x.axes[0])
            whole = whole.with_axes(x.axes[:1]) if is_new else whole
            if old_of(whole.shape[0]) == old_of(x.axes[0]):
                walk.system.meet(whole.shape[0], x.axes[0], node)
            x = x.with_axis(0)
        if items.axes is None:
            items.axes = x.axes
        else:
            _agree(walk, node, items.axes, x.axes)
        whole = whole._replace(is_data=whole.is_data or x.is_data)
    for at in node.data[1 + len(given) :] if not is_new else ():
        walk.operand(node, at)
    if kind.length is not None and present.length is not None:
        if action == "new":
            subject = f"a list of {kind.length}"
            length = walk.extent(node, "length", 0, Factor(kind.length, present.length), subject, 1)
            whole = whole.with_axes([axis_of(kind.length, length)])
        else:
            length = new_of(whole.shape[0])
    walk.system.templates.append(Template(node, replace(present, length=length), present, items))
    if is_new or given:
        is_longer = action == "write" and _length(y) != _length(node.input(node.data[0]))
        result = whole.with_axes([_length(y)]) if is_longer else whole
    else:
        result = _taken(walk, node, kind, whole, y)
    return [result if port == kind.port else unchanged(x) for port, x in enumerate(node.outputs)]


def _taken(
    walk: Propagation, node: Operation, kind: kinds.List, whole: AbstractValue, y: Tensor
) -> AbstractValue:
    """What a list gives: its length, an item, or all of them joined."""
    length, item = whole.shape[0], whole.items.axes if whole.items else None
    if kind.action == "length":
        return AbstractValue((), (new_of(length),))
    if item is None or y.dims is None:
        return unchanged(y)._replace(is_data=True)
    axes = list(item)
    if kind.action != "read" and y.rank > len(item):
        axes.insert(kind.axis, length)
    elif kind.action != "read":
        axes[kind.axis] = length + axes[kind.axis]
    pairs = zip(axes, y.dims, strict=True)
    return AbstractValue(tuple(kept(n) if is_kept(a) else a for a, n in pairs), is_data=True)


RULES: dict[type, Rule] = {
    kinds.Identity: identity,
    kinds.Constant: constant,
    kinds.Call: call,
    kinds.Branch: branch,
    kinds.Loop: loop,
    kinds.List: list_,
}
