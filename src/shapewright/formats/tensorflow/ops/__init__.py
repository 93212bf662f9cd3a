"""The rules of TensorFlow's operators, by family.

The reader fills in stripped attributes and gives each output the dtype of the operator's
definition, so a rule here needs no defaults, and its dtypes matter only to its own arithmetic.
"""

from __future__ import annotations

from shapewright.graph.registry import Registry

RULES = Registry(__name__)
op = RULES.op

# An operator is looked for in these in turn, so the common ones need only the first few.
RULES.families[""] = (
    *("basic", "math", "arrays", "indexing", "nn", "convolution", "pooling"),
    *("control_flow", "variables", "lists", "tensor_arrays", "stacks"),
    *("random", "image", "blocks", "linalg", "signal", "segments"),
    *("strings", "data", "sparse", "ragged", "recurrent", "quantized"),
    *("training", "tables", "queues", "parsing", "clustering"),
)
