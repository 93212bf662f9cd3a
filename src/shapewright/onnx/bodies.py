"""Holds the bodies of If, Loop and Scan to their declarations, as far as onnxruntime does.

It allocates the outputs of a branch or a scan from their declared shapes, so a node that makes
another shape fails. But it drops a declaration that contradicts what ONNX infers at load.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

from shapewright.algebra import equal, symbols_of
from shapewright.engine.inference import infer_model
from shapewright.engine.inputs import Request
from shapewright.engine.walker import reject
from shapewright.graph.nodes import Declared, Graph, Model, Node
from shapewright.graph.records import SKIPPED
from shapewright.graph.scope import current, proves, require
from shapewright.graph.tensor import Shape, Tensor
from shapewright.onnx.tensors import read_declared

_FIX = "`shapewright set MODEL -o OUT` writes true declarations"


def body_problem(op: str, attributes: Mapping[str, Any], input_count: int) -> str | None:
    """How a node does not fit the graphs that it holds."""
    outputs = attributes["output_count"]
    if op == "If":
        sides = attributes["then_branch"], attributes["else_branch"]
        if problem := _misfit(sides[0], 0, outputs) or _misfit(sides[1], 0, outputs):
            return problem
        for pair in zip(*(side.source.output for side in sides), strict=True):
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


class BodyDeclarations:
    """Adds a check to each node that makes a declared tensor of a body."""

    model: Model  # set once it is read

    def __init__(self) -> None:
        self._enforced: set[tuple[Node, str]] = set()
        self._knows_enforced = False

    def add(self, holder: str, body: Graph) -> None:
        source = body.source
        claims = {v.name: read_declared(v.type) for v in (*source.value_info, *source.output)}
        for node in body.nodes:
            own = {name: claims[name] for name in node.outputs if name in claims}
            if own := {name: claim for name, claim in own.items() if claim.kind == "tensor"}:
                node.call = copy(node.call)
                node.call.after = partial(self._check, holder, body, node, own)

    def _check(
        self,
        holder: str,
        body: Graph,
        node: Node,
        claims: dict[str, Declared],
        outputs: Sequence[Tensor],
    ) -> None:
        for name, y in zip(node.outputs, outputs, strict=False):
            if (claim := claims.get(name)) is None or y.dims is None:
                continue
            if claim.dtype and y.dtype and claim.dtype != y.dtype:
                reject(f"makes {name} of {y.dtype}, but it is declared {claim.dtype} ({_FIX})")
            if holder in ("If", "Scan") and claim.dims and len(claim.dims) == len(y.dims):
                self._check_shape(holder, name in body.outputs, node, name, claim.dims, y.dims)

    def _check_shape(
        self,
        holder: str,
        is_output: bool,
        node: Node,
        name: str,
        declared: Sequence[int | str | None],
        shape: Shape,
    ) -> None:
        pairs = list(zip(declared, shape, strict=True))
        stated = [(dim, size) for dim, size in pairs if isinstance(dim, int)]
        if all(proves(equal(dim, size)) for dim, size in stated):
            return
        # An If allocates only a shape that is fixed throughout.
        is_allocated = is_output and (holder == "Scan" or len(stated) == len(pairs))
        differs = any(isinstance(size, int) and size != dim for dim, size in stated)
        text = ", ".join("?" if dim is None else str(dim) for dim in declared)
        if is_allocated and (not differs or self._is_enforced(node, name)):
            self._enforced.add((node, name))
            template = "makes a size of {}, but its {} declares {} as [{}] ({})"
            for dim, size in stated:
                require(equal(size, dim), template, size, holder, name, text, _FIX)
        elif holder == "Scan" or not any(
            symbols_of(size) for dim, size in pairs if not isinstance(dim, int)
        ):
            made = ", ".join(map(str, shape))
            doubt = f"makes {name} as [{made}], and onnxruntime may rely on its declared [{text}]"
            current().remark(SKIPPED, f"{doubt} ({_FIX})")

    def _is_enforced(self, node: Node, name: str) -> bool:
        """Whether the numbers differ only at the given sizes, which the loader does not see."""
        if not self._knows_enforced:
            self._knows_enforced = True
            infer_model(self.model, Request())
        return (node, name) in self._enforced
