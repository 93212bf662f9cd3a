"""The operators that onnxruntime adds to ONNX's own."""

from shapewright.onnx.ops.microsoft import (  # noqa: F401 - importing them registers their rules
    activations,
    attention,
    grouped_attention,
    normalization,
    quantized,
)
