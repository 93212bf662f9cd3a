"""Writes what a graph does not say of TensorFlow's operators: outputs, defaults and what they take.

Usage: generate_signatures.py TARGET_FOLDER
"""

import json
import sys
from itertools import count
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.client import pywrap_tf_session as api
from tensorflow.python.framework import kernels, op_def_registry, ops

from shapewright.formats.tensorflow.attributes import plain_attribute

INTERNAL = ("_SwitchN", "_FusedConv2D", "_FusedMatMul", "_FusedBatchNormEx")  # in optimised graphs
DEVICE_ONLY = ("TPU", "Xla", "_")
# The shape functions of the first two crash on a wrong rank, and the last broadcasts its operands.
UNPROBED = ("BoostedTrees", "SplitDedupData", "SoftmaxCrossEntropyWithLogits")
FLOAT = tf.float32.as_datatype_enum


class RankProbe:
    """Asks TensorFlow, as an import does, which ranks it takes for each operand."""

    def __init__(self) -> None:
        self.graph, self.names = tf.Graph(), count()
        self.tensors: dict[Any, Any] = {}

    def ranks(self, op: Any) -> list[list[int]]:
        """For each scalar, vector or matrix operand its ranks, and for the others none."""
        node = None if op.name.startswith(UNPROBED) else made_up_node(op)
        if node is None or not self.takes(op, node, None, None):
            return [[] for _ in op.input_arg]
        return [
            []
            if any(self.takes(op, node, operand, rank) for rank in (3, 4, 5))
            else [0, 1]  # a scalar only if it is -1, which stands for any rank
            if operand.name == "element_shape"
            else [rank for rank in range(3) if self.takes(op, node, operand, rank)]
            for operand in op.input_arg
        ]

    def takes(self, op: Any, node: Any, operand: Any, rank: int | None) -> bool:
        """With this operand of this rank, and nothing known of the others."""
        inputs = []
        for each in op.input_arg:
            if each.type_list_attr:
                dtypes = node.attr[each.type_list_attr].list.type
            else:
                times = node.attr[each.number_attr].i if each.number_attr else 1
                dtypes = [each.type or node.attr[each.type_attr].type] * times
            inputs += [
                self.tensor(t, rank if each == operand else None, each.is_ref) for t in dtypes
            ]
        node.name = f"probe_{next(self.names)}"
        try:
            ops._create_c_op(self.graph, node, inputs, [], op, extract_traceback=False)
        except (ValueError, tf.errors.OpError):
            return False
        return True

    def tensor(self, dtype: int, rank: int | None, is_ref: bool) -> Any:
        if (dtype, rank, is_ref) not in self.tensors:
            make = tf.raw_ops.VariableV2 if is_ref else tf.raw_ops.Placeholder
            shape = tf.TensorShape(None if rank is None else [None] * rank)
            with self.graph.as_default():
                self.tensors[dtype, rank, is_ref] = make(dtype=dtype, shape=shape)
        return self.tensors[dtype, rank, is_ref]


def made_up_node(op: Any) -> Any:
    """None where attributes may decide the ranks: a rank, a quantised axis, a function."""
    node = tf.NodeDef(op=op.name)
    for a in op.attr:
        value, allowed = node.attr[a.name], a.allowed_values.list
        if a.name.lower().endswith("rank") or (a.name.endswith("axis") and "uantize" in op.name):
            return None
        if a.HasField("default_value"):
            value.CopyFrom(a.default_value)
        elif a.type == "type":
            value.type = FLOAT if not allowed.type or FLOAT in allowed.type else allowed.type[0]
        elif a.type == "int":
            value.i = max(a.minimum, 2)
        elif a.type == "string":
            value.s = allowed.s[0] if allowed.s else b""
        elif a.type == "float":
            value.f = 1
        elif a.type == "bool":
            value.b = False
        elif a.type == "list(int)":
            value.list.i.extend([1] * max(a.minimum, 4))
        elif a.type == "list(type)":
            value.list.type.append(allowed.type[0] if allowed.type else FLOAT)
        else:
            return None
    return node


def constraint(attribute: Any) -> list[Any]:
    """Its type, whether it must be given, its allowed values, and its least value or length."""
    allowed = attribute.allowed_values.list
    return [
        attribute.type,
        int(not attribute.HasField("default_value")),
        [*allowed.type, *(text.decode() for text in allowed.s)],
        attribute.minimum if attribute.has_minimum else None,
    ]


def kernel_types(op: Any) -> dict[str, list[int]] | None:
    """The dtypes with a CPU kernel, for each attribute that allows others too. None without any."""
    registered = kernels.get_registered_kernels_for_op(op.name).kernel
    on_cpu = [
        {c.name: c.allowed_values.list.type for c in kernel.constraint}
        for kernel in registered
        if kernel.device_type in ("CPU", "DEFAULT") and not kernel.label
    ]
    if not on_cpu and op.name != "AccumulateNV2":  # a session replaces that with other nodes
        return None
    found = {}
    for a in op.attr:
        if a.type == "type" and on_cpu and all(a.name in kernel for kernel in on_cpu):
            types = {code for kernel in on_cpu for code in kernel[a.name]}
            if not (a.allowed_values.list.type and types.issuperset(a.allowed_values.list.type)):
                found[a.name] = sorted(types)
    return found


def signature(op: Any, probe: RankProbe) -> list[Any]:
    """The fields of `Signature`."""

    def argument(each: Any) -> list[Any]:
        return [each.name, each.type or each.type_attr or each.type_list_attr, each.number_attr]

    defaults = {
        a.name: plain_attribute(a.default_value) for a in op.attr if a.HasField("default_value")
    }
    return [
        [argument(each) for each in op.output_arg],
        {name: value for name, value in defaults.items() if value is not None},
        int(op.is_stateful),
        [argument(each) for each in op.input_arg],
        probe.ranks(op),
        {a.name: constraint(a) for a in op.attr},
        op.deprecation.version if op.HasField("deprecation") else None,
        kernel_types(op),
    ]


def table() -> str:
    listed = OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList())).op
    found = [op for op in listed if not any(word in op.name for word in DEVICE_ONLY)]
    found += map(op_def_registry.get, INTERNAL)
    probe = RankProbe()
    rows = (
        f"{op.name} {json.dumps(signature(op, probe), separators=(',', ':'))}\n" for op in found
    )
    return "".join(sorted(rows))


if __name__ == "__main__":
    Path(sys.argv[1], "signatures.txt").write_text(table())
