"""The onnx package's own inference. Usage: onnx_inference.py MODEL"""

import sys

import onnx

from report import print_shapes

model = onnx.load(sys.argv[1], load_external_data=False)
print_shapes(onnx.shape_inference.infer_shapes(model, data_prop=True))
