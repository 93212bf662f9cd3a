"""The rules of ONNX's operators, by family. A domain's modules load when a model uses it."""

from __future__ import annotations

from shapewright.graph.registry import Registry

RULES = Registry(__name__)
op = RULES.op

LATEST_OPSETS = {"": 29, "ai.onnx.ml": 5}

# An operator is looked for in these in turn, so the common ones need only the first few.
RULES.families = {
    "": (
        *("math", "shapes", "indexing", "generators", "reductions", "normalization", "convolution"),
        *("pooling", "images", "branches", "quantization", "loops", "attention", "recurrent"),
        *("sequences", "einsum", "signal", "text", "training", "microsoft"),
    ),
    "ai.onnx.ml": ("ml",),
    "ai.onnx.preview": ("attention",),
    "ai.onnx.preview.training": ("training",),
    "com.microsoft": ("microsoft",),
    "com.microsoft.nchwc": ("microsoft",),
}


find_rule = RULES.find
