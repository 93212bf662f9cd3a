"""The messages that a model file may hold at its top, and where their weights sit."""

from typing import NamedTuple


class Root(NamedTuple):
    kind: str
    """The message's full name."""
    graph_field: str
    """The field without which there is nothing to read."""


ONNX_MODEL = Root("onnx.ModelProto", "graph")
GRAPH_DEF = Root("tensorflow.GraphDef", "node")
META_GRAPH = Root("tensorflow.MetaGraphDef", "graph_def")
SAVED_MODEL = Root("tensorflow.SavedModel", "meta_graphs")
ROOTS = (ONNX_MODEL, GRAPH_DEF, META_GRAPH, SAVED_MODEL)


PAYLOAD_FIELDS = {
    "onnx.TensorProto": (
        "raw_data",
        "float_data",
        "double_data",
        "int32_data",
        "int64_data",
        "uint64_data",
        "string_data",
    ),
    "tensorflow.TensorProto": (
        "tensor_content",
        "float_val",
        "double_val",
        "int_val",
        "string_val",
        "scomplex_val",
        "int64_val",
        "bool_val",
        "dcomplex_val",
        "half_val",
        "variant_val",
        "uint32_val",
        "uint64_val",
        "float8_val",
    ),
}
