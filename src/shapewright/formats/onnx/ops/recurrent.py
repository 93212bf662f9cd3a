"""Recurrent layers."""

from __future__ import annotations

from shapewright.algebra import Size
from shapewright.formats.onnx.attributes import lacks_kernel
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along
from shapewright.graph.scope import require, same
from shapewright.graph.tensor import Shape, Tensor

# The first version of GRU's schema misspells its default.
_DIRECTIONS = {"forward": 1, "foward": 1, "reverse": 1, "bidirectional": 2}

_EMPTY = "takes no input with a size of {}"  # onnxruntime crashes on it


@op("RNN")
def rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Tensor, Tensor]:
    directions, hidden = _weights(1, x, w, r, b, direction, hidden_size)
    return _unrolled(x, sequence_lens, [initial_h], directions, hidden, layout)


@op("GRU")
def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Tensor, Tensor]:
    directions, hidden = _weights(3, x, w, r, b, direction, hidden_size)
    for size in x.shape:
        require(size >= 1, _EMPTY, size)
    return _unrolled(x, sequence_lens, [initial_h], directions, hidden, layout)


@op("LSTM")
def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    directions, hidden = _weights(4, x, w, r, b, direction, hidden_size)
    require(x.shape[0 if layout else 1] >= 1, _EMPTY, x.shape[0 if layout else 1])
    _require_shape("peepholes", peepholes, (directions, 3 * hidden))
    steps, state = _unrolled(x, sequence_lens, [initial_h, initial_c], directions, hidden, layout)
    return steps, state, state


def _weights(
    gates: int,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None,
    direction: str,
    hidden_size: int | None,
) -> tuple[int, Size]:
    """The number of directions and the hidden size, which the weights must agree with."""
    require(direction in _DIRECTIONS, "has an unknown direction {!r}", direction)
    directions = _DIRECTIONS[direction]
    hidden = r.unpack(3)[2] if hidden_size is None else hidden_size
    if x.dims is not None and w.dims is not None:
        same(x.unpack(3)[2], w.unpack(3)[2], "gets {} features, but its weights take {}")
        _require_shape("input weights", w, (directions, gates * hidden, w.shape[2]))
    _require_shape("recurrent weights", r, (directions, gates * hidden, hidden))
    _require_shape("biases", b, (directions, 2 * gates * hidden))
    return directions, hidden


def _unrolled(
    x: Tensor,
    lengths: Tensor | None,
    states: list[Tensor | None],
    directions: int,
    hidden: Size,
    layout: int,
) -> tuple[Tensor, Tensor]:
    """The output of every step, and a last state."""
    if layout:
        lacks_kernel("layout=1")
    steps, batch = x.unpack(3)[:2][:: -1 if layout else 1]
    state = (batch, directions, hidden) if layout else (directions, batch, hidden)
    _require_shape("sequence lengths", lengths, (batch,))
    for initial in states:
        _require_shape("an initial state", initial, state)
    batched = [(lengths, 0), *((initial, 0 if layout else 1) for initial in states)]
    if all(given is None or given.dims for given, _ in batched):
        along(batch, *(given.shape[axis] for given, axis in batched if given is not None))
    every = (batch, steps, directions, hidden) if layout else (steps, *state)
    return x.reshaped(*every), x.reshaped(*state)


def _require_shape(name: str, given: Tensor | None, shape: Shape) -> None:
    if given is not None and given.dims is not None:
        for axis, (size, wanted) in enumerate(zip(given.unpack(len(shape)), shape, strict=True)):
            same(size, wanted, "has {2} with {0} on axis {3}, and needs {1}", name, axis)
