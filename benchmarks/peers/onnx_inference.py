"""The onnx package's own inference. Usage: onnx_inference.py MODEL"""

import sys

from report import print_shapes

import onnx

model = onnx.load(sys.argv[1], load_external_data=False)
print_shapes(onnx.shape_inference.infer_shapes(model, data_prop=True))
