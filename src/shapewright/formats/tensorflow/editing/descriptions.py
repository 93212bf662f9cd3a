"""Says what each TensorFlow node is, in the editor's neutral kinds."""

from __future__ import annotations

from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.kinds import Description
from shapewright.edits.strided import Masks, Strided, from_lengths, from_strided
from shapewright.formats.tensorflow.editing import lists, operators, regions, windows
from shapewright.formats.tensorflow.editing.parameters import (
    Describer,
    axes_of,
    every,
    padding_of,
    sizes_of,
)
from shapewright.formats.tensorflow.ops.control_flow import passed_on
from shapewright.formats.tensorflow.ops.layouts import has_channels_first
from shapewright.graph.scope import UnknowableError

_NOTHING = slice(0)


def describe(node: NodeContext) -> Description:
    try:
        if node.node.call.rule is passed_on:
            return Description(kinds.Identity()) if node.has(0) else _other(node)
        if node.region:
            return regions.describe(node, node.region)
        return _DESCRIBERS.get(node.op, _other)(node)
    except UnknowableError:
        return _other(node)


def _other(node: NodeContext) -> Description:
    operands = every(node)
    settings = operands[operators.SETTINGS.get(node.op, _NOTHING)]
    weights = operands[operators.WEIGHTS.get(node.op, _NOTHING)]
    if "Quantize" in node.op or "Requantiz" in node.op:  # codes, and the ranges they stand for
        weights = tuple(at for at in operands[1:] if node.input(at).dtype not in ("int32", "int64"))
    is_time_major = node.attribute("time_major", True)
    batch_axes = dict.fromkeys(operators.TIME_MAJOR.get(node.op, ()) if is_time_major else (), 1)
    data = tuple(at for at in operands if at not in settings)
    return Description(kinds.Opaque(), data, weights, batch_axes=batch_axes)


def _merge(node: NodeContext) -> Description:
    """One that ends a branch or starts a trip reads a single tensor in the neutral graph."""
    return _other(node) if node.inputs[1:] else Description(kinds.Identity())


def _elementwise(node: NodeContext) -> Description:
    return Description(kinds.Elementwise(operators.FUNCTIONS.get(node.op, "")), every(node))


def _same_shaped(node: NodeContext) -> Description:
    """A function of each element whose operands do not broadcast as in NumPy."""
    function, weights = "", every(node)[operators.WEIGHTS.get(node.op, _NOTHING)]
    match node.op:
        case "BiasAdd" | "BiasAddV1":
            is_last = not has_channels_first(node.attribute("data_format", ""))
            function, weights = "add" * is_last, (1,)
        case "AddN" if len(node.inputs) == 2:
            function = "add"
        case "Select" if node.input(0).rank in (0, node.input(1).rank):
            function = "where"
        case "ClipByValue":
            function = "clip"
    return Description(kinds.Elementwise(function, False), every(node), weights)


def _reshape(node: NodeContext) -> Description:
    return Description(kinds.Reshape(tuple(None if n == -1 else n for n in sizes_of(node, 1))))


def _ensure_shape(node: NodeContext) -> Description:
    """It holds sizes, as a reshape to the same shape does."""
    if (declared := node.attribute("shape")) is None:
        return Description(kinds.Identity())
    pairs = zip(declared, node.input(0).shape, strict=True)
    return Description(kinds.Reshape(tuple(own if n is None else n for n, own in pairs)))


def _expand_dims(node: NodeContext) -> Description:
    rank = node.input(0).rank
    sources: list[tuple[int, ...]] = [(axis,) for axis in range(rank)]
    sources.insert(axes_of(node, 1, rank + 1)[0], ())
    return Description(kinds.Regroup(tuple(sources)))


def _squeeze(node: NodeContext) -> Description:
    x = node.input(0)
    listed = [axis % x.rank for axis in node.attribute("squeeze_dims", ())]
    gone = listed or [axis for axis, size in enumerate(x.shape) if size == 1]
    kept = tuple((axis,) for axis in range(x.rank) if axis not in gone)
    return Description(kinds.Regroup(kept, drops_all_ones=not listed))


def _strided_slice(node: NodeContext) -> Description:
    masks = Masks(*(node.attribute(f"{name}_mask") for name in Masks._fields))
    begin, end, strides = (node.input(at).elements() for at in (1, 2, 3))
    return Description(from_strided(node.input(0).rank, Strided(begin, end, strides, masks)))


def _split(node: NodeContext) -> Description:
    if node.op == "Split":
        return Description(kinds.Split(axes_of(node, 0, node.input(1).rank)[0]), (1,))
    rank = node.input(0).rank
    if node.op == "Unpack":
        return Description(kinds.Split(node.attribute("axis") % rank, drops_axis=True))
    lengths = tuple(None if size == -1 else size for size in sizes_of(node, 1))
    return Description(kinds.Split(axes_of(node, 2, rank)[0], lengths))


def _concat(node: NodeContext) -> Description:
    rank, operands = node.outputs[0].rank, every(node)
    if node.op == "Pack":
        return Description(kinds.Concat(node.attribute("axis") % rank, adds_axis=True), operands)
    at = 0 if node.op == "Concat" else operands[-1]
    data = tuple(other for other in operands if other != at)
    return Description(kinds.Concat(axes_of(node, at, rank)[0]), data)


def _fill(node: NodeContext) -> Description:
    kind, value = kinds.Sized(0, sizes_of(node, 0)), node.input(1)
    if not value.is_constant:
        return Description(kind, (1,))
    return Description(kind, (), numbers={} if value.dtype == "bool" else {"value": value.uniform})


def _sized(node: NodeContext) -> Description:
    at = operators.SIZED[node.op]
    data = tuple(other for other in _other(node).data if other != at)
    return Description(kinds.Sized(at, sizes_of(node, at)), data)


def _reduce(node: NodeContext) -> Description:
    if not (axes := axes_of(node, 1, node.input(0).rank)):
        return Description(kinds.Opaque())
    return Description(kinds.Reduce(operators.REDUCTIONS[node.op], axes))


def _along(node: NodeContext) -> Description:
    rank = node.input(0).rank
    match node.op:
        case "Softmax" | "LogSoftmax":
            kind = kinds.Along("softmax", (rank - 1,))
        case "TopK" | "TopKV2":
            count = sizes_of(node, 1)[0] if node.has(1) else node.attribute("k")
            kind = kinds.Along("top", (rank - 1,), count)
        case "OneHot":
            axis = node.attribute("axis") % (rank + 1)
            return Description(kinds.Along("", (axis,), sizes_of(node, 1)[0]), (0, 2, 3))
        case "MatrixBandPart" | "BatchMatrixBandPart":  # a width of -1 or 0 means all or nothing
            widths = (at for at in (1, 2) if node.input(at).uniform not in (-1, 0))
            return Description(kinds.Along("", (rank - 2, rank - 1)), (0, *widths))
        case _:
            kind = kinds.Along("sum" if node.op == "Cumsum" else "", axes_of(node, 1, rank))
    return Description(kind)


def _batch_norm(node: NodeContext) -> Description:
    if not node.attribute("is_training"):
        return _other(node)
    rank = node.input(0).rank
    channels = 1 if has_channels_first(node.attribute("data_format")) else rank - 1
    axes = tuple(axis for axis in range(rank) if axis != channels)
    if _normalizes_rows(node, channels):
        return Description(kinds.Opaque(), (0, 1, 2))
    return Description(kinds.Along("normalization", axes), every(node), (1, 2, 3, 4))


def _normalizes_rows(node: NodeContext, channels: int) -> bool:
    """Keras 2's layer norm makes each row a channel of [1, rows, features, 1], and scales by 1."""
    dims = node.input(0).shape
    keeps_no_moments = node.attribute("exponential_avg_factor") == 1
    return keeps_no_moments and (channels, dims[0], dims[3:]) == (1, 1, (1,))


def _gather(node: NodeContext) -> Description:
    axis = axes_of(node, 2, node.input(0).rank)[0] if node.has(2) else 0
    shared = node.attribute("batch_dims", 0)
    shared += node.input(1).rank if shared < 0 else 0
    return Description(kinds.Gather("slices", axis, shared), (0, 1))


def _by_coordinates(node: NodeContext) -> Description:
    return Description(kinds.Gather("coordinates", 0, 0, node.op != "GatherNd"), every(node))


def _matmul(node: NodeContext) -> Description:
    names = ("adj_x", "adj_y") if "Batch" in node.op else ("transpose_a", "transpose_b")
    first, second = (bool(node.attribute(name)) for name in names)
    dtypes = {x.dtype for x in (node.input(0), node.input(1), node.outputs[0])}
    is_plain = len(dtypes) == 1 and "complex" not in (dtypes.pop() or "")
    # The leading axes of a larger factor may be a batch, or positions.
    weights = tuple(at for at in (0, 1) if len(node.input(at).dims or ()) <= 2)
    return Description(kinds.MatMul((first, second), is_plain), (0, 1), weights)


def _einsum(node: NodeContext) -> Description:
    return Description(kinds.Einsum(node.attribute("equation")), every(node), every(node))


def _always(kind: kinds.Kind, data: tuple[int, ...] | None = (0,)) -> Describer:
    return lambda node: Description(kind, every(node) if data is None else data)


_SCATTERS = [f"TensorScatter{name}" for name in ("Update", "Add", "Sub", "Max", "Min")]
_DESCRIBERS: dict[str, Describer] = {
    **windows.DESCRIBERS,
    **lists.DESCRIBERS,
    **dict.fromkeys(("Const", "HostConst"), _always(kinds.Constant(), ())),
    **dict.fromkeys(operators.VARIABLES, _always(kinds.Constant(is_variable=True), ())),
    **dict.fromkeys(operators.IDENTITIES, _always(kinds.Identity())),
    **dict.fromkeys(("Merge", "RefMerge"), _merge),
    **dict.fromkeys(("Shape", "ShapeN", "Size", "Rank"), _always(kinds.ShapeOf(), None)),
    **dict.fromkeys((*operators.FUNCTIONS, *operators.OTHER_ELEMENTWISE), _elementwise),
    **dict.fromkeys(("BiasAdd", "BiasAddV1", "AddN", "AccumulateNV2", "Select"), _same_shaped),
    **dict.fromkeys(("ClipByValue", "ApproximateEqual", "Betainc"), _same_shaped),
    **dict.fromkeys(("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"), _same_shaped),
    **dict.fromkeys(("Split", "SplitV", "Unpack"), _split),
    **dict.fromkeys(("Concat", "ConcatV2", "Pack"), _concat),
    **dict.fromkeys(operators.SIZED, _sized),
    **dict.fromkeys(operators.REDUCTIONS, _reduce),
    **dict.fromkeys(("Softmax", "LogSoftmax", "TopK", "TopKV2", "OneHot", "ReverseV2"), _along),
    **dict.fromkeys(("Cumsum", "Cumprod", "CumulativeLogsumexp"), _along),
    **dict.fromkeys(("MatrixBandPart", "BatchMatrixBandPart"), _along),
    **dict.fromkeys(operators.BATCH_NORMS, _batch_norm),
    **dict.fromkeys(("Gather", "GatherV2"), _gather),
    **dict.fromkeys(("GatherNd", *_SCATTERS), _by_coordinates),
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), _matmul),
    **dict.fromkeys(
        ("Pad", "PadV2", "MirrorPad"),
        lambda node: Description(kinds.Pad(padding_of(node, 1)), (0, 2)),
    ),
    **dict.fromkeys(
        ("Transpose", "ConjugateTranspose"),
        lambda node: Description(kinds.Transpose(axes_of(node, 1, node.input(0).rank))),
    ),
    "IdentityN": _always(kinds.Identity(), None),
    "Reshape": _reshape,
    "EnsureShape": _ensure_shape,
    "ExpandDims": _expand_dims,
    "Squeeze": _squeeze,
    "Slice": lambda node: Description(from_lengths(sizes_of(node, 1), sizes_of(node, 2))),
    "StridedSlice": _strided_slice,
    "BroadcastTo": lambda node: Description(kinds.Broadcast(sizes_of(node, 1))),
    "Tile": lambda node: Description(kinds.Tile(sizes_of(node, 1))),
    "Fill": _fill,
    "Range": kinds.describe_range,
    "Einsum": _einsum,
}
