"""Sequences and optionals."""

from __future__ import annotations

from shapewright.algebra import Expr, Size, any_of, ceil_div, equal
from shapewright.engine.loops import loop
from shapewright.engine.unrolled_loops import Trip
from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import op
from shapewright.graph.nodes import Declared, Graph
from shapewright.graph.scope import (
    UnknowableError,
    departs,
    fail,
    proves,
    require,
    same,
    smaller,
)
from shapewright.graph.tensor import (
    MAX_CONTENTS,
    Collection,
    Maybe,
    Tally,
    Tensor,
    is_small,
    scalar,
)
from shapewright.rules import slicing
from shapewright.rules.arithmetic import truth
from shapewright.rules.collections import (
    EMPTY,
    collection_in,
    common_size,
    including,
    item_at,
    joined_length,
    of_items,
    of_parts,
)
from shapewright.rules.indexing import picked
from shapewright.rules.reshaping import replaced

_FLOAT = 1


@op("SequenceEmpty")
def sequence_empty(*, dtype: int = _FLOAT) -> Tensor:
    return Tensor(dtype_of(dtype), held=EMPTY)


@op("SequenceConstruct")
def sequence_construct(first: Tensor, *others: Tensor) -> Tensor:
    return Tensor(first.dtype, held=of_items([first, *others]))


@op("SequenceLength")
def sequence_length(sequence: Tensor) -> Tensor:
    return scalar(collection_in(sequence).length)


def _position(position: Tensor, length: Size, room: int = 0) -> Size:
    at = position.scalar()
    for inside in (at >= -length, at < length + room):
        require(inside, "uses position {} of a sequence of {}", at, length)
    return at


@op("SequenceAt")
def sequence_at(sequence: Tensor, position: Tensor) -> Tensor:
    held = collection_in(sequence)
    at = _position(position, held.length)
    if held.items and isinstance(at, int):
        return held.items[at]
    is_chunked = held.tally is not None and held.tally.chunk is not None
    if held.items and None in (held.pattern or ()) and isinstance(at, Expr) and not is_chunked:
        columns = zip(*(item.shape for item in held.items), strict=True)
        sizes = [picked(column, at) for column in columns]
        held = held._replace(pattern=tuple(sizes))
    return item_at(sequence.dtype, held, at)


@op("SequenceInsert")
def sequence_insert(sequence: Tensor, item: Tensor, position: Tensor | None = None) -> Tensor:
    held = collection_in(sequence)
    at = held.length if position is None else _position(position, held.length, room=1)
    if held.items is not None and isinstance(at, int):
        return Tensor(item.dtype, held=of_items([*held.items[:at], item, *held.items[at:]]))
    return Tensor(item.dtype, held=including(held, item)._replace(length=held.length + 1))


@op("SequenceErase")
def sequence_erase(sequence: Tensor, position: Tensor | None = None) -> Tensor:
    held = collection_in(sequence)
    at = _position(position or scalar(-1), held.length)
    if held.items and isinstance(at, int):
        items = list(held.items)
        del items[at]
        return Tensor(sequence.dtype, held=of_items(items))
    return Tensor(
        sequence.dtype, held=held._replace(length=held.length - 1, items=None, tally=None)
    )


@op("SplitToSequence")
def split_to_sequence(
    x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1
) -> Tensor:
    if x.dims is None or (split is not None and split.dims is None):
        return Tensor(x.dtype, held=collection_in(x))
    axis = x.axis(axis)
    whole = x.shape[axis]
    if split is not None and split.rank:
        if is_small(split.shape):
            return Tensor(x.dtype, held=of_items(slicing.split(x, axis, split.sizes(0))))
        return Tensor(x.dtype, held=of_parts(x.shape, axis, split.size))
    part = 1 if split is None else split.scalar()
    require(part >= 1, "cuts parts of length {}", part)
    # The specification ignores `keepdims` beside a split; onnxruntime does so only for a list.
    count, drops = ceil_div(whole, part), not keepdims
    if drops and split is not None:
        departs(x.rank - 1, x.rank, "keepdims=0 beside a split, as the rank of its tensors,")
    if drops:
        require(any_of(equal(part, 1), whole <= 1), "drops an axis of {}", smaller(part, whole))
    if isinstance(count, int) and count <= MAX_CONTENTS:
        lengths = [part if at < count - 1 else whole - part * at for at in range(count)]
        items = slicing.split(x, axis, lengths)
        items = [item.viewed(replaced(item.shape, axis)) for item in items] if drops else items
        held = of_items(items)
        if held.tally and not drops:
            held = held._replace(tally=held.tally._replace(chunk=part))
        return Tensor(x.dtype, held=held)
    if not drops and not proves(equal(whole % part, 0)):
        return Tensor(x.dtype, held=of_parts(x.shape, axis, count, part))
    each = replaced(x.shape, axis) if drops else replaced(x.shape, axis, part)
    tally = Tally(count, tuple(size * count for size in each))
    return Tensor(x.dtype, held=Collection(count, each, tally=tally))


@op("ConcatFromSequence")
def concat_from_sequence(sequence: Tensor, *, axis: int, new_axis: int = 0) -> Tensor:
    held = collection_in(sequence)
    require(held.length >= 1, "joins an empty sequence")
    if held.items:
        if new_axis:
            return slicing.stack(held.items, axis, skip_empty=True)
        return slicing.concat(held.items, axis, skip_empty=True)
    if held.pattern is None:
        raise UnknowableError("the rank of its tensors is not known")
    rank = len(held.pattern)
    axis = Tensor(None, (1,) * rank).axis(axis, int(bool(new_axis)))
    dims = [
        joined_length(held, at)
        if at == axis and not new_axis
        else common_size(held, at, skip_empty=True)
        for at in range(rank)
    ]
    return sequence.reshaped(*dims[:axis], *[held.length] * bool(new_axis), *dims[axis:])


@op("SequenceMap")
def sequence_map(first: Tensor, *others: Tensor, body: Graph) -> list[Tensor]:
    length = collection_in(first).length
    for other in others:
        if isinstance(other.held, Collection):
            same(length, other.held.length, "maps sequences of {} and {}")

    def step(trip: Trip) -> list[Tensor]:
        arguments = [
            item_at(x.dtype, x.held, trip.index) if isinstance(x.held, Collection) else x
            for x in (first, *others)
        ]
        results = trip.run("body", body, arguments)
        return [*map(sequence_insert, trip.state, results), *results]

    solved = loop([Tensor(held=EMPTY)] * len(body.outputs), lambda trip: trip.index < length, step)
    return [
        Tensor(dtype, held=y.held if y.held.length != 0 else Collection(length, pattern))
        for y, (dtype, pattern) in zip(solved.state, solved.yields, strict=True)
    ]


@op("Optional")
def optional(x: Tensor | None = None, *, type: Declared | None = None) -> Tensor:
    if x is not None:
        if isinstance(x.held, Maybe):
            raise UnknowableError("its input is optional already")
        return Tensor(x.dtype, held=Maybe(1, x))
    dtype = type.dtype if type else fail("has neither an input nor a type")
    return Tensor(dtype, held=Maybe(0, Tensor(dtype)))


@op("OptionalHasElement")
def optional_has_element(x: Tensor | None = None) -> Tensor:
    if x is not None and x.dims is None and x.held is None:
        return scalar(None, "bool")
    return scalar(0 if x is None else x.held.present if isinstance(x.held, Maybe) else 1, "bool")


@op("OptionalGetElement")
def optional_get_element(x: Tensor) -> Tensor:
    if not isinstance(x.held, Maybe):
        return x
    require(truth(x.held.present), "reads an optional that is empty")
    return x.held.value
