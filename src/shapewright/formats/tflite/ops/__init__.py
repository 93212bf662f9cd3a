"""The rules of TFLite's operators, by family, after the `Prepare` functions of LiteRT's kernels.

An operator that acts as TensorFlow's does has TensorFlow's rule. Each output gets the dtype that
the file gives it. A node may lack its options, which are then all 0.
"""

from __future__ import annotations

from shapewright.graph.registry import Registry
from shapewright.graph.scope import current

CUSTOM_DOMAIN = "custom"
RULES = Registry(__name__)
op = RULES.op
# An operator is looked for in these in turn, so the common ones need only the first few.
RULES.families[""] = (
    *("math", "arrays", "windows", "indexing"),
    *("control_flow", "state", "recurrent", "generators", "stablehlo"),
)
RULES.families[CUSTOM_DOMAIN] = ("custom",)

_NO_KERNEL = (
    *("ABS", "BROADCAST_IN_DIM", "CBRT", "CLAMP", "COMPARE", "CONCATENATE", "CONVERT"),
    *("CONVOLUTION", "COSINE", "CUSTOM_CALL", "DIVIDE", "DOT_GENERAL", "DYNAMIC_SLICE"),
    *("DYNAMIC_UPDATE_SLICE", "EXPONENTIAL", "FLOOR", "IOTA", "LOG", "LOGISTIC", "NEGATE", "OR"),
    *("POWER", "REDUCE", "REMAINDER", "RESHAPE", "RSQRT", "SELECT", "SLICE", "SORT", "SUBTRACT"),
    *("TANH", "TRANSPOSE", "WHILE"),
)
WITHOUT_RULE = {
    **dict.fromkeys(
        ("CALL", "CONCAT_EMBEDDINGS", *(f"STABLEHLO_{name}" for name in _NO_KERNEL)),
        "LiteRT has no kernel for it",
    ),
    "CUSTOM": "it goes by its own name",
    "DELEGATE": "only the runtime makes one",
    "PLACEHOLDER_FOR_GREATER_OP_CODES": "it says that the code is in another field",
}


def result_type(port: int = 0) -> str | None:
    """The dtype that the file gives an output of the running node."""
    dtypes = current().node.call.dtypes or ()
    return dtypes[port] if port < len(dtypes) else None
