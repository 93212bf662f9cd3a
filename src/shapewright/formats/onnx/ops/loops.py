"""Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from shapewright.algebra import Condition, Size, all_of
from shapewright.engine.loops import loop
from shapewright.engine.unrolled_loops import Trip
from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.tensors import read_declared
from shapewright.graph.nodes import Graph
from shapewright.graph.scope import FailsError, choose, current, proves, require, same, unknown
from shapewright.graph.tensor import Either, Shape, Tensor, scalar
from shapewright.rules.arithmetic import truth
from shapewright.rules.reshaping import replaced


@op("Loop")
def while_loop(
    limit: Tensor | None = None, condition: Tensor | None = None, *state: Tensor, body: Graph
) -> list[Tensor]:
    most = None if limit is None else limit.scalar()
    # onnxruntime gives the counter and the flag the rank that the body declares, 0 or 1.
    counter_dims, flag_dims = (
        None if (dims := read_declared(value.type).dims) is None else (1,) * min(len(dims), 1)
        for value in body.source.input[:2]
    )
    first = Tensor("bool", flag_dims or (), (1 if condition is None else condition.scalar(),))

    def test(trip: Trip) -> Condition:
        return all_of(truth(trip.state[0].scalar()), True if most is None else trip.index < most)

    def step(trip: Trip) -> list[Tensor]:
        counter = scalar(trip.index).viewed(counter_dims or ())
        return trip.run("body", body, [counter, *trip.state])

    # onnxruntime stacks whatever has as many elements as on the first trip.
    solved = loop([first, *state], test, step, steady=lambda y: (y.size,))
    declared = body.source.output[1 + len(state) :]
    scans = [
        _stacked(dtype, pattern, solved.trips, read_declared(value.type).dims)
        for (dtype, pattern), value in zip(solved.yields, declared, strict=True)
    ]
    return [*solved.state[1:], *scans]


def _filled_in(pattern: Sequence[Size | None]) -> Shape:
    return tuple(unknown("the loop's body decides it") if n is None else n for n in pattern)


def _stacked(
    dtype: str | None,
    pattern: Sequence[Size | None] | None,
    trips: Size,
    declared: Sequence[int | str | None] | None,
) -> Tensor:
    """After no trip at all, onnxruntime makes up the shape from what it knows of the body."""
    if pattern is None:
        return Tensor(dtype)
    dims = _filled_in(pattern)
    if proves(trips >= 1):
        return Tensor(dtype, (trips, *dims))
    if declared is not None and len(declared) != len(dims):
        return Tensor(dtype)
    if declared is None and dims:
        stacked = Tensor(dtype, (trips, *dims))
        runs = current().facts.reduce(trips >= 1)
        return Tensor(
            dtype, held=None if isinstance(runs, bool) else Either(runs, stacked, Tensor(dtype))
        )
    sizes = (
        size if size == own else choose(trips >= 1, size, unknown("the loop may make no trip"))
        for size, own in zip(dims, declared or (), strict=True)
    )
    return Tensor(dtype, (trips, *sizes))


def _kept(before: Tensor, after: Tensor) -> Tensor:
    """The state of a Scan, unlike that of a Loop, has to keep its shape."""
    if before.dims is None or after.dims is None:
        return before
    with suppress(FailsError):  # it is recorded for the body, which may never run
        require(
            after.rank == before.rank, "turns a state of rank {} into {}", before.rank, after.rank
        )
        for old, new in zip(before.dims, after.dims, strict=True):
            same(old, new, "changes a size of its state from {} to {}")
    return before


@op("Scan", since=9)
def scan(
    *inputs: Tensor,
    body: Graph,
    num_scan_inputs: int,
    scan_input_axes: tuple[int, ...] = (),
    scan_output_axes: tuple[int, ...] = (),
) -> list[Tensor]:
    require(1 <= num_scan_inputs <= len(inputs), "cannot scan {} inputs", num_scan_inputs)
    state, scanned = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]
    length: Size | None = None
    slices = []
    for x, axis in zip(scanned, scan_input_axes or (0,) * len(scanned), strict=True):
        if x.dims is not None:
            own = x.dims[x.axis(axis)]
            length = own if length is None else same(length, own, "scans lengths of {} and {}")
        slices.append(
            x.unranked() if x.dims is None else x.reshaped(*replaced(x.dims, x.axis(axis)))
        )
    count = unknown("the rank of its inputs is not known") if length is None else length
    if length is not None and current().node.call.attributes["opset"] >= 9:
        require(length >= 1, "cannot scan a length of {}", length)

    def step(trip: Trip) -> list[Tensor]:
        results = trip.run("body", body, [*trip.state, *slices])
        return [*map(_kept, trip.state, results), *results[len(state) :]]

    initial = [x.alike() for x in state]
    solved = loop(initial, lambda trip: trip.index < count, step, steady=lambda y: y.shape)
    outputs = list(solved.state)
    for at, (dtype, pattern) in enumerate(solved.yields):
        if pattern is None:
            outputs.append(Tensor(dtype))
        else:
            item = Tensor(dtype, _filled_in(pattern))
            axis = item.axis(scan_output_axes[at] if scan_output_axes else 0, 1)
            outputs.append(item.reshaped(*item.shape[:axis], count, *item.shape[axis:]))
    return outputs


@op("Scan")
def scan_batches(
    lengths: Tensor | None = None, *inputs: Tensor, body: Graph, num_scan_inputs: int
) -> list[Tensor]:
    """The first version, in which everything has a batch axis in front."""
    batch = inputs[0].shape[inputs[0].axis(0)]
    samples = [x.reshaped(*x.shape[1:]) for x in inputs]
    outputs = scan(*samples, body=body, num_scan_inputs=num_scan_inputs)
    return [y if y.dims is None else y.reshaped(batch, *y.dims) for y in outputs]
