"""Writes what TensorFlow's operators take: their inputs and the types of their attributes.

Usage: generate_tensorflow_definitions.py TARGET_FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

from tensorflow.python.framework import op_def_registry

from shapewright.tensorflow.dtypes import DTYPES
from shapewright.tensorflow.signatures import operator_names


def definition(op: Any) -> list[Any]:
    """Each input's dtype or its attribute, and count attribute; then each attribute's limits."""
    inputs = [[a.type or a.type_attr or a.type_list_attr, a.number_attr] for a in op.input_arg]
    attributes = {}
    for a in op.attr:
        allowed = list(a.allowed_values.list.type)
        is_integer = bool(allowed) and all("int" in DTYPES.get(code, "") for code in allowed)
        least = [a.minimum] if a.has_minimum else []
        attributes[a.name] = ["index" if is_integer and a.type == "type" else a.type, *least]
    return [inputs, attributes]


if __name__ == "__main__":
    rows = ((name, definition(op_def_registry.get(name))) for name in operator_names())
    lines = (f"{name} {json.dumps(row, separators=(',', ':'))}\n" for name, row in rows)
    Path(sys.argv[1], "definitions.txt").write_text("".join(lines))
