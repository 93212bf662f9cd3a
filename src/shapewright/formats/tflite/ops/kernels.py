"""The element types for which LiteRT's builtin kernels compute. The converter writes others too."""

from __future__ import annotations

# Of other types, such as strings and int4, nothing is claimed.
JUDGED = (
    *("float16", "float32", "float64", "complex64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"),
)
_CODES = "float32 int8 uint8 int16"
_NUMBERS = f"{_CODES} int32 int64"
# Operators by the types of their data. One that is not listed takes any, or goes by its weights.
_OPERATORS = {
    "bool": "LOGICAL_AND LOGICAL_OR LOGICAL_NOT REDUCE_ALL REDUCE_ANY",
    "complex64": "REAL IMAG COMPLEX_ABS",
    "float16 int8 uint8 int16": "DEQUANTIZE",
    "float32": "CEIL SQUARE LOCAL_RESPONSE_NORMALIZATION L2_POOL_2D CONV_3D RFFT2D MULTINOMIAL "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5",
    "float32 float16": "COS SIN FLOOR ROUND",
    "float32 float16 float64": "ATAN2",
    "float32 float16 int8 int16 int32 int64": "NEG",
    "float32 float64 int32": "SIGN",
    "float32 float64 int32 int64": "BUCKETIZE",
    "float32 int32": "POW ADD_N SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD "
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN",
    "float32 int32 int64": "ZEROS_LIKE CUMSUM",
    "float32 int8": "ELU",
    "float32 int8 int16": "EXP LOG SQRT RSQRT BATCH_MATMUL",
    "float32 int8 int16 int32": "ABS FLOOR_DIV",
    "float32 int8 int16 int32 int64": "FLOOR_MOD",
    "float32 int8 int32": "SQUARED_DIFFERENCE",
    "float32 int8 uint8": "HARD_SWISH LOG_SOFTMAX RELU_0_TO_1 RELU_N1_TO_1 L2_NORMALIZATION",
    "float32 int8 uint8 int32 bool": "ARG_MAX ARG_MIN",
    "float32 int8 uint8 int32 int64": "DEPTH_TO_SPACE SPACE_TO_DEPTH",
    "float32 int8 uint8 int32 uint32 int64 bool": "WHERE",
    "float32 uint8 int16 int32 int64": "REVERSE_SEQUENCE",
    "int8 uint8 int16 uint16 int32 uint32": "BITWISE_XOR RIGHT_SHIFT",
    _CODES: "RELU RELU6 LEAKY_RELU PRELU AVERAGE_POOL_2D MAX_POOL_2D RESIZE_BILINEAR",
    f"{_CODES} float16": "LOGISTIC TANH GELU SOFTMAX",
    f"{_CODES} float16 int32": "QUANTIZE",
    f"{_CODES} float16 int32 bool": "UNPACK",
    f"{_CODES} float16 uint16 int32 uint32 bool": "RESIZE_NEAREST_NEIGHBOR",
    f"{_CODES} int32": "DIV",
    _NUMBERS: "SUB SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN SPLIT SPLIT_V UNIQUE TOPK_V2",
    f"{_NUMBERS} uint32": "PACK",
    f"{_NUMBERS} float16": "ADD MAXIMUM MINIMUM LESS LESS_EQUAL GREATER GREATER_EQUAL",
    f"{_NUMBERS} float16 bool": "PAD PADV2 REVERSE_V2 GATHER GATHER_ND EQUAL NOT_EQUAL",
    f"{_NUMBERS} float16 uint32 bool": "CONCATENATION",
    f"{_NUMBERS} float16 uint32 complex64": "MUL",
}
KERNELS = {op: dtypes.split() for dtypes, ops in _OPERATORS.items() for op in ops.split()}
# All their operands must have the same type.
OF_ONE_TYPE = (
    *("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "POW", "MAXIMUM", "MINIMUM"),
    *("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL"),
    *("SQUARED_DIFFERENCE", "ADD_N", "CONCATENATION", "PACK"),
)


def data_operand(op: str) -> int:
    return int(op == "SPLIT")


def lacks_kernel(op: str, dtype: str | None) -> bool:
    return dtype in JUDGED and dtype not in KERNELS.get(op, JUDGED)
