"""The shapes that LiteRT gives on allocating a model's tensors. Usage: litert_inference.py MODEL"""

import json
import sys

from ai_edge_litert.interpreter import Interpreter, OpResolverType

# XNNPACK would take time to pack the weights, and leave the tensors inside its part unsized.
kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
interpreter = Interpreter(sys.argv[1], experimental_op_resolver_type=kernels)
interpreter.allocate_tensors()
tensors = {tensor["name"]: tensor["shape"].tolist() for tensor in interpreter.get_tensor_details()}
print(json.dumps({"tensors": tensors}))
