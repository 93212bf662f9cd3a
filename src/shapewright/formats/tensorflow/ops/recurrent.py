"""Fused recurrent cells and layers, with their gradients."""

from __future__ import annotations

from shapewright.algebra import Size
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.layouts import require_shape
from shapewright.graph.axes import along
from shapewright.graph.scope import same, unknown
from shapewright.graph.tensor import Tensor, unknown_dims

_CUDNN = "cuDNN sets it"


def _state(batch: Size, *states: Tensor) -> tuple[Size, Size]:
    """The batch and the number of cells, on which the states must agree."""
    shapes = [state.unpack(2) for state in states]
    cells = shapes[0][1]
    for rows, columns in shapes:
        batch = same(batch, rows, "has a batch of {} and a state for {}")
        cells = same(cells, columns, "has states of {} and {} cells")
    return batch, cells


def _require_gates(w: Tensor, b: Tensor, features: Size, cells: Size, gates: int) -> None:
    require_shape(w, (features + cells, gates * cells), "weights")
    require_shape(b, (gates * cells,), "biases")


@op("LSTMBlockCell")
def lstm_cell(
    x: Tensor, c: Tensor, h: Tensor, w: Tensor, wci: Tensor, wcf: Tensor, wco: Tensor, b: Tensor
) -> list[Tensor]:
    rows, features = x.unpack(2)
    batch, cells = _state(rows, c, h)
    _require_gates(w, b, features, cells, 4)
    along(rows, *(c.dims or ())[:1], *(h.dims or ())[:1])
    return [x.reshaped(batch, cells)] * 7


@op("LSTMBlockCellGrad")
def lstm_cell_gradient(x: Tensor, c: Tensor, h: Tensor, w: Tensor, *others: Tensor) -> list[Tensor]:
    batch, cells = _state(x.unpack(2)[0], c, h)
    peepholes = [peephole.alike() for peephole in others[:3]]
    return [x.reshaped(batch, cells), x.reshaped(batch, 4 * cells), *peepholes]


@op("BlockLSTM", "BlockLSTMV2")
def lstm_layer(
    length: Tensor,
    x: Tensor,
    c: Tensor,
    h: Tensor,
    w: Tensor,
    wci: Tensor,
    wcf: Tensor,
    wco: Tensor,
    b: Tensor,
) -> list[Tensor]:
    steps, *step = x.unpack(3)
    gates = lstm_cell(x.reshaped(*step), c, h, w, wci, wcf, wco, b)
    return [x.reshaped(steps, *gate.shape) for gate in gates]


@op("BlockLSTMGrad", "BlockLSTMGradV2")
def lstm_layer_gradient(length: Tensor, *inputs: Tensor) -> list[Tensor]:
    return [x.alike() for x in inputs[:8]]


@op("GRUBlockCell")
def gru_cell(
    x: Tensor, h: Tensor, w_ru: Tensor, w_c: Tensor, b_ru: Tensor, b_c: Tensor
) -> list[Tensor]:
    rows, features = x.unpack(2)
    batch, cells = _state(rows, h)
    _require_gates(w_ru, b_ru, features, cells, 2)
    _require_gates(w_c, b_c, features, cells, 1)
    along(rows, *(h.dims or ())[:1])
    return [x.reshaped(batch, cells)] * 4


@op("GRUBlockCellGrad")
def gru_cell_gradient(x: Tensor, h: Tensor, *others: Tensor) -> list[Tensor]:
    rows, features = x.unpack(2)
    batch, cells = _state(rows, h)
    return [x.reshaped(batch, width) for width in (features, cells, cells, 2 * cells)]


@op("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3")
def cudnn_layers(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    *others: Tensor,
    rnn_mode: str,
    direction: str,
    output_count: int,
    time_major: bool = True,
) -> list[Tensor]:
    """The batch is on the same axis of the input and of the states."""
    sequences, state, axis = x.unpack(3), h.unpack(3), int(time_major)
    same(sequences[axis], state[axis], "has a batch of {} and a state for {}")
    width = state[2] * (2 if direction == "bidirectional" else 1)
    cell = c.unpack(3) if rnn_mode == "lstm" else ()
    outputs = [x.reshaped(*shape) for shape in ((*sequences[:2], width), state, cell)]
    return outputs + [Tensor()] * (output_count - len(outputs))


@op("CudnnRNNBackprop", "CudnnRNNBackpropV2", "CudnnRNNBackpropV3")
def cudnn_gradient(
    x: Tensor, h: Tensor, c: Tensor, parameters: Tensor, *others: Tensor, rnn_mode: str
) -> list[Tensor]:
    return [
        x.alike(),
        h.alike(),
        c.alike() if rnn_mode == "lstm" else c.reshaped(),
        parameters.alike(),
    ]


@op("CudnnRNNParamsSize")
def cudnn_size(*sizes: Tensor) -> Tensor:
    return Tensor(None, (1,))


@op("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2")
def cudnn_parameters(*inputs: Tensor) -> Tensor:
    return Tensor(None, (unknown(_CUDNN),))


@op("CudnnRNNParamsToCanonical", "CudnnRNNParamsToCanonicalV2")
def cudnn_weights(*inputs: Tensor, output_count: int, num_params_biases: int = 0) -> list[Tensor]:
    biases = num_params_biases or output_count // 2
    ranks = [2 if at < output_count - biases else 1 for at in range(output_count)]
    return [Tensor(None, unknown_dims(rank, _CUDNN)) for rank in ranks]


@op("GatherTree", "Addons>GatherTree")
def gather_tree(steps: Tensor, parents: Tensor, *ends: Tensor) -> Tensor:
    shape = steps.unpack(3)
    require_shape(parents, shape, "parents")
    return steps.reshaped(*shape)
