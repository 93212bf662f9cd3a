"""onnxruntime's symbolic_shape_infer. Usage: ort_symbolic.py MODEL"""

import sys

import onnx
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

from report import print_shapes

model = onnx.load(sys.argv[1], load_external_data=False)
print_shapes(SymbolicShapeInference.infer_shapes(model, auto_merge=True, guess_output_rank=True))
