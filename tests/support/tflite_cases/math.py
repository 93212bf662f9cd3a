"""Functions of elements, reductions and products."""

from support.tflite_cases.making import AB, ABC, I32, IMAGE, built, case, flags, whole
from support.tflite_models import Fed, floats, ints, made, weights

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
