"""One node or a few for each TFLite operator, with free sizes to try in LiteRT."""

import struct
from typing import NamedTuple

import numpy as np
from flatbuffers import flexbuffers

from support.tflite_models import Fed, State, floats, ints, made, main_graph, weights

I32, ZERO, ONE = np.int32, np.float32(0), np.float32(1)


class Case(NamedTuple):
    op: str
    graph: object
    sizes: tuple  # that each free size takes


CASES = []


def case(op, *inputs, gives="float32", options=None, custom=None, sizes=(1, 2, 3, 5), **fields):
    graph = main_graph()
    outputs = [graph.tensor(dtype=dtype) for dtype in gives.split()]
    graph.node(op, inputs, outputs, options and made(options + "Options", **fields), custom)
    CASES.append(Case(op, graph.gives(*outputs), sizes))


def built(op, sizes=(1, 2, 3, 5)):
    def register(build):
        graph = main_graph()
        outputs = build(graph)
        CASES.append(Case(op, graph.gives(*np.atleast_1d(outputs).tolist()), sizes))

    return register


def whole(*dims):
    return Fed(dims, "int32")


def flags(*dims):
    return Fed(dims, "bool")


def sizes_of(graph, *dims):
    return graph.add(
        "SHAPE", floats(*dims), options=made("ShapeOptions", out_type=2), dtype="int32"
    )


def size_of(graph, name):
    return graph.add("RESHAPE", sizes_of(graph, name), ints(), dtype="int32")


AB, ABC, IMAGE = floats("a", "b"), floats("a", "b", "c"), floats("n", "h", "w", 2)

for op in (
    *("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOG", "LOGISTIC", "LOG_SOFTMAX"),
    *("NEG", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "ROUND", "RSQRT", "SIGN", "SIN"),
    *("SQRT", "SQUARE", "TANH", "ZEROS_LIKE", "GELU", "LEAKY_RELU", "L2_NORMALIZATION"),
    "MATRIX_DIAG",
):
    case(op, AB)
for op in (
    *("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "POW", "MAXIMUM", "MINIMUM", "PRELU"),
    *("SQUARED_DIFFERENCE", "ADD_N"),
):
    case(op, AB, floats("a", "c") if op == "ADD_N" else floats("c"))
for op in ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL"):
    case(op, AB, floats("c"), gives="bool")
for op in ("LOGICAL_AND", "LOGICAL_OR"):
    case(op, flags("a", "b"), flags("c"), gives="bool")
for op in ("BITWISE_XOR", "RIGHT_SHIFT"):
    case(op, whole("a", "b"), whole("c"), gives="int32")
for op in ("ADD", "MAXIMUM", "MINIMUM", "MULTIPLY", "AND", "SHIFT_LEFT"):
    case(f"STABLEHLO_{op}", whole("a", "b"), whole("a", "c"), gives="int32")
for op in ("REAL", "IMAG", "COMPLEX_ABS"):
    case(op, Fed(("a", "b"), "complex64"))
for op in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
    case(op, ABC, ints(-1, 0, 2), options="Reducer", keep_dims=op < "R")
for op in ("REDUCE_ALL", "REDUCE_ANY"):
    case(op, flags("a", "b"), I32(1), gives="bool", options="Reducer")
case("SUM", floats(), ints(0), options="Reducer")
case("ATAN2", AB, AB)
case("LOGICAL_NOT", flags("a"), gives="bool")
case("ARG_MAX", ABC, I32(-2), gives="int32", options="ArgMax", output_type=2)
case("ARG_MIN", ABC, ints(0), gives="int64", options="ArgMin", output_type=4)
case("SOFTMAX", AB, options="Softmax", beta=1.0)
case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, options="LocalResponseNormalization", radius=1, bias=1)
case("FAKE_QUANT", AB, options="FakeQuant", min=-1, max=1, num_bits=8)
case("BUCKETIZE", AB, gives="int32", options="Bucketize", boundaries=[0.5])
case("CAST", AB, gives="int64")
case("BITCAST", whole("a"), gives="uint8")
case("BITCAST", Fed(("a", "b"), "int16"), gives="int32")
case("DEQUANTIZE", Fed(("a", "b"), "float16"))
case("CUMSUM", AB, I32(1), options="Cumsum")
case("SELECT", flags("c"), AB, AB)
case("SELECT", flags("a", "c"), AB, AB)
case("SELECT_V2", flags("c"), AB, floats("b"))
case("BATCH_MATMUL", floats("n", "a", "b"), floats("m", 2, "c"), options="BatchMatMul", adj_y=True)
case("FULLY_CONNECTED", ABC, weights(4, 6), weights(4), options="FullyConnected")
case("FULLY_CONNECTED", ABC, weights(4, 3), None, options="FullyConnected", keep_num_dims=True)
case("FULLY_CONNECTED", AB, floats("c", 2), None, options="FullyConnected")

case("RANK", AB, gives="int32")
case("RESHAPE", ABC, ints(-1, 6))
case("RESHAPE", AB, options="Reshape", new_shape=[2, -1])
case("RESHAPE", AB, options="Reshape", new_shape=[0])
case("SQUEEZE", ABC, options="Squeeze", squeeze_dims=[-2])
case("EXPAND_DIMS", AB, I32(-1))
case("TRANSPOSE", ABC, ints(2, 0, 1))
case("PACK", AB, floats("a", "c"), options="Pack", values_count=2, axis=-1)
case("UNPACK", AB, gives="float32 float32", options="Unpack", num=2, axis=1)
case("CONCATENATION", AB, floats("c", "d"), options="Concatenation", axis=-1)
case("SPLIT", I32(1), AB, gives="float32 float32", options="Split", num_splits=2)
case("SPLIT_V", AB, ints(2, -1), I32(1), gives="float32 float32", options="SplitV", num_splits=2)
case("PAD", AB, ints([0, 1], [2, 3]))
case("PADV2", AB, ints([0, 1], [2, 3]), ONE)
for mode in (0, 1):
    case("MIRROR_PAD", AB, ints([0, 1], [2, 3]), options="MirrorPad", mode=mode)
case("TILE", AB, ints(2, 3))
case("BROADCAST_TO", AB, ints(2, 3, 5))
case("REVERSE_V2", AB, ints(1))
case("REVERSE_SEQUENCE", AB, whole("c"), options="ReverseSequence", seq_dim=1)
case("SPACE_TO_BATCH_ND", IMAGE, ints(2, 3), ints([0, 1], [1, 0]))
case("BATCH_TO_SPACE_ND", floats("n", "h", 2), ints(2), ints([1, 3]))
case(
    "DEPTH_TO_SPACE", floats(1, "h", 2, "c"), options="DepthToSpace", block_size=2, sizes=(3, 4, 8)
)
case("SPACE_TO_DEPTH", IMAGE, options="SpaceToDepth", block_size=2)
case("MATRIX_SET_DIAG", floats("n", "a", "a"), floats("n", "a"))
case("DILATE", AB, ints(1, 3), ZERO)

case("SLICE", AB, ints(1, 2), ints(2, -1))
for fields in (
    {},
    {"begin_mask": 1, "end_mask": 2},
    {"shrink_axis_mask": 1},
    {"ellipsis_mask": 1},
    {"new_axis_mask": 1},
):
    case(
        "STRIDED_SLICE", ABC, ints(1, -2), ints(4, 0), ints(2, -1), options="StridedSlice", **fields
    )
case("STRIDED_SLICE", AB, ints(1, 2), ints(2, 3), ints(1, 2), options="StridedSlice", offset=True)
case("GATHER", ABC, ints([0, 2]), options="Gather", axis=1)
case("GATHER", AB, whole("c", 2), options="Gather", axis=1, batch_dims=1)
case("GATHER_ND", ABC, ints([0, 2], [1, 1]))
case("SCATTER_ND", whole("a", 1), floats("b", 3), ints(4, 3))
case("SPARSE_TO_DENSE", whole("a"), ints(4), floats("b"), ZERO, options="SparseToDense")
case("DYNAMIC_UPDATE_SLICE", AB, floats(2, "c"), ints(0, 1))
case("ONE_HOT", whole("a", "b"), I32(4), ONE, ZERO, options="OneHot", axis=1)
case("WHERE", flags("a", "b"), gives="int64")
case("UNIQUE", floats("a"), gives="float32 int32", options="Unique")
case("TOPK_V2", AB, I32(3), gives="float32 int32")
case("SEGMENT_SUM", AB, ints(0, 0, 1))
for name in ("SUM", "PROD", "MAX", "MIN"):
    case(f"UNSORTED_SEGMENT_{name}", AB, ints(0, 2, 1), I32(4))
case("EMBEDDING_LOOKUP", whole("c"), AB)
case(
    "EMBEDDING_LOOKUP_SPARSE",
    *(whole("a"), whole("b", 2), ints(3, 2), floats("c"), weights(4, 5)),
    options="EmbeddingLookupSparse",
)
case("HASHTABLE_LOOKUP", whole("c"), ints(0, 1), AB, gives="float32 uint8")
BOXES = floats("a", 4), floats("b"), I32(3), ZERO, ZERO
case("NON_MAX_SUPPRESSION_V4", *BOXES, gives="int32 int32")
case("NON_MAX_SUPPRESSION_V5", *BOXES, ZERO, gives="int32 float32 int32")

PLANE, VOLUME = {"stride_h": 2, "stride_w": 3}, {"stride_d": 1, "stride_h": 2, "stride_w": 3}
NEAR = (1, 2, 3, 4, 5, 6, 8)
for padding in (0, 1):
    moves = {"padding": padding, "sizes": NEAR, **PLANE}
    GAPS = {"dilation_w_factor": 2, **moves}
    case("CONV_2D", IMAGE, weights(4, 3, 3, 2), weights(4), options="Conv2D", **GAPS)
    case(
        "DEPTHWISE_CONV_2D",
        IMAGE,
        weights(1, 3, 3, 4),
        weights(4),
        options="DepthwiseConv2D",
        **GAPS,
    )
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        case(op, IMAGE, options="Pool2D", filter_height=3, filter_width=5, **moves)
    CUBE = {"options": "Conv3D", "padding": padding, "sizes": NEAR, **VOLUME}
    case("CONV_3D", floats(1, "d", "h", "w", 2), weights(2, 3, 3, 2, 4), **CUBE)
    case(
        "CONV_3D_TRANSPOSE",
        *(ints(1, 3, 5, 6, 2), weights(2, 3, 3, 2, 4), floats(1, "d", "h", 2, 4)),
        **CUBE,
    )
    case(
        "TRANSPOSE_CONV",
        *(ints(2, 6, 9, 4), weights(4, 3, 3, 2), floats("n", "h", 3, "c")),
        options="TransposeConv",
        padding=padding,
        **PLANE,
    )
case("MAX_POOL_2D", IMAGE, options="Pool2D", padding=1, filter_height=4, filter_width=9, **PLANE)
case("CONV_2D", IMAGE, weights(4, 5, 1, 2), weights(4), options="Conv2D", padding=1, **PLANE)
CHANNELS = floats(1, 3, 3, "c")
case("CONV_2D", CHANNELS, weights(4, 1, 1, 2), weights(4), options="Conv2D", sizes=NEAR, **PLANE)
case(
    "DEPTHWISE_CONV_2D",
    CHANNELS,
    weights(1, 1, 1, 6),
    weights(6),
    options="DepthwiseConv2D",
    **PLANE,
)
case("RESIZE_BILINEAR", IMAGE, ints(4, 7), options="ResizeBilinear")
case("RESIZE_NEAREST_NEIGHBOR", IMAGE, ints(4, 7), options="ResizeNearestNeighbor")

CELL = weights(4, 3), weights(4, 4), weights(4), State((2, 4))
GATES = (
    *[weights(4, 3)] * 4,
    *[weights(4, 5)] * 4,
    *[None] * 3,
    *[weights(4)] * 4,
    weights(5, 4),
    None,
)
MEMORY = State((2, 5)), State((2, 4))
case("RNN", AB, *CELL, options="RNN")
case("LSTM", AB, *GATES, *MEMORY, options="LSTM")
case("SVDF", AB, weights(4, 3), weights(4, 5), None, State((2, 20)), options="SVDF", rank=2)
case(
    "LSTM",
    *(AB, floats("c", 2), weights(8, 5), weights(8), floats("c", 2)),
    gives="float32 " * 4,
    options="LSTM",
    kernel_type=1,
    fused_activation_function=4,
)
for is_set in (False, True):
    ORDER = {"time_major": is_set}
    BOTH = {**ORDER, "merge_outputs": is_set, "gives": "float32 " * (2 - is_set)}
    case("UNIDIRECTIONAL_SEQUENCE_RNN", ABC, *CELL, options="SequenceRNN", **ORDER)
    case(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        *(ABC, *GATES, *MEMORY),
        options="UnidirectionalSequenceLSTM",
        **ORDER,
    )
    case(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        *(ABC, *CELL, *CELL, None, None, None),
        options="BidirectionalSequenceRNN",
        **BOTH,
    )
    case(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        *(ABC, *GATES, *GATES, *MEMORY, *MEMORY, *[None] * 9),
        options="BidirectionalSequenceLSTM",
        **BOTH,
    )

case("MULTINOMIAL", AB, I32(4), gives="int64", options="Random")
case("RFFT2D", ABC, ints(2, 4), gives="complex64")
for kind in (1, 2):
    case(
        "LSH_PROJECTION",
        weights(3, 2),
        whole("a", "b"),
        gives="int32",
        options="LSHProjection",
        type=kind,
    )
case("SKIP_GRAM", Fed((1,), "string"), gives="string", options="SkipGram", ngram_size=1)
case(
    "REDUCE_WINDOW",
    AB,
    ZERO,
    *np.int64([[2, 3], [1, 2], [2, 1]]),
    options="ReduceWindow",
    reduce_function=1,
)
case(
    "STABLEHLO_PAD",
    *(AB, ZERO),
    options="StablehloPad",
    edge_padding_low=[1, -2],
    edge_padding_high=[0, 1],
    interior_padding=[2, 0],
)

DETECTION = {"max_detections": 3, "max_classes_per_detection": 2, "num_classes": 2}
THRESHOLDS = {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
SCALES = {f"{name}_scale": 5.0 for name in "xyhw"}
case(
    "TFLite_Detection_PostProcess",
    *(floats("n", "a", 4), floats(1, "b", "c"), np.ones((5, 4), "float32")),
    gives="float32 " * 4,
    custom=flexbuffers.Dumps(DETECTION | THRESHOLDS | SCALES),
)
case("AudioSpectrogram", AB, custom=flexbuffers.Dumps({"window_size": 3, "stride": 2}))
BANK = {"upper_frequency_limit": 4000, "lower_frequency_limit": 20, "filterbank_channel_count": 8}
case(
    "Mfcc",
    *(floats("a", "b", 65), I32(16000)),
    custom=flexbuffers.Dumps(BANK | {"dct_coefficient_count": 4}),
)


def pool_options(padding, *sizes):
    """As MediaPipe stores them: a C struct."""
    return struct.pack(f"<{1 + len(sizes)}i", padding, *sizes).ljust(40, b"\0")


@built("QUANTIZE")
def _(graph):
    return graph.add("QUANTIZE", AB, dtype="int8", scale=0.1)


@built("DENSIFY")
def _(graph):
    rows = made("DimensionMetadata", dense_size=2)
    columns = made("DimensionMetadata", format=1, array_segments_type=1, array_indices_type=1)
    columns.arraySegments = made("Int32Vector", values=[0, 1, 2])
    columns.arrayIndices = made("Int32Vector", values=[0, 2])
    sparsity = made("SparsityParameters", traversal_order=[0, 1], dim_metadata=[rows, columns])
    stored = graph.constant(weights(2), sparsity=sparsity)
    graph.table.tensors[stored].shape = [2, 3]
    return graph.add("ADD", graph.add("DENSIFY", stored), floats("a"))


@built("SHAPE")
def _(graph):
    """Size arithmetic, with a fused activation."""
    relu = made("SubOptions", fused_activation_function=1)
    sizes = graph.add("SUB", sizes_of(graph, "a", "b"), ints(2), options=relu, dtype="int32")
    return graph.add("FILL", graph.add("DIV", sizes, ints(2), dtype="int32"), ONE)


@built("FILL")
def _(graph):
    return graph.add("FILL", graph.add("SUB", sizes_of(graph, "a"), ints(2), dtype="int32"), ONE)


@built("BROADCAST_ARGS")
def _(graph):
    shapes = sizes_of(graph, "a", "a"), sizes_of(graph, "a")
    return graph.add("FILL", graph.add("BROADCAST_ARGS", *shapes, dtype="int32"), ONE)


@built("RANGE")
def _(graph):
    return graph.add("RANGE", I32(2), size_of(graph, "a"), I32(2), dtype="int32")


for op in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
    built(op)(lambda g, op=op: g.add(op, sizes_of(g, "a", "b"), options=made("RandomOptions")))


@built("STABLEHLO_RNG_BIT_GENERATOR")
def _(graph):
    outputs = [graph.tensor((2,), "uint64"), graph.tensor((3, 2), "uint32")]
    options = made("StablehloRngBitGeneratorOptions")
    graph.node("STABLEHLO_RNG_BIT_GENERATOR", [Fed((2,), "uint64")], outputs, options)
    return outputs


@built("STABLEHLO_GATHER")
def _(graph):
    options = made("StablehloGatherOptions", offset_dims=[1], collapsed_slice_dims=[0])
    options.startIndexMap, options.indexVectorDim, options.sliceSizes = [0], 2, [1, 3]
    inputs = floats(4, 3), whole("a", "b", 1)
    return graph.add("STABLEHLO_GATHER", *inputs, options=options, dims=("a", 3, "b"))


def sum_of_two(graph):
    inner = graph.another()
    return inner.gives(inner.add("STABLEHLO_ADD", floats(), floats())).number


@built("STABLEHLO_REDUCE_WINDOW")
def _(graph):
    options = made(
        "StablehloReduceWindowOptions",
        window_dimensions=[2, 3],
        window_strides=[1, 2],
        base_dilations=[2, 1],
        window_dilations=[1, 1],
        padding=[0, 1, 1, 0],
        body_subgraph_index=sum_of_two(graph),
    )
    return graph.add("STABLEHLO_REDUCE_WINDOW", AB, ZERO, options=options)


@built("STABLEHLO_SCATTER")
def _(graph):
    options = made(
        "StablehloScatterOptions",
        update_window_dims=[1],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
        update_computation_subgraph_index=sum_of_two(graph),
    )
    return graph.add("STABLEHLO_SCATTER", floats("a", 3), ints([0]), weights(1, 3), options=options)


def tiling(graph, *repeats):
    inner = graph.another()
    return inner.gives(inner.add("TILE", AB, ints(*repeats))).number


@built("IF")
def _(graph):
    test = graph.add("GREATER", sizes_of(graph, "c"), ints(2), dtype="bool")
    sides = {"then_subgraph_index": tiling(graph, 2, 1), "else_subgraph_index": tiling(graph, 1, 3)}
    return graph.add("IF", test, AB, options=made("IfOptions", **sides))


@built("STABLEHLO_CASE")
def _(graph):
    sides = [tiling(graph, count, 1) for count in (1, 2, 3)]
    index = graph.add("SUB", size_of(graph, "c"), I32(2), dtype="int32")
    options = made("StablehloCaseOptions", branch_subgraph_indices=sides)
    return graph.add("STABLEHLO_CASE", index, AB, options=options)


@built("STABLEHLO_COMPOSITE")
def _(graph):
    options = made("StableHLOCompositeOptions", name="tiled", composite_attributes=[0])
    options.decompositionSubgraphIndex = tiling(graph, 2, 3)
    return graph.add("STABLEHLO_COMPOSITE", AB, options=options)


@built("WHILE")
def _(graph):
    test, body = graph.another(), graph.another()
    count, _ = test.input("count", (), "int32"), test.input("x", AB.dims)
    test.gives(test.add("GREATER", count, I32(1), dtype="bool"))
    less = body.add("SUB", whole(), I32(1), dtype="int32")
    body.gives(less, body.add("PAD", AB, ints([0, 2], [0, 0])))
    outputs = [graph.tensor(dtype="int32"), graph.tensor()]
    options = made("WhileOptions", cond_subgraph_index=1, body_subgraph_index=2)
    graph.node("WHILE", [size_of(graph, "c"), AB], outputs, options)
    return outputs


def variable(graph, name="v"):
    options = made("VarHandleOptions", container="", shared_name=name)
    return graph.add("VAR_HANDLE", options=options, dims=(), dtype="resource")


def initialize(graph, **values):
    start = graph.another()
    for name, value in values.items():
        start.node("ASSIGN_VARIABLE", [variable(start, name), value], [])
    graph.node("CALL_ONCE", [], [], made("CallOnceOptions", init_subgraph_index=start.number))


@built("READ_VARIABLE")
def _(graph):
    """It keeps its stored shape, whatever the variable has."""
    initialize(graph, v=weights(2, 3))
    graph.node("ASSIGN_VARIABLE", [handle := variable(graph), floats("a", 6)], [])
    return graph.add("READ_VARIABLE", handle, dims=(2, 3))


@built("HASHTABLE")
def _(graph):
    options = made("HashtableOptions", key_dtype=5, value_dtype=4)
    table = graph.add("HASHTABLE", options=options, dtype="resource")
    graph.node("HASHTABLE_IMPORT", [table, Fed((2,), "string"), np.int64([1, 2])], [])
    found = graph.add(
        "HASHTABLE_FIND", table, Fed(("a", "b"), "string"), np.int64(0), dtype="int64"
    )
    return [found, graph.add("HASHTABLE_SIZE", table, dtype="int64")]
