"""The rules of ONNX's operators, by family. A domain's modules load when a model uses it."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from shapewright.graph.registry import CUSTOM, Registry, Rule

RULES = Registry()
op = RULES.op

LATEST_OPSETS = {"": 29, "ai.onnx.ml": 5}

# An operator is looked for in these in turn, so the common ones need only the first few.
# All versions of an operator belong in one module.
_FAMILIES = {
    "": (
        *("math", "shapes", "indexing", "generators", "reductions", "normalization", "convolution"),
        *("images", "control_flow", "quantization", "attention", "recurrent", "sequences"),
        *("einsum", "signal", "text", "training", "microsoft"),
    ),
    "ai.onnx.ml": ("ml",),
    "ai.onnx.preview": ("attention",),
    "ai.onnx.preview.training": ("training",),
    "com.microsoft": ("microsoft",),
    "com.microsoft.nchwc": ("microsoft",),
}


@cache
def _load(family: str) -> None:
    import_module(f"{__name__}.{family}")


def find_rule(domain: str, name: str, version: int) -> Rule | None:
    if rule := CUSTOM.find(domain, name, version):
        return rule
    for family in _FAMILIES.get(domain, ()):
        if RULES.has(domain, name):
            break
        _load(family)
    return RULES.find(domain, name, version)
