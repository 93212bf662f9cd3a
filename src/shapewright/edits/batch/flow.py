"""Batching rules for calls, branches, loops and lists. All samples must take one path."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from shapewright.analysis.tensors import qualified
from shapewright.edits import kinds
from shapewright.edits.batch.context import BatchDims, Batching
from shapewright.edits.batch.dims import FRONT, BatchDim
from shapewright.edits.described import Operation
from shapewright.engine.frame import Frame
from shapewright.graph.tensor import Collection

_OWN_PATH = "depends on the data of each sample, so the samples would take different paths"


def _pass_list(batching: Batching, source: str, frame: Frame, name: str) -> bool:
    """If `source` is a list, the tensor of this name is the same one. Gives whether it is."""
    if source in batching.lists and name:
        batching.lists[frame.scope.prefix + name] = batching.lists[source]
    return source in batching.lists


def _result_key(frame: Frame, at: int) -> str:
    return qualified(frame, frame.graph.outputs[at])


def _enter(batching: Batching, node: Operation, frame: Frame, operands: Iterable[int]) -> None:
    pairs = list(zip(frame.graph.inputs, operands, strict=False))
    for name, at in pairs:
        _pass_list(batching, node.key(at), frame, name)
    batching.walk(frame, {name: batching.dim(node, at) for name, at in pairs})


def identity(batching: Batching, node: Operation, kind: kinds.Identity) -> BatchDims:
    for name, at in zip(node.node.outputs, node.data, strict=False):
        _pass_list(batching, node.key(at), node.frame, name)
    return [batching.dim(node, at) for at in node.data]


def call(batching: Batching, node: Operation, kind: kinds.Call) -> BatchDims:
    _enter(batching, node, kind.frame, node.data)
    for port, name in enumerate(node.node.outputs):
        _pass_list(batching, _result_key(kind.frame, port), node.frame, name)
    return [batching.result(kind.frame, port) for port in range(len(node.outputs))]


def branch(batching: Batching, node: Operation, kind: kinds.Branch) -> BatchDims:
    if batching.dim(node, node.data[0]):
        batching.refuse(node, _OWN_PATH)
    for frame in kind.frames:
        _enter(batching, node, frame, node.data[1:])
    dims: list[BatchDim | None] = []
    for port, name in enumerate(node.node.outputs):
        found = [dim for frame in kind.frames if (dim := batching.result(frame, port))]
        dims.append(found[0] if found and found[0].before == 1 else FRONT if found else None)
        for frame in kind.frames:
            if not _pass_list(batching, key := _result_key(frame, port), node.frame, name):
                batching.deliver(frame, port, dims[-1])
            elif found:
                batching.later.add(batching.lists[key])
    return dims


def loop(batching: Batching, node: Operation, kind: kinds.Loop) -> BatchDims:
    passed = {x.operand for x in kind.carried} | {x.operand for x in kind.scanned}
    if batching.batched(node).keys() - passed:
        batching.refuse(node, _OWN_PATH)
    state = [_steady(batching, node, carried) for carried in kind.carried]
    scanned = [_scanned(batching, node, each) for each in kind.scanned]
    for at, frame in enumerate(kind.frames):
        inputs = {c.names[at]: dim for c, dim in zip(kind.carried, state, strict=True)}
        for carried in kind.carried:
            _pass_list(batching, node.key(carried.operand), frame, carried.names[at])
        batching.walk(frame, inputs | {each.name: dim for each, dim in scanned})
    if kind.has_test and kind.frames[0].graph.outputs and batching.result(kind.frames[0], 0):
        batching.refuse(node, _OWN_PATH)
    body, dims = kind.frames[-1], list[BatchDim | None]([None] * len(node.outputs))
    for carried, dim in zip(kind.carried, state, strict=True):
        key, dims[carried.port] = node.key(carried.operand), dim
        is_list = _pass_list(batching, key, node.frame, node.node.outputs[carried.port])
        if dim is None and batching.result(body, carried.result):
            batching.later.add(batching.lists.get(key, node.output_key(carried.port)))
        elif not is_list:
            batching.deliver(body, carried.result, dim)
    stacked = []
    for each in kind.stacked:
        dim = dims[each.port] = _stacked(batching, node, each, batching.result(body, each.result))
        stacked.append(each._replace(axis=each.axis + (dim == FRONT)))
    lifted = replace(kind, scanned=tuple(each for each, _ in scanned), stacked=tuple(stacked))
    if (lifted.scanned, lifted.stacked) != (kind.scanned, kind.stacked):
        batching.rewrite(node, lifted)
    return dims


def _steady(batching: Batching, node: Operation, carried: kinds.Carried) -> BatchDim | None:
    """The batch dim that a loop's state has on every trip."""
    dim = batching.dim(node, carried.operand)
    if node.key(carried.operand) in batching.lists:
        return dim
    if dim is None and node.output_key(carried.port) in batching.later:
        dims = batching.input_shape(node, carried.operand)
        dim = BatchDim(dims.index(1)) if 1 in dims else FRONT
    if dim is not None:
        is_steady = node.input(carried.operand).dims == node.outputs[carried.port].dims
        dim = dim if dim.before == 1 and is_steady else FRONT
        batching.bring(node, carried.operand, dim)
    return dim


def _scanned(
    batching: Batching, node: Operation, scanned: kinds.Scanned
) -> tuple[kinds.Scanned, BatchDim | None]:
    dim = batching.dim(node, scanned.operand)
    if dim is not None and dim.axis in (scanned.axis, FRONT.axis):
        batching.bring(node, scanned.operand, FRONT)
        return scanned._replace(axis=scanned.axis + 1), FRONT
    return scanned, dim and dim._replace(axis=dim.axis - (dim.axis > scanned.axis))


def _stacked(
    batching: Batching, node: Operation, stacked: kinds.Stacked, item: BatchDim | None
) -> BatchDim | None:
    """Where the batch is once an axis for the trips has been put in."""
    if item != FRONT:
        return item and item._replace(axis=item.axis + (item.axis >= stacked.axis))
    return FRONT if stacked.axis else _merged_with_rows(batching, node, stacked.port)


def _merged_with_rows(batching: Batching, node: Operation, port: int) -> BatchDim:
    """The node stacks items at FRONT, so the batch lies inside the first axis of its output."""
    build, dims = batching.builder(node), batching.output_shape(node, port)
    build.offer(raw := build.output(node, port), (dims[0], None, *dims[1:]), is_input=False)
    batching.replace(node, build.reshape(raw, (dims[0] * batching.batch, *dims[1:])), port)
    return BatchDim(0, dims[0])


def list_(batching: Batching, node: Operation, kind: kinds.List) -> BatchDims:
    """The items of a list that has a batch are at FRONT."""
    is_new, key = kind.action in ("new", "of", "unstack", "split"), node.output_key(kind.port)
    first = key if is_new else batching.lists.get(node.key(node.data[0]))
    items = node.data if is_new else node.data[1:2] if kind.action in ("fill", "write") else ()
    items = items[:1] if kind.action == "split" else items  # the lengths are no item
    batched = batching.batched(node).keys()
    if batched - {*items, *node.data[:1]}:
        batching.refuse(node, "indexes a list by the data of each sample")
    if first is None:
        if batched:
            batching.refuse(node, "puts a tensor of each sample into a list that they share")
        return ()
    if is_new or items:
        batching.lists[key] = first
    if batched:
        batching.later.add(first)
    if first not in batching.later or kind.action == "length":
        return ()
    is_by_rows = kind.action in ("unstack", "fill", "stack")
    for at in items:
        if is_by_rows:
            dims = batching.input_shape(node, at)
            rows = batching.moved(node, at, BatchDim(0, dims[0]))
            apart = (dims[0], batching.batch, *dims[1:])
            batching.feed(node, at, batching.builder(node).reshape(rows, apart))
        else:
            batching.bring(node, at, FRONT)
    held = [x.held for x in (*node.outputs, *node.inputs) if x and isinstance(x.held, Collection)]
    pattern = next((p for h in held for p in (h.pattern, h.declared) if p is not None), None)
    # Sizes that the file does not declare as numbers may differ from item to item.
    sizes = [n if isinstance(n, int) and n >= 0 else None for n in pattern or ()]
    element = None if pattern is None or -2 in pattern else (batching.batch, *sizes)
    batching.rewrite(node, replace(kind, axis=kind.axis + (not is_by_rows), element=element))
    dim = _merged_with_rows(batching, node, kind.port) if kind.action == "stack" else FRONT
    return [dim if port == kind.port else None for port in range(len(node.outputs))]


RULES: dict[type, Callable[..., BatchDims]] = {
    kinds.Identity: identity,
    kinds.Call: call,
    kinds.Branch: branch,
    kinds.Loop: loop,
    kinds.List: list_,
}
