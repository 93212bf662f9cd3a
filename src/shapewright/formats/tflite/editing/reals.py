"""Shows the passes of an edit the numbers that codes stand for, and turns theirs into codes.

A pass that saw codes would find 127 in the place of 1/length, in the exports of every length.
"""

from __future__ import annotations

import numpy as np

from shapewright.edits.functions import Array
from shapewright.errors import ModelError
from shapewright.formats.tflite.operators import operator_name
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import CODES, DTYPES, is_quantized
from shapewright.graph.nodes import Quantization

_HALF = CODES["float16"]
_UNPACKING = ("DEQUANTIZE", "DENSIFY")


def only_stores_halves(model: Table) -> bool:
    """Whether float16 is just how its constants are stored, and no operator computes in it."""
    names = [operator_name(code) for code in model.operator_codes]
    for subgraph in model.subgraphs:
        computing = (op for op in subgraph.operators if names[op.opcode_index] not in _UNPACKING)
        used = {n for op in computing for n in (*op.inputs, *op.outputs) if n >= 0}
        if any(subgraph.tensors[n].type == _HALF for n in (*used, *subgraph.inputs)):
            return False
    return True


def seen_dtypes(model: Table) -> dict[Table, str]:
    """Quantised tensors are float32. Widened halves are float16, as they have only its digits."""
    tensors = (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors)
    found = dict.fromkeys(filter(is_quantized, tensors), "float32")
    names = [operator_name(code) for code in model.operator_codes]
    for subgraph in model.subgraphs if only_stores_halves(model) else ():
        for operator in (op for op in subgraph.operators if names[op.opcode_index] == "DEQUANTIZE"):
            for x, y in zip(operator.inputs, operator.outputs, strict=False):
                if min(x, y) >= 0 and subgraph.tensors[x].type == _HALF:
                    found[subgraph.tensors[y]] = "float16"
    return found


def codes_for(array: Array, like: Table, quantization: Quantization) -> Array:
    """For a tensor with one scale. A number may be cut off by as much as the converter cuts."""
    dtype = DTYPES.get(like.type, "")
    with np.errstate(all="ignore"):
        codes = np.rint(array.astype("float64") / quantization[0][0]) + quantization[1][0]
    if hasattr(np, dtype) and "int" in dtype:
        kept = np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max)
        if (abs(kept - codes) <= 1).all():
            return np.asarray(kept, dtype)
    raise ModelError(f"{like.name} is quantised to a range that does not hold its new numbers")
