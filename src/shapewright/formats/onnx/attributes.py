"""The values that onnxruntime takes for an attribute, where its type allows more."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shapewright.graph.records import NO_KERNEL, SKIPPED
from shapewright.graph.scope import current

_FLAG = (0, 1)
_RESAMPLING = ("nearest", "linear", "cubic")
_CHOICES: dict[str, dict[str, tuple[int | str, ...]]] = {
    **{name: {"layout": _FLAG} for name in ("GRU", "LSTM", "RNN")},
    "BitShift": {"direction": ("LEFT", "RIGHT")},
    **{name: {"exclusive": _FLAG, "reverse": _FLAG} for name in ("CumProd", "CumSum")},
    "DepthToSpace": {"mode": ("DCR", "CRD")},
    "Gelu": {"approximate": ("none", "tanh")},
    "GridSample": {
        "mode": (*_RESAMPLING, "bilinear", "bicubic"),
        "padding_mode": ("zeros", "border", "reflection"),
    },
    "LpNormalization": {"p": (1, 2)},
    "MaxPool": {"storage_order": _FLAG},
    "Mod": {"fmod": _FLAG},
    "NonMaxSuppression": {"center_point_box": _FLAG},
    "Pad": {"mode": ("constant", "reflect", "edge", "wrap")},
    "Resize": {
        "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
        "mode": _RESAMPLING,
    },
    "ReverseSequence": {"batch_axis": _FLAG, "time_axis": _FLAG},
    "StringNormalizer": {"case_change_action": ("LOWER", "UPPER", "NONE")},
    "TensorScatter": {"mode": ("linear", "circular")},
    "Upsample": {"mode": (*_RESAMPLING, "bilinear")},
}


def attribute_problem(op: str, attributes: Mapping[str, Any], input_count: int) -> str | None:
    if op.startswith("ai.onnx.ml.") or op == "TfIdfVectorizer":
        from shapewright.formats.onnx.fitted_attributes import fitted_problem

        return fitted_problem(op, attributes, input_count)
    for name, choices in _CHOICES.get(op, {}).items():
        if name in attributes and attributes[name] not in choices:
            return f"has an unknown {name} {attributes[name]!r}"
    return None


def lacks_kernel(what: str) -> None:
    """For what the specification allows, and onnxruntime refuses at every size."""
    current().remark(NO_KERNEL, f"onnxruntime has no CPU kernel for {what}")


def refused_by_loader(problem: str) -> None:
    """For what the kernel takes. Whether the loader sees it depends on its own inference."""
    reason = f"it {problem}, which onnxruntime refuses if it knows the input's shape as it loads"
    current().remark(SKIPPED, reason)
