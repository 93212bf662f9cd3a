"""Writes what a graph does not say of TensorFlow's operators: their outputs and their defaults.

Usage: generate_signatures.py TARGET_FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.client import pywrap_tf_session as api
from tensorflow.python.framework import op_def_registry

from shapewright.tensorflow.attributes import plain_attribute

INTERNAL = ("_SwitchN", "_FusedConv2D", "_FusedMatMul", "_FusedBatchNormEx")  # in optimised graphs
DEVICE_ONLY = ("TPU", "Xla", "_")


def signature(op: Any) -> list[Any]:
    """Each output's name, dtype or its attribute, and count attribute; then the defaults."""
    outputs = [
        [out.name, out.type or out.type_attr or out.type_list_attr, out.number_attr]
        for out in op.output_arg
    ]
    defaults = {
        a.name: plain_attribute(a.default_value) for a in op.attr if a.HasField("default_value")
    }
    kept = {name: value for name, value in defaults.items() if value is not None}
    return [outputs, kept, int(op.is_stateful)]


def table() -> str:
    listed = OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList())).op
    ops = [op for op in listed if not any(word in op.name for word in DEVICE_ONLY)]
    ops += map(op_def_registry.get, INTERNAL)
    rows = (f"{op.name} {json.dumps(signature(op), separators=(',', ':'))}\n" for op in ops)
    return "".join(sorted(rows))


if __name__ == "__main__":
    Path(sys.argv[1], "signatures.txt").write_text(table())
