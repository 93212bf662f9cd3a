"""Checks that an If, a Loop, a Scan or a SequenceMap fits the graphs that it holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shapewright.formats.onnx.tensors import read_declared
from shapewright.graph.nodes import Graph


def body_problem(op: str, attributes: Mapping[str, Any], input_count: int) -> str | None:
    """How a node does not fit the graphs that it holds."""
    outputs = attributes["output_count"]
    if op == "If":
        sides = attributes["then_branch"], attributes["else_branch"]
        if problem := _misfit(sides[0], 0, outputs) or _misfit(sides[1], 0, outputs):
            return problem
        for pair in zip(*(side.source.output[:] for side in sides), strict=True):
            if pair[0].type == pair[1].type:
                continue
            a, b = (read_declared(value.type).dtype for value in pair)
            if a and b and a != b:
                return f"gives {a} on one side and {b} on the other"
    elif op == "Loop":
        if outputs < input_count - 2:
            return f"has {outputs} outputs for {input_count - 2} carried values"
        return _misfit(attributes["body"], max(input_count, 2), outputs + 1)
    elif op == "SequenceMap":
        return _misfit(attributes["body"], input_count, outputs)
    elif op == "Scan":
        inputs, scanned = input_count - (attributes["opset"] < 9), attributes["num_scan_inputs"]
        if not 1 <= scanned <= inputs or outputs < inputs - scanned:
            return f"cannot scan {scanned} of {inputs} inputs into {outputs} outputs"
        for side, count in (("input", scanned), ("output", outputs - inputs + scanned)):
            for name in (f"scan_{side}_axes", f"scan_{side}_directions"):
                if name in attributes and len(attributes[name]) != count:
                    return f"has {len(attributes[name])} {name}, and needs {count}"
        return _misfit(attributes["body"], inputs, outputs)
    return None


def _misfit(body: Graph, inputs: int, outputs: int) -> str | None:
    if inputs in (len(body.inputs), len(body.source.input)) and outputs == len(body.outputs):
        return None
    found = f"{len(body.inputs)} and {len(body.outputs)}"
    return f"needs a graph of {inputs} inputs and {outputs} outputs, not {found}"
