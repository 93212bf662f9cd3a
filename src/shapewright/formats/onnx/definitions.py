"""The definitions of ONNX's operators, and the check of a node against its own."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain, cycle
from typing import Any, NamedTuple

from shapewright.engine.walker import reject
from shapewright.formats.onnx.attributes import lacks_kernel
from shapewright.formats.onnx.operands import require_forms
from shapewright.graph.scope import current
from shapewright.graph.tensor import Collection, Maybe, Tensor
from shapewright.packaged import packaged

_ATTRIBUTE_TYPES = {
    1: "a float", 2: "an integer", 3: "a string", 4: "a tensor", 5: "a graph",
    6: "a list of floats", 7: "a list of integers", 8: "a list of strings",
    11: "a sparse tensor", 13: "a type",
}  # fmt: skip
_KINDS = {"t": "a tensor", "s": "a sequence", "o": "an optional", "m": "a map"}


class Definition(NamedTuple):
    """One version of an operator."""

    since: int
    inputs: Sequence[tuple[str, str, str]] = ()  # name, type variable, and "?" or "*" or ""
    # For each type variable: the initials of its kinds of value, then the position of its set of
    # dtypes and, if that is known, of those for which onnxruntime has a CPU kernel.
    variables: Mapping[str, Sequence[Any]] = {}
    least_inputs: int = 0
    least_outputs: int = 0
    most_outputs: int | None = 0  # 0 if this version removes the operator
    attributes: Mapping[str, int] = {}  # the code of each one's type
    required: Sequence[str] = ()
    takes_any_attribute: bool = False
    is_versioned: bool = True  # onnxruntime's own gain operands and types with each release

    def problem(
        self, inputs: Sequence[str], output_count: int, attributes: Mapping[str, int]
    ) -> str | None:
        """What is wrong with a node, whatever it is fed. Attributes come as type codes."""
        for name, code in attributes.items():
            wanted = self.attributes.get(name)
            if wanted is None and not (self.takes_any_attribute or str(name).startswith("__")):
                return f"has the attribute {name}, which it does not take in this opset"
            if wanted and code != wanted:
                found = _ATTRIBUTE_TYPES.get(code, "another type")
                return f"needs {_ATTRIBUTE_TYPES.get(wanted)} as its attribute {name}, not {found}"
        if not self.is_versioned:
            return None
        lacking = (
            f"lacks its attribute {name}" for name in self.required if name not in attributes
        )
        return (
            self._input_problem(inputs) or self._output_problem(output_count) or next(lacking, None)
        )

    def _input_problem(self, inputs: Sequence[str]) -> str | None:
        is_variadic = bool(self.inputs) and self.inputs[-1][2] == "*"
        if len(inputs) > len(self.inputs) and not is_variadic:
            return f"has {len(inputs)} inputs, and takes at most {len(self.inputs)}"
        for at, (name, _, option) in enumerate(self.inputs):
            if not option and not any(inputs[at : at + 1]):
                return f"lacks its input {name}"
            if option == "*" and not all(inputs[at:]):
                return f"leaves out one of its {name}"
        if len(inputs) < self.least_inputs:
            return f"has {len(inputs)} inputs, and needs {self.least_inputs}"
        return None

    def _output_problem(self, output_count: int) -> str | None:
        if output_count < self.least_outputs:
            return f"has {output_count} outputs, and needs {self.least_outputs}"
        if output_count > (self.most_outputs or output_count):
            return f"has {output_count} outputs, and gives at most {self.most_outputs}"
        return None

    def check(self, arguments: Sequence[Tensor | None]) -> None:
        """Holds the inputs of the running node to their types and ranks."""
        bound: dict[str, tuple[str, str]] = {}
        if problem := self._type_problem(arguments, bound):
            reject(problem)
        for variable, (dtype, name) in bound.items():
            kernels = _dtypes(self.variables[variable][-1])
            # For want of a float16 kernel, the runtime casts to float32 and back.
            if dtype not in kernels and (dtype != "float16" or "float32" not in kernels):
                lacks_kernel(f"{name} of {dtype}")
        require_forms(current().node.call.op, self.inputs, arguments)

    def diagnose(
        self, output_count: int, attributes: Mapping[str, int], arguments: Sequence[Tensor | None]
    ) -> str | None:
        """For a node whose rule has raised: it gets no benefit of the doubt."""
        strict, inputs = self._replace(is_versioned=True), ["x" if x else "" for x in arguments]
        problem = strict.problem(inputs, output_count, attributes)
        return problem or strict._type_problem(arguments, {})

    def _type_problem(
        self, arguments: Sequence[Tensor | None], bound: dict[str, tuple[str, str]]
    ) -> str | None:
        """Fills `bound` with each variable's dtype, and the first input that has it."""
        variadic = [entry for entry in self.inputs[-1:] if entry[2] == "*"]
        formal = chain(self.inputs, cycle(variadic))
        for x, (name, variable, _) in zip(arguments, formal, strict=False):
            if x is None or not variable:
                continue
            kinds, allowed, *_ = self.variables[variable]
            if (kind := _kind(x)) and kind not in kinds:
                return f"needs {_KINDS[kinds[-1]]} as its input {name}, not {_KINDS[kind]}"
            if x.dtype is None or ("m" in kinds and not kind):
                continue
            if x.dtype not in (dtypes := _dtypes(allowed)) and self.is_versioned:
                takes = f", only {' or '.join(dtypes)}" if 0 < len(dtypes) <= 3 else ""
                return f"takes no {x.dtype} as its input {name}{takes}"
            dtype, first = bound.setdefault(variable, (x.dtype, name))
            if dtype != x.dtype:
                both = f"its {name}" if first == name else f"{first} and {name}"
                return f"needs one element type for {both}, not {dtype} and {x.dtype}"
        return None


def _kind(x: Tensor) -> str:
    """The initial of its kind, if that is known."""
    if x.dims is not None:
        return "t"
    return "s" if isinstance(x.held, Collection) else "o" if isinstance(x.held, Maybe) else ""


@cache
def _rows() -> dict[str, str]:
    """`make schemas` writes the file. A row is parsed only when a model uses its operator."""
    lines = packaged(__file__, "definitions.txt").decode().splitlines()
    return dict(line.split(" ", 1) for line in lines)


@cache
def _row(name: str) -> Any:
    return json.loads(_rows().get(name, "[]"))


@cache
def _dtypes(position: int) -> dict[str, None]:
    return dict.fromkeys(_row("dtypes")[position].split())


def too_new(ir_version: int, opsets: Mapping[str, int]) -> str | None:
    """A version of the model that onnxruntime does not load, though a later release may."""
    last_ir, last_opsets = _row("newest")
    versions = [("IR version", ir_version, last_ir)]
    versions += [
        (f"{domain or 'ai.onnx'} opset", opsets.get(domain, 0), last)
        for domain, last in last_opsets.items()
    ]
    for name, own, last in versions:
        if own > last:
            return f"the model has {name} {own}, and onnxruntime is known to load only up to {last}"
    return None


@cache
def definition_of(op: str, opset: int) -> Definition | str | None:
    """Its version at this opset, or else why it has none. None for an operator not listed."""
    versions = [Definition(*row) for row in _row(op)] if op not in ("dtypes", "newest") else []
    if not versions:
        return None
    earlier = [version for version in versions if version.since <= opset]
    if not earlier:
        return f"needs opset {versions[0].since} or later, but the model has opset {opset}"
    if earlier[-1].most_outputs == 0:
        return f"was removed in opset {earlier[-1].since}, and the model has opset {opset}"
    return earlier[-1]
