"""Says what each TFLite node is, in the editor's neutral kinds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.functions import Array
from shapewright.edits.kinds import Description
from shapewright.formats.tensorflow.editing import computations
from shapewright.formats.tensorflow.editing import descriptions as tensorflow
from shapewright.formats.tensorflow.editing.parameters import Describer, every, sizes_of
from shapewright.formats.tflite.calls import FLEX
from shapewright.formats.tflite.ops.arrays import reshape_target
from shapewright.formats.tflite.ops.math import BINARY, FUNCTIONS_OF_EACH, UNARY
from shapewright.formats.tflite.ops.windows import SAME
from shapewright.formats.tflite.tensors import is_quantized
from shapewright.graph.scope import UnknowableError
from shapewright.graph.tensor import Tensor

# The first operator of each function is the one that an edit builds.
FUNCTIONS = {
    "ADD": "add", "SUB": "subtract", "MUL": "multiply", "DIV": "divide", "POW": "power",
    "FLOOR_DIV": "floor_divide", "FLOOR_MOD": "mod", "MINIMUM": "minimum", "MAXIMUM": "maximum",
    "SQUARED_DIFFERENCE": "squared_difference", "LESS": "less", "LESS_EQUAL": "less_equal",
    "GREATER": "greater", "GREATER_EQUAL": "greater_equal", "EQUAL": "equal",
    "NOT_EQUAL": "not_equal", "SELECT_V2": "where", "LOGICAL_AND": "logical_and",
    "LOGICAL_OR": "logical_or", "LOGICAL_NOT": "logical_not", "ABS": "absolute", "FLOOR": "floor",
    "SIN": "sin", "COS": "cos", "EXP": "exp", "LOG": "log", "SQRT": "sqrt", "RSQRT": "rsqrt",
    "NEG": "negative", "SQUARE": "square", "TANH": "tanh", "RELU": "relu", "RELU6": "relu6",
    "LOGISTIC": "sigmoid", "CAST": "cast", "QUANTIZE": "cast", "DEQUANTIZE": "cast",
}  # fmt: skip
# These have the operands and the options of TensorFlow's operator, and so its description.
_TWINS = {
    **{
        op: op.title().replace("_", "")
        for op in (
            *("ADD_N", "BROADCAST_TO", "CUMSUM", "EXPAND_DIMS", "FILL", "GATHER_ND", "IF"),
            *("LOG_SOFTMAX", "MEAN", "MIRROR_PAD", "MULTINOMIAL", "ONE_HOT", "PACK", "PAD"),
            *("RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "RANGE", "RANK", "RESIZE_BILINEAR"),
            *("RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "SCATTER_ND", "SELECT", "SHAPE", "SLICE"),
            *("SOFTMAX", "SPLIT", "SPLIT_V", "SQUEEZE", "SUM", "TILE", "TRANSPOSE", "UNPACK"),
            *("ARG_MAX", "ARG_MIN", "ZEROS_LIKE", "CEIL", "ROUND", "SIGN"),
            *(f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")),
        )
    },
    **{f"REDUCE_{name.upper()}": name for name in ("Prod", "Max", "Min", "All", "Any")},
    "PADV2": "PadV2",
    "TOPK_V2": "TopKV2",
    "RFFT2D": "RFFT2D",
    "SPACE_TO_BATCH_ND": "SpaceToBatchND",
    "BATCH_TO_SPACE_ND": "BatchToSpaceND",
}
_POOLS: dict[str, Any] = {"MAX_POOL_2D": "max", "AVERAGE_POOL_2D": "mean", "L2_POOL_2D": ""}
# The axes of each filter that slide, and those of a plain convolution in the neutral order.
_FILTERS = {
    "CONV_2D": (slice(1, 3), (0, 3, 1, 2)),
    "DEPTHWISE_CONV_2D": (slice(1, 3), None),
    "CONV_3D": (slice(3), (4, 3, 0, 1, 2)),
}
_SEQUENCES = [
    f"{way}DIRECTIONAL_SEQUENCE_{cell}" for way in ("UNI", "BI") for cell in ("RNN", "LSTM")
]
_LEARNED = (*_SEQUENCES, "RNN", "LSTM", "SVDF", "EMBEDDING_LOOKUP", "Convolution2DTransposeBias")


class _Twin(NodeContext):
    """A node under the name of TensorFlow's operator."""

    def __init__(self, node: NodeContext, op: str) -> None:
        vars(self).update(vars(node))
        self._op = op

    @property
    def op(self) -> str:
        return self._op

    def attribute(self, name: str, default: Any = None) -> Any:
        is_zero = default is None and not self.node.op.startswith(FLEX)
        return super().attribute(name, 0 if is_zero else default)


def flex_twin(node: NodeContext) -> NodeContext:
    return _Twin(node, node.op.removeprefix(FLEX))


def describe(node: NodeContext) -> Description:
    if node.node.call.rule is not None:
        if node.op.startswith(FLEX):
            return tensorflow.describe(flex_twin(node))
        if node.region or node.op in _TWINS:
            return tensorflow.describe(_Twin(node, _TWINS.get(node.op, node.op)))
        try:
            return _DESCRIBERS.get(node.op, _other)(node)
        except UnknowableError:
            pass
    return _other(node)


def compute(node: NodeContext, operands: Mapping[int, Array]) -> Array | None:
    is_known = node.op in _TWINS and not has_codes(node)
    return computations.compute(_Twin(node, _TWINS[node.op]), operands) if is_known else None


def _other(node: NodeContext) -> Description:
    operands = every(node)
    is_time_major = node.op in _SEQUENCES and node.attribute("time_major")
    learned = operands[1:] if node.op in _LEARNED else ()
    weights = tuple(at for at in learned if not _is_state(node, at))
    return Description(
        kinds.Opaque(), operands, weights, batch_axes={0: 1} if is_time_major else {}
    )


def _is_state(node: NodeContext, at: int) -> bool:
    return node.has(at) and node.frame.graph.source.tensor(node.node.inputs[at]).is_variable


def has_codes(node: NodeContext) -> bool:
    names = filter(None, (*node.node.inputs, *node.node.outputs))
    return any(is_quantized(node.frame.graph.source.tensor(name)) for name in names)


def _is_plain(node: NodeContext) -> bool:
    return not (node.attribute("fused_activation_function") or has_codes(node))


def _elementwise(node: NodeContext) -> Description:
    is_stored = all(name in node.frame.graph.constants for name in node.node.inputs)
    if is_stored and node.op in ("DEQUANTIZE", "DENSIFY"):
        return Description(kinds.Constant(), ())
    # An edit computes a function of constants itself, and would not round it to codes.
    is_other = node.attribute("fused_activation_function") or (is_stored and has_codes(node))
    function = "" if is_other else FUNCTIONS.get(node.op, "")
    return Description(kinds.Elementwise(function), every(node), (1,) * (node.op == "PRELU"))


def _reshape(node: NodeContext) -> Description:
    target = reshape_target(node.input(1) if node.has(1) else None, node.attribute("new_shape", ()))
    twin = _Twin(node, "Reshape")
    twin.inputs = [node.input(0), target]
    return _all_known(twin, node)


def _strided_slice(node: NodeContext) -> Description:
    twin = _Twin(node, "StridedSlice")
    if node.attribute("offset"):
        pairs = list(zip(sizes_of(node, 1), sizes_of(node, 2), strict=False))
        if any(isinstance(start, int) and start < 0 for start, _ in pairs):
            raise UnknowableError
        ends = node.input(2)._replace(values=tuple(start + length for start, length in pairs))
        twin.inputs = [*node.inputs[:2], ends, *node.inputs[3:]]
    return _all_known(twin, node)


def _all_known(twin: _Twin, node: NodeContext) -> Description:
    found = tensorflow.describe(twin)
    return _other(node) if isinstance(found.kind, kinds.Opaque) else found


def _spatial(node: NodeContext, option: str, rank: int, default: int) -> tuple[int, ...]:
    return tuple(node.attribute(option.format(axis), default) for axis in "dhw"[5 - rank :])


def _window(node: NodeContext) -> Description:
    rank = node.input(0).rank
    sliding, filter_axes = _FILTERS.get(node.op, (None, None))
    sizes = node.attribute("filter_height"), node.attribute("filter_width")
    kind = kinds.Window(
        _POOLS.get(node.op, "convolution"),
        tuple(range(1, rank - 1)),
        node.input(1).shape[sliding] if sliding else sizes,
        _spatial(node, "stride_{}", rank, 0),
        _spatial(node, "dilation_{}_factor", rank, 1),
        None if node.attribute("padding", SAME) == SAME else ((0, 0),) * (rank - 2),
        rank - 1,
        None if has_codes(node) else filter_axes,
    )
    return Description(kind, every(node), every(node)[1:])


def _transposed(node: NodeContext) -> Description:
    sizes = sizes_of(node, 0)
    strides = (1, *_spatial(node, "stride_{}", len(sizes), 0), 1)
    return Description(kinds.Resize((*sizes[:-1], None), strides), (2, 1, 3), (1, 3))


def cuts_rows(node: NodeContext) -> bool:
    """Whether a FULLY_CONNECTED first gives its input another shape."""
    x, weights = node.input(0), node.input(1)
    is_matrix = x.rank == 2 and x.shape[1] == weights.shape[-1]
    return not (is_matrix or node.attribute("keep_num_dims"))


def _fully_connected(node: NodeContext) -> Description:
    if cuts_rows(node):
        return Description(kinds.Opaque(), every(node), (1, 2))
    return Description(kinds.MatMul((False, True), _is_plain(node)), every(node), (1, 2))


def _matmul(node: NodeContext) -> Description:
    found = tensorflow.describe(_Twin(node, "BatchMatMulV2"))
    if isinstance(found.kind, kinds.MatMul) and has_codes(node):
        return replace(found, kind=replace(found.kind, is_plain=False))
    return found


def _gather(node: NodeContext) -> Description:
    axis, shared = node.attribute("axis", 0), node.attribute("batch_dims", 0)
    shared += node.input(1).rank if shared < 0 else 0
    return Description(kinds.Gather("slices", axis % max(node.input(0).rank, 1), shared), (0, 1))


def _concatenation(node: NodeContext) -> Description:
    axis = node.attribute("axis", 0) % max(node.outputs[0].rank, 1)
    fills = tuple(at for at in every(node) if _means_whole_axes(node.input(at)))
    return Description(kinds.Concat(axis), every(node), fills if fills and _bounds(node) else ())


def _means_whole_axes(x: Tensor) -> bool:
    return x.dtype in ("int32", "int64") and {*(x.values or [None])} <= {0, -1}


def _bounds(node: NodeContext) -> bool:
    """Whether it gives only the starts or lengths of slices, as where a loop writes an item."""
    graph, name = node.frame.graph, node.node.outputs[0]
    readers = (other for other in graph.nodes if name in other.inputs)
    return name not in graph.outputs and all(
        other.op == "SLICE" and other.inputs[0] != name for other in readers
    )


def _variable(node: NodeContext) -> Description:
    """A read that has the batch as a second operand gives each sample its own state."""
    return _other(node) if node.has(1) else Description(kinds.Constant(is_variable=True), ())


_DESCRIBERS: dict[str, Describer] = {
    **dict.fromkeys(
        (*FUNCTIONS_OF_EACH, *UNARY, *BINARY, *FUNCTIONS, "PRELU", "ATAN2"), _elementwise
    ),
    **dict.fromkeys((*_FILTERS, *_POOLS), _window),
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"), _transposed),
    **dict.fromkeys(("VAR_HANDLE", "READ_VARIABLE", "HASHTABLE"), _variable),
    "RESHAPE": _reshape,
    "STRIDED_SLICE": _strided_slice,
    "CONCATENATION": _concatenation,
    "GATHER": _gather,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _matmul,
    "L2_NORMALIZATION": lambda n: Description(kinds.Along("normalization", (n.input(0).rank - 1,))),
}
