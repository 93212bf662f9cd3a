"""Says what each ONNX node is, in the editor's neutral kinds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from shapewright.algebra import Size
from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.kinds import Description
from shapewright.formats.onnx.editing import regions, windows
from shapewright.formats.onnx.editing.parameters import axes_of, axis_of, every, ints_of, sizes_of
from shapewright.graph.scope import UnknowableError
from shapewright.rules.slicing import ENDLESS

Describer: TypeAlias = Callable[[NodeContext], Description]

FUNCTIONS = {
    "Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "Pow": "power",
    "Min": "minimum", "Max": "maximum", "Less": "less", "Equal": "equal", "Where": "where",
    "Abs": "absolute", "Floor": "floor", "Sin": "sin", "Cos": "cos", "Exp": "exp", "Log": "log",
    "Sqrt": "sqrt", "LessOrEqual": "less_equal", "Greater": "greater", "Neg": "negative",
    "GreaterOrEqual": "greater_equal", "Reciprocal": "reciprocal", "Tanh": "tanh", "Erf": "erf",
    "And": "logical_and", "Or": "logical_or", "Not": "logical_not", "Relu": "relu",
    "Sigmoid": "sigmoid", "Softplus": "softplus",
}  # fmt: skip
_OTHER_ELEMENTWISE = (
    *("Mod", "Sum", "Mean", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"),
    *("BitShift", "Ceil", "Round", "Sign", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh"),
    *("Asinh", "Acosh", "Atanh", "IsNaN", "IsInf", "LeakyRelu", "Elu", "Selu", "Celu", "Gelu"),
    *("HardSigmoid", "HardSwish", "Mish", "Softsign", "Swish", "ThresholdedRelu", "Shrink"),
)
_REDUCTIONS: dict[str, Any] = {
    **dict.fromkeys(("ReduceSum", "ReduceSumSquare", "ReduceL1"), "sum"),
    "ReduceMean": "mean",
    "ReduceMax": "max",
    "ReduceMin": "min",
    **dict.fromkeys(("ReduceProd", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp"), ""),
}
# The operand whose elements set the output's sizes.
_SIZED = {
    **dict.fromkeys(("HannWindow", "HammingWindow", "BlackmanWindow"), 0),
    **dict.fromkeys(("AffineGrid", "Col2Im", "CenterCropPad", "DFT"), 1),
}
# Of other operators: the operands that are never learned. A constant elsewhere is a weight.
_NEVER_LEARNED = {
    **dict.fromkeys(("LSTM", "GRU", "RNN"), (4, 5, 6)),
    **dict.fromkeys(("GridSample", "ReverseSequence", "Compress"), (1,)),
    **dict.fromkeys(("RoiAlign", "MaxRoiPool", "TensorScatter"), (1, 2)),
    "Attention": (3, 4, 5, 6),
    "RotaryEmbedding": (1, 2, 3),
    "com.microsoft.Attention": (3, 4, 5, 6),
    "com.microsoft.MultiHeadAttention": (4, 5, 6, 7),
    "com.microsoft.GroupQueryAttention": (3, 4, 5, 6),
    "com.microsoft.RotaryEmbedding": (1,),
}


def describe(node: NodeContext) -> Description:
    if node.region and node.region.kind == "call":
        return Description(kinds.Call(node.region.frames[0]), every(node))
    try:
        return _DESCRIBERS.get(node.op, _other)(node)
    except UnknowableError:
        return Description(kinds.Opaque(), every(node))


def _other(node: NodeContext) -> Description:
    def is_weight(at: int) -> bool:
        x = node.input(at)
        return at not in _NEVER_LEARNED.get(node.op, ()) and x.dtype not in ("int32", "int64")

    is_quantized = "QLinear" in node.op or "Quantize" in node.op or "Integer" in node.op
    weights = tuple(at for at in every(node) if at and (is_quantized or is_weight(at)))
    axis = 0 if node.attribute("layout") else 1
    batch_axes = dict.fromkeys((0, 5, 6), axis) if node.op in ("LSTM", "GRU", "RNN") else {}
    scale = {"scale": node.attribute("scale")} if node.attribute("scale") else {}
    return Description(kinds.Opaque(), every(node), weights, scale, batch_axes)


def _elementwise(node: NodeContext) -> Description:
    is_legacy = node.attribute("opset") < 7 and node.attribute("broadcast")
    has_pair = len(node.inputs) == 2 or node.op not in ("Min", "Max")
    function = FUNCTIONS.get(node.op, "") if has_pair else ""
    return Description(kinds.Elementwise(function, not is_legacy), every(node))


def _clip(node: NodeContext) -> Description:
    limits = {name: n for name in ("min", "max") if (n := node.attribute(name)) is not None}
    by_operands = {(True, True): "clip", (True, False): "maximum", (False, True): "minimum"}
    function = by_operands.get((node.has(1), node.has(2)), "")
    return Description(kinds.Elementwise(function, False), every(node), numbers=limits)


def _quantization(node: NodeContext) -> Description:
    function = "dequantize" if node.op == "DequantizeLinear" else ""
    return Description(kinds.Elementwise(function, False), every(node), (1, 2))


def _reshape(node: NodeContext) -> Description:
    dims, copies = node.input(0).dims, node.attribute("allowzero") != 1
    entries = node.attribute("shape") or node.input(1).values or [None] * node.outputs[0].rank
    target = (
        dims[at] if size == 0 and copies and dims else None if size == -1 else size
        for at, size in enumerate(entries)
    )
    return Description(kinds.Reshape(tuple(target)))


def _regroup(node: NodeContext) -> Description:
    x, y = node.input(0), node.outputs[0]
    if node.op == "Flatten":
        every_axis, at = tuple(range(x.rank)), node.attribute("axis", 1)
        return Description(kinds.Regroup((every_axis[:at], every_axis[at:])))
    listed = axes_of(node, 1, max(x.rank, y.rank))
    if node.op == "Unsqueeze":
        axes = iter(range(x.rank))
        sources = (() if at in listed else (next(axes),) for at in range(y.rank))
        return Description(kinds.Regroup(tuple(sources)))
    gone = listed or [axis for axis, size in enumerate(x.shape) if size == 1]
    kept = tuple((axis,) for axis in range(x.rank) if axis not in gone)
    return Description(kinds.Regroup(kept, drops_all_ones=not listed))


def _transpose(node: NodeContext) -> Description:
    return Description(kinds.Transpose(node.attribute("perm", (*range(node.input(0).rank),)[::-1])))


def _slice(node: NodeContext) -> Description:
    def bound(size: Size, is_end: bool, step: Size) -> Size | None:
        is_endless = isinstance(size, int) and isinstance(step, int) and abs(size) >= ENDLESS
        return None if is_endless and (size > 0) is ((step > 0) == is_end) else size

    rank = node.input(0).rank
    starts, ends = sizes_of(node, 1, "starts"), sizes_of(node, 2, "ends")
    axes = axes_of(node, 3, rank) or range(len(starts))
    steps = sizes_of(node, 4) or [1] * len(starts)
    bounds = [kinds.Bounds()] * rank
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        bounds[axis] = kinds.Bounds(bound(start, False, step), bound(end, True, step), step)
    return Description(kinds.Slice(tuple(bounds)))


def _split(node: NodeContext) -> Description:
    return Description(kinds.Split(axis_of(node, 0), sizes_of(node, 1, "split") or None))


def _pad(node: NodeContext) -> Description:
    rank, amounts = node.input(0).rank, sizes_of(node, 1, "pads")
    axes = axes_of(node, 3, rank) or range(rank)
    padding: list[tuple[Size, Size]] = [(0, 0)] * rank
    for row, axis in enumerate(axes):
        padding[axis] = amounts[row], amounts[row + len(axes)]
    value = {"value": node.attribute("value")} if node.attribute("value") else {}
    return Description(kinds.Pad(tuple(padding)), (0, 2), numbers=value)


def _fill(node: NodeContext) -> Description:
    value = node.attribute("value")
    number = 0 if value is None else value.uniform
    numbers = {} if number is None or node.outputs[0].dtype == "bool" else {"value": number}
    return Description(kinds.Sized(0, sizes_of(node, 0)), (), numbers=numbers)


def _sized(node: NodeContext) -> Description:
    at = _SIZED[node.op]
    kind = kinds.Sized(at, sizes_of(node, at), node.op == "AffineGrid")
    return Description(kind, (0,) if at else ()) if node.has(at) else _other(node)


def _reduce(node: NodeContext) -> Description:
    rank = node.input(0).rank
    if node.op.startswith("Arg"):
        return Description(kinds.Reduce("", (axis_of(node, 0),)))
    axes = axes_of(node, 1, rank)
    if not axes and node.attribute("noop_with_empty_axes") == 1:
        return Description(kinds.Opaque())
    return Description(kinds.Reduce(_REDUCTIONS[node.op], axes or tuple(range(rank))))


def _along(node: NodeContext) -> Description:
    rank, data = node.input(0).rank, (0,)
    match node.op:
        case "Softmax" | "LogSoftmax" | "Hardmax":
            is_flat = node.attribute("opset") < 13
            first = axis_of(node, 1 if is_flat else -1)
            kind = kinds.Along("softmax", tuple(range(first, rank if is_flat else first + 1)))
        case "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization":
            kind = kinds.Along("normalization", tuple(range(axis_of(node, -1), rank)))
            return Description(kind, every(node), (1, 2))
        case "LpNormalization":
            kind = kinds.Along("normalization", (axis_of(node, -1),))
        case "MeanVarianceNormalization":
            kind = kinds.Along("normalization", axes_of(node, 1, rank) or (0, 2, 3))
        case "CumSum" | "CumProd":
            kind = kinds.Along("sum" * (node.op == "CumSum"), (ints_of(node, 1)[0] % rank,))  # type: ignore[arg-type]
        case "TopK":
            kind = kinds.Along("top", (axis_of(node, -1),), sizes_of(node, 1, "k")[0])
        case "OneHot":
            axis = node.attribute("axis", -1) % (rank + 1)
            return Description(kinds.Along("", (axis,), sizes_of(node, 1)[0]), (0, 2))
        case _:
            return Description(kinds.Along("", (rank - 2, rank - 1)), every(node))
    return Description(kind, data)


def _gather(node: NodeContext) -> Description:
    scatters, shared = node.op.startswith("Scatter"), node.attribute("batch_dims", 0)
    if node.op.endswith("ND"):
        return Description(kinds.Gather("coordinates", shared, shared, scatters), every(node))
    form: Any = "slices" if node.op == "Gather" else "elements"
    return Description(kinds.Gather(form, axis_of(node, 0), 0, scatters), every(node))


def _matmul(node: NodeContext) -> Description:
    flags = bool(node.attribute("transA")), bool(node.attribute("transB"))
    numbers = {name: n for name in ("alpha", "beta") if (n := node.attribute(name, 1)) != 1}
    is_plain = node.op in ("MatMul", "Gemm")
    # The leading axes of a larger factor may be a batch, or positions.
    weights = (
        at for at in every(node) if len(node.input(at).dims or ()) <= 2 - (at == 2 and is_plain)
    )
    return Description(kinds.MatMul(flags, is_plain), every(node), tuple(weights), numbers)


def _plain(
    kind: Callable[[NodeContext], kinds.Kind], data: Sequence[int] | None = (0,)
) -> Describer:
    return lambda node: Description(kind(node), every(node) if data is None else tuple(data))


_DESCRIBERS: dict[str, Describer] = {
    **windows.DESCRIBERS,
    **regions.DESCRIBERS,
    **dict.fromkeys((*FUNCTIONS, *_OTHER_ELEMENTWISE), _elementwise),
    **dict.fromkeys(("Cast", "CastLike"), _plain(lambda _: kinds.Elementwise("cast"))),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _quantization),
    **dict.fromkeys(("Shape", "Size"), _plain(lambda _: kinds.ShapeOf())),
    **dict.fromkeys(("Flatten", "Squeeze", "Unsqueeze"), _regroup),
    **dict.fromkeys((*_REDUCTIONS, "ArgMax", "ArgMin"), _reduce),
    **dict.fromkeys(_SIZED, _sized),
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax", "CumSum", "CumProd", "TopK"), _along),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "LpNormalization"), _along),
    **dict.fromkeys(("SimplifiedLayerNormalization", "MeanVarianceNormalization"), _along),
    **dict.fromkeys(("OneHot", "Trilu", "Det"), _along),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), _gather),
    **dict.fromkeys(("Scatter", "ScatterElements", "ScatterND"), _gather),
    **dict.fromkeys(("MatMul", "Gemm", "MatMulInteger", "com.microsoft.FusedMatMul"), _matmul),
    "Constant": _plain(lambda _: kinds.Constant(), ()),
    "Identity": _plain(lambda _: kinds.Identity()),
    "PRelu": lambda node: Description(kinds.Elementwise(), (0, 1), (1,)),
    "Clip": _clip,
    "Reshape": _reshape,
    "Transpose": _transpose,
    "Slice": _slice,
    "Split": _split,
    "Concat": _plain(lambda node: kinds.Concat(axis_of(node, 1, node.outputs[0].rank)), None),
    "Pad": _pad,
    "Expand": _plain(lambda node: kinds.Broadcast(sizes_of(node, 1))),
    "Tile": _plain(lambda node: kinds.Tile(sizes_of(node, 1))),
    "ConstantOfShape": _fill,
    "Range": kinds.describe_range,
    "Einsum": lambda node: Description(
        kinds.Einsum(node.attribute("equation")), every(node), every(node)
    ),
}
