"""Writes what a runtime checks of an ONNX node when it loads it: operands, types and attributes.

Usage: generate_onnx_definitions.py TARGET_FOLDER
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import RULES

OPTIONS = {"Single": "", "Optional": "?", "Variadic": "*"}
UNLIMITED = 2**31 - 1
INT = onnx.AttributeProto.INT


class Table:
    """Sets of element types recur, so the first row lists them and the others hold positions."""

    def __init__(self) -> None:
        self.sets: list[str] = []
        self.kernels = defaultdict(list)
        for kernel in runtime.get_all_opkernel_def():
            self.kernels[kernel.domain, kernel.op_name].append(kernel)

    def position(self, types: list[str]) -> int:
        names = {dtype_of(re.sub(r".*\(|\)", "", text)) for text in types if "map" not in text}
        text = " ".join(sorted(name for name in names if name))
        if text not in self.sets:
            self.sets.append(text)
        return self.sets.index(text)

    def variable(self, schema: Any, name: str, types: list[str]) -> list[Any]:
        """The kinds of value and the dtypes that it allows, then those with a CPU kernel."""
        kinds = "".join(sorted({text[0] for text in types}))  # tensor, seq, optional, map
        kernels = [
            kernel.type_constraints.get(name)
            for kernel in self.kernels[schema.domain, schema.name]
            if kernel.version_range[0] <= schema.since_version <= kernel.version_range[1]
        ]
        row = [kinds, self.position(types)]
        if all(kernels):
            own = [text for kernel in kernels for text in kernel]
            if is_expanded(schema) or not kernels:
                own += [t for t in types if t not in own and not self.lacks_kernel(schema, name, t)]
            if self.position(own) != row[1]:
                row.append(self.position(own))
        return row

    def lacks_kernel(self, schema: Any, name: str, text: str) -> bool:
        """Asks the runtime to load one node, with this type for the type variable."""
        is_standard = isinstance(schema, onnx.defs.OpSchema)
        allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
        kernels, inputs = self.kernels[schema.domain, schema.name], []
        for at, given in enumerate(schema.inputs):
            variable = given.type_str if is_standard else given.typeStr
            if at >= schema.min_input and variable != name:
                inputs.append(None)
                continue
            usual = kernels[-1].type_constraints.get(variable) if kernels else None
            choices = [text] if variable == name else usual or allowed.get(variable, [variable])
            chosen = "tensor(float)" if "tensor(float)" in choices else min(choices)
            if not chosen.startswith("tensor"):
                return False
            inputs.append(value(f"x{at}", onnx.TensorProto.DataType.Value(chosen[7:-1].upper())))
        outputs = [f"y{at}" for at in range(max(schema.min_output, 1))]
        required = {n: 1 for n, a in schema.attributes.items() if a.required and int(a.type) == INT}
        names = [x.name if x else "" for x in inputs]
        node = helper.make_node(schema.name, names, outputs, domain=schema.domain, **required)
        opsets = {"": 21, schema.domain: schema.since_version}
        return isinstance(load_error(node, [*filter(None, inputs)], opsets), runtime.NotImplemented)

    def version(self, schema: Any) -> list[Any]:
        if schema.deprecated:
            return [schema.since_version]
        constraints = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
        inputs, variables, is_standard = [], {}, isinstance(schema, onnx.defs.OpSchema)
        for given in schema.inputs:
            name = given.type_str if is_standard else given.typeStr
            is_alike = given.is_homogeneous if is_standard else given.isHomogeneous
            option = OPTIONS[given.option.name]
            key = name if name in constraints else given.name
            key = "" if option == "*" and not is_alike else key
            if key:
                variables[key] = self.variable(schema, key, constraints.get(name, [name]))
            inputs.append([given.name, key, option])
        attributes = {name: int(a.type) for name, a in sorted(schema.attributes.items())}
        required = sorted(name for name, a in schema.attributes.items() if a.required)
        most = None if schema.max_output == UNLIMITED else schema.max_output
        counts = [schema.min_input, schema.min_output, most]
        rest = [attributes, required, int(takes_any_attribute(schema)), int(is_standard)]
        return [schema.since_version, inputs, variables, *counts, *rest]


def value(name: str, dtype: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, None)


def load_error(node: Any, inputs: list[Any], opsets: dict[str, int], ir_version: int = 10) -> Any:
    outputs = [*map(helper.make_empty_tensor_value_info, node.output)]
    model = helper.make_model(
        helper.make_graph([node], "probe", inputs, outputs),
        opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
        ir_version=ir_version,
    )
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # noqa: BLE001 - onnxruntime's errors share no narrower base
        return error
    return None


def newest_versions() -> list[Any]:
    """The last IR version that the runtime loads, and the last opset of each domain."""
    probe = helper.make_node("Identity", ["x"], ["y"]), [value("x", onnx.TensorProto.FLOAT)]

    def last(error_at: Callable[[int], Any], first: int) -> int:
        return next(version for version in count(first) if error_at(version)) - 1

    domains = "", "ai.onnx.ml", "com.microsoft"
    opsets = {
        domain: last(lambda n, domain=domain: load_error(*probe, {"": 13, domain: n}), 1)
        for domain in domains
    }
    return [last(lambda n: load_error(*probe, {"": 13}, n), 7), opsets]


def is_expanded(schema: Any) -> bool:
    """For want of a kernel, the runtime runs the function that defines the operator."""
    if not isinstance(schema, onnx.defs.OpSchema):
        return True  # its own schemas do not tell
    return bool(schema.has_function or schema.has_context_dependent_function)


def takes_any_attribute(schema: Any) -> bool:
    """No schema shows this, so the checker is asked."""
    if not isinstance(schema, onnx.defs.OpSchema):
        return True
    names = ["x"] * schema.min_input, ["y"] * schema.min_output
    node = helper.make_node(schema.name, *names, domain=schema.domain, made_up=1)
    context = onnx.checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = {schema.domain: schema.since_version}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        return "made_up" not in str(error)
    return True


def table() -> str:
    # onnxruntime adds operators and early versions of its own, and says which are removed.
    own = onnx.defs.get_all_schemas_with_history()
    schemas = (*runtime.get_all_operator_schema(), *(s for s in own if not s.deprecated))
    found = {(s.domain, s.name, s.since_version): s for s in schemas if s.domain in RULES.families}
    shared, operators = Table(), defaultdict(list)
    for (domain, name, _), schema in sorted(found.items()):
        operators[f"{domain}.{name}".lstrip(".")].append(shared.version(schema))
    rows = {"dtypes": shared.sets, "newest": newest_versions(), **operators}
    return "".join(f"{op} {json.dumps(row, separators=(',', ':'))}\n" for op, row in rows.items())


if __name__ == "__main__":
    Path(sys.argv[1], "definitions.txt").write_text(table())
