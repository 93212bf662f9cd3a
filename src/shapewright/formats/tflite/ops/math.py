"""Operators on each element, reductions and matrix products."""

from __future__ import annotations

from shapewright.algebra import all_of, equal, product
from shapewright.formats.tensorflow.ops import math as tensorflow
from shapewright.formats.tflite.ops import op, result_type
from shapewright.graph.axes import along, independent, is_mapping
from shapewright.graph.scope import current, proves, require, same, simplify
from shapewright.graph.tensor import Either, Tensor
from shapewright.rules import arithmetic, reducing
from shapewright.rules.arithmetic import Operation
from shapewright.rules.elementwise import broadcast_onto, cast, elementwise, pointwise
from shapewright.rules.reshaping import replaced

# Of these, nothing is known but the shape.
FUNCTIONS_OF_EACH = (
    *("BUCKETIZE", "COMPLEX_ABS", "COS", "DENSIFY", "DEQUANTIZE", "ELU", "EXP", "FAKE_QUANT"),
    *("GELU", "HARD_SWISH", "IMAG", "LEAKY_RELU", "LOG", "LOGISTIC", "QUANTIZE", "REAL", "RELU6"),
    *("RELU_0_TO_1", "RELU_N1_TO_1", "RSQRT", "SIN", "TANH"),
)
UNARY = {
    "ABS": arithmetic.absolute,
    "CEIL": arithmetic.ceil,
    "FLOOR": arithmetic.floor,
    "LOGICAL_NOT": arithmetic.logical_not,
    "NEG": arithmetic.negative,
    "RELU": arithmetic.rectify,
    "ROUND": arithmetic.nearest,
    "SIGN": arithmetic.sign,
    "SQRT": arithmetic.square_root,
    "SQUARE": tensorflow.square,
}
BINARY: dict[str, Operation | None] = {
    "ADD": arithmetic.add,
    "SUB": arithmetic.subtract,
    "MUL": arithmetic.multiply,
    "DIV": arithmetic.divide,
    "FLOOR_DIV": arithmetic.floor_divide,
    "FLOOR_MOD": arithmetic.modulo,
    "POW": arithmetic.power,
    "MAXIMUM": arithmetic.greatest,
    "MINIMUM": arithmetic.least,
    "SQUARED_DIFFERENCE": tensorflow.squared_difference,
    "RIGHT_SHIFT": arithmetic.shift_right,
    "LOGICAL_AND": arithmetic.logical_and,
    "LOGICAL_OR": arithmetic.logical_or,
    "LESS": arithmetic.is_less,
    "LESS_EQUAL": arithmetic.is_at_most,
    "GREATER": arithmetic.is_greater,
    "GREATER_EQUAL": arithmetic.is_at_least,
    "EQUAL": arithmetic.is_equal,
    "NOT_EQUAL": arithmetic.is_unequal,
    "BITWISE_XOR": None,
}
_RELU = 1  # among the fused activations
_CODES = ("int8", "uint8", "int16")  # they may be quantised, so their arithmetic is not followed

op(*FUNCTIONS_OF_EACH)(tensorflow.function_of_each)
op("ADD_N")(tensorflow.add_n)


def _unary(name: str, operation: Operation) -> None:
    @op(name)
    def compute(x: Tensor) -> Tensor:
        return pointwise(x) if x.dtype in _CODES else elementwise(operation, x)


def _binary(name: str, operation: Operation | None) -> None:
    @op(name)
    def compute(a: Tensor, b: Tensor, *, fused_activation_function: int = 0) -> Tensor:
        is_followed = a.dtype == b.dtype and a.dtype not in _CODES
        y = elementwise(operation if is_followed else None, a, b, dtype=result_type())
        if fused_activation_function == _RELU and y.values:
            return elementwise(arithmetic.rectify, y)
        return y.alike() if fused_activation_function else y


for _name, _operation in UNARY.items():
    _unary(_name, _operation)
for _name, _function in BINARY.items():
    _binary(_name, _function)


@op("ATAN2")
def angle(y: Tensor, x: Tensor) -> Tensor:
    """The kernel compares only the ranks."""
    for pair in zip(y.shape, x.unpack(y.rank), strict=True):
        along(*pair)
    return y.alike()


@op("PRELU")
def leak(x: Tensor, slopes: Tensor) -> Tensor:
    if not is_mapping():
        broadcast_onto(slopes.shape, x.shape)
    return elementwise(None, x, slopes)


def _or_stored(y: Tensor, stored_shape: tuple[int, ...] | None) -> Tensor:
    """Where a selection has one element, and so has its stored shape, the kernel keeps that."""
    if (
        y.dims is None
        or stored_shape is None
        or len(stored_shape) == y.rank
        or product(stored_shape) != 1
    ):
        return y
    is_single = current().facts.reduce(all_of(*(equal(size, 1) for size in y.dims)))
    if isinstance(is_single, bool):
        return y.viewed(stored_shape) if is_single else y
    return Tensor(y.dtype, held=Either(is_single, y.reshaped(*stored_shape), y))


@op("SELECT_V2")
def select(
    condition: Tensor,
    then: Tensor,
    otherwise: Tensor,
    *,
    stored_shape: tuple[int, ...] | None = None,
) -> Tensor:
    return _or_stored(tensorflow.select(condition, then, otherwise), stored_shape)


@op("SELECT")
def select_rows(
    condition: Tensor,
    then: Tensor,
    otherwise: Tensor,
    *,
    stored_shape: tuple[int, ...] | None = None,
) -> Tensor:
    is_single = all(x.dims is not None and x.size == 1 for x in (condition, then, otherwise))
    rule = tensorflow.select if is_single else tensorflow.select_rows
    return _or_stored(rule(condition, then, otherwise), stored_shape)


@op("CAST")
def cast_to(x: Tensor) -> Tensor:
    return cast(x, result_type())


@op("BITCAST")
def bitcast(x: Tensor) -> Tensor:
    return tensorflow.bitcast(x, T=x.dtype or "", type=result_type() or "")


@op("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")
def normalize_rows(x: Tensor) -> Tensor:
    return reducing.mixed_along(x, [-1])


@op("LOCAL_RESPONSE_NORMALIZATION")
def normalize_channels(x: Tensor) -> Tensor:
    return normalize_rows(x.reshaped(*x.unpack(4)))


def _reduction(name: str, operation: Operation | None) -> None:
    @op(name)
    def reduce_along(x: Tensor, axes: Tensor, *, keep_dims: bool = False) -> Tensor:
        if x.dims == () or axes.size == 0:  # a scalar takes any axis
            return pointwise(x)._replace(values=x.values if operation else None)
        if not axes.is_constant:
            return reducing.reduce_unknown_axes(x, axes.size, keep_dims)
        return reducing.reduce_axes(x, axes.ints(), keep_dims, operation)


_reduction("SUM", arithmetic.add)
_reduction("REDUCE_PROD", arithmetic.multiply)
_reduction("REDUCE_MAX", arithmetic.greatest)
_reduction("REDUCE_MIN", arithmetic.least)
_reduction("REDUCE_ALL", arithmetic.logical_and)
_reduction("REDUCE_ANY", arithmetic.logical_or)
_reduction("MEAN", None)


@op("ARG_MAX", "ARG_MIN")
def index_of_extreme(x: Tensor, axis: Tensor) -> Tensor:
    return tensorflow.index_of_extreme(x, axis)


@op("CUMSUM")
def running_sum(
    x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    return reducing.running(x, axis, arithmetic.add, 0, exclusive=exclusive, reverse=reverse)


@op("BATCH_MATMUL")
def batch_matmul(a: Tensor, b: Tensor, *, adj_x: bool = False, adj_y: bool = False) -> Tensor:
    return tensorflow.batch_mat_mul(a, b, adj_x=adj_x, adj_y=adj_y)


@op("FULLY_CONNECTED")
def fully_connected(
    x: Tensor, weights: Tensor, bias: Tensor | None = None, *, keep_num_dims: bool = False
) -> list[Tensor]:
    """Without `keep_num_dims` it cuts rows from its input, whatever its shape, and drops the rest.

    With shuffled weights, a second output is room to work in.
    """
    units, depth = weights.unpack(2)
    require(depth >= 1, "has weights for {} columns", depth)
    if bias is not None and bias.dims is not None:
        same(bias.size, units, "has {} biases for {} units")
    if keep_num_dims or (is_mapping() and x.rank == 2):
        same(x.shape[x.axis(-1)], depth, "multiplies {} columns with weights for {}")
        independent(x.shape[:-1])
        return [x.reshaped(*replaced(x.shape, x.rank - 1, units))]
    if x.rank and proves(equal(x.shape[-1], depth)):
        return [x.reshaped(product(x.shape[:-1]), units)]
    return [x.reshaped(simplify(x.size // depth), units)]
