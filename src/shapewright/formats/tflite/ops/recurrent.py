"""Fused recurrent cells. Each keeps its state in tensors whose size the file fixes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shapewright.algebra import Size
from shapewright.formats.tflite.ops import op
from shapewright.graph.axes import along
from shapewright.graph.scope import divide_exactly, fail, same
from shapewright.graph.tensor import Tensor

_FEATURES = "is given {} features where its weights take {}"
_BASIC_KERNEL = 1


class _Lstm(NamedTuple):
    """Where one direction has its operands, counted after the input."""

    weights: int  # from the input to the output gate
    recurrent: int  # and from the last output to it
    state: int  # the last output; the cell's state follows


_ONE_WAY, _FORWARD, _BACKWARD = _Lstm(3, 7, 17), _Lstm(3, 7, 34), _Lstm(20, 24, 36)
_AUXILIARY, _AUXILIARY_WEIGHTS = 38, 42


def _operand(operands: Sequence[Tensor | None], at: int) -> Tensor:
    return next(iter(operands[at:]), None) or fail("lacks its input {}", at + 1)


def _require_state(state: Tensor, batch: Size, units: Size) -> None:
    same(
        state.size,
        batch * units,
        "has a state of {0} elements where a batch of {2} needs {1}",
        batch,
    )
    if state.rank == 2:
        along(batch, state.shape[0])


def _batch(x: Tensor, time_major: bool) -> Size:
    return x.unpack(3)[int(time_major)]


def _with_features(x: Tensor, features: Size) -> Tensor:
    return x.reshaped(*x.shape[:-1], features)


def _rnn_units(x: Tensor, batch: Size, weights: Tensor, state: Tensor) -> Size:
    units, depth = weights.unpack(2)
    same(x.shape[-1], depth, _FEATURES)
    same(batch, state.unpack(2)[0], "is given a batch of {} where its state has {}")
    along(batch, state.shape[0])
    return units


def _lstm_units(x: Tensor, batch: Size, operands: Sequence[Tensor | None], places: _Lstm) -> Size:
    cells, depth = _operand(operands, places.weights).unpack(2)
    same(x.shape[-1], depth, _FEATURES)
    recurrent = _operand(operands, places.recurrent)  # a vector, if it is diagonal
    units = recurrent.shape[recurrent.axis(-1)]
    _require_state(_operand(operands, places.state), batch, units)
    _require_state(_operand(operands, places.state + 1), batch, cells)
    return units


def _both_ways(x: Tensor, forward: Size, backward: Size, merges: bool) -> list[Tensor]:
    return [_with_features(x, n) for n in ([forward + backward] if merges else [forward, backward])]


@op("RNN")
def rnn_step(x: Tensor, weights: Tensor, recurrent: Tensor, bias: Tensor, state: Tensor) -> Tensor:
    return _with_features(x, _rnn_units(x, x.unpack(2)[0], weights, state))


@op("UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(x: Tensor, *operands: Tensor | None, time_major: bool = False) -> Tensor:
    weights, state = _operand(operands, 0), _operand(operands, 3)
    return _with_features(x, _rnn_units(x, _batch(x, time_major), weights, state))


@op("BIDIRECTIONAL_SEQUENCE_RNN")
def rnn_both_ways(
    x: Tensor, *operands: Tensor | None, time_major: bool = False, merge_outputs: bool = False
) -> list[Tensor]:
    """An auxiliary input without weights of its own is what the backward cell reads."""
    auxiliary, own_weights = (*operands[8:10], None, None)[:2]
    back = auxiliary if auxiliary and not own_weights else x
    forward, backward = (
        _rnn_units(own, _batch(x, time_major), _operand(operands, at), _operand(operands, at + 3))
        for own, at in ((x, 0), (back, 4))
    )
    return _both_ways(x, forward, backward, merge_outputs)


@op("LSTM")
def lstm_step(x: Tensor, *operands: Tensor | None, kernel_type: int = 0) -> list[Tensor]:
    """The basic kernel takes its state as inputs, and gives it back with two scratch tensors."""
    batch, features = x.unpack(2)
    if kernel_type != _BASIC_KERNEL:
        return [_with_features(x, _lstm_units(x, batch, operands, _ONE_WAY))]
    (rows, units), (gates, depth) = (_operand(operands, at).unpack(2) for at in (0, 1))
    state = _operand(operands, 3).unpack(2)
    for size in (rows, state[0]):
        same(batch, size, "is given a batch of {} where its state has {}")
    same(features + units, depth, _FEATURES)
    along(batch, rows, state[0])
    return [x.reshaped(batch, size) for size in (units, units, depth, gates)]


@op("UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(x: Tensor, *operands: Tensor | None, time_major: bool = False) -> Tensor:
    return _with_features(x, _lstm_units(x, _batch(x, time_major), operands, _ONE_WAY))


@op("BIDIRECTIONAL_SEQUENCE_LSTM")
def lstm_both_ways(
    x: Tensor, *operands: Tensor | None, time_major: bool = False, merge_outputs: bool = False
) -> list[Tensor]:
    auxiliary = next(iter(operands[_AUXILIARY:]), None)
    back = auxiliary if auxiliary and not any(operands[_AUXILIARY_WEIGHTS:][:1]) else x
    forward, backward = (
        _lstm_units(own, _batch(x, time_major), operands, places)
        for own, places in ((x, _FORWARD), (back, _BACKWARD))
    )
    return _both_ways(x, forward, backward, merge_outputs)


@op("SVDF")
def filter_in_time(x: Tensor, weights: Tensor, *operands: Tensor | None, rank: int = 0) -> Tensor:
    filters = _rnn_units(x, x.unpack(2)[0], weights, _operand(operands, 2))
    return _with_features(x, divide_exactly(filters, rank))
