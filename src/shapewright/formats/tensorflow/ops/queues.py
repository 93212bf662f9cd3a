"""Queues, barriers and staging areas.

What comes out was put in by some other run, so only fixed sizes carry over. Where no shapes are
declared, they are what all the nodes that put something in agree on.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import (
    common_shape,
    handle_to,
    held_by,
    require_fit,
    scalars,
    some_tensor,
)
from shapewright.graph.scope import current, premise, same, smaller, unknown
from shapewright.graph.tensor import UNKNOWN, Handle, Pattern, Shape, Tensor
from shapewright.rules.generating import as_count

_UNTRACED = "put", None  # something was put in, and nothing says where


def _put(store: Hashable, components: Iterable[tuple[int, Tensor]]) -> None:
    resource_shapes = current().environment.resource_shapes
    for at, x in components:
        pattern = x.pattern
        key = "put", store, at
        resource_shapes[key] = common_shape(pattern, resource_shapes.get(key, pattern))


def _taken(store: Hashable, at: int) -> Tensor:
    resource_shapes = current().environment.resource_shapes
    pattern = None if _UNTRACED in resource_shapes else resource_shapes.get(("put", store, at))
    if pattern is not None:
        premise("only this graph fills its queues and staging areas")
    return some_tensor(pattern, "it differs between the runs that put it in")


@op("FIFOQueue", "FIFOQueueV2", "PaddingFIFOQueue", "PaddingFIFOQueueV2", "Barrier")
@op("RandomShuffleQueue", "RandomShuffleQueueV2")
def queue(*, shapes: tuple[Pattern, ...] = (), shared_name: str = "") -> Tensor:
    scope = current()
    scope.is_pure = False
    return handle_to(*shapes, name=shared_name or scope.site.name)


@op("PriorityQueue", "PriorityQueueV2")
def priority_queue(*, shapes: tuple[Pattern, ...] = (), shared_name: str = "") -> Tensor:
    """The priority comes first, and is not declared."""
    return queue(shapes=shapes and ((), *shapes), shared_name=shared_name)


@op("FakeQueue")
def as_reference(handle: Tensor) -> Tensor:
    return Tensor(None, (2,), held=handle.held)


def _enqueue(handle: Tensor, components: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(handle.held, Handle):
        current().environment.resource_shapes[_UNTRACED] = True
        return []
    for x, pattern in zip(components, handle.held.declared, strict=False):
        require_fit(x, pattern)
    for name in () if handle.held.declared else handle.held.names:
        _put(name, enumerate(components))
    return []


@op("QueueEnqueue", "QueueEnqueueV2")
def enqueue(handle: Tensor, *components: Tensor) -> list[Tensor]:
    return _enqueue(handle, components)


@op("QueueEnqueueMany", "QueueEnqueueManyV2")
def enqueue_many(handle: Tensor, *batches: Tensor) -> list[Tensor]:
    counts = [x.dims[0] for x in batches if x.dims]
    for count in counts[1:]:
        same(counts[0], count, "has batches of {} and {}")
    return _enqueue(handle, [x.reshaped(*x.dims[1:]) if x.dims else UNKNOWN for x in batches])


def _declared(handle: Tensor, leading: Shape) -> list[Tensor]:
    reason = "the queue leaves it open"
    return [some_tensor(pattern, reason, leading) for pattern in held_by(handle).declared]


@op("QueueDequeue", "QueueDequeueV2")
def dequeue(handle: Tensor, *, output_count: int) -> list[Tensor]:
    names, declared = held_by(handle)
    if declared or len(names) > 1:
        return _declared(handle, ())
    return [_taken(min(names), at) for at in range(output_count)]


@op("QueueDequeueMany", "QueueDequeueManyV2")
def dequeue_many(handle: Tensor, count: Tensor) -> list[Tensor]:
    return _declared(handle, (as_count(count),))


def _up_to(count: Tensor) -> Shape:
    most = as_count(count)
    return (unknown("a closed queue gives what it has left", smaller(most, 1), most),)


@op("QueueDequeueUpTo", "QueueDequeueUpToV2")
def dequeue_up_to(handle: Tensor, count: Tensor) -> list[Tensor]:
    return _declared(handle, _up_to(count))


@op("BarrierTakeMany")
def take_many(handle: Tensor, count: Tensor, *, allow_small_batch: bool) -> list[Tensor]:
    batch = as_count(count)
    if allow_small_batch:
        batch = unknown("a closed barrier gives what it has left", high=batch)
    return [Tensor(None, (batch,)), Tensor(None, (batch,)), *_declared(handle, (batch,))]


@op("Stage")
def stage(*components: Tensor, shared_name: str) -> list[Tensor]:
    _put(("stage", shared_name), enumerate(components))
    return []


@op("Unstage", "StagePeek")
def unstage(*index: Tensor, shared_name: str, output_count: int) -> list[Tensor]:
    return [_taken(("stage", shared_name), at) for at in range(output_count)]


@op("MapStage", "OrderedMapStage")
def stage_by_key(
    key: Tensor, indices: Tensor, *components: Tensor, shared_name: str
) -> list[Tensor]:
    if indices.is_constant:
        _put(("map", shared_name), zip(indices.ints(), components, strict=False))
    else:
        current().environment.resource_shapes[_UNTRACED] = True
    return []


@op("MapUnstage", "MapPeek", "OrderedMapUnstage", "OrderedMapPeek")
def unstage_by_key(key: Tensor, indices: Tensor, *, shared_name: str) -> list[Tensor]:
    return [_taken(("map", shared_name), at) for at in indices.ints()]


@op("MapUnstageNoKey", "OrderedMapUnstageNoKey")
def unstage_any(indices: Tensor, *, shared_name: str) -> list[Tensor]:
    """The key comes back as it was given, which may be any shape of one element."""
    return [UNKNOWN, *unstage_by_key(UNKNOWN, indices, shared_name=shared_name)]


op("QueueSize", "QueueSizeV2", "QueueIsClosed", "QueueIsClosedV2")(scalars)
op("BarrierReadySize", "BarrierIncompleteSize", "StageSize")(scalars)
op("MapSize", "MapIncompleteSize", "OrderedMapSize", "OrderedMapIncompleteSize")(scalars)
