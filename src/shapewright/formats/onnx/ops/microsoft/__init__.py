"""The operators that onnxruntime adds to ONNX's own."""

from shapewright.formats.onnx.ops.microsoft import (  # noqa: F401 - importing them registers their rules
    activations,
    attention,
    compiled,
    convolution,
    default_domain,
    experts,
    generation,
    grouped_attention,
    nchwc,
    normalization,
    packed_attention,
    products,
    quantized,
    rotary,
    sparse_attention,
    speculation,
    stateful,
    twins,
)
